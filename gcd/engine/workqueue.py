"""A de-duplicating queue of cascades, with delays and a backoff for each."""

import asyncio
from collections.abc import Callable
from functools import partial
from random import Random

from gcd.core.model.refs import Alone, Owner
from gcd.engine.timers import Alarm, Timers
from gcd.ports.retry import backoff


class WorkQueue:
    """A key has one worker at a time, and a change during its pass earns it another."""

    def __init__(self, random: Random, now: Callable[[], float], alarm: Alarm) -> None:
        self._random = random
        self._alarm = alarm
        self._ready: asyncio.Queue[Owner] = asyncio.Queue()
        self._wanted: set[Owner] = set()  # in `_ready`, or to go there when its pass ends
        self._working: set[Owner] = set()
        self._timers: Timers[Owner] = Timers(now, alarm, self.add)
        self._failures: dict[Owner, int] = {}

    def __len__(self) -> int:
        return len(self._wanted)

    @property
    def busy(self) -> bool:
        return bool(self._wanted or self._working)

    @property
    def has_ready(self) -> bool:
        return not self._ready.empty()

    def add(self, key: Owner) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._working:
                self._ready.put_nowait(key)

    def add_after(self, key: Owner, delay: float | None) -> None:
        """Replace the key's timer, or with None, cancel it."""
        if delay is None:
            self._timers.cancel(key)
        else:
            self._timers.set(key, delay)

    def failed(self, key: Owner, *, first: float, longest: float) -> float:
        """Count a failure, and return how long to wait."""
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        return backoff(failures, self._random, first=first, longest=longest)

    def succeeded(self, key: Owner) -> None:
        self._failures.pop(key, None)

    async def get(self) -> Owner:
        key = await self._ready.get()
        self._wanted.remove(key)
        self._working.add(key)
        return key

    def done(self, key: Owner, rest: float = 0.0) -> None:
        """With `rest`, the key's next pass starts no sooner than that."""
        if rest and self._alarm(rest, partial(self.done, key)):
            return
        self._working.remove(key)
        if key in self._wanted:
            self._ready.put_nowait(key)

    def close(self) -> None:
        self._timers.close()


class Line:
    """Lets one key write at a time, the most urgent first. Those that wait hold no worker."""

    def __init__(self, wake: Callable[[Alone], None]) -> None:
        self.waiting: dict[Alone, int] = {}
        self._wake = wake
        self._holder: Alone | None = None

    def enter(self, key: Alone, rank: int) -> bool:
        """Whether it is this key's turn. If not, it is woken when that comes."""
        self._holder = self._holder or key
        if self._holder != key:
            self.waiting[key] = rank
        return self._holder == key

    def leave(self, key: Alone) -> None:
        self.waiting.pop(key, None)
        if self._holder == key:
            self._holder = min(self.waiting, key=self.waiting.__getitem__, default=None)
            if self._holder is not None:
                del self.waiting[self._holder]
                self._wake(self._holder)
