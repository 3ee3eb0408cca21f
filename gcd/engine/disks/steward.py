"""One volumes policy's loop: look, judge, write."""

import asyncio
from contextlib import suppress

from gcd.core import keys
from gcd.core.disks.case import Judgement
from gcd.core.disks.decide import decide
from gcd.core.disks.model import DISK
from gcd.core.disks.snapshots import spent
from gcd.core.disks.storage import Key
from gcd.core.facts import Unknown
from gcd.core.objects import Ref
from gcd.core.verdict import Operation, Verdict
from gcd.engine.disks.agenda import Agenda
from gcd.engine.disks.ledger import Ledger
from gcd.engine.disks.setbacks import Setbacks
from gcd.engine.disks.writer import Job, Writer
from gcd.engine.engine import Engine
from gcd.policy.schema import Policy
from gcd.ports.cloud import Cloud, CloudError
from gcd.ports.cluster import ClusterError
from gcd.ports.retry import backoff

GATHER = 0.05  # events that come together share a pass
WRITING_SLICE = 1.0  # then it looks at what has changed
LONGEST_POLL = 120.0
# How long `--once` waits for one snapshot or deletion. The next run takes it from there.
PATIENCE = 600.0


def problem_source(policy: str) -> str:
    return f"volumes policy {policy}"


