"""How a command reaches its objects: a session on a cluster, and a survey of it or of files."""
