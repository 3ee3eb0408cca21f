"""Running a pass for each cascade that is due, and deciding when it is due again."""

import asyncio
from collections.abc import Callable

from gcd.core.decide import Decision
from gcd.core.facts import World
from gcd.core.judge import GRACE
from gcd.core.memos import Memo
from gcd.core.objects import Ref
from gcd.core.verdict import Verdict
from gcd.core.wakeups import verdict_topic
from gcd.engine.breakers import STILL_COUNTING, Breakers
from gcd.engine.concurrency import Slots
from gcd.engine.executor import Executor
from gcd.engine.memos import MemoKeeper
from gcd.engine.proofs import Proofs
from gcd.engine.reader import Reader
from gcd.engine.reconciler import LONGEST_BACKOFF, Pass, Reconciler
from gcd.engine.runtime import Runtime
from gcd.engine.stream import REPLAY_SECONDS
from gcd.engine.workqueue import WorkQueue

# A pass that takes longer gives up its worker, so that slow calls block nothing else.
SLOW_PASS = 1.0
SLOW_PASSES_PER_WORKER = 8
# Whatever is on the board is judged again this often, with no event at all.
PLANNED_SWEEP = (600.0, 900.0)
# A large cascade rests between passes, or each of its events would cost a pass over all of it.
REST_PER_MEMBER = 50e-6
LARGE_CASCADE = 200

_NOTHING_TO_DO = Decision([], [], None, False, Memo())


class Scheduler:
    def __init__(
        self,
        runtime: Runtime,
        world: World,
        reader: Reader,
        executor: Executor,
        breakers: Breakers,
        proofs: Proofs,
        memos: MemoKeeper,
    ) -> None:
        self.queue = WorkQueue(runtime.random)
        self.published = asyncio.Event()
        self.open = asyncio.Event()  # passes start only while it is set
        self.active = False  # a standby keeps its index warm, and judges nothing
        self._runtime = runtime
        self._world = world
        self._breakers = breakers
        self._proofs = proofs
        self._memos = memos
        self._warmups: dict[Ref, asyncio.TimerHandle] = {}
        self._reconciler = Reconciler(runtime, world, reader, executor, self._publish)
        self._woken_at: dict[Ref, float] = {}
        self._under_way: set[Ref] = set()  # cascades that the observer was told of
        self._grew: set[Ref] = set()  # since their pass began

    def take_wakeups(self) -> None:
        due = self._world.index.wakeups.take()
        if self.active and due:
            now = self._runtime.now()
            for owner, grew in due.items():
                self._woken_at[owner] = now
                self.queue.add(owner)
                if grew:
                    self._grew.add(owner)
                    self._breakers.unjudged[owner] = None

    async def wake_all(self) -> None:
        index = self._world.index
        owners = [owner for nodes in index.nodes.values() for owner in nodes]
        for count, owner in enumerate(owners, 1):
            if owner in self._woken_at or not index.is_quiet(owner):
                index.wakeups.wake(owner, grew=True)
            if not count % 2000:
                await asyncio.sleep(0)
        for owner in self._woken_at:
            index.wakeups.wake(owner)
        self.take_wakeups()

    async def run(self) -> None:
        workers = self._world.rules.config.limits.workers
        quick = Slots(workers, SLOW_PASS)
        any_pace = asyncio.Semaphore(workers * SLOW_PASSES_PER_WORKER)
        skipped = 0
        try:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    owner = await self.queue.get()
                    await self.open.wait()
                    if self.active and not self._world.index.is_quiet(owner):
                        await any_pace.acquire()
                        tasks.create_task(self._work(owner, await quick.take(), any_pace))
                        continue
                    self._forget(owner)
                    skipped += 1
                    if not skipped % 500:
                        await asyncio.sleep(0)
        finally:
            self.queue.close()
            for timer in self._warmups.values():
                timer.cancel()

    def _forget(self, owner: Ref) -> None:
        self._grew.discard(owner)
        self._woken_at.pop(owner, None)
        self._publish(owner, _NOTHING_TO_DO)
        self._end_cascade(owner)
        self.queue.succeeded(owner)
        self.queue.add_after(owner, None)
        self.queue.done(owner)

    async def _work(
        self, owner: Ref, release: Callable[[], None], any_pace: asyncio.Semaphore
    ) -> None:
        node = self._world.index.node(owner)
        members = list(node.members.values()) if node else []
        self._grew.discard(owner)
        try:
            self._under_way.add(owner)
            woken_at = self._woken_at.setdefault(owner, self._runtime.now())
            with self._runtime.observer.cascade(owner):
                outcome = await self._reconciler.reconcile(owner, members, woken_at)
            self._schedule(owner, outcome)
        finally:
            release()
            any_pace.release()
        large = len(members) > LARGE_CASCADE and not (outcome.acted or self._world.surveying)
        self.queue.done(owner, len(members) * REST_PER_MEMBER if large else 0.0)
        self.take_wakeups()

    def _publish(self, owner: Ref, decision: Decision) -> None:
        wakeups = self._world.index.wakeups
        wakeups.subscribe(owner, decision.topics)
        changed, dropped = self._world.board.record(owner, decision.verdicts)
        if wakeups.waiting:
            for subject in (*(verdict.subject for verdict in changed), *dropped):
                wakeups.announce(verdict_topic(subject))
        if owner not in self._grew:
            self._breakers.unjudged.pop(owner, None)
        if changed:
            self._runtime.observer.judged(changed)
        if decision.memo is not None and self.active:
            self._memos.note(owner, decision.memo)
        self._warm_up_for(owner, decision)
        self.published.set()
        self.take_wakeups()

    def _schedule(self, owner: Ref, outcome: Pass) -> None:
        decision, queue = outcome.decision, self.queue
        if not any(map(_goes_on, decision.verdicts)):
            self._end_cascade(owner)
        if self._world.surveying:
            return
        delays = [self._runtime.random.uniform(*PLANNED_SWEEP)]
        if decision.recheck_at is not None:
            delays.append(decision.recheck_at - self._runtime.now())
        if outcome.refusal:
            counting = outcome.refusal == STILL_COUNTING
            delays.append(queue.failed(owner, first=0.1, longest=2 if counting else 30))
        elif outcome.acted:
            queue.add(owner)
        elif decision.retry:
            delays.append(queue.failed(owner, first=0.5, longest=LONGEST_BACKOFF))
        else:
            queue.succeeded(owner)
        queue.add_after(owner, min(delays))

    def _warm_up_for(self, owner: Ref, decision: Decision) -> None:
        """Spend the last second of a grace on the proofs that take one."""
        if timer := self._warmups.pop(owner, None):
            timer.cancel()
        due = decision.recheck_at
        if due is None or self._world.surveying:
            return
        used = {
            v.subject.kind for v in decision.verdicts if v.reason == GRACE and v.not_before == due
        }
        if used:
            delay = max(0.0, due - REPLAY_SECONDS - self._runtime.now())
            self._warmups[owner] = asyncio.get_running_loop().call_later(
                delay, self._proofs.warm, used
            )

    def _end_cascade(self, owner: Ref) -> None:
        if owner in self._under_way:
            self._under_way.remove(owner)
            self._runtime.observer.cascade_ended(owner)


def _goes_on(verdict: Verdict) -> bool:
    return verdict.outcome in ("wait", "hold") or verdict.action is not None
