"""The gcd that runs in a cluster: finding it, reading what it publishes, and its health."""
