"""What `gcd plan` says, as data: the verdicts, what follows from them, and presets to try."""
