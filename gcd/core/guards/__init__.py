"""The objections that can keep a piece of garbage, one to a module."""
