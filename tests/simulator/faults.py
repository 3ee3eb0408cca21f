"""One process's unreliable ways to the cluster and the journal."""

import asyncio
from dataclasses import dataclass, field

from gcd.ports.cluster import ClusterError
from gcd.ports.journal import JournalError
from tests.simulator.cluster import MemoryCluster
from tests.simulator.objects import LEASE
from tests.simulator.oracle.writes import check_permission
from tests.simulator.server import BALLAST_NAMESPACE

LATENCY = (0.001, 0.02)
SLOW_CALL = (0.2, 3.0)
OVERTAKEN = (2.0, 5.0)
SLOW_RENEWAL = (0.5, 6.0)
LATE_EVENTS = (0.1, 40.0)
LONGEST_REPLAY = 5  # a watch this short asks what another has missed
# What can come between one process and the server.
PARTITION, NO_RENEWALS, SLOW_RENEWALS = "partition", "no renewals", "slow renewals"
_STATUSES = (0, 0, 500, 503, 429, 403, 404)


@dataclass
class Weather:
    """The chance of each fault, for one call or one batch of events."""

    failure: float = 0.0
    slowness: float = 0.0
    crash: float = 0.0
    ambush: float = 0.0  # that someone acts in the middle of gcd's decision
    overtaking: float = 0.0  # that an answer is slow, and made wrong on its way
    bad_watch: float = 0.0
    bad_journal: float = 0.0
    small_pages: bool = False
    stale_cache: bool = False
    outages: dict = field(default_factory=dict)  # a kind, and the status of its every call
    lagging: dict = field(default_factory=dict)  # a kind, and until when its events are kept back
    troubles: dict = field(default_factory=dict)  # a process, and what comes between

    @classmethod
    def drawn(cls, random):
        pick = random.choice
        return cls(
            failure=pick((0, 0, 0.02, 0.15)),
            slowness=pick((0, 0, 0.02, 0.1)),
            crash=pick((0, 0, 0.01, 0.04)),
            ambush=pick((0, 0.1, 0.3)),
            overtaking=pick((0, 0, 0.3)),
            bad_watch=pick((0, 0.1, 0.4, 0.7)),
            bad_journal=pick((0, 0, 0.3)),
            small_pages=random.random() < 0.3,
            stale_cache=random.random() < 0.5,
        )