class Steward:
    def __init__(self, engine: Engine, policy: Policy, cloud: Cloud) -> None:
        self.ledger = Ledger(engine, policy, cloud, self._nudge)
        self.failures: list[str] = []
        self._engine = engine
        self._runtime = engine.runtime
        self._name = policy.name
        self._setbacks = Setbacks(engine.runtime)
        self._agenda = Agenda(self.ledger, self._setbacks)
        self._writer = Writer(self.ledger)
        self._nudged = asyncio.Event()
        self._working = False
        self._judge_all = True
        self._sweep_at = 0.0
        self._read_failures = 0
        self._read_at = 0.0  # not before, after a failure
        self._unread: set[str] = set()  # disks to read before they are judged again
        self._jobs: dict[str, list[Job]] = {}
        self._keys: dict[str, tuple[Key, ...]] = {}
        self._rechecks: dict[str, float] = {}
        self._polls: dict[str, tuple[float, int, str]] = {}  # when, how many so far, and why
        self._under_way: dict[str, float] = {}  # since when

    @property
    def busy(self) -> bool:
        if self._working or self._nudged.is_set() or not self.ledger.watch.settled:
            return True
        lately = self._runtime.now() - PATIENCE
        return self._engine.may_write() and any(t > lately for t in self._under_way.values())

    def wake(self, policy: Policy) -> None:
        if policy != self.ledger.policy:
            self._sweep_at = self._read_at = 0.0
        self.ledger.policy = policy
        self.ledger.calls.limiter.per_second = self.ledger.settings.requests_per_second
        self._judge_all = True
        self._nudge()

    def retire(self) -> None:
        self._agenda.clear()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.ledger.watch.run(follow=not self._engine.world.surveying))
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._idle_time()):
                        await self._nudged.wait()
                self._working = True
                await asyncio.sleep(GATHER)
                await self._engine.scheduler.open.wait()
                self._nudged.clear()
                if not self._engine.scheduler.active:
                    self._stand_by()
                elif self.ledger.watch.settled:
                    await self._look()
                    await self._judge()
                    await self._write()
                    self._report()
                self._working = False

    def _nudge(self) -> None:
        self._nudged.set()

    def _idle_time(self) -> float | None:
        watch = self.ledger.watch
        if self._engine.world.surveying or not self._engine.scheduler.active:
            return None
        if not watch.settled or isinstance(watch.view, Unknown):
            return None
        times = [self._sweep_at, *self._rechecks.values(), *(p[0] for p in self._polls.values())]
        due = self._read_at if self.ledger.cloud_error else min(times)
        return max(0.0, due - self._runtime.now())

    def _stand_by(self) -> None:
        self._agenda.clear()
        self.ledger.forget_all_but(set())
        self.ledger.watch.changed.clear()
        self._sweep_at, self._judge_all = 0.0, True
        self._jobs, self._under_way = {}, {}

    async def _look(self) -> None:
        ledger, now = self.ledger, self._runtime.now()
        changed, ledger.watch.changed = ledger.watch.changed, set()
        self._unread.update(name for what, name in changed if what == "disk")
        touched = (disk for disk, own in self._keys.items() if not changed.isdisjoint(own))
        ledger.inventory.changed.update(touched if changed else ())
        if now < self._read_at or isinstance(ledger.watch.view, Unknown):
            return
        if self._engine.world.surveying and (self._sweep_at or ledger.cloud_error):
            return
        polled = [disk for disk, poll in self._polls.items() if poll[0] <= now]
        if not (self._unread or polled or ledger.cloud_error or now >= self._sweep_at):
            return
        trace = Ref(DISK, "", "", f"policy={self._name}")
        try:
            with self._runtime.observer.cascade(trace):
                await self._read(polled, now)
        except (CloudError, ClusterError) as error:
            mine = isinstance(error, CloudError)
            ledger.cloud_error = str(error) if mine else f"kube-system can't be read: {error}"
            self._read_failures += 1
            pause = backoff(self._read_failures, self._runtime.random, first=1, longest=300)
            self._read_at = self._runtime.now() + pause
        else:
            ledger.cloud_error, self._read_failures = "", 0
            self._unread.clear()
        self._runtime.observer.cascade_ended(trace)

    async def _read(self, polled: list[str], now: float) -> None:
        ledger, inventory = self.ledger, self.ledger.inventory
        ledger.cluster = ledger.cluster or await ledger.watch.cluster_uid()
        if ledger.cloud_error or now >= self._sweep_at:
            if not ledger.settings.snapshot:
                ledger.account = await ledger.calls.read("get-account", ledger.cloud.account)
            await inventory.sweep()
            self._sweep_at = self._runtime.now() + ledger.settings.sweep_every
            self._judge_all = True
            ledger.forget_all_but(inventory.ids())
            self._setbacks.tidy()
            return
        await inventory.read_snapshots([d for d in polled if "snapshot" in self._polls[d][2]])
        await inventory.read_disks({*self._unread, *polled})

    async def _judge(self) -> None:
        ledger, inventory, now = self.ledger, self.ledger.inventory, self._runtime.now()
        blind = bool(ledger.cloud_error) or isinstance(ledger.watch.view, Unknown)
        disks, inventory.changed = inventory.changed, set()
        disks.update(disk for disk, time in self._rechecks.items() if time <= now)
        if blind:
            self._engine.breakers.unsettled.add(self._name)
            self._jobs, self._under_way = {}, {}
            disks = {d for d in self._agenda.shown if self._on_board(d)}
        elif self._judge_all:
            disks.update(inventory.ids(), ledger.watch.storage.disks(), self._agenda.shown)
            disks.update(self._jobs, self._polls, self._under_way)
        self._judge_all = blind
        news: list[Verdict] = []
        for count, disk in enumerate(sorted(disks), 1):
            if not blind and isinstance(ledger.watch.view, Unknown):
                self._judge_all = True
                break
            # A volume that has just appeared may name a disk that is newer than the last read.
            if blind or inventory.disk(disk) or ("disk", disk) not in ledger.watch.changed:
                news += self._judge_one(disk)
            if not count % 100:
                await asyncio.sleep(0)
        if not self._judge_all:
            self._engine.breakers.unsettled.discard(self._name)
        if news:
            self._runtime.observer.judged(news)
        if disks:
            self._engine.scheduler.published.set()

    def _on_board(self, disk: str) -> bool:
        return self._engine.world.board.get(Ref(DISK, "", disk)) is not None

    def _judge_one(self, disk: str) -> list[Verdict]:
        case, site, now = self.ledger.case(disk), self.ledger.site, self._runtime.now()
        judged = decide(case, site, now)
        case.memory.learn(judged, now)
        going, expires_at = spent(case, site, now)
        listing = self._agenda.draw_up(disk, judged, going)
        times = [t for t in (judged.recheck_at, expires_at, listing.retry_at) if t and t > now]
        for table in (self._jobs, self._keys, self._rechecks):
            table.pop(disk, None)
        if listing.jobs:
            self._jobs[disk] = listing.jobs
        if judged.keys:
            self._keys[disk] = judged.keys
        if times:
            self._rechecks[disk] = min(times)
        if listing.under_way:
            self._under_way.setdefault(disk, now)
        else:
            self._under_way.pop(disk, None)
        self._plan_poll(disk, judged, now)
        return self._agenda.publish(disk, listing.verdicts)

    def _plan_poll(self, disk: str, judged: Judgement, now: float) -> None:
        why = judged.finding.reason if judged.finding else ""
        at, count, earlier = self._polls.pop(disk, (0.0, 0, ""))
        if not judged.poll:
            return
        if why != earlier:
            at, count = 0.0, 0
        if at <= now:
            at = now + min(LONGEST_POLL, 0.25 * 1.5 ** min(count, 30))
            count += 1
        self._polls[disk] = at, count, why

    async def _write(self) -> None:
        if not self._jobs or not self._engine.may_write():
            return
        jobs = sorted((job for each in self._jobs.values() for job in each), key=_urgency)
        to_tag = [job.disk for job in jobs if job.operation is Operation.TAG]
        self._writer.begin_batch()
        until = self._runtime.now() + WRITING_SLICE
        for job in jobs:
            if self._judge_all or self._runtime.now() > until:
                break
            self.ledger.inventory.changed.add(job.disk)
            if self._setbacks.of(job) is None:
                with self._runtime.observer.cascade(self._agenda.trace(job.disk)):
                    write = await self._writer.perform(job, to_tag[:100])
                self._setbacks.note(job, write)
                if write.result in ("unknown", "gone", "failed"):
                    self._polls[job.disk] = 0.0, 0, job.operation
        self._nudge()

    def _report(self) -> None:
        ledger, view = self.ledger, self.ledger.watch.view
        errors = [view.why if isinstance(view, Unknown) else "", ledger.cloud_error]
        errors += [ledger.inventory.snapshot_error, *self._setbacks.errors()]
        failures = list(dict.fromkeys(filter(None, errors)))
        if failures != self.failures:
            self.failures = failures
            self._runtime.observer.problem(problem_source(self._name), "; ".join(failures) or None)


def _urgency(job: Job) -> int:
    """Tags that protect a disk come first, and the first tags of all the rest come last."""
    if job.operation is not Operation.TAG:
        return 1
    written = job.judged.tags
    protects = keys.KEEP in written or any("reclaim=Retain" in text for text in written.values())
    return 0 if protects or job.judged.finding else 2
