"""What the engine is given, so that a simulator can give it something else."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import ClassVar, TypeVar

from gcd.core.model.catalog import Kind
from gcd.engine.concurrency import Slots
from gcd.engine.limiter import RateLimiter
from gcd.engine.sources.revisions import Revisions
from gcd.engine.throttle import Throttle
from gcd.ports.cluster import SMALL_PAGE_BYTES, Cluster, Page
from gcd.ports.observer import Observer
from gcd.ports.retry import retrying

T = TypeVar("T")

Clock = Callable[[], float]  # seconds since the epoch; it never steps back

METADATA_PAGE = 2500  # etcd counts all that is left for each page, so small ones cost it more
FULL_PAGE = 500
PARALLEL_LISTS = 8
# Above this rate limit, the server would rest while gcd prepares its next writes.
HIGH_RATE = 500


@dataclass
class Runtime:
    follows: ClassVar[bool] = True  # sources go on watching after their first list

    cluster: Cluster
    now: Clock
    random: Random
    observer: Observer
    limiter: RateLimiter

    def __post_init__(self) -> None:
        self._reads = Throttle(self.now)
        self.listing = Slots(PARALLEL_LISTS, patience=2.0)
        self.revisions = Revisions()
        self.on_rewind: dict[Callable[[], None], None] = {}

    @property
    def overlaps(self) -> bool:
        """Whether writes are prepared while earlier ones are being sent."""
        return self.limiter.per_second > HIGH_RATE

    def alarm(self, delay: float, ring: Callable[[], object]) -> asyncio.TimerHandle | None:
        """Call back after a time. None where the clock has no alarms."""
        # Timers count in milliseconds, and one that fires early wastes a pass.
        return asyncio.get_running_loop().call_later(max(delay, 0) + 0.002, ring)

    def rewound(self) -> None:
        """The server's resourceVersions went back, as after a restore, so no watch is good."""
        for relist in list(self.on_rewind):
            relist()

    async def read(self, name: str, call: Callable[[], Awaitable[T]]) -> T:
        """A read counts against the rate limit but doesn't wait: it may be a confirmation."""
        self.limiter.charge()
        return await self.retrying(name, partial(self._reads.run, call))

    async def retrying(self, name: str, call: Callable[[], Awaitable[T]]) -> T:
        return await retrying(
            call,
            self.random,
            lambda attempt, error: self.observer.retrying(name, attempt, str(error)),
        )

    async def pages(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        selector: str = "",
        name: str = "",
        full: bool = False,
        limit: int = 0,
        not_older_than: str = "",
        grows: bool = False,
    ) -> AsyncIterator[Page]:
        """One snapshot, page by page. It raises rather than end early.

        With `grows`, each small page doubles the next one's limit.
        """
        limit = limit or (FULL_PAGE if full else METADATA_PAGE)
        fetch = partial(
            self.cluster.list_page, kind, namespace, selector=selector, name=name, full=full
        )
        call = partial(fetch, limit=limit, not_older_than=not_older_than)
        while True:
            page = await self.read(f"list {kind.id}", call)
            if grows and sum(item.size for item in page.items) < SMALL_PAGE_BYTES:
                limit = min(2 * limit, METADATA_PAGE)
            yield page
            if not page.next:
                return
            call = partial(fetch, limit=limit, token=page.next)