class FaultyCluster(MemoryCluster):
    def __init__(self, run, process):
        super().__init__(run.server)
        self._run = run
        self._process = process
        self._random = process.network

    async def _read(self, verb, key, answer):
        run = self._run
        self._process.checkpoint(0.1)
        run.calls += 1
        await asyncio.sleep(self._latency(key))
        self._process.checkpoint(0.0)
        try:
            if error := self._failure(key, 3 if verb == "continue" else 1):
                raise error
            result = answer()
        except ClusterError as error:
            run.note(f"{self._process} {verb} {key or ''}: {error}")
            if verb == "get" and self._happens(run.weather.ambush / 3):
                run.people.ambush_read(key)
            await self._linger()
            if verb != "get" and key and not key.name:
                self._process.witness.view.refused(key.kind, error.status)
            raise
        run.note(f"{self._process} {verb} {key or ''} at {self.server.store.version}")
        if self._happens(run.weather.overtaking) and run.people.ambush_answer(verb, key):
            await asyncio.sleep(self._random.uniform(*OVERTAKEN))
        await self._linger()
        return result

    async def _write(self, verb, key, apply):
        run, loop = self._run, asyncio.get_running_loop()
        self._process.checkpoint(1.0)
        run.calls += 1
        if judged := key != LEASE:  # a standby bids for it, and a reload to report mode frees it
            sent = run.oracle.sent(self._process.witness)
            loop.call_soon(check_permission, sent, verb, key)  # outside gcd, which could catch it
        answer = loop.create_future()

        def land():
            if judged and self._happens(run.weather.ambush):
                run.people.ambush_write(key)
            before = run.store.serial
            try:
                outcome = apply()
            except ClusterError as error:
                outcome = error
            run.note(f"{self._process} {verb} {key}: {_summary(outcome)}")
            if judged and run.store.serial != before:
                run.oracle.landed(sent, verb, run.store.history[before + 1])
            if not answer.done():
                answer.set_result(outcome)

        error = self._failure(key, 2)
        if error and error.status == 404 and verb == "patch" and key.kind.endswith("RoleBinding"):
            # That means a missing role, and leads to a side note, which the oracle can't read.
            error = ClusterError("failed with status 403", status=403)
        # A request that got no clear answer may land all the same, even after its sender died.
        if error is None or (error.transient and error.status != 429 and self._happens(0.6)):
            late = self._random.uniform(*SLOW_CALL) if error and self._happens(0.3) else 0
            loop.call_later(self._latency(key) + late, land)
        self._process.checkpoint(1.0)
        if error is not None:
            await asyncio.sleep(self._latency())
            run.note(f"{self._process} {verb} {key}: {error}")
            raise error
        outcome = await answer
        await self._linger()
        if isinstance(outcome, ClusterError):
            raise outcome
        return outcome

    async def _connect(self, key, version, seconds):
        await super()._connect(key, version, seconds)
        if seconds <= LONGEST_REPLAY:
            size = "large" if key.kind in self.server.large else "small"
            self._run.tally[f"replay of a {size} kind"] += 1
        elif not key.name:
            self._process.witness.view.follows(key.kind, version)

    async def _batches(self, key, selects, version, seconds):
        try:
            async for events in self._faulty_batches(key, selects, version, seconds):
                yield events
        except ClusterError as error:
            if seconds > LONGEST_REPLAY and not key.name and error.status not in (0, 429):
                self._process.witness.view.lost(key.kind, error.status)
            raise

    async def _faulty_batches(self, key, selects, version, seconds):
        run, random, loop = self._run, self._random, asyncio.get_running_loop()
        earlier, expires, replay = [], None, seconds <= LONGEST_REPLAY
        faults = ("silence", "cut", "expiry", "delay", "delay")
        # No real server does these on a watch that goes on, and only a list could catch them.
        faults += () if key.kind in self.server.large else ("loss", "loss", "repeat")
        batches = super()._batches(key, selects, version, seconds)
        # A watch that has lost events must end in a relist, or no client could ever recover.
        while True:
            try:
                if expires is None:
                    events = await anext(batches)
                else:
                    async with asyncio.timeout_at(expires):
                        events = await anext(batches)
            except (StopAsyncIteration, TimeoutError):
                if expires is None:
                    return
                raise ClusterError("too old resource version", status=410) from None
            fault = random.choice(faults) if self._happens(run.weather.bad_watch) else ""
            if fault or key.kind in run.weather.outages:
                run.note(f"{self._process} watch {key}: {fault or 'outage'}")
                run.tally[f"watch {fault or 'outage'}"] += 1
            if status := run.weather.outages.get(key.kind):
                raise ClusterError("the watch failed", status=status)
            if self._trouble() == PARTITION:
                raise ClusterError("lost the connection", status=410 if expires else 0)
            if fault == "loss":
                expires = expires or loop.time() + random.uniform(1, 60)
                continue
            if fault == "expiry" or (expires and fault in ("silence", "cut", "delay")):
                raise ClusterError("too old resource version", status=410)
            if fault == "cut":
                raise ClusterError("lost the connection")
            if fault == "silence":
                await loop.create_future()
            late = random.uniform(*LATE_EVENTS) if fault == "delay" else 0
            if not replay:
                late = max(late, run.weather.lagging.get(key.kind, 0) - loop.time())
            if late > 0:
                await asyncio.sleep(late)
            if fault == "repeat" and earlier:
                for again in earlier[-random.randint(1, 3) :]:
                    yield again
                    await asyncio.sleep(random.uniform(*LATENCY))
            earlier.append(events)
            yield events

    def _cached_version(self, not_older_than):
        newest = self.server.store.version
        if not_older_than and int(not_older_than) > newest:
            return int(not_older_than)
        if not_older_than and self._run.weather.stale_cache:
            return self._random.randint(max(int(not_older_than), self.server.compacted), newest)
        return None

    def _page_size(self, key, limit):
        if not limit or not self._run.weather.small_pages:
            return limit
        return min(limit, self._random.randint(1, 4) * (40 if key.kind in self.server.large else 1))

    def _delivered(self, how, asked, events):
        self._process.checkpoint(0.1)
        events = [e for e in events if e[1]["metadata"].get("namespace") != BALLAST_NAMESPACE]
        self._process.witness.shown(how, asked, events)
        if how == "watch" and events:
            versions = " ".join(body["metadata"]["resourceVersion"] for _, body in events)
            self._run.note(f"{self._process} hears of {versions}")

    def _happens(self, chance):
        return chance > 0 and self._random.random() < chance

    def _trouble(self):
        return self._run.weather.troubles.get(self._process)

    def _latency(self, key=None):
        if key == LEASE and self._trouble() == SLOW_RENEWALS:
            return self._random.uniform(*SLOW_RENEWAL)
        return self._random.uniform(*LATENCY) + self._slowness()

    def _slowness(self):
        slow = self._happens(self._run.weather.slowness)
        return self._random.uniform(*SLOW_CALL) if slow else 0.0

    async def _linger(self):
        """The answer is on its way back, and getting old."""
        if delay := self._slowness():
            await asyncio.sleep(delay)

    def _failure(self, key, weight):
        weather = self._run.weather
        status = weather.outages.get(key.kind) if key else None
        if self._trouble() == PARTITION or (key == LEASE and self._trouble() == NO_RENEWALS):
            status = 0
        if status is None and self._happens(weather.failure * weight):
            status = self._random.choice(_STATUSES)
        if status is None:
            return None
        self._run.tally[f"failure {status}"] += 1
        pause = self._random.choice((1.0, 3.0)) if status == 429 else 0.0
        return ClusterError(f"failed with status {status}", status=status, retry_after=pause)


class FaultyJournal:
    """What it has stored outlives the process."""

    def __init__(self, run, process):
        self._run = run
        self._process = process

    async def record(self, records):
        run, random = self._run, self._process.network
        self._process.checkpoint(1.0)
        slow = random.random() < run.weather.slowness * 3
        await asyncio.sleep(random.uniform(*(SLOW_CALL if slow else LATENCY)))
        self._process.checkpoint(0.5)
        fails = random.random() < run.weather.bad_journal
        if not fails or random.random() < 0.3:
            for record in records:
                run.oracle.recorded(record.operation, record.policy, record.body, record.went_with)
        self._process.checkpoint(0.5)
        if fails:
            run.note(f"{self._process} can't write its journal")
            run.tally["journal failure"] += 1
            raise JournalError("the disk is full")

    def finish(self, record):
        """The oracle learns each result from the server."""


def _summary(outcome):
    return outcome if isinstance(outcome, ClusterError) else "done"
