"""Bringing deleted objects and disks back from the journal."""
