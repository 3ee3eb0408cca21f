"""What a config implies: its kinds, the rights that it needs, and its likely mistakes."""
