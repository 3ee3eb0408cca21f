"""Cloud load balancers: what is known of them, and the tags that gcd keeps on them."""
