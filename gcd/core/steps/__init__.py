"""The next write for a candidate, one module for each procedure."""
