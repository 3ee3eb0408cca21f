"""Telling, with no request, that the watches missed no write between two moments.

etcd numbers the writes of all kinds in one sequence, and an event's resourceVersion is its
write's number. If each number in a range has come as an event, nothing else happened then.
"""

from collections.abc import Iterable
from typing import NamedTuple

from gcd.ports.cluster import Event

# A kind in another etcd has numbers of its own, which are next to never this close.
LONGEST_RANGE = 256
REMEMBERED = 4096


class Woken(NamedTuple):
    """Why a cascade is being judged. What confirms its writes must come after that."""

    at: float
    revision: int = 0  # the write that woke it, if it was woken by watch events alone
    earlier: float = 0.0  # when it was woken before that


class Revisions:
    def __init__(self) -> None:
        self._heard_at: dict[int, float] = {}

    def note(self, events: Iterable[Event], now: float) -> int:
        """Note events that are in the index. Return the last one's number, or 0."""
        if len(self._heard_at) > REMEMBERED:
            self._heard_at.clear()
        revision = 0
        for event in events:
            if event.type != "BOOKMARK":
                revision = revision_of(event.object.metadata.resource_version)
                self._heard_at[revision] = now
        return revision

    def all_heard(self, after: int, last: int, *, since: float) -> bool:
        """Whether each write in a range has come since a time. A restore of etcd reuses numbers."""
        if not 0 < after < last <= after + LONGEST_RANGE:
            return False
        return all(self._heard_at.get(each, 0.0) >= since for each in range(after + 1, last + 1))


def revision_of(version: str) -> int:
    """0 for a resourceVersion that is not one of etcd's numbers."""
    return int(version) if len(version) < 20 and version.isdecimal() else 0
