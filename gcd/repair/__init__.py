"""What writes on a person's command: links, opt-outs, pauses, approvals, restores and sweeps."""
