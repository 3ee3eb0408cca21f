"""The simulator's stories about expiry and disuse. See docs/simulator-expiry.md."""
