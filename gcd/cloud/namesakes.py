"""Telling a disk from others like it, where names are reused and tags are copied."""

from gcd.core.disks.model import SnapshotState

# On a snapshot: the `uid` of the disk that gcd meant to take it of.
MEANT_SOURCE = "gcd/source-id"


def is_named_after(name: str, volume: str) -> bool:
    """A provisioner ends a disk's name in its volume's. A backup tool's copy has a new name."""
    return bool(volume) and f"-{name}".endswith(f"-{volume.lower()}")


def unless_of_another(state: SnapshotState, meant: str, source: str) -> SnapshotState:
    """A snapshot has failed if a namesake took its disk's place at the last moment."""
    wrong = meant and source and meant.lower() != source.lower()
    return "failed" if state == "completed" and wrong else state
