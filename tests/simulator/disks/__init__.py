"""The simulator's stories about cloud disks. See docs/simulator-disks.md."""
