"""One pass over one owner's dependents: decide, confirm, write."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from gcd.core.decide import Decision
from gcd.core.facts import World
from gcd.core.index.owners import Node
from gcd.core.model.entry import Entry
from gcd.core.model.objects import Object
from gcd.core.model.refs import Owner, Ref, is_polled
from gcd.core.model.verdict import DESTRUCTIVE, IN_THE_CLOUD, Action, Verdict
from gcd.engine.attempts import note_attempt
from gcd.engine.bodies import BodyReader, Found, unrecordable
from gcd.engine.concurrency import chunks, for_each, together
from gcd.engine.confirmation import Confirmation
from gcd.engine.executor import Executor
from gcd.engine.reader import Reader
from gcd.engine.runtime import Runtime
from gcd.engine.sources.all_clouds import Clouds
from gcd.engine.sources.revisions import Woken
from gcd.ports.cluster import NotFoundError
from gcd.ports.writes import Refusal, Write

SMALLEST_BATCH = 8
LARGEST_BATCH = 250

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
        clouds: Clouds,
        publish: Callable[[Owner, Decision], None],
    ) -> None:
        self._runtime = runtime
        self._world = world
        self._reader = reader
        self._executor = executor
        self._clouds = clouds
        self._publish = publish
        self._bodies = BodyReader(runtime, world.index)
        self._slow_since: float | None = None

    async def reconcile(self, owner: Owner, members: list[Entry], woken: Woken) -> Pass:
        confirmation = Confirmation(self._runtime, self._world, self._reader, owner, woken)
        node = self._world.index.node(owner)
        arrivals = node.arrivals if node else 0
        early: Found = {}
        decision = await confirmation.decide(members, meanwhile=partial(self._read_ahead, early))
        self._publish(owner, _without_leavers(decision, node))
        acting = {verdict.subject: verdict for verdict in decision.verdicts if verdict.action}
        if not acting or not self._executor.may_write():
            return Pass(decision, refusal=Refusal.NOT_NOW if acting else "")

        entries = [entry for entry in members if entry.ref in acting]
        if node and node.arrivals != arrivals and _overtakes(entries, members, node):
            return Pass(decision, True)
        if is_polled(owner):
            del entries[1:]  # each write to a cloud takes its own turn
        taking, senders = asyncio.Lock(), asyncio.Semaphore(self._executor.senders)
        ended: list[str] = []

        async def lane(own: Confirmation) -> None:
            while not ended:
                async with taking:
                    taken = await anext(batches, None)
                if taken is None or ended:
                    return
                batch, bodies = taken
                refusal = await self._send_batch(own, batch, acting, bodies, senders)
                # A new member may belong to an earlier stage.
                if refusal is not None or (node is not None and node.arrivals != arrivals):
                    ended.append(refusal or "")

        quick = self._runtime.overlaps and len(entries) > 2 * LARGEST_BATCH
        async with aclosing(self._batches(entries, acting, early)) as batches:
            await for_each(
                [confirmation, confirmation.twin()] if quick else [confirmation], lane, 2
            )
        return Pass(decision, True, next(filter(None, ended), ""))

    async def _send_batch(
        self,
        own: Confirmation,
        batch: list[Entry],
        acting: dict[Ref, Verdict],
        bodies: Found,
        senders: asyncio.Semaphore,
    ) -> str | None:
        """None if the pass may go on. Otherwise why not, or nothing if it is only outdated."""
        attributes = {"gcd.stage": acting[batch[0].ref].stage, "gcd.objects": len(batch)}
        with self._runtime.observer.step("stage", attributes):
            writes = await self._write(own, batch, acting, bodies, senders)
        refusals = [write.detail for write in writes if write.result == "refused"]
        self._note_pace(own)
        if own.too_slow:
            return TOO_SLOW
        if refusals and len(refusals) == len(writes):
            return "" if refusals[0] is Refusal.OUTDATED else refusals[0]
        return None

    def _note_pace(self, confirmation: Confirmation) -> None:
        now = self._runtime.now()
        self._slow_since = (self._slow_since or now) if confirmation.too_slow else None
        stopped = self._slow_since is not None and now - self._slow_since >= SLOW_FOR
        self._runtime.observer.problem("confirmation", TOO_SLOW if stopped else None)

    async def _read_ahead(self, bodies: Found, likely: list[Entry]) -> None:
        """A small cascade's time is its round trips, so all of its reads go at once."""
        world = self._world
        controls, kind = world.controls, world.rules.catalog.kinds.get(likely[0].ref.kind)
        stopped = controls.all_pauses or any(policy.trip for policy in controls.policies.values())
        if (
            kind is None
            or stopped
            or len(likely) > SMALLEST_BATCH
            or not self._executor.may_write()
        ):
            return
        entries = [e for e in likely if e.ref.kind == kind.id and e.ref not in world.attempts]
        found, _ = await together(self._bodies.read(kind, entries), self._executor.expect_writes())
        bodies.update({entry.ref: found[entry.ref] for entry in entries if entry.ref in found})

    async def _batches(
        self, entries: list[Entry], acting: dict[Ref, Verdict], early: Found
    ) -> AsyncGenerator[tuple[list[Entry], Found], None]:
        size = max(SMALLEST_BATCH, min(LARGEST_BATCH, int(self._runtime.limiter.per_second)))
        groups: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            action = acting[entry.ref].action
            lacks_body = action and action.operation in DESTRUCTIVE and action.body is None
            groups[entry.ref.kind if lacks_body else ""].append(entry)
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
        senders: asyncio.Semaphore,
    ) -> list[Write]:
        await confirmation.begin_batch(batch)
        writes = []
        for entry in batch:
            verdict = acting[entry.ref]
            assert verdict.action is not None
            write = self._prepare(confirmation.owner, entry, verdict, verdict.action)
            if not confirmation.stands(write):
                write.refuse(Refusal.OUTDATED)
            elif write.action.operation in DESTRUCTIVE and write.body is None:
                _attach(write, bodies[entry.ref])
                if write.result == "failed":
                    with self._runtime.observer.writing(write):
                        pass
            writes.append(write)
        await self._executor.execute(
            [w for w in writes if w.result == "pending"], confirmation.allows, senders
        )
        for entry, write in zip(batch, writes, strict=True):
            note_attempt(entry, write, self._world, self._runtime)
        if is_polled(owner := confirmation.owner) and (source := self._clouds.of(owner)):
            source.wrote(owner.subject.name, writes[0])
        return writes

    def _prepare(self, owner: Owner, entry: Entry, verdict: Verdict, action: Action) -> Write:
        if action.on is not None:
            ref, uid, version = action.on
            verdict = replace(verdict, subject=ref, uid=uid, api_version="v1", owner=entry.ref)
            return Write(verdict, action, version, action.body)
        write = Write(verdict, action, entry.version, action.body)
        if action.operation in IN_THE_CLOUD and is_polled(owner):
            source = self._clouds.sources[owner.polled_by]
            write.call = partial(source.send, owner.subject.name, write)
        return write


def _without_leavers(decision: Decision, node: Node | None) -> Decision:
    """What has moved to another owner while this was decided has its verdict there."""
    if node is None or all(verdict.subject in node.members for verdict in decision.verdicts):
        return decision
    verdicts = [verdict for verdict in decision.verdicts if verdict.subject in node.members]
    return Decision(verdicts, decision.notes, decision.memo)


def _overtakes(going: list[Entry], judged: list[Entry], node: Node) -> bool:
    """Whether a member of an earlier stage has come since the pass began."""
    known, last = {entry.ref for entry in judged}, max(entry.stage for entry in going)
    return any(each.stage < last and ref not in known for ref, each in node.members.items())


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
