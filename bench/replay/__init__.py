"""A stand-in API server, for sizes that etcd here can't hold, and the measures on it."""
