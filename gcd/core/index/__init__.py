"""What gcd keeps in memory: objects, their owners, and who needs whom."""
