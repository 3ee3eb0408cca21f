"""Running a pass for each cascade that is due, and deciding when it is due again."""

import asyncio
import math
from collections.abc import Callable

from gcd.core.decide import Decision
from gcd.core.facts import Notes, World
from gcd.core.model.entry import Entry
from gcd.core.model.memos import Memo
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Alone, Owner, is_polled, verdict_topic
from gcd.core.model.verdict import Verdict
from gcd.engine.attempts import LONGEST_BACKOFF
from gcd.engine.concurrency import Slots
from gcd.engine.confirmation import Confirmation
from gcd.engine.executor import Executor
from gcd.engine.gates.breaker import BreakerGate
from gcd.engine.gates.memo import MemoKeeper
from gcd.engine.reader import Reader
from gcd.engine.reconciler import Pass, Reconciler
from gcd.engine.runtime import Runtime
from gcd.engine.sources.all_clouds import Clouds
from gcd.engine.sources.cloud_calls import rank
from gcd.engine.sources.proofs import Proofs
from gcd.engine.sources.revisions import Woken
from gcd.engine.sources.stream import REPLAY_SECONDS
from gcd.engine.timers import Timers
from gcd.engine.workqueue import WorkQueue
from gcd.ports.writes import Refusal

# A pass that takes longer gives up its worker, so that slow calls block nothing else.
SLOW_PASS = 1.0
SLOW_PASSES_PER_WORKER = 8
# Under a backlog, passes start in so many groups. Those of one group share their reads.
COHORTS = 3
# Whatever is on the board is judged again this often, with no event at all.
PLANNED_SWEEP = (600.0, 900.0)
# A large cascade rests between passes, or each of its events would cost a pass over all of it.
REST_PER_MEMBER = 50e-6
LARGE_CASCADE = 200
# Alarms run on this host's clock, which may drift from the API server's.
LONGEST_ALARM = 600.0

_NOTHING_TO_DO = Decision([], Notes(), Memo())


