"""`gcd demo`: five failures without gcd and with it, and an expiry, on a real control plane."""
