"""Breakers, approvals and the pause, as the state ConfigMap holds them."""

import math
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from gcd.core.marks import digest
from gcd.core.memos import Memo, owner_digest
from gcd.core.objects import Ref
from gcd.core.text import plural
from gcd.core.verdict import DISRUPTIVE, Operation, Verdict
from gcd.policy.duration import NEVER, format_duration
from gcd.policy.schema import Breaker, Config, Policy

FORMAT = 1
FEWEST_MISSING_OWNERS = 10
APPROVAL_LIFETIME = 86400.0
# These two keep the state far below a ConfigMap's limit of 1 MiB.
MOST_NAMED_OWNERS = 5000
MOST_APPROVALS = 4

TRIPPED = "breaker-tripped"
NEEDS_APPROVAL = "needs-approval"
CONTROLLER_NEVER_SEEN = "controller-never-seen"
LIVE_CONTROLLER = "live-controller"
STILL_SERVING = "still-serving"
APPROVABLE = (TRIPPED, NEEDS_APPROVAL, CONTROLLER_NEVER_SEEN, STILL_SERVING)
FOLLOWS = "follows-wave"
# What an approval counts.
COUNTED = frozenset({Operation.DELETE, Operation.DELETE_DISK, Operation.DELETE_SNAPSHOT})


class Trip(msgspec.Struct, frozen=True):
    at: float
    why: str


class Pause(msgspec.Struct, frozen=True):
    at: float
    why: str = ""


class Approval(msgspec.Struct, frozen=True, omit_defaults=True):
    cutoff: float
    remaining: int
    expires: float
    owners: frozenset[str] = frozenset()  # digests; empty for a wave with too many to name
    # The incarnations of those that were still there, and go with the wave.
    followed: frozenset[str] = frozenset()


class PolicyState(msgspec.Struct, frozen=True, omit_defaults=True):
    trip: Trip | None = None
    approvals: tuple[Approval, ...] = ()
    deletions: tuple[tuple[float, int], ...] = ()  # a time, and how many were made by then


class State(msgspec.Struct, frozen=True, rename="camel"):
    version: int = FORMAT
    pause: Pause | None = None
    policies: dict[str, PolicyState] = {}
    controllers_seen: frozenset[str] = frozenset()
    memos: dict[str, Memo] = {}

    def of(self, policy: str) -> PolicyState:
        return self.policies.get(policy, _UNTOUCHED)

    def gist(self) -> object:
        """All that a verdict depends on, which the running counts are no part of."""
        policies = {
            name: (each.trip, [(a.cutoff, a.remaining > 0) for a in each.approvals])
            for name, each in self.policies.items()
            if each.trip or each.approvals
        }
        return self.pause, policies, self.controllers_seen

    def changing(self, policy: str, **changes: object) -> "State":
        return replace(
            self, policies={**self.policies, policy: replace(self.of(policy), **changes)}
        )


_UNTOUCHED = PolicyState()


def deleted_in_window(state: PolicyState, breaker: Breaker, now: float) -> int:
    return sum(count for time, count in state.deletions if time > now - breaker.window)


def overload(breaker: Breaker, *, deleted: int, pending: int, missing: int, named: int) -> str:
    """Why a breaker should trip, or nothing."""
    assert breaker.max_deletes is not None
    if pending and deleted + pending > breaker.max_deletes:
        return (
            f"{plural(deleted, 'deletion')} in {format_duration(breaker.window)} and {pending:,} "
            f"more to come pass maxDeletes ({breaker.max_deletes:,})"
        )
    named = max(named, missing)
    if missing >= FEWEST_MISSING_OWNERS and missing * 100 > breaker.max_owners_percent * named:
        return (
            f"{missing:,} of {named:,} owners are missing, "
            f"over maxOwnersPercent ({breaker.max_owners_percent:g})"
        )
    return ""


def spend(state: State, policy: str, breaker: Breaker, count: int, now: float) -> State:
    """Count deletions against the window. A negative count gives back some that were not made."""
    slot = breaker.window / 60
    counts = {t: n for t, n in state.of(policy).deletions if t > now - breaker.window}
    if count > 0:
        time = math.ceil(now / slot) * slot
        counts[time] = counts.get(time, 0) + count
    for time in sorted(counts, reverse=True):
        returned = min(counts[time], max(0, -count))
        counts[time] -= returned
        count += returned
    return state.changing(policy, deletions=tuple((t, n) for t, n in sorted(counts.items()) if n))


def approve_wave(
    state: State, config: Config, policy: str, wave: Sequence[Verdict], now: float
) -> State:
    """Approve for one policy, and for any others that the wave's later levels are under."""
    for each in config.policies:
        own = [verdict for verdict in wave if verdict.policy == each.name]
        if own or each.name == policy:
            state = approve(state, each, own, now)
    return state


