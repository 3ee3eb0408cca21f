"""Seeds about the `csi` provider, which hands a retained volume back to its driver."""
