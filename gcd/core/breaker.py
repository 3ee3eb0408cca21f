"""When a breaker trips, and what an approval releases."""

import math
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from gcd.core.model.marks import digest
from gcd.core.model.memos import owner_digest
from gcd.core.model.reasons import APPROVABLE, Reason
from gcd.core.model.refs import Owner, Ref
from gcd.core.model.state import Approval, PolicyState, State
from gcd.core.model.text import plural
from gcd.core.model.verdict import Action, Operation, Verdict
from gcd.policy.duration import NEVER, format_duration
from gcd.policy.schema import Breaker, Config, Policy

FEWEST_MISSING_OWNERS = 10
APPROVAL_LIFETIME = 86400.0
# These two keep the state far below a ConfigMap's limit of 1 MiB.
MOST_NAMED_OWNERS = 5000
MOST_APPROVALS = 4

# What an approval counts.
COUNTED = frozenset({Operation.DELETE, Operation.DELETE_DISK, Operation.DELETE_SNAPSHOT})
# These need nothing to be left of it: a finalizer's release may follow its last deletion.
_UNCOUNTED = (Operation.RELEASE, Operation.HOLD, Operation.EVICT)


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
    following = [verdict for verdict in wave if named and verdict.reason is Reason.FOLLOWS_WAVE]
    followed = frozenset(_incarnation(_digest(v), v.owner_uid) for v in following)
    approvals += [Approval(now, len(wave), expires, named, followed)] if wave else []
    state = state.changing(policy.name, approvals=tuple(approvals[-MOST_APPROVALS:]))
    if state.of(policy.name).trip and (
        not wave or any(v.reason is not Reason.FOLLOWS_WAVE for v in wave)
    ):
        # A person has now seen what filled the window, so the count starts again.
        return state.changing(policy.name, trip=None, deletions=())
    return state


def is_approved(
    state: PolicyState,
    owner: Owner,
    action: Action | None,
    now: float,
    *,
    began: float,
    owned_at: float = 0.0,
    owner_uid: str = "",
) -> bool:
    """Whether an approval covers a member of this owner's cascade.

    It was not garbage at `began`, nor at `owned_at`, when its owner last lived. The second is
    no matter if that owner went with the wave.
    """
    counted = action is None or action.operation not in _UNCOUNTED
    name = owner_digest(owner)
    return any(
        began <= approval.cutoff
        and (owned_at <= approval.cutoff or _incarnation(name, owner_uid) in approval.followed)
        and now < approval.expires
        and (approval.remaining > 0 or not counted)
        and _names(approval, name)
        for approval in state.approvals
    )


def use_approval(state: State, verdict: Verdict, change: int = -1) -> State | None:
    """Take one deletion from its approval, or give one back. None if there is none left."""
    approvals = list(state.of(verdict.policy).approvals)
    for position, approval in reversed(list(enumerate(approvals))):
        if approval.remaining + change >= 0 and _names(approval, _digest(verdict)):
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
        if verdict.reason is Reason.NEEDS_APPROVAL:
            awaited.update(verdict.blockers)
    wave = [v for v in own if v.reason in APPROVABLE or v.approved or v.subject in awaited]
    # What these control is next, and would otherwise use up the count of a later stage.
    controlled: dict[Ref, list[Verdict]] = {}
    for verdict in own:
        waits = verdict.approved or verdict.subject in awaited
        if verdict.reason is Reason.LIVE_CONTROLLER and not waits:
            controlled.setdefault(verdict.blockers[0], []).append(verdict)
    for verdict in wave:
        wave += controlled.pop(verdict.subject, ())
    return wave


def _names(approval: Approval, owner: str) -> bool:
    return not approval.owners or owner in approval.owners


def _incarnation(owner: str, uid: str) -> str:
    return digest((owner, uid))[:10]


def _digest(verdict: Verdict) -> str:
    return owner_digest(verdict.owner or verdict.subject)
