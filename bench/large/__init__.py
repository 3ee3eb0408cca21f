"""A large cluster of made-up objects of real sizes, and the measures on it."""
