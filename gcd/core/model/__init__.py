"""The values that the rest of the core works with, and the formats that gcd stores."""
