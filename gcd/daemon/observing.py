"""Building the observers, and running what they leave to the background."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import structlog

from gcd.core.model.refs import Alone, Owner
from gcd.core.model.verdict import Verdict
from gcd.daemon.reporting import Reporter
from gcd.engine.engine import Engine
from gcd.policy.schema import Config
from gcd.ports.observer import Observer, Observers
from gcd.ports.writes import Write
from gcd.telemetry import otlp
from gcd.telemetry.cascades import AfterWrite, Cascades
from gcd.telemetry.events import Events
from gcd.telemetry.logs import LogObserver
from gcd.telemetry.metrics import Snapshot, Sources, snapshot
from gcd.telemetry.notices import Notice
from gcd.telemetry.notify import Notifier
from gcd.telemetry.receiver_urls import check_receivers

if TYPE_CHECKING:
    from gcd.telemetry.meters import Meters
    from gcd.telemetry.traces import Traces

TIDY_EVERY = 5.0
# How long what is still unsent may hold up the exit.
LAST_EVENTS = 1.0  # a standby waits for the Lease meanwhile
LAST_EXPORTS = 2.0
LAST_MESSAGES = 2.0
# The next process finds a warning on its object, and does not give it again.
LAST_WARNING_EVENTS = 3.0
LAST_WARNING_MESSAGES = 6.0
LAST_OF_ONCE = 15.0  # nobody waits to take over, and no later run would send them


class _CountedAndLogged(Observers):
    """Both see a write through one context, as nesting two costs more than their work does."""

    def __init__(self, cascades: Cascades, logs: LogObserver) -> None:
        super().__init__(cascades, logs)
        self._cascades, self._logs = cascades, logs

    def writing(self, write: Write) -> AbstractContextManager[None]:
        return AfterWrite(self._wrote, write, self._cascades.routes.team_of(write.verdict))

    def _wrote(self, write: Write, team: str) -> None:
        self._cascades.wrote(write, team)
        self._logs.wrote(write)


class Observing:
    """Give `observer` to the engine, and run the engine inside `running`."""

    def __init__(self, config: Config, default_cluster_name: str) -> None:
        check_receivers(config.notify, files_needed=config.writes)
        self._default_cluster_name = default_cluster_name
        self._resource = partial(otlp.resource, self._cluster_name(config))
        self.cascades = Cascades(self._announce, lambda: self._engine.runtime.now())
        self.logs = LogObserver(self.cascades.trace_id, self._enforces)
        self._traces: Traces | None = None
        self._meters: Meters | None = None
        self._building_meters = threading.Lock()
        otlp.drop_unsupported()
        self._metric_exporter = otlp.exporter_for("metrics")

        self.observer: Observer = _CountedAndLogged(self.cascades, self.logs)
        if exporter := otlp.exporter_for("traces"):
            from gcd.telemetry import traces

            try:
                self._traces = traces.Traces(
                    exporter, self._resource(), self.cascades, self._verdicts_of, self._is_routine
                )
            except ValueError as error:
                otlp.warn_unsent("traces", f"the OTEL_* variables can't be used: {error}")
            else:
                self.observer = Observers(self.observer, self._traces)

    @asynccontextmanager
    async def running(
        self, engine: Engine, is_leader: Callable[[], bool], *, once: bool
    ) -> AsyncIterator[None]:
        self._engine, self._once = engine, once
        world, controls = engine.world, engine.controls
        self.cascades.follow(world)
        # Unlike the engine's own writes, Events go on while it stops.
        self._events = Events(
            engine.runtime.cluster,
            world,
            lambda: is_leader() and not controls.unknown and not controls.state.pause,
        )
        self._notifier = Notifier(
            lambda: world.rules.config,
            lambda: self._cluster_name(world.rules.config),
            self.observer.problem,
        )
        self._emitting = asyncio.create_task(self._events.run())
        reporter = Reporter(engine, self.logs.judged)
        chores = [asyncio.create_task(self._tidy())]
        chores += [] if once else [asyncio.create_task(reporter.run())]
        chores += [asyncio.create_task(self._keep_pushing())] if self._metric_exporter else []
        try:
            yield
            if once:
                await reporter.report()
        finally:
            for task in (*chores, self._emitting):
                task.cancel()
            self.cascades.announce_unfinished(0)
            self.logs.log_the_rest()
            await asyncio.gather(
                self._send_last_messages(),
                *(_within(LAST_EXPORTS, task) for task in self._last_exports()),
            )

    async def send_last_events(self) -> None:
        """Call it once the engine has stopped, and before the Lease is given up."""
        self.cascades.announce_unfinished(0)
        self._events.close()
        patience = LAST_WARNING_EVENTS if self._events.has_warnings else LAST_EVENTS
        await _within(LAST_OF_ONCE if self._once else patience, self._emitting)

    def emit(self, notice: Notice) -> bool:
        """Send a notice as an Event alone. False if this process may not emit one now."""
        return self._events.announce(notice)

    async def scrape(self) -> bytes:
        taken = self._snapshot()
        return await asyncio.to_thread(lambda: self._get_meters().scrape(taken))

    async def _send_last_messages(self) -> None:
        patience = LAST_WARNING_MESSAGES if self._notifier.has_warnings else LAST_MESSAGES
        flushing = asyncio.create_task(self._notifier.flush())
        await _within(LAST_OF_ONCE if self._once else patience, flushing)
        if self._notifier.has_warnings:
            structlog.get_logger().warning("stopped with warnings unsent", to_list="gcd plan")

    def _cluster_name(self, config: Config) -> str:
        return config.instance.cluster_name or self._default_cluster_name

    def _announce(self, notice: Notice) -> None:
        self._events.announce(notice)
        self._notifier.announce(notice)

    def _enforces(self, verdict: Verdict) -> bool:
        return self._engine.world.rules.enforces(verdict.policy)

    def _verdicts_of(self, owner: Owner) -> Iterable[Verdict]:
        return self._engine.world.board.cascades.get(owner, {}).values()

    def _is_routine(self, owner: Owner) -> bool:
        if isinstance(owner, Alone):
            return not owner.polled_by
        node = self._engine.world.index.node(owner)
        return node is not None and node.presence == "present"

    def _snapshot(self) -> Snapshot:
        engine = self._engine
        notices = {"events": self._events.results, "notify": self._notifier.results}
        return snapshot(
            Sources(
                engine.world,
                self.cascades,
                self.logs.problems,
                notices,
                queue_depth=len(engine.scheduler.queue),
                tasks=len(asyncio.all_tasks()),
                leader=engine.scheduler.active,
                ready=engine.ready.is_set(),
            )
        )

    def _get_meters(self) -> "Meters":
        with self._building_meters:
            if self._meters is None:
                from gcd.telemetry import meters

                durations = self.cascades.durations
                self._meters = meters.Meters(self._resource(), durations, self._metric_exporter)
            return self._meters

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(TIDY_EVERY)
            self.cascades.announce_unfinished()
            self.logs.log_the_rest()
            if self._traces:
                self._traces.end_old_roots()

    async def _keep_pushing(self) -> None:
        while True:
            await asyncio.sleep(otlp.push_interval())
            await self._push()

    async def _push(self) -> None:
        taken = self._snapshot()
        await otlp.in_background(lambda: self._get_meters().push(taken))

    def _last_exports(self) -> list[asyncio.Task[None]]:
        jobs = [self._push()] if self._metric_exporter else []
        if self._traces:
            self._traces.stop()
            jobs.append(otlp.in_background(self._traces.provider.shutdown))
        return [asyncio.create_task(job) for job in jobs]


async def _within(seconds: float, task: asyncio.Task[None]) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(task, seconds)
