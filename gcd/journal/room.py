"""Keeping a journal within its size, without losing a record that a restore could use."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gcd.journal.commits import Store
from gcd.journal.sweep import sweep, write_key
from gcd.policy.duration import format_duration
from gcd.ports.journal import Record

# Retries may still begin at this share of the size, since each then replaces its earlier try.
RETRY_HEADROOM = 1.05
# Making room reads the whole journal. Where that is slow, it rests ten times as long.
SLOW = 2.0
REST_FACTOR = 10

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Retention:
    max_age: float
    max_bytes: int
    now: Callable[[], float]  # the clock that records are dated by


class Room:
    """`prune` and `make` block, and raise JournalError."""

    def __init__(self, store: Store, retention: Retention) -> None:
        self.needs_sweep = True  # something was stored, or time has passed, since the last one
        self._store = store
        self._retention = retention
        self._in_doubt: set[int] = set()
        self._rest_until = 0.0
        self._lock = threading.Lock()

    def fits(self, records: Sequence[Record], size: int, ahead: int) -> bool:
        """Whether records of this size may be stored, after `ahead` bytes of others."""
        used, limit = self._store.size + ahead, self._retention.max_bytes
        return used + size <= limit or (
            used <= limit * RETRY_HEADROOM
            and all(write_key(record) in self._in_doubt for record in records)
        )

    def refusal(self, size: int) -> str:
        limit, age = self._retention.max_bytes, format_duration(self._retention.max_age)
        advice = "raise journal.maxSizeMiB and restart gcd"
        if size > limit:
            return f"one batch of records is larger than the journal's {limit >> 20} MiB: {advice}"
        return (
            f"the journal is full: its {limit >> 20} MiB hold records younger than {age}, which "
            f"are never pruned; {advice}, or lower journal.maxAge"
        )

    def prune(self) -> None:
        with self._lock:
            self._store.prune(self._retention.now() - self._retention.max_age)

    def make(self) -> None:
        began = time.monotonic()
        if began < self._rest_until:
            return
        try:
            self.prune()
            if self.needs_sweep:
                self._sweep()
        finally:
            if (took := time.monotonic() - began) > SLOW:
                self._rest_until = time.monotonic() + took * REST_FACTOR

    def _sweep(self) -> None:
        with self._lock:
            swept = sweep(self._store, self._retention.now())
        self._in_doubt, self.needs_sweep = swept.in_doubt, False
        if swept.removed:
            _log.warning(
                "the journal was full, and dropped %d records of failed or repeated tries",
                len(swept.removed),
            )
