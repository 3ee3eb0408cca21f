"""Telling, with no request, that the watches missed no write between two moments.

etcd numbers the writes of all kinds in one sequence, and an event's resourceVersion is its
write's number. If each number in a range has come as an event, nothing else happened then.
"""

from collections.abc import Iterable

import msgspec

from gcd.ports.cluster import Event

# A kind in another etcd has numbers of its own, which are next to never this close.
LONGEST_RANGE = 256
REMEMBERED = 4096


class Woken(msgspec.Struct, frozen=True, gc=False):
    """Why a cascade is being judged. What confirms its writes must come after that."""

    at: float
    revision: int = 0  # the newest write heard of, if watch events alone woke it
    earlier: float = 0.0  # when it was woken before that


class Revisions:
    def __init__(self) -> None:
        self.newest = 0
        self._heard_at: dict[int, float] = {}
        self._interrupted_at = 0.0

    def note(self, events: Iterable[Event], now: float) -> int:
        """Note events that are in the index. Return how far that has got in their sequence, or 0.

        That may be beyond these events, as another kind's watch may be ahead.
        """
        if len(self._heard_at) > REMEMBERED:
            self._heard_at.clear()
        revision = 0
        for event in events:
            if event.type != "BOOKMARK":
                revision = revision_of(event.object.metadata.resource_version)
                self._heard_at[revision] = now
        self.newest = max(self.newest, revision)
        return self.newest if revision and self.newest - revision <= LONGEST_RANGE else 0

    def interrupt(self, now: float) -> None:
        """The index has changed by something that has no number, such as a list."""
        self._interrupted_at, self.newest = now, 0

    def bridges(self, read_at: float, revision: int, woken: Woken) -> bool:
        """Whether a read will do for a wake-up: it began later, or each write between was heard.

        The read showed all up to `revision`, and the index has whatever came after.
        """
        if read_at > woken.at:
            return True
        return read_at > woken.earlier and self.all_heard(revision, woken.revision, since=read_at)

    def all_heard(self, after: int, last: int, *, since: float) -> bool:
        """Whether each write in a range has come since a time, and nothing else has."""
        if since <= self._interrupted_at or not 0 < after < last <= after + LONGEST_RANGE:
            return False
        return all(self._heard_at.get(each, 0.0) >= since for each in range(after + 1, last + 1))


def revision_of(version: str) -> int:
    """0 for a resourceVersion that is not one of etcd's numbers."""
    return int(version) if len(version) < 20 and version.isdecimal() else 0
