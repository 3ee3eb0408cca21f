"""Why one object is still here, and what would follow its deletion. Nothing here writes."""
