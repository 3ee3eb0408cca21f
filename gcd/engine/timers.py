"""A time for each of very many keys, under one alarm.

An alarm for each would be half a dozen objects for Python's collector to search, which stops
every thread.
"""

import asyncio
import math
from collections.abc import Callable, Hashable
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
Alarm = Callable[[float, Callable[[], object]], asyncio.TimerHandle | None]


class Timers(Generic[K]):
    def __init__(self, now: Callable[[], float], alarm: Alarm, expire: Callable[[K], None]) -> None:
        self._now = now
        self._alarm = alarm
        self._expire = expire
        self._latest: dict[K, int] = {}  # which of a key's times in the heap still counts
        self._heap: list[tuple[float, int, K]] = []
        self._serial = count()
        self._ringing: asyncio.TimerHandle | None = None
        self._rings_at = math.inf

    def set(self, key: K, delay: float) -> None:
        """Replace the key's time."""
        if len(self._heap) > 2 * len(self._latest):
            self._heap = [each for each in self._heap if self._latest.get(each[2]) == each[1]]
            heapify(self._heap)
        at = self._now() + delay
        self._latest[key] = serial = next(self._serial)
        heappush(self._heap, (at, serial, key))
        if at < self._rings_at:
            self._ring_at(at)

    def cancel(self, key: K) -> None:
        self._latest.pop(key, None)

    def close(self) -> None:
        self._latest.clear()
        self._heap.clear()
        self._ring_at(math.inf)

    def _ring_at(self, at: float) -> None:
        if self._ringing is not None:
            self._ringing.cancel()
        self._rings_at = at
        self._ringing = self._alarm(at - self._now(), self._ring) if at < math.inf else None

    def _ring(self) -> None:
        now = self._now()
        while self._heap and self._heap[0][0] <= now:
            _, serial, key = heappop(self._heap)
            if self._latest.get(key) == serial:
                del self._latest[key]
                self._expire(key)
        self._ring_at(self._heap[0][0] if self._heap else math.inf)
