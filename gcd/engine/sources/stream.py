"""One supervised list-and-watch."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Protocol

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Object, is_newer
from gcd.engine.runtime import Runtime
from gcd.ports.cluster import ClusterError, Event, Page
from gcd.ports.retry import backoff

# The server ends each watch by then. One that outlives the slack has gone silent, so a
# silent stream is replaced within three minutes.
WATCH_SECONDS = (100, 150)
SILENCE_SLACK = 15
RECONNECTS = 3
STEADY_SECONDS = 5.0
REPLAY_SECONDS = 1
MOST_REPLAYED = 2000
WHOLE_PAGE = 200  # whole objects, whose size is unknown until the first page has come
SENDING = 0.001  # enough turns of the event loop for a request to go out


class Sink(Protocol):
    def list_began(self) -> None: ...

    def listed(self, objects: list[Object]) -> None:
        """One page. What the list lacks means nothing until it has ended."""

    async def list_ended(self) -> None: ...

    def ready(self) -> None:
        """The sink is current, and changes will follow."""

    def changed(self, events: list[Event]) -> None: ...

    def failed(self, error: ClusterError) -> None: ...


@dataclass(eq=False)
class Stream:
    runtime: Runtime
    kind: Kind
    sink: Sink
    namespace: str = ""
    name: str = ""
    full: bool = False
    good_until: float = 0.0  # the latest time at which it was known to be current
    longest_pause: float = 30.0  # between tries, while it fails
    on_gap: Callable[[], None] = lambda: None  # it has stopped following, and will list again

    def __post_init__(self) -> None:
        self.version = ""
        self.following = False
        self._hurried = asyncio.Event()
        self._failures = 0
        self._lists = 0
        self._replayed = ""  # the watch's own events up to this version have been delivered
        self._watching: asyncio.Timeout | None = None

    async def run(self) -> None:
        self.runtime.on_rewind[self.relist] = None
        try:
            await self._run()
        finally:
            self.following = False
            self.runtime.on_rewind.pop(self.relist, None)

    def relist(self) -> None:
        """Stop trusting the watch."""
        if self.following:
            self.following = False
            self.on_gap()
            if self._watching is not None and not self._watching.expired():
                self._watching.reschedule(0)

    def hurry(self) -> None:
        """End the pause after a failure, and let the next ones be short again."""
        self._failures = min(self._failures, RECONNECTS)
        self._hurried.set()

    async def replay(self, enough: Callable[[], bool]) -> bool:
        """Deliver what the watch has missed, through a second one. True if that ended cleanly."""
        lists, began, fresh = self._lists, self.runtime.now(), 0
        self.runtime.limiter.charge()
        async with aclosing(self._open(REPLAY_SECONDS)) as batches:
            async for events in batches:
                if lists != self._lists or not self.following:
                    return False
                events = [event for event in events if is_newer(_version(event), self.version)]
                if events:
                    self._deliver(events)
                    self._replayed = self.version
                    fresh += len(events)
                if enough():
                    return True
        # The server ends a watch on time even with a backlog left, and early when it shuts down.
        whole = self.runtime.now() - began > 0.95 * REPLAY_SECONDS and fresh < MOST_REPLAYED
        return whole and lists == self._lists and self.following

    async def _run(self) -> None:
        while True:
            pause = 0.0
            try:
                await self._list()
                if self.runtime.follows:
                    await self._follow()
                else:
                    self.sink.ready()
            except ClusterError as error:
                # An expired watch or token is routine, unless it keeps happening.
                if error.status != 410 or self._failures >= RECONNECTS or not self.runtime.follows:
                    self.sink.failed(error)
                pause = error.retry_after
            if not self.runtime.follows:
                return
            self.relist()
            self._failures += 1
            random, longest = self.runtime.random, self.longest_pause
            pause += backoff(self._failures, random, first=0.1, longest=longest)
            self._hurried.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._hurried.wait()

    async def _list(self) -> None:
        give_back = await self.runtime.listing.take()
        try:
            await self._read_pages()
        finally:
            give_back()

    async def _read_pages(self) -> None:
        self._lists += 1
        self._replayed = ""
        began = self.runtime.now()
        self.sink.list_began()
        pages = self.runtime.pages(
            self.kind,
            self.namespace,
            name=self.name,
            full=self.full,
            limit=WHOLE_PAGE * self.full,
            grows=self.full,
        )
        page = await anext(pages)
        while page.next:
            # The server makes the next page while this one is read.
            fetching = asyncio.ensure_future(anext(pages))
            fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
            try:
                await asyncio.sleep(SENDING)
                await self._take(page)
                page = await fetching
            finally:
                fetching.cancel()
        await self._take(page)
        await anext(pages, None)
        await self.sink.list_ended()
        self.good_until = began

    async def _take(self, page: Page) -> None:
        self.sink.listed(page.items)
        page.items = []  # or each list under way would hold a decoded page
        await asyncio.sleep(0)  # the page may have made the sink replace this very stream
        self.version = page.resource_version

    async def _follow(self) -> None:
        """Resume after a cut. Once the server has been away, only a new list can be trusted."""
        refusals = brief = 0
        self.following = True
        while self.following:
            began, connected = self.runtime.now(), asyncio.Event()
            pause = 0.0
            try:
                await self._watch(connected)
            except TimeoutError:
                if self.following and not connected.is_set():
                    raise ClusterError("the watch got no answer") from None
            except ClusterError as error:
                refusals += not connected.is_set()
                if error.status not in (0, 429) or refusals >= RECONNECTS:
                    raise
                pause = error.retry_after
            finally:
                if connected.is_set() and self.runtime.now() - began > STEADY_SECONDS:
                    self._failures = brief = 0
            if connected.is_set():
                refusals = 0
            if brief or pause:
                random = self.runtime.random
                await asyncio.sleep(pause + backoff(brief or 1, random, first=0.1, longest=5))
            brief += 1

    def _open(self, seconds: int) -> AsyncGenerator[list[Event], None]:
        return self.runtime.cluster.watch(
            self.kind,
            self.namespace,
            resource_version=self.version,
            seconds=seconds,
            name=self.name,
            full=self.full,
        )

    async def _watch(self, connected: asyncio.Event) -> None:
        seconds, began = self.runtime.random.randint(*WATCH_SECONDS), self.runtime.now()
        batches = self._open(seconds)
        try:
            async with (
                asyncio.timeout(seconds + SILENCE_SLACK) as self._watching,
                aclosing(batches),
            ):
                async for events in batches:
                    if not self.following:
                        return
                    if not connected.is_set():
                        connected.set()
                        self.sink.ready()
                    if self._replayed:
                        events = [e for e in events if is_newer(_version(e), self._replayed)]
                    if events:
                        self._deliver(events)
                    del events  # an idle watch would keep them for minutes
        except ClusterError:
            self._trust_until_now(connected, began)
            raise
        finally:
            self._watching = None
        self._trust_until_now(connected, began)

    def _deliver(self, events: list[Event]) -> None:
        self.version = _version(events[-1]) or self.version
        self.good_until = self.runtime.now()
        self.sink.changed(events)

    def _trust_until_now(self, connected: asyncio.Event, began: float) -> None:
        # A watch that is refused as too old ends at once, and says nothing about the gap.
        if connected.is_set() and (self.good_until > began - 1 or self.runtime.now() > began + 1):
            self.good_until = self.runtime.now()


def _version(event: Event) -> str:
    return event.object.metadata.resource_version
