"""Proof that a kind's watch is current, so that the index can stand in for a live list.

A small kind is listed, and compared with the index. A large one gets a second watch, which
replays whatever the first has missed. That ends with its first new event, or after a second.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from gcd.core.facts import Answer, World
from gcd.core.model.objects import Meta, is_newer
from gcd.core.model.queries import Unknown
from gcd.core.model.refs import Ref
from gcd.engine.runtime import Runtime
from gcd.engine.sources.feed import Feed
from gcd.engine.sources.revisions import Woken, revision_of
from gcd.engine.sources.stream import REPLAY_SECONDS
from gcd.ports.cluster import ClusterError, Page

FACT_LIFETIME = 1.0
LARGEST_LISTED = 200
TIME_LIMIT = 10.0
# Once a kind's proof has taken this long, its next ones are begun ahead of need for a while.
SLOW, SLOW_FOR = 0.2, 3.0
# If the watch that is furthest on stands still so long, gcd checks whether the server went back.
SILENCE = 30.0


@dataclass(frozen=True)
class _Proof:
    answer: Answer
    as_of: float  # the index had every change up to this time
    revision: int = 0  # and up to this write, where a list has shown that


class Proofs:
    def __init__(self, runtime: Runtime, world: World, feeds: Mapping[str, Feed]) -> None:
        self._runtime = runtime
        self._world = world
        self._feeds = feeds
        self._latest: dict[str, _Proof] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self._listed_at: dict[str, str] = {}  # the resourceVersion of each kind's last list
        self._slow_until: dict[str, float] = {}
        self._stopped = False

    async def run(self) -> None:
        try:
            while True:
                earlier = self._furthest()
                await asyncio.sleep(SILENCE)
                for feed, version in self._furthest().items():
                    if earlier.get(feed) == version:
                        await self._look_for_rewind(feed)
        finally:
            self._stopped = True
            for task in self._running.values():
                task.cancel()

    async def prove(self, kind: str, woken: Woken) -> tuple[Answer, float]:
        """An answer that takes in all that came before a cascade was woken, and its time."""
        if not self._runtime.follows:
            return (), self._runtime.now()  # a list that no watch follows is as new as it gets
        asked = self._runtime.now()
        while (found := self.known(kind, woken, asked)) is None:
            await asyncio.shield(self._begin(kind))
        return found

    def known(self, kind: str, woken: Woken, asked: float) -> tuple[Answer, float] | None:
        """The latest proof, if it will do."""
        proof = self._latest.get(kind)
        if not proof or asked - proof.as_of > FACT_LIFETIME:
            return None
        if not self._runtime.revisions.bridges(proof.as_of, proof.revision, woken):
            return None
        if not proof.answer and asked < self._slow_until.get(kind, 0.0) and self.is_large(kind):
            self._begin(kind)  # so that a long cascade finds the next one done
        return proof.answer, proof.as_of

    def warm(self, used: set[str]) -> None:
        """Begin the slow proofs for these kinds' users, as a grace is about to end."""
        for kind in sorted(
            {user for name in used for user in self._world.rules.users_of(name).proven}
        ):
            if self.is_large(kind):
                self._begin(kind)

    def is_large(self, kind: str) -> bool:
        return len(self._world.index.objects.get(kind, ())) > LARGEST_LISTED

    def _begin(self, kind: str) -> asyncio.Task[None]:
        task = self._running.get(kind)
        if task is None or (task.done() and not task.cancelled() and not task.exception()):
            task = self._running[kind] = asyncio.create_task(self._prove(kind))
            if self._stopped:
                task.cancel()
        return task

    async def _prove(self, kind: str) -> None:
        now, feed = self._runtime.now, self._feeds.get(kind)
        answer: Answer = ()
        began = now()
        as_of, revision = began, 0
        try:
            if feed is None or not feed.stream.following:
                raise ClusterError("it is being listed again")
            async with asyncio.timeout(TIME_LIMIT):
                as_of, revision = await self._catch_up(feed, began)
            if now() > began + SLOW:
                self._slow_until[kind] = now() + SLOW_FOR
        except (ClusterError, TimeoutError) as error:
            if feed is not None and isinstance(error, ClusterError) and error.status == 410:
                feed.stream.relist()
            why = str(error) or "no answer came"
            answer, as_of = Unknown(f"the watch of {kind} may be behind: {why}"), now()
        finally:
            if feed is not None:
                feed.removed = None
        self._latest[kind] = _Proof(answer, as_of, revision)

    async def _catch_up(self, feed: Feed, began: float) -> tuple[float, int]:
        """Return the time up to which the index is now whole, and the revision if that is known."""
        stream, large = feed.stream, self.is_large(feed.kind.id)
        feed.removed = set()
        page = await self._list(feed, 1 if large else 2 * LARGEST_LISTED)
        lacking = [item.metadata for item in page.items]

        def is_whole() -> bool:
            lacking[:] = [meta for meta in lacking if self._lacks(feed, meta)]
            # Events come in order, so one from after the list shows that none before is missing.
            overtaken = large and not is_newer(page.resource_version, stream.version)
            return not lacking and (overtaken or not (large or page.next))

        if is_whole() and stream.following:
            return began, revision_of(page.resource_version)
        replay_began = self._runtime.now()
        if not await stream.replay(is_whole):
            raise ClusterError("a second watch did not end cleanly")
        if is_whole():
            return began, revision_of(page.resource_version)
        if lacking:
            raise ClusterError("it lacks what a list has", status=410)
        return replay_began + REPLAY_SECONDS, 0

    def _lacks(self, feed: Feed, meta: Meta) -> bool:
        ref = Ref(feed.kind.id, meta.namespace, meta.name)
        if entry := self._world.index.get(ref):
            if entry.version == meta.resource_version:
                return entry.uid != meta.uid
            return is_newer(meta.resource_version, entry.version)
        return ref not in (feed.removed or ())

    async def _list(self, feed: Feed, limit: int) -> Page:
        """A consistent list, which can't be older than anything that came before it."""
        kind, runtime = feed.kind, self._runtime
        known = feed.stream.version, self._listed_at.get(kind.id, "")
        page = await runtime.read(
            f"list {kind.id}", partial(runtime.cluster.list_page, kind, limit=limit)
        )
        self._listed_at[kind.id] = page.resource_version
        if any(is_newer(version, page.resource_version) for version in known):
            if kind.built_in:  # an aggregated server has versions of its own
                self._listed_at.clear()
                runtime.rewound()
            raise ClusterError("its resourceVersions went back", status=410)
        return page

    def _furthest(self) -> dict[Feed, str]:
        """The feed with the newest version, and the built-in one, which may have other numbers."""
        feeds = [feed for feed in self._feeds.values() if feed.stream.following]
        feeds.sort(key=lambda feed: (len(feed.stream.version), feed.stream.version))
        built_in = [feed for feed in feeds if feed.kind.built_in]
        return {feed: feed.stream.version for feed in built_in[-1:] + feeds[-1:]}

    async def _look_for_rewind(self, feed: Feed) -> None:
        """A watch from a version that the server has yet to reach stays open, and silent."""
        try:
            await self._list(feed, 1)
        except ClusterError as error:
            if error.status == 410:
                feed.stream.relist()
