"""Judging what gcd does to disks. Nothing here imports from gcd."""
