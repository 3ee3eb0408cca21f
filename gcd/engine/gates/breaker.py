"""Tripping and clearing each policy's breaker, and the gate that enforces it."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from gcd.core import breaker
from gcd.core.breaker import COUNTED
from gcd.core.facts import World
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Owner, is_polled
from gcd.core.model.state import State, Trip
from gcd.core.model.verdict import DISRUPTIVE, Operation
from gcd.core.rules import Rules
from gcd.engine.controls import Change, Controls
from gcd.engine.executor import Gate
from gcd.engine.gates.advance import Advance
from gcd.engine.gates.pause import paused
from gcd.engine.runtime import Runtime
from gcd.policy.schema import Breaker
from gcd.ports.cluster import ClusterError
from gcd.ports.writes import Refusal, Write

_DELETIONS = COUNTED | {Operation.RELEASE}
# With any other verdict but `keep` on the board, a wave's owners may still be missing.
_OUTSIDE_A_WAVE = (
    *(Reason.OWNER_REPLACED, Reason.MALFORMED_LINK, Reason.INCOMPLETE_LINK, Reason.WHERE_FAILED),
    *(Reason.TERMINATING, Reason.QUEUE_TERMINATING, Reason.NEEDS_APPROVAL, Reason.STILL_SERVING),
    *(Reason.COPIED_MARKS, Reason.TOO_DEEP, Reason.BEHIND_BREAKER, Reason.DISK_NOT_FOUND),
    *(Reason.VOLUME_TERMINATING, Reason.CLUSTER_UNNAMED, Reason.TAG_COPIED),
    *(Reason.TAG_UNREADABLE, Reason.SEVERAL_VOLUMES, Reason.NOT_DUE, Reason.WARNING_DUE),
    *(Reason.WARNED, Reason.MALFORMED_EXPIRY, Reason.MANAGED_BY_GITOPS, Reason.NOT_RESTORABLE),
    *(
        Reason.ASKS_TO_ORPHAN,
        Reason.DATA_KEPT,
        Reason.DATA_ADRIFT,
        Reason.DISK_REPLACED,
        Reason.BALANCER_PROTECTED,
    ),
)


class BreakerGate(Gate):
    def __init__(
        self,
        runtime: Runtime,
        world: World,
        controls: Controls,
        awaited_kinds: Callable[[], list[str]],
    ) -> None:
        self.unjudged: dict[Owner, None] = {}  # cascades whose new orphans are not on the board yet
        self.error = ""
        self._runtime = runtime
        self._world = world
        self._controls = controls
        self._awaited_kinds = awaited_kinds
        self._reviewing = asyncio.Lock()
        self._advances: dict[str, Advance] = {}
        self._closing = False
        self._settings: tuple[Rules, dict[str, Breaker | None]] | None = None

    def objection(self, write: Write) -> str:
        if write.action.operation in DISRUPTIVE and not write.verdict.approved:
            if trip := self._controls.state.of(write.verdict.policy).trip:
                return trip.why
        return ""

    async def admit(self, writes: Sequence[Write]) -> None:
        for policy, group in _by_policy(writes, DISRUPTIVE).items():
            settings = self._breakers().get(policy)
            unapproved = [write for write in group if not write.verdict.approved]
            if settings is not None and unapproved and (why := await self._vet(policy, settings)):
                for write in unapproved:
                    write.refuse(why)
            counted = [
                write
                for write in group
                if write.result == "pending" and write.action.operation in _DELETIONS
                if not write.action.sequel
                if settings is not None or write.verdict.approved
            ]
            if counted:
                await self._count(policy, settings, counted)

    async def settle(self, writes: Sequence[Write]) -> None:
        """Give back what was reserved and surely not used, or retries alone would trip it."""
        unused = [w for w in writes if w.result not in ("done", "unknown") and not w.action.sequel]
        for policy, group in _by_policy(unused, _DELETIONS).items():
            with suppress(ClusterError):
                await self._controls.update(partial(self._refund, policy, group))

    async def review(self) -> None:
        """Trip for a wave that can be seen coming, and clear once its owners are back."""
        async with self._reviewing:
            if self._controls.unwritable:
                return
            await self._give_back(self._runtime.now())
            for policy, settings in self._breakers().items():
                if self._controls.state.of(policy).trip is not None:
                    if settings is None or self._wave_is_over(policy):
                        await self._update(partial(State.changing, policy=policy, trip=None))
                elif settings is not None and self._can_count(policy):
                    if why := self._overload(policy, settings):
                        await self._trip(policy, why)
            seen = self._world.index.controllers_seen
            if not seen <= self._controls.state.controllers_seen:
                await self._update(lambda s: replace(s, controllers_seen=s.controllers_seen | seen))

    async def close(self) -> None:
        """Leave the true count behind, as gcd is about to stop."""
        self._closing = True
        await self._give_back(math.inf)

    async def _give_back(self, now: float) -> None:
        for advance in list(self._advances.values()):
            if advance.has_lapsed(now):
                with advance.given_back():
                    await self._update(advance.taken_out_of)

    def _breakers(self) -> dict[str, Breaker | None]:
        rules = self._world.rules
        if self._settings is None or self._settings[0] is not rules:
            config = rules.config
            enforcing = filter(config.enforces, config.policies)
            self._settings = rules, {policy.name: config.breaker_of(policy) for policy in enforcing}
        return self._settings[1]

    async def _vet(self, policy: str, settings: Breaker) -> str:
        if not self._can_count(policy):
            return Refusal.STILL_COUNTING
        if why := self._overload(policy, settings):
            await self._trip(policy, why)
            return why
        if self._world.rules.policies[policy].has_terms:
            # Each object that is woken and not yet judged may be one more of its wave.
            more = len(self.unjudged)
            return Refusal.STILL_COUNTING if self._overload(policy, settings, more=more) else ""
        index = self._world.index
        # Counting them for each batch would be quadratic, so first see if the most would fit.
        most = min(len(self.unjudged), len(index.named_owners[policy]))
        if not self._overload(policy, settings, more=index.linked[policy], owners=most):
            return ""
        named = index.named_owners[policy]
        unjudged = [named[owner] for owner in self.unjudged if owner in named]
        why = self._overload(policy, settings, more=sum(unjudged), owners=len(unjudged))
        return Refusal.STILL_COUNTING if unjudged and why else ""

    def _overload(self, policy: str, settings: Breaker, more: int = 0, owners: int = 0) -> str:
        """Why it would trip, were `more` objects to go, of `owners` more missing owners."""
        world, advance = self._world, self._advances.get(policy)
        state = self._controls.state
        state = advance.taken_out_of(state) if advance else state
        missing = len(world.board.missing[policy])
        # An owner whose dependents all stay for now must not dilute the share.
        aside = len(world.board.listed[policy]) - missing
        return breaker.overload(
            settings,
            deleted=breaker.deleted_in_window(state.of(policy), settings, self._runtime.now()),
            pending=world.board.pending[policy] + more,
            missing=missing + owners,
            named=len(world.index.named_owners[policy]) - aside,
        )

    def _can_count(self, policy: str) -> bool:
        """A share of the owners means little until all of the policy's dependents are listed."""
        syncing = self._awaited_kinds()
        own = self._world.rules.dependent_kinds(policy) if syncing else ()
        return self._has_looked(policy) and not any(kind in own for kind in syncing)

    def _has_looked(self, policy: str) -> bool:
        """Whether each of a policy's disks, if it has any, has a verdict that is current."""
        inventory = self._world.polled(policy)
        if inventory is None:
            return True
        unjudged = (key for key in self.unjudged if is_polled(key) and key.polled_by == policy)
        return not (inventory.unknown or inventory.outdated or any(unjudged))

    def _wave_is_over(self, policy: str) -> bool:
        world = self._world
        if world.board.pending[policy] or self.unjudged or not self._has_looked(policy):
            return False
        return all(map(world.index.has_synced, world.rules.dependent_kinds(policy))) and not any(
            count and name == policy and outcome != "keep" and reason not in _OUTSIDE_A_WAVE
            for (name, outcome, reason), count in world.board.counts.items()
        )

    async def _trip(self, policy: str, why: str) -> None:
        before = self._controls.state.of(policy)
        trip = Trip(self._runtime.now(), why)

        def change(state: State) -> State:
            # An approval that came meanwhile changes the count.
            latest = state.of(policy)
            cutoffs = [[a.cutoff for a in each.approvals] for each in (before, latest)]
            return (
                state
                if latest.trip or cutoffs[0] != cutoffs[1]
                else state.changing(policy, trip=trip)
            )

        if await self._update(change) and self._controls.state.of(policy).trip == trip:
            self._runtime.observer.breaker_tripped(policy, why)

    async def _count(self, policy: str, settings: Breaker | None, writes: list[Write]) -> None:
        """The count is stored before the writes, so that no crash or second replica resets it."""
        for write in writes:
            self._world.board.discharge(write.verdict.subject)
        advance, now = self._advances.setdefault(policy, Advance(policy)), self._runtime.now()
        advance.note_batch(now)
        if self._closing or advance.changing or any(write.verdict.approved for write in writes):
            await self._reserve(policy, settings, writes, Advance(policy))
            return
        # Without a write of its own, only the watches would show a pause.
        current = self._controls.is_current(self._world.index, advance.made_at)
        if not (current and advance.draw(len(writes), now)):
            with advance.given_back():
                ahead, slot = await self._reserve(policy, settings, writes, advance)
            advance.renew(ahead, slot, now)

    async def _reserve(
        self, policy: str, settings: Breaker | None, writes: list[Write], advance: Advance
    ) -> tuple[int, float]:
        """Refuse what doesn't fit. Return how many more were counted, and under which time."""
        refusals: dict[Write, str] = {}
        ahead, slot = 0, 0.0

        def change(state: State) -> State:
            nonlocal ahead, slot
            refusals.clear()
            state, now, room = advance.taken_out_of(state), self._runtime.now(), len(writes)
            if settings is not None and settings.max_deletes is not None:
                used = breaker.deleted_in_window(state.of(policy), settings, now)
                room = 0 if state.of(policy).trip else settings.max_deletes - used
            for write in writes:
                if why := paused(write, state, self._world):
                    refusals[write] = why
                elif not write.verdict.approved:
                    room -= 1
                    if room < 0:
                        refusals[write] = Refusal.STILL_COUNTING
                elif write.action.operation in COUNTED:
                    if drawn := breaker.use_approval(state, write.verdict):
                        state = drawn
                    else:
                        refusals[write] = "its approval is used up"
            if settings is None:
                return state
            count = sum(not (write in refusals or write.verdict.approved) for write in writes)
            ahead = 0 if refusals else advance.next_size(count, room)
            slot = breaker.slot_at(settings, now)
            return breaker.spend(state, policy, settings, count + ahead, now)

        if not await self._update(change, checked=advance.left > 0):
            refusals, ahead = dict.fromkeys(writes, self.error), 0
        for write, why in refusals.items():
            write.refuse(why)
        return ahead, slot

    def _refund(self, policy: str, writes: list[Write], state: State) -> State:
        for write in writes:
            if write.verdict.approved and write.action.operation in COUNTED:
                state = breaker.use_approval(state, write.verdict, +1) or state
        if settings := self._breakers().get(policy):
            count = sum(not write.verdict.approved for write in writes)
            return breaker.spend(state, policy, settings, -count, self._runtime.now())
        return state

    async def _update(self, change: Change, *, checked: bool = False) -> bool:
        try:
            await self._controls.update(change, checked=checked)
        except ClusterError as error:
            self.error = f"deletions are stopped: {error}"
        else:
            self.error = ""
        self._runtime.observer.problem("breaker", self.error or None)
        return not self.error


def _by_policy(writes: Sequence[Write], operations: frozenset[Operation]) -> dict[str, list[Write]]:
    groups = defaultdict(list)
    for write in writes:
        if write.action.operation in operations:
            groups[write.verdict.policy].append(write)
    return groups
