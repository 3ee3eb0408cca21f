"""What writes on a person's command: `restore`, `link`, `migrate` and `approve`."""
