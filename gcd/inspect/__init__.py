"""What only reads: `doctor`, `explain`, and the rights and kinds that a config needs."""
