"""Judging what gcd does to a driver's volumes. Nothing here imports from gcd."""
