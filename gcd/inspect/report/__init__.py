"""Waste, and what it costs, by cluster, namespace and policy."""
