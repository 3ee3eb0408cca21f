"""Counting a few deletions ahead, so that a run of small cascades needn't store a count for each.

The stored count is then too high for a moment, and never too low.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gcd.core.breaker import unspend
from gcd.core.model.state import State

# Batches are one run while each comes this soon after the last. An advance lasts as long.
LASTS = 1.0
# What a crash would leave counted is at most this part of the run, and of what the limit has left.
PART_OF_RUN = 4
PART_OF_ROOM = 100
LARGEST = 100


@dataclass
class Advance:
    """One policy's deletions that are counted in the state, and not yet made."""

    policy: str
    left: int = 0
    slot: float = 0.0  # the time that they are counted under
    made_at: float = 0.0
    changing: bool = False  # a write of the state is giving it back
    _run: int = 0
    _last_batch: float = 0.0

    def note_batch(self, now: float) -> None:
        self._run = self._run + 1 if now - self._last_batch <= LASTS else 1
        self._last_batch = now

    def draw(self, count: int, now: float) -> bool:
        """Whether it covers a batch, which then needs no write."""
        if covered := count <= self.left and now <= self.made_at + LASTS:
            self.left -= count
        return covered

    def next_size(self, batch: int, room: int) -> int:
        """How many to count beyond a batch: none, unless that covers another like it."""
        size = min(self._run // PART_OF_RUN, room // PART_OF_ROOM, LARGEST)
        return size if size >= batch else 0

    def has_lapsed(self, now: float) -> bool:
        return self.left > 0 and now > self.made_at + LASTS and not self.changing

    @contextmanager
    def given_back(self) -> Iterator[None]:
        """Around the write that takes it out. Should that fail, it stays counted."""
        self.changing = True
        try:
            yield
        finally:
            self.changing, self.left = False, 0

    def renew(self, count: int, slot: float, now: float) -> None:
        self.left, self.slot, self.made_at = count, slot, now

    def taken_out_of(self, state: State) -> State:
        return unspend(state, self.policy, self.slot, self.left)
