"""The flags that commands share, and the checks of their values."""
