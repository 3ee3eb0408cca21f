"""A process under gcd's own lifecycle and election: one of two replicas, or a run of `--once`."""

import asyncio
import signal
from contextlib import AsyncExitStack
from types import SimpleNamespace
from unittest.mock import patch

from gcd.daemon.leadership import Election
from gcd.daemon.lifecycle import Lifecycle
from gcd.ports.cluster import ClusterError
from tests.simulator.loop import SIGNAL_HANDLERS
from tests.simulator.objects import STATE
from tests.simulator.oracle.writes import ViolationError
from tests.simulator.process import Process, parsed

# A run takes on new orphans for five minutes, and may then have a wait and a backoff to finish.
LONGEST_ONCE = 600.0


class WholeProcess(Process):
    """Wired as in gcd/daemon/daemon.py. Processes with one `place` share a host."""

    def __init__(self, run, number, *, once, elects, place):
        self._once = once
        self._election = None
        self._handlers = {}
        super().__init__(run, number)
        self._file = _ConfigFile(run, self.witness)
        log = _Log(run, self)
        with (
            patch("structlog.get_logger", lambda: log),
            patch("gcd.daemon.leadership.Presence", lambda _: _Presence(run, place)),
        ):
            if elects:
                self._election = Election(
                    self.engine.runtime,
                    self.engine.world.rules.config.instance,
                    on_change=self.engine.leadership_changed,
                    may_take=lambda: once or self.engine.ready.is_set(),
                )
                self._election.identity = self.witness.identity = str(self)
            self._lifecycle = Lifecycle(
                self.engine,
                self._election,
                _Bystander(),
                self._file,
                _Notifier(),
                AsyncExitStack(),
                _Host(),
            )

    def _is_leader(self):
        return self._election is None or self._election.is_leader()

    async def _live(self):
        run = self._run
        SIGNAL_HANDLERS.set(self._handlers)
        overdue = run.loop.call_later(LONGEST_ONCE, self._check_that_it_is_a_daemon)
        try:
            failures = await self._lifecycle.run(self._once, _nothing, _Bystander())
            run.note(f"{self} exits: {'; '.join(failures) or 'done'}")
            run.tally["run that failed" if failures else "run that finished"] += self._once
        except ClusterError:
            if self._handlers:
                raise
            run.note(f"{self} can't start")
        finally:
            overdue.cancel()
            self._dead = True
            run.ended.add(str(self))

    def _check_that_it_is_a_daemon(self):
        if self._once:
            raise ViolationError("rest", f"{self} has not ended in {LONGEST_ONCE:g}s")

    def stop(self):
        if self._handlers and not self._dead:
            self._run.note(f"{self} is told to stop")
            self._handlers[signal.SIGTERM]()

    def reload(self):
        self._file.ask()


class _ConfigFile:
    def __init__(self, run, witness):
        self._run = run
        self._witness = witness
        self._asked = asyncio.Event()
        self.ask = self._asked.set

    async def until_due(self):
        await self._asked.wait()
        self._asked.clear()

    async def reload(self):
        self._witness.reloaded(self._run.config)
        return parsed(self._run.config)


class _Presence:
    def __init__(self, run, place):
        self._run = run
        self.place = place

    def has_ended(self, identity, place):
        return place == self.place and identity in self._run.ended


class _Log:
    def __init__(self, run, process):
        self._run = run
        self._process = process

    def info(self, event, **_):
        self._run.note(f"{self._process} logs: {event}")
        if event in ("leading", "standing by", "no longer leading"):
            self._run.tally[event] += 1

    warning = info


class _Notifier:
    def ready(self, status=""):
        """There is no systemd to tell."""

    reloading = stopping = ready

    async def feed_watchdog(self):
        await asyncio.Event().wait()


class _Bystander:
    """In place of the publisher and the check of rights, on which no deletion rests."""

    async def run(self):
        await asyncio.Event().wait()

    async def sign_off(self):
        pass


class _Host:
    """What the lifecycle asks of the HTTP client."""

    server = "memory"
    namespace = STATE.namespace

    async def clock(self):
        return SimpleNamespace(lag=0.0)


async def _nothing():
    pass
