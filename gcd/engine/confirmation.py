"""One pass's live facts, and their renewal as its writes go on."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any, cast

from gcd.core.decide import Decision, Need, decide
from gcd.core.facts import Answer, World
from gcd.core.index.polled import PolledEntry
from gcd.core.model import keys
from gcd.core.model.entry import Entry
from gcd.core.model.objects import dig
from gcd.core.model.queries import Lookup, Query
from gcd.core.model.refs import Linked, Owner, Ref, is_polled
from gcd.core.model.verdict import DISRUPTIVE, Action, Operation
from gcd.engine.concurrency import for_each, together
from gcd.engine.reader import Reader
from gcd.engine.runtime import Runtime
from gcd.engine.slices import undisturbed
from gcd.engine.sources.proofs import FACT_LIFETIME
from gcd.engine.sources.revisions import Woken
from gcd.ports.writes import Write

# A decision is renewed when its oldest fact is FACT_LIFETIME old. After slow reads it gets a
# little longer, so that work goes on, but no write rests on a fact older than OLDEST_FACT.
SHORTEST_VALIDITY = 0.25
OVERLAPPED_VALIDITY = 0.75  # where a batch first waits for those before it
OLDEST_FACT = 2.0
PARALLEL_READS = 64


class Confirmation:
    def __init__(
        self, runtime: Runtime, world: World, reader: Reader, owner: Owner, woken: Woken
    ) -> None:
        self._runtime = runtime
        self._world = world
        self._reader = reader
        self.owner = owner
        self._woken = woken
        self._rules = world.rules
        self._controls = world.controls
        self._facts: dict[Query, Answer] = {}
        self._read_at: dict[Query, float] = {}
        self._shortest = OVERLAPPED_VALIDITY if runtime.overlaps else SHORTEST_VALIDITY
        self.too_slow = False  # the facts were too old by the time that all had come
        self._expires = 0.0
        self._revision = 0
        self._renewing = asyncio.Lock()
        self._batch: dict[Ref, Entry] = {}
        self._actions: dict[Ref, Action | None] = {}
        self._owners: dict[Linked, object] = {}

    def twin(self) -> "Confirmation":
        """One for other batches of the same pass. It reads its own facts."""
        twin = Confirmation(self._runtime, self._world, self._reader, self.owner, self._woken)
        twin._rules, twin._controls = self._rules, self._controls
        return twin

    async def decide(
        self,
        members: list[Entry],
        *,
        whole: bool = True,
        meanwhile: Callable[[list[Entry]], Coroutine[Any, Any, None]] | None = None,
    ) -> Decision:
        """Ask and decide until nothing is lacking. `meanwhile` runs beside the first reads."""
        now = self._runtime.now
        while True:
            outcome = await self._one_round(members, whole)
            if not isinstance(outcome, Need):
                break
            first = whole and not self._facts
            if first:
                await self._runtime.limiter.acquire()
            if first and meanwhile and outcome.likely:
                await together(self._gather(outcome.queries), meanwhile(outcome.likely))
                meanwhile = None
                if old := self._older_than(FACT_LIFETIME):  # they aged while `meanwhile` ran
                    await self._gather(old)
            else:
                await self._gather(outcome.queries)
        oldest = min(self._read_at.values(), default=now())
        self._expires = max(oldest + FACT_LIFETIME, now() + self._shortest)
        self._expires = min(self._expires, oldest + OLDEST_FACT)
        if is_polled(self.owner):
            inventory, memory = (
                self._world.polled(self.owner.polled_by),
                outcome.notes.memory,
            )
            if inventory and memory:
                inventory.memories[self.owner.subject.name] = memory
            if whole:
                self._expires = -math.inf  # it has asked nothing yet
        self._actions = {verdict.subject: verdict.action for verdict in outcome.verdicts}
        if whole:
            self._remember(members, outcome)
        if any(self._actions.values()):
            self._owners = {o: self._state_of(o) for entry in members for o in entry.owners}
        return outcome

    async def _one_round(self, members: list[Entry], whole: bool) -> Need | Decision:
        world, facts, now = self._world, self._facts, self._runtime.now
        self._revision = world.index.revision  # so that a change between slices counts as later
        if not whole:
            world = self._with_first_approvals()
            return decide(self.owner, members, world, facts, now(), whole=False)
        outcome = await undisturbed(self.owner, members, world, facts, now)
        self._controls = world.controls
        return outcome or decide(self.owner, members, world, facts, now())

    async def begin_batch(self, entries: list[Entry]) -> None:
        self._batch = {entry.ref: entry for entry in entries}
        if is_polled(self.owner):
            return  # `allows` asks its cloud, at the last moment
        if self._batch.keys() <= self._actions.keys():
            actions = (self._actions[ref] for ref in self._batch)
            if self._runtime.now() <= self._expires or not any(map(_needs_fresh_facts, actions)):
                return
        await self._renew()

    async def allows(self, write: Write) -> bool:
        """Whether a write is still what the decision calls for, at the last moment."""
        if self._runtime.now() > self._expires and _needs_fresh_facts(write.action):
            async with self._renewing:
                if self._runtime.now() > self._expires and not self.too_slow:
                    await self._renew()
                    self.too_slow = self._runtime.now() > self._expires
            if self._runtime.now() > self._expires:
                return False
        return self.stands(write)

    def stands(self, write: Write) -> bool:
        index, verdict = self._world.index, write.verdict
        subject = cast(Ref, verdict.owner) if write.action.on else verdict.subject
        action, entry = self._actions.get(subject), self._batch[subject]
        latest = entry if isinstance(entry, PolledEntry) else index.get(subject)
        if not _is_same(action, write.action) or self._runtime.now() > write.action.valid_until:
            return False
        if (
            self._world.rules is not self._rules
            or latest is None
            or latest.version != entry.version
        ):
            return False
        if write.action.operation not in DISRUPTIVE:
            return True
        if any(self._owners.get(owner) != self._state_of(owner) for owner in entry.owners):
            return False
        return index.revision == self._revision or _is_same(self._decide_again(entry), write.action)

    def _remember(self, members: list[Entry], decision: Decision) -> None:
        """Store what was seen of each object with terms, unless those have changed since."""
        index = self._world.index
        for entry in members if decision.notes.sightings else ():
            latest, sighting = index.get(entry.ref), decision.notes.sightings.get(entry.ref)
            if sighting and latest and (latest.uid, latest.terms) == (entry.uid, entry.terms):
                index.timetable.sightings[entry.ref] = sighting

    def _decide_again(self, entry: Entry) -> Action | None:
        """From the same facts, and an index that may have gained a user or a child since."""
        world, now = self._with_first_approvals(), self._runtime.now()
        outcome = decide(self.owner, [entry], world, self._facts, now, whole=False)
        return None if isinstance(outcome, Need) else outcome.verdicts[0].action

    def _with_first_approvals(self) -> World:
        """A batch may itself have used up its approval. The breaker's gate keeps the count."""
        controls = self._world.controls
        for policy, first in self._controls.policies.items():
            controls = controls.changing(policy, approvals=first.approvals)
        return replace(self._world, controls=controls)

    def _state_of(self, owner: Linked) -> object:
        node = self._world.index.node(owner)
        return node and (node.presence, node.uid, node.gone_at)

    def _older_than(self, seconds: float) -> list[Query]:
        expired = self._runtime.now() - seconds
        return [query for query, at in self._read_at.items() if at < expired]

    async def _renew(self) -> None:
        if self._runtime.now() > self._expires:
            self._facts.clear()
            self._read_at.clear()
        await self.decide(list(self._batch.values()), whole=False)

    async def _gather(self, queries: list[Query]) -> None:
        attributes = {"gcd.reads": len(queries)}
        with self._runtime.observer.step("confirm", attributes):
            now, lacking = self._runtime.now(), []
            for query in queries:
                if known := self._reader.known(query, self._woken, now):
                    self._facts[query], self._read_at[query] = known
                else:
                    lacking.append(query)
            await for_each(lacking, self._read, PARALLEL_READS)
            # One slow read must not leave the quick ones too old to act on.
            old = self._older_than(FACT_LIFETIME + SHORTEST_VALIDITY)
            await for_each(old, self._read, PARALLEL_READS)

    async def _read(self, query: Query) -> None:
        answer, self._read_at[query] = await self._reader.answer(query, self._woken)
        self._facts[query] = answer
        if isinstance(query, Lookup) and isinstance(answer, list):
            index = self._world.index
            living = [entry for entry in answer if not entry.terminating]
            node = index.node(query.wanted)
            if living and (node.presence != "present" if node else not index.find(query.wanted)):
                index.saw_alive(query.wanted, living[0].uid, self._runtime.now())
            if any(entry.orphaning for entry in answer):
                index.orphaning[query.wanted] = self._runtime.now()


def _is_same(latest: Action | None, prepared: Action) -> bool:
    """Whether a write that was prepared, and journaled, is still the one that is called for."""
    if latest is None or latest.operation is not prepared.operation:
        return False
    if latest.basis != prepared.basis or (
        latest.operation is Operation.RELEASE and latest.patch != prepared.patch
    ):
        return False
    if not {each.on and each.on[:2] for each in latest.first} <= {
        each.on and each.on[:2] for each in prepared.first
    }:
        return False
    return not latest.along or set(latest.along) <= set(prepared.along)


def _needs_fresh_facts(action: Action | None) -> bool:
    """A mark rests on the index alone, and a renewal, which has no stages, would withdraw it."""
    if action is None or action.operation is not Operation.ANNOTATE:
        return True
    return not dig(action.patch, "metadata", "annotations", keys.ORPHANED_SINCE)
