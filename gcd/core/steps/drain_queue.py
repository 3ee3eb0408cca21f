"""Draining a Kueue queue, so that nothing holds its finalizer when it is deleted."""

from msgspec.structs import replace

from gcd.core.facts import Inquiry
from gcd.core.guards.use import UseCheck
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.entry import HOLD, HOLD_AND_DRAIN, Entry, Queue
from gcd.core.model.objects import parse_time
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Action, Finding
from gcd.core.steps import delete, patches
from gcd.policy.duration import NEVER

# A queue is held despite these: it is due, and only its users or children are in the way.
_DRAINS_DESPITE = (
    *(Reason.IN_USE, Reason.USE_UNKNOWN, Reason.SYNCING),
    *(Reason.REACHES_KEPT, Reason.NEEDS_APPROVAL),
)
_WAITING = (Reason.GRACE, Reason.WARNING_DUE, Reason.WARNED)
# A hold outlasts these, as they don't mean that the queue is wanted again.
_STILL_LEAVING = (
    Reason.OWNER_UNKNOWN,
    Reason.CONTROLLER_UNKNOWN,
    Reason.KIND_FAILING,
    Reason.SYNCING,
)


def step(candidate: Candidate, objection: Finding | None, inquiry: Inquiry) -> Ruling:
    """Hold the queue, evict its Workloads if asked to, and delete it once it is idle."""
    entry, wait, queue, action = candidate.entry, candidate.wait, _queue(candidate.entry), None
    if objection and objection.reason not in _DRAINS_DESPITE:
        return Ruling(objection, candidate, leaving=True)
    if not entry.drains_gently and queue.stop_policy not in (HOLD, HOLD_AND_DRAIN):
        action = _stop(entry, HOLD, inquiry)
    elif objection:
        held_at = parse_time(queue.hold.since) if queue.hold else None
        due = wait.since + (0 if wait.length == NEVER else wait.length)
        objection, action = _evicting(entry, objection, held_at or due, inquiry)
    if objection is None:
        return Ruling(
            candidate.cause, candidate, action or delete.action(entry, inquiry), leaving=True
        )
    return Ruling(replace(objection, pending=bool(action)), candidate, action, leaving=True)


def if_stuck(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    """Report a queue that someone else deleted while it was busy, and evict if asked to."""
    finding, candidate = ruling.finding, ruling.candidate
    waits = finding.outcome == "wait" if candidate else finding.reason is Reason.OWNER_PRESENT
    if not waits or not inquiry.index.has_synced(entry.ref.kind):
        return ruling
    uses = (view.helper(UseCheck).of(entry.ref) for view in (inquiry, inquiry.on_server))
    if (found := next(filter(None, uses), None)) is None:
        return ruling
    found, action = _evicting(entry, found, entry.traits.deleted_at or 0, inquiry)
    message = f"it is Terminating, which blocks its replacement, and {found.message}"
    stuck = replace(found, reason=Reason.QUEUE_TERMINATING, message=message)
    return Ruling(stuck, candidate, None if entry.traits.keep else action)


def undo(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Action | None:
    """Lift gcd's own hold from a queue that is no longer on its way out."""
    queue, reason, candidate = _queue(entry), ruling.finding.reason, ruling.candidate
    if (
        queue.hold is None
        or not inquiry.rules.writes
        or not inquiry.index.has_synced(entry.ref.kind)
    ):
        return None
    if entry.enforced and (entry.terminating or reason in _STILL_LEAVING):
        return None
    if entry.enforced and candidate and candidate.wait.due_at <= inquiry.now:
        held_at = parse_time(queue.hold.since) or 0
        wanted_at = max(candidate.wait.alive_at, candidate.wait.due_at)
        if reason not in _WAITING or wanted_at <= held_at:
            return None  # otherwise its owner has been back since
    return patches.resume_queue(entry, queue, queue.hold)


def _evicting(
    entry: Entry, finding: Finding, since: float, inquiry: Inquiry
) -> tuple[Finding, Action | None]:
    """Running jobs are stopped only if every policy over the queue asks for it."""
    limits = [rule.policy.queues.evict_after for rule in entry.rules] or [None]
    busy = finding.reason is Reason.IN_USE and finding.blockers[0].kind == kinds.WORKLOAD
    if not busy or None in limits or _queue(entry).stop_policy == HOLD_AND_DRAIN:
        return finding, None
    evict_at = since + max(limit or 0 for limit in limits)
    if inquiry.now >= evict_at:
        return finding, _stop(entry, HOLD_AND_DRAIN, inquiry)
    inquiry.wake_at(evict_at)
    return replace(finding, not_before=evict_at), None


def _stop(entry: Entry, stop_policy: str, inquiry: Inquiry) -> Action:
    instance = inquiry.rules.config.instance.name
    return patches.stop_queue(entry, _queue(entry), stop_policy, instance, inquiry.now)


def _queue(entry: Entry) -> Queue:
    assert entry.traits.queue is not None
    return entry.traits.queue
