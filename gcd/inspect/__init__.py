"""What only reads: `doctor`, `explain`, `plan`, `report`, and what a config implies."""
