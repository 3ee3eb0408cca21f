"""The bounded, paced queue that Events and messages are sent from."""

import asyncio
import math
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

import structlog

from gcd.core.model.refs import Ref
from gcd.core.model.text import plural
from gcd.telemetry.notices import Item, Notice, Topic, deletions

# A batch is ready once nothing has joined it for QUIET, or it is LONGEST_GATHERING old.
QUIET = 1.0
LONGEST_GATHERING = 15.0
MOST_ITEMS = 3000  # in a batch; the rest are only counted


def no_results() -> Counter[str]:
    return Counter({"sent": 0, "failed": 0, "dropped": 0})


class Pace:
    """Allows `burst` at once, then one each `interval`."""

    def __init__(self, burst: int, interval: float) -> None:
        self.burst = burst
        self.next = -math.inf
        self._interval = interval

    def spend(self) -> None:
        earliest = time.monotonic() - (self.burst - 1) * self._interval
        self.next = max(self.next, earliest) + self._interval


class _Batch:
    """Notices of one topic, each about one object, on their way to becoming one notice."""

    def __init__(self) -> None:
        self._began = self._grew = time.monotonic()
        self._items: dict[Ref, Item] = {}
        self._policies: dict[str, None] = {}
        self._deleted: Counter[str] = Counter()
        self._omitted = 0

    @property
    def ready_at(self) -> float:
        return min(self._grew + QUIET, self._began + LONGEST_GATHERING)

    def add(self, notice: Notice) -> None:
        self._grew = time.monotonic()
        self._deleted.update(notice.deleted)
        for item in notice.items:
            self._policies[item.policy] = None
            again = item.ref in self._items
            if again and item.delete_after:
                self._items[item.ref] = item  # the later warning is the one on the object
            elif again or len(self._items) >= MOST_ITEMS:
                self._omitted += 1
            else:
                self._items[item.ref] = item

    def as_notice(self, topic: Topic) -> Notice:
        return Notice(
            topic,
            "",
            policies=tuple(self._policies),
            deleted=dict(self._deleted),
            items=tuple(self._items.values()),
            omitted=self._omitted,
        )


class Outbox:
    """Sends notices at a pace. Beyond `capacity`, they are added up in a digest.

    Those of a `batched` topic never wait in line: they join a batch, which has a pace of its own
    too, and goes ahead of the line. An earlier topic's goes first.
    """

    def __init__(
        self,
        send: Callable[[Notice], Awaitable[str]],
        pace: Pace,
        *,
        capacity: int,
        results: Counter[str],
        batched: Mapping[Topic, Pace] | None = None,
    ) -> None:
        self._send = send  # it returns one of the results
        self._pace, self._capacity, self._results = pace, capacity, results
        self._batched = batched or {}
        self._batches: dict[Topic, _Batch] = {}
        self._urgent: deque[Notice] = deque()
        self._waiting: deque[Notice] = deque()
        self._folded: Counter[Topic] = Counter()
        self._folded_deletions: Counter[str] = Counter()
        self._sending: Topic | None = None
        self._closing = False
        self._wake = asyncio.Event()

    def put(self, notice: Notice) -> None:
        if notice.topic in self._batched:
            if notice.topic not in self._batches:
                self._batches[notice.topic] = _Batch()
                self._wake.set()
            self._batches[notice.topic].add(notice)
            return
        # A wave of cascades must not crowd out the news that it tripped a breaker.
        queue = self._urgent if notice.topic == "breaker-tripped" else self._waiting
        if len(queue) < self._capacity:
            queue.append(notice)
        else:
            self._fold(notice)
        self._wake.set()

    def holds(self, topic: Topic) -> bool:
        """Whether something of this topic has yet to be delivered."""
        waiting = any(notice.topic == topic for notice in self._waiting)
        return waiting or topic in (self._sending, *self._batches, *self._folded)

    def close(self, *, shorten: bool = True) -> None:
        """Have `run` send what is left with no pause, and return. It can be cut to one burst."""
        while shorten and len(self._waiting) > self._pace.burst:
            self._fold(self._waiting.pop())
        self._closing = True
        self._wake.set()

    async def run(self) -> None:
        while (due := self._next_due()) < math.inf or not self._closing:
            delay = max(due, self._pace.next) - time.monotonic()
            if delay > 0 and not self._closing:
                self._wake.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(delay if delay < math.inf else None):
                        await self._wake.wait()
            else:
                self._pace.spend()
                notice = self._take()
                self._sending = notice.topic
                self._results[await self._attempt(notice)] += 1
                self._sending = None

    def _next_due(self) -> float:
        if self._urgent or self._waiting or self._folded:
            return -math.inf
        return min(map(self._due, self._batches), default=math.inf)

    def _due(self, topic: Topic) -> float:
        if self._closing:
            return -math.inf
        return max(self._batches[topic].ready_at, self._batched[topic].next)

    async def _attempt(self, notice: Notice) -> str:
        try:
            return await self._send(notice)
        except Exception as error:  # its text could hold a receiver's URL
            structlog.get_logger().warning("notice failed", error=type(error).__name__)
            return "failed"

    def _fold(self, notice: Notice) -> None:
        self._results["dropped"] += 1
        self._folded["cascade" if notice.deleted else notice.topic] += 1
        self._folded_deletions.update(notice.deleted)

    def _take(self) -> Notice:
        if self._urgent:
            return self._urgent.popleft()
        for topic, pace in self._batched.items():
            if topic in self._batches and self._due(topic) <= time.monotonic():
                pace.spend()
                return self._batches.pop(topic).as_notice(topic)
        return self._waiting.popleft() if self._waiting else self._digest()

    def _digest(self) -> Notice:
        cascades, deleted = self._folded.pop("cascade", 0), dict(self._folded_deletions)
        parts = [f"{plural(cascades, 'more cascade')} {deletions(deleted)}"] if cascades else []
        parts += [plural(count, f"more {topic} notice") for topic, count in self._folded.items()]
        self._folded.clear()
        self._folded_deletions.clear()
        text = f"Too many to report one by one: {'; '.join(parts)}"
        return Notice("digest", text, deleted=deleted, cascades=cascades)
