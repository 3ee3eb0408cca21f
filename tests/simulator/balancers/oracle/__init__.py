"""Judging what gcd does to load balancers. Nothing here imports from gcd."""
