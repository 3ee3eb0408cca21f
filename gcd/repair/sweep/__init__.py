"""`gcd sweep`: the disks and load balancers of clusters that no longer exist."""
