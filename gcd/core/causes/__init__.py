"""Why something is garbage, one module for each cause."""
