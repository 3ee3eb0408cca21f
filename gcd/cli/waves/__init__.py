"""Which part of a held wave `gcd approve` releases."""
