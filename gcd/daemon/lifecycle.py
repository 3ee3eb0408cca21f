"""What happens to a built engine: it starts, leads, reloads and stops."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Any, NoReturn, TypeVar

import structlog

from gcd import __version__
from gcd.daemon.leadership import Election, LeaseError
from gcd.daemon.own_rights import RightsCheck
from gcd.daemon.publishing import Publisher
from gcd.daemon.reload import ConfigFile, with_fixed_keys
from gcd.daemon.signals import INTERRUPTED
from gcd.daemon.systemd import Notifier
from gcd.daemon.wiring import at_home
from gcd.engine.engine import DRAIN_SECONDS, POLL, Engine
from gcd.engine.once import until_done
from gcd.engine.survey import nothing_readable
from gcd.journal.store import open_journal
from gcd.kube.clock import FAR
from gcd.kube.cluster import KubeCluster
from gcd.policy.errors import ConfigError
from gcd.policy.schema import Config
from gcd.ports.journal import JournalError
from gcd.telemetry.receiver_urls import check_receivers

T = TypeVar("T")

CLOCK_CHECK = 5.0


class Lifecycle:
    """`stack` closes what is opened on the way."""

    def __init__(
        self,
        engine: Engine,
        election: Election | None,
        publisher: Publisher,
        source: ConfigFile,
        notifier: Notifier,
        stack: AsyncExitStack,
        cluster: KubeCluster,
    ) -> None:
        self._engine = engine
        self._election = election
        self._publisher = publisher
        self._source = source
        self._notifier = notifier
        self._stack = stack
        self._cluster = cluster
        self._stop = asyncio.Event()
        self._reloaded = asyncio.Event()
        self._begun = asyncio.Event()
        self._drained = False
        self._log = structlog.get_logger()

    async def open_journal(self, config: Config) -> None:
        if config.writes and self._engine.journal is None:
            journal = await open_journal(config.journal, now=self._engine.runtime.now)
            self._engine.journal = journal
            self._stack.push_async_callback(journal.close)

    async def run(
        self, once: bool, last_writes: Callable[[], Awaitable[None]], rights: RightsCheck
    ) -> list[str]:
        """Until a signal or, with `once`, until done. Return what failed."""
        jobs = (self._run_engine(once), self._campaign(), self._notifier.feed_watchdog())
        checks = [self._check_clock()] if once else [self._check_clock(), rights.run()]
        try:
            failures = await _first(*jobs, *checks, self._publisher.run())
            await asyncio.gather(last_writes(), self._publisher.sign_off())
            return failures
        finally:
            # A write that had to be cut short may yet land, so then the Lease must run out.
            if self._election and self._drained:
                await self._election.release()

    async def _run_engine(self, once: bool) -> list[str]:
        loop = asyncio.get_running_loop()
        async with self._engine.running():
            # Nothing has been written so far, so until now a signal simply ended the process.
            for number in (signal.SIGTERM, signal.SIGINT):
                loop.add_signal_handler(number, self._stop.set)
            loop.add_signal_handler(signal.SIGHUP, self._source.ask)
            server, writes = self._cluster.server, self._engine.world.rules.writes
            self._log.info("started", version=__version__, server=server, writes=writes)
            work = self._once() if once else self._serve()
            failures = await _first(work, self._until_stopped(once))
            self._log.info("stopping")
            self._notifier.stopping()
            began = loop.time()
        self._drained = loop.time() - began < DRAIN_SECONDS
        return failures

    async def _until_stopped(self, once: bool) -> list[str]:
        await self._stop.wait()
        return [INTERRUPTED] if once else []

    async def _check_clock(self) -> NoReturn:
        """Report a difference from the server that is too large to be followed."""
        clock = await self._cluster.clock()
        while True:
            await asyncio.sleep(CLOCK_CHECK)
            problem = (
                f"gcd's clock is over {FAR:g}s {'behind' if clock.lag > 0 else 'ahead of'} the API"
                " server's, and never steps; check that all API servers agree, then restart gcd"
            )
            self._engine.runtime.observer.problem(
                "clock", problem if abs(clock.lag) > FAR else None
            )

    async def _until_ready(self) -> None:
        await self._engine.ready.wait()
        self._log.info("ready", objects=sum(map(len, self._engine.world.index.objects.values())))
        self._notifier.ready(self._status())

    async def _once(self) -> list[str]:
        election = self._election if self._engine.world.rules.writes else None
        if election is None:
            return await self._do_what_is_due()
        try:
            await election.take()
        except LeaseError as error:
            return [str(error)]
        self._begun.set()
        lost = [f"lost {election.title} before the work was done"]

        async def until_lost() -> list[str]:
            while election.is_leader():
                await asyncio.sleep(POLL)
            return lost

        failures = await _first(self._do_what_is_due(), until_lost())
        return failures if election.is_leader() else lost

    async def _do_what_is_due(self) -> list[str]:
        await self._until_ready()
        why = nothing_readable(self._engine.world)
        return [why] if why else await until_done(self._engine)

    async def _serve(self) -> list[str]:
        self._begun.set()
        # A config that is withdrawn during a long first sync must not get to delete.
        return await _first(self._follow_config(), self._announce_ready())

    async def _announce_ready(self) -> NoReturn:
        await self._until_ready()
        if self._election:
            self._election.hint()
        while True:
            await asyncio.Event().wait()

    async def _follow_config(self) -> NoReturn:
        while True:
            await self._source.until_due()
            if self._engine.ready.is_set():
                self._notifier.reloading()
            problem = await self._reload()
            self._engine.runtime.observer.problem("config", problem)
            if self._engine.ready.is_set():
                self._notifier.ready(problem or self._status())

    async def _reload(self) -> str | None:
        running = self._engine.world.rules.config
        try:
            config = at_home(await self._source.reload(), self._cluster.namespace)
            config, ignored = with_fixed_keys(config, running)
            if config.notify != running.notify:
                await asyncio.to_thread(check_receivers, config.notify, files_needed=False)
            await self.open_journal(config)
        except (ConfigError, JournalError) as error:
            return f"the new config was refused, and the old one still runs: {error}"
        if ignored:
            self._log.warning("restart needed", keys=", ".join(ignored))
        if config != running:  # a reload lists every kind again
            self._engine.reload(config)
            self._reloaded.set()
        self._log.info("reloaded", policies=len(config.policies), writes=config.writes)
        return None

    async def _campaign(self) -> NoReturn:
        """Stand for election whenever some policy enforces."""
        await self._begun.wait()
        while True:
            await self._until_writes(True)
            if self._election is None:
                await asyncio.Event().wait()
            else:
                await _first(self._election.run(), self._until_writes(False))
                await self._publisher.sign_off()
                await self._election.release()

    async def _until_writes(self, wanted: bool) -> None:
        """For False, the writes in flight must have ended too."""
        while True:
            self._reloaded.clear()
            if self._engine.world.rules.writes != wanted:
                await self._reloaded.wait()
            elif not wanted and self._engine.executor.batches:
                await asyncio.sleep(POLL)
            else:
                return

    def _status(self) -> str:
        rules = self._engine.world.rules
        enforcing = sum(map(rules.config.enforces, rules.config.policies))
        return f"Policies: {enforcing} enforcing, {len(rules.policies) - enforcing} reporting"


async def _first(*jobs: Coroutine[Any, Any, T]) -> T:
    """The outcome of whichever ends first, once the others have been cancelled and have ended."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
