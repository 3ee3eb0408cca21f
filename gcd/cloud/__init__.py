"""Adapters for cloud disks and load balancers."""
