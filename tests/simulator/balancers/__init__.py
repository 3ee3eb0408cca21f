"""Seeds about cloud load balancers, and the parts that follow them."""
