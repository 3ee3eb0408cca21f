"""Turning a rules file of kube-janitor, and its flags, into a config."""
