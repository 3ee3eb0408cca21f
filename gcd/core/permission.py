"""What stands between a ruling and its write: report mode, breakers, the pause and backoff."""

from msgspec.structs import replace

from gcd.core.approvals import is_approved
from gcd.core.facts import Inquiry
from gcd.core.index.polled import PolledEntry
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import CONTROLS
from gcd.core.model.stamps import NO_STAMPS
from gcd.core.model.state import Pause, Trip
from gcd.core.model.verdict import DISRUPTIVE, Action, Attempt, Finding, Operation
from gcd.core.steps import drain_queue, mark, stamp


def permitted(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    """Take away the write that the mode, the controls or a backoff forbid."""
    enforced, controls = entry.enforced, inquiry.world.controls
    if ruling.action and not enforced:
        ruling = replace(ruling, action=None)
    if entry.traits.queue and (undo := drain_queue.undo(entry, ruling, inquiry)):
        ruling = replace(ruling, action=undo)  # whatever the mode now is
    controlled = enforced and (
        ruling.finding.pending or ruling.action or _is_blocked(entry, ruling)
    )
    if controlled and controls.policies:
        ruling = _under_breakers(entry, ruling, inquiry)
    if not ruling.action and (entry.terms or entry.traits.stamps is not NO_STAMPS):
        ruling = replace(ruling, action=stamp.upkeep(entry, ruling, inquiry))
    if controlled or (ruling.action and not ruling.action.protective):
        inquiry.wake_on(CONTROLS)
        if controls.all_pauses and (pause := controls.pause_of(_enforcers(entry, inquiry))):
            ruling = _paused(ruling, pause)
    return _backing_off(entry, ruling, ruling.action, inquiry) if ruling.action else ruling


def _enforcers(entry: Entry, inquiry: Inquiry) -> list[str]:
    """The enforcing policies whose pause stops a write to this entry.

    An entry judged under a term lacks the policies that link it, so those are added.
    """
    linked = inquiry.index.get(entry.ref) if entry.terms else None
    return entry.enforcers + (linked.enforcers if linked else [])


def _is_blocked(entry: Entry, ruling: Ruling) -> bool:
    """What waits for a user is part of the wave, or it would trickle out unseen."""
    return bool(ruling.candidate) and ruling.finding.outcome == "wait" and not entry.terminating


def _under_breakers(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    """Any enforcing policy's breaker stops it, and the verdict then names that policy."""
    candidate, action, finding = ruling.candidate, ruling.action, ruling.finding
    for policy in reversed(entry.enforcers):
        trip = inquiry.world.controls.of(policy).trip
        if not trip and policy != entry.policy:
            continue
        if candidate and inquiry.now < candidate.wait.due_at:
            # It is in no wave yet. Its warning waits too, as the policy may be a mistake.
            return replace(ruling, action=None) if trip else ruling
        if action and action.sequel:
            # A trip stops what follows a disk, but that is no part of the wave to approve.
            message = f"{finding.message}; it waits for the tripped breaker"
            behind = replace(ruling, finding=Finding(Reason.BEHIND_BREAKER, message), action=None)
            return behind if trip else ruling
        approved = is_approved(candidate or Candidate(entry, finding), inquiry, policy, action)
        approved &= finding.pending or not isinstance(entry, PolledEntry)  # it may only need a tag
        ruling = replace(ruling, policy=policy, approved=approved)
        if trip and not approved:
            return _tripped(entry, ruling, trip, inquiry)
    return ruling


def _tripped(entry: Entry, ruling: Ruling, trip: Trip, inquiry: Inquiry) -> Ruling:
    action, finding = ruling.action, ruling.finding
    stopped = action and (action.operation in DISRUPTIVE or action.on or action.delete_after)
    if not (finding.pending or stopped or _is_blocked(entry, ruling)):
        return ruling
    held = Finding(Reason.TRIPPED, trip.why, not_before=finding.not_before, pending=True)
    if stopped or action is None:
        action = mark.if_long(ruling.candidate, held, inquiry) if ruling.candidate else None
    return replace(ruling, finding=held, action=action)


def _paused(ruling: Ruling, pause: Pause) -> Ruling:
    if ruling.action and ruling.action.protective:
        return ruling
    finding = ruling.finding
    if finding.outcome == "collect":
        finding = replace(finding, reason=Reason.PAUSED, message=pause.headline)
    return replace(ruling, finding=finding, action=None)


def _backing_off(entry: Entry, ruling: Ruling, action: Action, inquiry: Inquiry) -> Ruling:
    attempt = _in_force(entry, action, inquiry)
    if attempt is None:
        return ruling
    inquiry.wake_at(attempt.retry_at)
    inquiry.notes.held_back |= not attempt.error
    finding, operation = ruling.finding, action.operation
    # The verdict shows a backoff only where that is what keeps it from going.
    if operation in DISRUPTIVE or (
        finding.outcome == "collect" and operation is not Operation.UNHOLD
    ):
        # A disk may only have been refused while its breaker counted, and is still in the wave.
        coming = operation not in DISRUPTIVE or (
            isinstance(entry, PolledEntry) and not attempt.error
        )
        finding = replace(finding, instead=None, pending=finding.pending and coming)
        if attempt.error:
            message = f"{operation} failed, and will be retried: {attempt.error}"
            finding = replace(
                finding, reason=Reason.WRITE_FAILED, message=message, not_before=attempt.retry_at
            )
        else:
            message = "waiting to see its latest version"
            finding = replace(finding, reason=Reason.IN_PROGRESS, message=message)
    return replace(ruling, finding=finding, action=None)


def _in_force(entry: Entry, action: Action, inquiry: Inquiry) -> Attempt | None:
    """The earlier attempt that this write must still wait for."""
    denial = (
        entry.inventory.denied.get(action.operation) if isinstance(entry, PolledEntry) else None
    )
    if denial and inquiry.now < denial.retry_at:
        return denial
    last = inquiry.world.attempts.get(entry.ref)
    if last is None or inquiry.now >= last.retry_at or last.about != entry.identity(action):
        return None
    awaited = last.operation is action.operation if last.error else last.version == entry.version
    return last if awaited else None
