"""Judging what gcd does to objects whose time runs out. Nothing here imports from gcd."""