class Scheduler:
    def __init__(
        self,
        runtime: Runtime,
        world: World,
        reader: Reader,
        executor: Executor,
        breakers: BreakerGate,
        proofs: Proofs,
        memos: MemoKeeper,
        clouds: Clouds,
    ) -> None:
        self.queue = WorkQueue(runtime.random, runtime.now, runtime.alarm)
        self.published = asyncio.Event()
        self.open = asyncio.Event()  # passes start only while it is set
        self.active = False  # a standby keeps its index warm, and judges nothing
        self._runtime = runtime
        self._world = world
        self._breakers = breakers
        self._proofs = proofs
        self._memos = memos
        self._clouds = clouds
        self._reader = reader
        self._may_write = executor.may_write
        self._news: list[Verdict] = []  # of disks, which are told together
        self._warmups: Timers[Owner] = Timers(runtime.now, runtime.alarm, self._warm_up)
        self._to_warm: dict[Owner, set[str]] = {}  # the kinds whose grace ends next
        self._reconciler = Reconciler(runtime, world, reader, executor, clouds, self._publish)
        self._woken: dict[Owner, Woken] = {}
        self._under_way: set[Owner] = set()  # cascades that the observer was told of
        self._grew: set[Owner] = set()  # since their pass began
        self._alarm: asyncio.TimerHandle | None = None  # the one for all that sleep
        self._rings_at = math.inf

    def take_wakeups(self) -> None:
        if self._world.index.timetable.next_time < self._rings_at:
            self._set_alarm()
        wakeups = self._world.index.wakeups
        due = wakeups.take()
        if self.active and due:
            now = self._runtime.now()
            for owner, grew in due.items():
                last = self._woken.get(owner)
                self._woken[owner] = Woken(now, wakeups.revision, last.at if last else 0.0)
                self.queue.add(owner)
                if grew:
                    self._grew.add(owner)
                    self._breakers.unjudged[owner] = None

    async def wake_all(self) -> None:
        index = self._world.index
        owners = [owner for nodes in index.nodes.values() for owner in nodes]
        for count, owner in enumerate(owners, 1):
            if owner in self._woken or not index.is_quiet(owner):
                index.wakeups.wake(owner, grew=True)
            if not count % 2000:
                await asyncio.sleep(0)
        for key in (*self._woken, *map(Alone, index.alone)):
            index.wakeups.wake(
                key, grew=isinstance(key, Alone) and key.subject in index.timetable.awake
            )
        self.take_wakeups()

    async def run(self) -> None:
        workers = self._world.rules.config.limits.workers
        slots = workers * COHORTS if self._runtime.overlaps else workers
        quick = Slots(slots, SLOW_PASS)
        any_pace = asyncio.Semaphore(workers * SLOW_PASSES_PER_WORKER)
        skipped = 0
        try:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    owner = await self.queue.get()
                    await self.open.wait()
                    members = self._world.members(owner) if self.active else []
                    if not members:
                        self._forget(owner)
                    elif not is_polled(owner) or await self._has_turn(owner, members):
                        await any_pace.acquire()
                        await quick.if_full_wait_for(slots // COHORTS)
                        tasks.create_task(self._work(owner, await quick.take(), any_pace))
                    if self._news and not self.queue.has_ready:
                        self._runtime.observer.judged(self._news)
                        self._news = []
                    skipped += 1
                    if not skipped % 500:
                        await asyncio.sleep(0)
        finally:
            self.queue.close()
            self._rings_at = -math.inf
            self._warmups.close()
            if self._alarm is not None:
                self._alarm.cancel()

    def _set_alarm(self) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
        self._rings_at = self._world.index.timetable.next_time
        delay = min(self._rings_at - self._runtime.now(), LONGEST_ALARM)
        self._alarm = self._runtime.alarm(delay, self._ring)

    def _ring(self) -> None:
        self._rings_at = math.inf
        self._world.index.ring(self._runtime.now())
        self.take_wakeups()

    def _forget(self, owner: Owner) -> None:
        self._grew.discard(owner)
        self._woken.pop(owner, None)
        self._publish(owner, _NOTHING_TO_DO)
        self._end_cascade(owner)
        self.queue.succeeded(owner)
        self.queue.add_after(owner, None)
        self._finish(owner)

    async def _has_turn(self, key: Alone, members: list[Entry]) -> bool:
        """Judge a disk, which takes no request. It needs a worker only when its write is next."""
        self._grew.discard(key)
        confirmation = Confirmation(self._runtime, self._world, self._reader, key, Woken(0.0))
        decision = await confirmation.decide(members)
        self._publish(key, decision)
        acting = next((verdict for verdict in decision.verdicts if verdict.action), None)
        refusal = Refusal.NOT_NOW if acting and not self._may_write() else ""
        self._schedule(key, Pass(decision, refusal=refusal))
        if acting is None or refusal:
            self._finish(key)
        elif self._clouds.sources[key.polled_by].line.enter(key, rank(acting)):
            return True
        else:
            self.queue.done(key)
        return False

    def _finish(self, owner: Owner, rest: float = 0.0) -> None:
        if is_polled(owner) and (source := self._clouds.of(owner)):
            source.line.leave(owner)
        self.queue.done(owner, rest)
        self.take_wakeups()

    async def _work(
        self, owner: Owner, release: Callable[[], None], any_pace: asyncio.Semaphore
    ) -> None:
        try:
            if source := self._clouds.of(owner):
                await source.calls.turn()
            members = self._world.members(owner)
            self._grew.discard(owner)
            self._under_way.add(owner)
            woken = self._woken.setdefault(owner, Woken(self._runtime.now()))
            with self._runtime.observer.cascade(owner):
                outcome = await self._reconciler.reconcile(owner, members, woken)
            self._schedule(owner, outcome)
        finally:
            release()
            any_pace.release()
        large = len(members) > LARGE_CASCADE and not outcome.acted
        self._finish(owner, len(members) * REST_PER_MEMBER if large else 0.0)

    def _publish(self, owner: Owner, decision: Decision) -> None:
        wakeups = self._world.index.wakeups
        wakeups.subscribe(owner, decision.notes.topics)
        changed, dropped = self._world.board.record(owner, decision.verdicts)
        if wakeups.waiting:
            for subject in (*(verdict.subject for verdict in changed), *dropped):
                wakeups.announce(verdict_topic(subject))
        if owner not in self._grew:
            self._breakers.unjudged.pop(owner, None)
        if is_polled(owner):
            self._news += changed
            if source := self._clouds.of(owner):
                source.follow(owner.subject.name, decision.notes)
        elif changed:
            self._runtime.observer.judged(changed)
        if decision.memo is not None and self.active and not isinstance(owner, Alone):
            # `approve` would trust a note that this process knows to be void, and offer nothing.
            exact = any(verdict.reason is Reason.NEEDS_APPROVAL for verdict in decision.verdicts)
            self._memos.note(owner, decision.memo, exact=exact)
        self._warm_up_for(owner, decision)
        self.published.set()
        self.take_wakeups()

    def _schedule(self, owner: Owner, outcome: Pass) -> None:
        decision, queue = outcome.decision, self.queue
        if not any(map(_goes_on, decision.verdicts)):
            self._end_cascade(owner)
        delays = [self._runtime.random.uniform(*PLANNED_SWEEP)]
        if decision.notes.recheck_at is not None:
            delays.append(decision.notes.recheck_at - self._runtime.now())
        if outcome.refusal:
            counting = outcome.refusal is Refusal.STILL_COUNTING
            delays.append(queue.failed(owner, first=0.1, longest=2 if counting else 30))
        elif outcome.acted:
            queue.add(owner)
        elif decision.notes.retry:
            delays.append(queue.failed(owner, first=0.5, longest=LONGEST_BACKOFF))
        else:
            queue.succeeded(owner)
        queue.add_after(owner, min(delays))

    def _warm_up_for(self, owner: Owner, decision: Decision) -> None:
        """Spend the last second of a grace on the proofs that take one."""
        if self._to_warm.pop(owner, None):
            self._warmups.cancel(owner)
        due = decision.notes.recheck_at
        if due is None or is_polled(owner):
            return
        used = {
            v.subject.kind
            for v in decision.verdicts
            if v.reason is Reason.GRACE and v.not_before == due
        }
        if used:
            self._to_warm[owner] = used
            self._warmups.set(owner, due - REPLAY_SECONDS - self._runtime.now())

    def _warm_up(self, owner: Owner) -> None:
        self._proofs.warm(self._to_warm.pop(owner))

    def _end_cascade(self, owner: Owner) -> None:
        if owner in self._under_way:
            self._under_way.remove(owner)
            self._runtime.observer.cascade_ended(owner)


def _goes_on(verdict: Verdict) -> bool:
    return verdict.outcome in ("wait", "hold") or verdict.action is not None
