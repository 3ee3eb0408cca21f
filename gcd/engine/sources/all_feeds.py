"""Which kinds are watched: one stream for each, added and dropped as the cluster changes."""

import asyncio
from collections.abc import Callable

from gcd.core.coverage import gaps
from gcd.core.facts import World
from gcd.core.model import kinds
from gcd.core.reading.projection import Projector
from gcd.engine.runtime import Runtime
from gcd.engine.sources.feed import DELETIONS_WAIT, PATIENCE, Feed
from gcd.engine.sources.storage_feed import StorageFeed

# How long a failing kind may rest between tries, if nothing waits for it.
LONGEST_PAUSE = 300.0
_DEFINITIONS = (kinds.CRD, kinds.API_SERVICE)


class Feeds:
    """`on_kinds_changed` is a hint that discovery may have news."""

    def __init__(
        self,
        runtime: Runtime,
        world: World,
        *,
        on_change: Callable[[], None],
        on_kinds_changed: Callable[[], None],
    ) -> None:
        self.running: dict[str, Feed] = {}
        self._runtime = runtime
        self._world = world
        self._on_change = on_change
        self._on_kinds_changed = on_kinds_changed
        self._group: asyncio.TaskGroup | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._needed: set[str] = set()
        self._errors: dict[str, object] = {}
        self._reported: set[str] = set()
        self._report_soon: asyncio.TimerHandle | None = None

    @property
    def settled(self) -> bool:
        return not self.awaited()

    def awaited(self) -> list[str]:
        """The kinds that have not synced, failed or stalled. A single list gets longer."""
        return [
            kind
            for kind in self._world.index.unsynced
            if (feed := self.running[kind]).state.status == "syncing" and not self._stalled(feed)
        ]

    def start(self, group: asyncio.TaskGroup) -> None:
        self._group = group

    def stop(self) -> None:
        self._group = None
        for task in self._tasks.values():
            task.cancel()
        if self._report_soon:
            self._report_soon.cancel()

    def adjust(self) -> None:
        """Start, replace and stop streams to fit the rules and the catalog."""
        if self._group is None:
            return
        rules = self._world.rules
        self._needed = rules.needed_kinds()
        for name in [name for name in self.running if name not in rules.watched]:
            self._drop(name)
        for name in rules.watched:
            projector, old = Projector(rules, rules.catalog.kinds[name]), self.running.get(name)
            if (
                old is None
                or old.projector.signature != projector.signature
                or old.projector.outdated
            ):
                self._replace(old, projector, self._group)
            self.running[name].stream.longest_pause = 30 if name in self._needed else LONGEST_PAUSE
        self.report()
        self._on_change()

    def tidy(self) -> None:
        for feed in self.running.values():
            if feed.state.status == "ready":
                feed.projector.tidy()

    def report(self) -> None:
        """Tell the observer what can't be watched now."""
        self._report_soon = None
        skipped = {name for name, feed in self.running.items() if feed.unwatchable}
        problems = gaps(self._world, skipped)
        for source in (*sorted(self._reported - problems.keys()), *problems):
            self._runtime.observer.problem(source, problems.get(source))
        self._reported = set(problems)

    def _stalled(self, feed: Feed) -> bool:
        if self._runtime.follows:
            return feed.silent_for(PATIENCE)
        return feed.kind.id not in self._needed and feed.silent_for(DELETIONS_WAIT)

    def _replace(self, old: Feed | None, projector: Projector, group: asyncio.TaskGroup) -> None:
        name = projector.kind.id
        sort = StorageFeed if name in self._world.rules.storage_kinds else Feed
        feed = sort(self._runtime, self._world, projector, self._changed)
        if old is not None:
            self._tasks[name].cancel()
            old.stream.following = False
            feed.stream.good_until = old.stream.good_until
        self.running[name] = feed
        self._tasks[name] = group.create_task(feed.stream.run(), name=name)

    def _changed(self, feed: Feed) -> None:
        name, error = feed.kind.id, feed.error
        if (name in _DEFINITIONS and error is None) or (error and error.status == 404):
            self._on_kinds_changed()
        if self._errors.get(name) != (status := error and error.status):
            earlier, self._errors[name] = self._errors.get(name), status
            if error is None and feed.kind.built_in and earlier != 403:
                for other in self.running.values():
                    other.retry_now()
            # Many kinds fail together, and are reported in one line.
            if self._report_soon is None:
                self._report_soon = asyncio.get_running_loop().call_later(0.5, self.report)
        self._on_change()

    def _drop(self, kind: str) -> None:
        feed, index = self.running.pop(kind), self._world.index
        self._tasks.pop(kind).cancel()
        self._errors.pop(kind, None)
        feed.stream.following = False
        index.set_kind(kind, None)
        index.set_unsynced(kind, None)
        for ref in list(index.objects[kind]):
            index.remove(ref, self._runtime.now(), feed.stream.good_until)
        del index.objects[kind]