def approve(state: State, policy: Policy, wave: Sequence[Verdict], now: float) -> State:
    """Release exactly this wave. `now` is when it was surveyed, not when the person said yes."""
    owners = frozenset(_digest(verdict) for verdict in wave)
    waits = [policy.grace, policy.unseen_grace, policy.queues.evict_after or 0]
    waits += policy.volumes.collect.values() if policy.volumes else []
    expires = now + APPROVAL_LIFETIME + sum(wait for wait in waits if wait != NEVER)
    named = owners if len(owners) <= MOST_NAMED_OWNERS else frozenset()
    approvals = [earlier for earlier in state.of(policy.name).approvals if earlier.expires > now]
    followed = frozenset(_incarnation(v) for v in wave if named and v.reason == FOLLOWS)
    approvals += [Approval(now, len(wave), expires, named, followed)] if wave else []
    state = state.changing(policy.name, approvals=tuple(approvals[-MOST_APPROVALS:]))
    if state.of(policy.name).trip and (not wave or any(v.reason != FOLLOWS for v in wave)):
        # A person has now seen what filled the window, so the count starts again.
        return state.changing(policy.name, trip=None, deletions=())
    return state


def is_approved(
    state: State, verdict: Verdict, began: float, now: float, *, owned_at: float = 0.0
) -> bool:
    """`began` and `owned_at` are times at which the object is known not to have been garbage.

    The second is when its owner last lived, which is no matter if that went with the wave.
    """
    # A finalizer's release may follow a deletion that used up the count.
    counted = verdict.action is None or verdict.action.operation not in DISRUPTIVE - COUNTED
    return any(
        began <= approval.cutoff
        and (owned_at <= approval.cutoff or _incarnation(verdict) in approval.followed)
        and now < approval.expires
        and (approval.remaining > 0 or not counted)
        and _names(approval, verdict)
        for approval in state.of(verdict.policy).approvals
    )


def use_approval(state: State, verdict: Verdict, change: int = -1) -> State | None:
    """Take one deletion from its approval, or give one back. None if there is none left."""
    approvals = list(state.of(verdict.policy).approvals)
    for position, approval in reversed(list(enumerate(approvals))):
        if approval.remaining + change >= 0 and _names(approval, verdict):
            approvals[position] = replace(approval, remaining=approval.remaining + change)
            return state.changing(verdict.policy, approvals=tuple(approvals))
    return None


def held_wave(verdicts: Iterable[Verdict], policy: str) -> list[Verdict]:
    """With what looks approved: the daemon may know that its owner outlived that approval."""
    own: list[Verdict] = []
    awaited: set[Ref] = set()  # children whose parents wait for their approval
    for verdict in verdicts:
        if verdict.policy == policy:
            own.append(verdict)
        if verdict.reason == NEEDS_APPROVAL:
            awaited.update(verdict.blockers)
    wave = [v for v in own if v.reason in APPROVABLE or v.approved or v.subject in awaited]
    # What these control is next, and would otherwise use up the count of a later stage.
    controlled: dict[Ref, list[Verdict]] = {}
    for verdict in own:
        if verdict.reason == LIVE_CONTROLLER and not (
            verdict.approved or verdict.subject in awaited
        ):
            controlled.setdefault(verdict.blockers[0], []).append(verdict)
    for verdict in wave:
        wave += controlled.pop(verdict.subject, ())
    return wave


def restrain(verdict: Verdict, state: State) -> None:
    """Apply a tripped breaker and the pause to an enforcing policy's verdict."""
    operation = verdict.action.operation if verdict.action else None
    trip = state.of(verdict.policy).trip
    if trip and not verdict.approved and (verdict.pending or operation in DISRUPTIVE):
        verdict.outcome, verdict.reason, verdict.pending = "hold", TRIPPED, True
        verdict.message = f"{trip.why}; to release it: gcd approve {verdict.policy}"
        verdict.blockers, verdict.uses = (), ()
        if operation in DISRUPTIVE:
            verdict.action = None
    if state.pause and not (verdict.action and verdict.action.protective):
        verdict.action = None
        if verdict.outcome == "collect":
            verdict.outcome, verdict.reason = "hold", "paused"
            verdict.message = "gcd is paused; to go on: gcd resume"


def _names(approval: Approval, verdict: Verdict) -> bool:
    return not approval.owners or _digest(verdict) in approval.owners


def _incarnation(verdict: Verdict) -> str:
    return digest((_digest(verdict), verdict.owner_uid))[:10]


def _digest(verdict: Verdict) -> str:
    return owner_digest(verdict.owner or verdict.subject)
