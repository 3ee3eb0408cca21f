"""What Events and notifications say, and the bounded queue that both are sent from."""

import asyncio
import math
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

import structlog

from gcd.core.model.refs import Owner
from gcd.core.model.text import plural

Topic = Literal["cascade", "digest", "breaker-tripped", "held", "write-failed", "queue-changed"]


@dataclass(slots=True)
class Notice:
    topic: Topic
    text: str
    subject: Owner | None = None
    uid: str = ""
    policies: tuple[str, ...] = ()
    trace_id: str = ""
    deleted: dict[str, int] = field(default_factory=dict)  # by kind
    finished: bool = True
    cascades: int = 0


class Outbox:
    """Sends `burst` notices at once, then one each `interval`. What overflows becomes a digest."""

    def __init__(
        self,
        send: Callable[[Notice], Awaitable[str]],
        *,
        burst: int,
        interval: float,
        capacity: int,
    ) -> None:
        self.results = Counter({"sent": 0, "failed": 0, "dropped": 0})
        self._send = send  # it returns one of the results
        self._burst, self._interval, self._capacity = burst, interval, capacity
        self._urgent: deque[Notice] = deque()
        self._waiting: deque[Notice] = deque()
        self._folded: Counter[Topic] = Counter()
        self._folded_deletions: Counter[str] = Counter()
        self._closing = asyncio.Event()
        self._wake = asyncio.Event()

    def put(self, notice: Notice) -> None:
        # A wave of cascades must not crowd out the news that it tripped a breaker.
        queue = self._urgent if notice.topic == "breaker-tripped" else self._waiting
        if len(queue) < self._capacity:
            queue.append(notice)
        else:
            self._fold(notice)
        self._wake.set()

    def close(self) -> None:
        """Have `run` send one last burst, and return."""
        while len(self._waiting) > self._burst:
            self._fold(self._waiting.pop())
        self._closing.set()
        self._wake.set()

    async def run(self) -> None:
        due = -math.inf
        while True:
            while self._urgent or self._waiting or self._folded:
                due = max(due, time.monotonic() - (self._burst - 1) * self._interval)
                await self._rest_until(due)
                due += self._interval
                self.results[await self._attempt(self._take())] += 1
            if self._closing.is_set():
                return
            self._wake.clear()
            await self._wake.wait()

    async def _rest_until(self, due: float) -> None:
        if (delay := due - time.monotonic()) > 0:
            try:
                await asyncio.wait_for(self._closing.wait(), delay)
            except TimeoutError:
                return

    async def _attempt(self, notice: Notice) -> str:
        try:
            return await self._send(notice)
        except Exception as error:  # its text could hold a receiver's URL
            structlog.get_logger().warning("notice failed", error=type(error).__name__)
            return "failed"

    def _fold(self, notice: Notice) -> None:
        self.results["dropped"] += 1
        self._folded[notice.topic] += 1
        self._folded_deletions.update(notice.deleted)

    def _take(self) -> Notice:
        if queue := self._urgent or self._waiting:
            return queue.popleft()
        cascades, deleted = self._folded.pop("cascade", 0), dict(self._folded_deletions)
        parts = [f"{plural(cascades, 'more cascade')} {deletions(deleted)}"] if cascades else []
        parts += [plural(count, f"more {topic} notice") for topic, count in self._folded.items()]
        self._folded.clear()
        self._folded_deletions.clear()
        text = f"Too many to report one by one: {'; '.join(parts)}"
        return Notice("digest", text, deleted=deleted, cascades=cascades)


def deletions(by_kind: dict[str, int], most_kinds: int = 8) -> str:
    ranked = sorted(by_kind.items(), key=lambda item: -item[1])
    parts = [f"{count:,} {kind.partition('.')[0]}" for kind, count in ranked[:most_kinds]]
    if others := len(ranked[most_kinds:]):
        parts.append(plural(others, "other kind"))
    return f"deleted {plural(sum(by_kind.values()), 'object')} ({', '.join(parts)})"
