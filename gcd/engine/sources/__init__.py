"""What keeps the index current: watched kinds, and polled clouds."""
