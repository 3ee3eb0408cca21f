"""A report of waste in each of its formats."""
