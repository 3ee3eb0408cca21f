"""Read-only checks for why garbage piles up."""
