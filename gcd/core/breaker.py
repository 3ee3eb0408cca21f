"""When a breaker trips, and what an approval releases."""

import math

from msgspec.structs import replace

from gcd.core.model.marks import digest
from gcd.core.model.memos import owner_digest
from gcd.core.model.refs import Owner
from gcd.core.model.state import Approval, PolicyState, State
from gcd.core.model.text import plural
from gcd.core.model.verdict import Action, Operation, Verdict
from gcd.policy.duration import format_duration
from gcd.policy.schema import Breaker

FEWEST_MISSING_OWNERS = 10
# What an approval counts.
COUNTED = frozenset(
    {
        Operation.DELETE,
        Operation.DELETE_DISK,
        Operation.DELETE_SNAPSHOT,
        Operation.RECLAIM,
        Operation.DELETE_BALANCER,
    }
)
# These need nothing to be left of it: a finalizer's release may follow its last deletion.
_UNCOUNTED = (Operation.RELEASE, Operation.HOLD, Operation.EVICT)


def deleted_in_window(state: PolicyState, breaker: Breaker, now: float) -> int:
    return sum(count for time, count in state.deletions if time > now - breaker.window)


def overload(breaker: Breaker, *, deleted: int, pending: int, missing: int, named: int) -> str:
    """Why a breaker should trip, or nothing."""
    assert breaker.max_deletes is not None
    if pending and deleted + pending > breaker.max_deletes:
        return (
            f"it was about to make {plural(pending, 'deletion')}, after {deleted:,} in the last "
            f"{format_duration(breaker.window)}, which passes maxDeletes ({breaker.max_deletes:,})"
        )
    named = max(named, missing)
    if missing >= FEWEST_MISSING_OWNERS and missing * 100 > breaker.max_owners_percent * named:
        return (
            f"{missing:,} of {named:,} owners are missing, "
            f"over maxOwnersPercent ({breaker.max_owners_percent:g})"
        )
    return ""


def slot_at(breaker: Breaker, now: float) -> float:
    """The time under which a deletion is counted: the end of a sixtieth of the window."""
    length = breaker.window / 60
    return math.ceil(now / length) * length


def unspend(state: State, policy: str, slot: float, count: int) -> State:
    """Take deletions that were never made out of one slot, if that still has them."""
    counts = dict(state.of(policy).deletions)
    if not 0 < count <= counts.get(slot, 0):
        return state
    counts[slot] -= count
    return state.changing(policy, deletions=tuple((t, n) for t, n in counts.items() if n))


def spend(state: State, policy: str, breaker: Breaker, count: int, now: float) -> State:
    """Count deletions against the window. A negative count gives back some that were not made."""
    counts = {t: n for t, n in state.of(policy).deletions if t > now - breaker.window}
    if count > 0:
        time = slot_at(breaker, now)
        counts[time] = counts.get(time, 0) + count
    for time in sorted(counts, reverse=True):
        returned = min(counts[time], max(0, -count))
        counts[time] -= returned
        count += returned
    return state.changing(policy, deletions=tuple((t, n) for t, n in sorted(counts.items()) if n))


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
        and (owned_at <= approval.cutoff or incarnation(name, owner_uid) in approval.followed)
        and now < approval.expires
        and (approval.remaining > 0 or not counted)
        and _names(approval, name)
        for approval in state.approvals
    )


def use_approval(state: State, verdict: Verdict, change: int = -1) -> State | None:
    """Take one deletion from its approval, or give one back. None if there is none left."""
    approvals = list(state.of(verdict.policy).approvals)
    for position, approval in reversed(list(enumerate(approvals))):
        if approval.remaining + change >= 0 and _names(approval, approved_as(verdict)):
            approvals[position] = replace(approval, remaining=approval.remaining + change)
            return state.changing(verdict.policy, approvals=tuple(approvals))
    return None


def _names(approval: Approval, owner: str) -> bool:
    return not approval.owners or owner in approval.owners


def incarnation(owner: str, uid: str) -> str:
    return digest((owner, uid))[:10]


def approved_as(verdict: Verdict) -> str:
    """The name by which an approval knows a member of its wave."""
    return owner_digest(verdict.owner or verdict.subject)
