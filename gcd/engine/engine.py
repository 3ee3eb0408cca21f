"""The engine's parts, wired together and supervised."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from random import Random
from typing import Any, Self

from gcd.core.facts import World
from gcd.core.model.catalog import Catalog
from gcd.core.model.reasons import APPROVABLE, Reason
from gcd.core.model.refs import CATALOG, CONTROLS
from gcd.core.model.state import State
from gcd.core.rules import Rules
from gcd.engine.attempts import forget_old_attempts
from gcd.engine.controls import Controls
from gcd.engine.executor import Executor
from gcd.engine.gates.breaker import BreakerGate
from gcd.engine.gates.journal import JournalGate
from gcd.engine.gates.memo import MemoKeeper
from gcd.engine.gates.pause import PauseGate
from gcd.engine.limiter import RateLimiter
from gcd.engine.reader import Reader
from gcd.engine.runtime import Clock, Runtime
from gcd.engine.scheduler import Scheduler
from gcd.engine.side_notes import SideNotes
from gcd.engine.sources.all_clouds import Clouds, Providers
from gcd.engine.sources.all_feeds import Feeds
from gcd.engine.sources.discovery import Discoverer
from gcd.engine.sources.proofs import Proofs
from gcd.policy.schema import Config
from gcd.ports.cluster import Cluster, ClusterError
from gcd.ports.journal import Journal
from gcd.ports.observer import Observer

POLL = 0.02
TIDY_EVERY = 30.0
DRAIN_SECONDS = 20.0
LAST_COUNT_SECONDS = 0.5

_FOR_A_PERSON = APPROVABLE | {Reason.PAUSED}


class Engine:
    """`config.instance.namespace` must be set."""

    runtime_type = Runtime
    controls_type = Controls

    def __init__(
        self,
        config: Config,
        cluster: Cluster,
        *,
        clock: Clock,
        random: Random,
        observer: Observer | None = None,
        journal: Journal | None = None,
        is_leader: Callable[[], bool] = lambda: True,
        providers: Providers | None = None,
    ) -> None:
        limiter = RateLimiter(config.limits.requests_per_second, clock)
        self.runtime = runtime = self.runtime_type(
            cluster, clock, random, observer or Observer(), limiter
        )
        self.world = world = World(Rules(config, Catalog()))
        self.journal = journal
        self.ready = asyncio.Event()
        self._is_leader = is_leader
        self._stopping = False
        self._restart = asyncio.Event()
        self._controls_gist: object = None
        self._controls_task: asyncio.Task[None] | None = None

        self.controls = self.controls_type(
            runtime,
            config.instance,
            on_change=self._controls_changed,
            may_write=self.may_write,
        )
        self.breakers = BreakerGate(runtime, world, self.controls, lambda: self.feeds.awaited())
        self.journal_gate = JournalGate(runtime, world, lambda: self.journal)
        self._memos = MemoKeeper(runtime, world, self.controls, self.may_write)
        gates = [PauseGate(world, self.controls), self.breakers, self._memos, self.journal_gate]
        self._side_notes = SideNotes(runtime, world, self.controls)
        self.executor = Executor(runtime, world, gates, self.may_write, self._side_notes)
        self._discoverer = Discoverer(runtime, world, self._catalog_changed)
        self.feeds: Feeds = Feeds(
            runtime,
            world,
            on_change=self._sources_changed,
            on_kinds_changed=self._discoverer.hint,
        )
        self._proofs = Proofs(runtime, world, self.feeds.running)
        self.clouds: Clouds = Clouds(
            runtime, world, providers or {}, lambda: self.scheduler.take_wakeups()
        )
        self.reader = Reader(runtime, world, self._proofs, self.clouds, self._discoverer.refresh)
        self.scheduler: Scheduler = Scheduler(
            runtime,
            world,
            self.reader,
            self.executor,
            self.breakers,
            self._proofs,
            self._memos,
            self.clouds,
        )

    def may_write(self) -> bool:
        return self.world.rules.writes and not self._stopping and self._is_leader()

    @property
    def busy(self) -> bool:
        return (
            not self.scheduler.open.is_set()
            or not self.feeds.settled
            or self.scheduler.queue.busy
            or self.clouds.busy
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """Leaving finishes the writes in flight. A task that crashes ends the block."""
        self.world.rules.update(await self.runtime.read("discover", self.runtime.cluster.discover))
        try:
            async with asyncio.TaskGroup() as self._tasks:
                self.feeds.start(self._tasks)
                jobs = [self.scheduler.run(), self._start(), self._review(), self._tidy()]
                jobs += self._upkeep()
                self._apply_rules()
                tasks = [self._tasks.create_task(job) for job in jobs]
                try:
                    yield self
                    await self._drain()
                finally:
                    self.feeds.stop()
                    self.clouds.stop()
                for task in (*tasks, self._controls_task):
                    if task is not None:
                        task.cancel()
        except BaseExceptionGroup as group:
            # The caller's own error should come out as itself.
            raise (group.exceptions[0] if len(group.exceptions) == 1 else group) from None

    def reload(self, config: Config) -> None:
        """Waits go on where the links are the same. `instance` and `workers` don't change."""
        self.world.rules = self.world.rules.succeeded_by(config)
        self.runtime.limiter.per_second = config.limits.requests_per_second
        self._apply_rules()

    def leadership_changed(self) -> None:
        self.scheduler.open.clear()
        self._restart.set()

    async def until_judged(self) -> None:
        """Until every verdict is current, and the breakers have seen them."""
        while True:
            while self.busy:
                await asyncio.sleep(POLL)
            if self.world.rules.writes and self.scheduler.active:
                await self.breakers.review()
            if not self.busy:
                return

    def _upkeep(self) -> list[Coroutine[Any, Any, None]]:
        """The jobs that only a process that goes on running needs."""
        return [self._discoverer.run(), self._proofs.run(), self._memos.run()]

    def _apply_rules(self) -> None:
        index, rules = self.world.index, self.world.rules
        if rules.follows_references and index.by_uid is None:
            index.by_uid = {e.uid: e.ref for kind in index.objects.values() for e in kind.values()}
        if rules.writes and self._controls_task is None:
            self._controls_task = self._tasks.create_task(self.controls.run())
        elif not rules.writes and self._controls_task is not None:
            self._controls_task.cancel()
            self._controls_task = None
            self.controls.stopped()
        self.clouds.adjust(self._tasks)
        self.leadership_changed()
        self._catalog_changed()

    async def _start(self) -> None:
        """Judge nothing until the index is as whole as it can be."""
        while True:
            await self._restart.wait()
            self._restart.clear()
            while not self.feeds.settled or (self.world.rules.writes and not self.controls.settled):
                await asyncio.sleep(POLL)
            self.feeds.report()
            active = not self.world.rules.writes or self._is_leader()
            self.scheduler.active = active
            for source in self.clouds.sources.values():
                source.restart(active=active)
            if active:
                await self.scheduler.wake_all()
            else:
                self.world.index.timetable.sightings.clear()  # the leader's stamps count now
                for owner in self.world.board.cascades:
                    self.scheduler.queue.add(owner)
            if not self._restart.is_set():
                self.scheduler.open.set()
                self.scheduler.published.set()
                self.ready.set()

    async def _review(self) -> None:
        while True:
            await self.scheduler.published.wait()
            await asyncio.sleep(0.1)
            self.scheduler.published.clear()
            if self.may_write() and self.scheduler.open.is_set():
                await self.breakers.review()

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(TIDY_EVERY)
            self.reader.tidy()
            self.world.index.tidy(self.runtime.now())
            self.feeds.tidy()
            forget_old_attempts(self.world, self.runtime.now())
            if self.may_write() and self.scheduler.open.is_set() and not self.breakers.unjudged:
                self._memos.forget_finished()
                await self._side_notes.tidy()
            self.scheduler.published.set()
            counts = self.world.board.counts.items()
            if self.may_write() and any(n and key[2] in _FOR_A_PERSON for key, n in counts):
                # After a restore of etcd, its watch may never show the approval or the resume.
                with suppress(ClusterError):
                    await self.controls.refresh()

    async def _drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(LAST_COUNT_SECONDS):
                await self.breakers.close()
        self._stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while self.executor.batches:
                    await asyncio.sleep(POLL)

    def _catalog_changed(self) -> None:
        rules = self.world.rules
        for policy in rules.config.policies:
            why = "; ".join(rules.unresolved(policy))
            self.runtime.observer.problem(f"policy {policy.name}", why or None)
        self.world.index.wakeups.announce(CATALOG)
        self.feeds.adjust()

    def _controls_changed(self, state: State) -> None:
        self.world.controls = state
        if self._side_notes.apply(state):
            self.scheduler.take_wakeups()
        gist = (self.controls.unknown, state.gist())
        if gist != self._controls_gist:
            self._controls_gist = gist
            # Until they are judged again, their verdicts say nothing about a breaker.
            wakeups = self.world.index.wakeups
            for owner in wakeups.waiting.get(CONTROLS, ()):
                wakeups.wake(owner, grew=True)
            self.scheduler.take_wakeups()

    def _sources_changed(self) -> None:
        self.scheduler.take_wakeups()
        for source in self.clouds.sources.values():
            source.notice_changes()
