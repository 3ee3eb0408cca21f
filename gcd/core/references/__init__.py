"""Reading from an object which other objects it needs."""
