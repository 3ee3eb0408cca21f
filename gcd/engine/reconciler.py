"""One pass over one owner's dependents: decide, confirm, write."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from gcd.core.decide import Decision
from gcd.core.entry import Attempt, Entry
from gcd.core.facts import World
from gcd.core.objects import Object, Ref
from gcd.core.verdict import DESTRUCTIVE, Operation, Verdict
from gcd.engine.bodies import BodyReader, Found, chunks, unrecordable
from gcd.engine.concurrency import together
from gcd.engine.confirmation import Confirmation
from gcd.engine.executor import OUTDATED, Executor
from gcd.engine.reader import Reader
from gcd.engine.runtime import Runtime
from gcd.ports.cluster import NotFoundError
from gcd.ports.retry import backoff
from gcd.ports.writes import Write

SMALLEST_BATCH = 8
LARGEST_BATCH = 250
# How long to wait for the watch to show a write, before sending it again.
ECHO_SECONDS = 10.0
LONGEST_BACKOFF = 300.0
PATIENT_AFTER = 20
PATIENT_BACKOFF = 3600.0
# More writes of one annotation than this, each within FORGETTING of the last, are a fight.
MOST_REPEATS = 8
FORGETTING = 120.0

TOO_SLOW = "deletions are stopped: the API server's answers are too old by the time that they come"
# It is reported once no batch has been in time for this long. A large wave has some slow ones.
SLOW_FOR = 10.0


@dataclass(frozen=True)
class Pass:
    decision: Decision
    acted: bool = False
    refusal: str = ""  # why a gate stopped it


class Reconciler:
    def __init__(
        self,
        runtime: Runtime,
        world: World,
        reader: Reader,
        executor: Executor,
        publish: Callable[[Ref, Decision], None],
    ) -> None:
        self._runtime = runtime
        self._world = world
        self._reader = reader
        self._executor = executor
        self._publish = publish
        self._bodies = BodyReader(runtime, world.index)
        self._slow_since: float | None = None

    async def reconcile(self, owner: Ref, members: list[Entry], woken_at: float) -> Pass:
        confirmation = Confirmation(self._runtime, self._world, self._reader, owner, woken_at)
        node = self._world.index.node(owner)
        arrivals = node.arrivals if node else 0
        early: Found = {}
        decision = await confirmation.decide(members, meanwhile=partial(self._read_ahead, early))
        self._publish(owner, decision)
        acting = {verdict.subject: verdict for verdict in decision.verdicts if verdict.action}
        if not acting or self._world.surveying:
            return Pass(decision)

        entries = [entry for entry in members if entry.ref in acting]
        async with aclosing(self._batches(entries, acting, early)) as batches:
            async for batch, bodies in batches:
                attributes = {"gcd.stage": acting[batch[0].ref].stage, "gcd.objects": len(batch)}
                with self._runtime.observer.step("stage", attributes):
                    writes = await self._write(confirmation, batch, acting, bodies)
                refusals = [write.detail for write in writes if write.result == "refused"]
                self._note_pace(confirmation)
                if confirmation.too_slow:
                    return Pass(decision, True, TOO_SLOW)
                if refusals and len(refusals) == len(writes):
                    return Pass(decision, True, "" if refusals[0] == OUTDATED else refusals[0])
                # A new member may belong to an earlier stage.
                if node is not None and node.arrivals != arrivals:
                    break
        return Pass(decision, True)

    def _note_pace(self, confirmation: Confirmation) -> None:
        now = self._runtime.now()
        self._slow_since = (self._slow_since or now) if confirmation.too_slow else None
        stopped = self._slow_since is not None and now - self._slow_since >= SLOW_FOR
        self._runtime.observer.problem("confirmation", TOO_SLOW if stopped else None)

    async def _read_ahead(self, bodies: Found, likely: list[Entry]) -> None:
        """A small cascade's time is its round trips, so all of its reads go at once."""
        world = self._world
        controls, kind = world.controls, world.rules.catalog.kinds.get(likely[0].ref.kind)
        stopped = controls.pause or any(policy.trip for policy in controls.policies.values())
        if kind is None or stopped or world.surveying or len(likely) > SMALLEST_BATCH:
            return
        entries = [entry for entry in likely if entry.ref.kind == kind.id and not entry.attempt]
        found, _ = await together(self._bodies.read(kind, entries), self._executor.expect_writes())
        bodies.update({entry.ref: found[entry.ref] for entry in entries if entry.ref in found})

    async def _batches(
        self, entries: list[Entry], acting: dict[Ref, Verdict], early: Found
    ) -> AsyncGenerator[tuple[list[Entry], Found], None]:
        size = max(SMALLEST_BATCH, min(LARGEST_BATCH, int(self._runtime.limiter.per_second)))
        groups: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            action = acting[entry.ref].action
            groups[entry.ref.kind if action and action.operation in DESTRUCTIVE else ""].append(
                entry
            )
        for batch in chunks(groups.pop("", []), size):
            yield batch, {}
        for name, group in groups.items():
            if all(entry.ref in early for entry in group):
                yield group, early
            elif kind := self._world.rules.catalog.kinds.get(name):
                async for batch, bodies in self._bodies.batches(kind, group, size):
                    yield batch, bodies

    async def _write(
        self,
        confirmation: Confirmation,
        batch: list[Entry],
        acting: dict[Ref, Verdict],
        bodies: Found,
    ) -> list[Write]:
        await confirmation.begin_batch(batch)
        writes = []
        for entry in batch:
            verdict = acting[entry.ref]
            assert verdict.action is not None
            write = Write(verdict, verdict.action, entry.version)
            if not confirmation.stands(write):
                write.refuse(OUTDATED)
            elif write.action.operation in DESTRUCTIVE:
                _attach(write, bodies[entry.ref])
                if write.result == "failed":
                    with self._runtime.observer.writing(write):
                        pass
            writes.append(write)
        await self._executor.execute(
            [w for w in writes if w.result == "pending"], confirmation.allows
        )
        for write in writes:
            self._learn_from(write)
        return writes

    def _learn_from(self, write: Write) -> None:
        index, subject, now = self._world.index, write.verdict.subject, self._runtime.now()
        entry = index.get(subject)
        if entry is None or entry.uid != write.verdict.uid or write.result == "refused":
            return
        if write.removed:
            index.remove(subject, now)
            self._world.board.drop(subject)
            return
        operation, last = write.action.operation, entry.attempt
        again = (
            last is not None and last.operation is operation and now < last.retry_at + FORGETTING
        )
        count = last.count + 1 if last and again else 1
        # Each attempt at a delete is a journal record, which must not crowd out the others.
        hopeless = operation is Operation.ANNOTATE or count > PATIENT_AFTER
        longest = PATIENT_BACKOFF if hopeless else LONGEST_BACKOFF
        delay = backoff(count, self._runtime.random, first=1, longest=longest)
        echoed = entry.version != write.resource_version
        error = ""
        if write.result in ("failed", "unknown"):
            error = write.detail
        elif write.result == "conflict" and not echoed and count > 2:
            error = write.detail  # no new version explains it, so something else refuses
        elif write.result == "done" and count > MOST_REPEATS and operation is Operation.ANNOTATE:
            error = "something keeps undoing it"
        elif write.result == "done":
            delay = max(delay, ECHO_SECONDS)
        entry.attempt = Attempt(operation, now + delay, error, count, bool(error) or not echoed)


def _attach(write: Write, found: Object | Exception) -> None:
    if isinstance(found, NotFoundError):
        write.result, write.removed = "gone", True
    elif isinstance(found, Exception):
        write.result, write.detail = "failed", f"it can't be read for the journal: {found}"
    elif found.metadata.uid != write.verdict.uid or (
        found.metadata.resource_version != write.resource_version
    ):
        write.result = "conflict"
    elif why := unrecordable(found):
        write.result, write.detail = "failed", why
    else:
        write.body = found.body
