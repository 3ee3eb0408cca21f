"""What past releases wrote and offered. docs/compatibility.md is the guide."""
