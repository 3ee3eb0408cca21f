"""Giving a warning, and keeping an object's stamps true: its disuse, its grace, its warning."""

import math

from msgspec.structs import replace

from gcd.core.causes.unused import renewal_period
from gcd.core.facts import Inquiry
from gcd.core.model import keys
from gcd.core.model.candidate import Candidate, Ruling, Wait
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import UNSURE, Reason
from gcd.core.model.stamps import Changes, Stamp, removed, written
from gcd.core.model.verdict import Action, Operation
from gcd.core.steps import patches
from gcd.core.wait import LONGEST_UNMARKED, is_warned, notice_of
from gcd.policy.duration import NEVER


def warning(ruling: Ruling, inquiry: Inquiry) -> Stamp | None:
    """The warning that a ruling calls for. It is dated ahead, to leave its write some time."""
    candidate = ruling.candidate
    if candidate is None or ruling.finding.reason is not Reason.WARNING_DUE:
        return None
    if candidate.wait.warning and candidate.wait.warning.foreign:
        return None
    notice = notice_of(candidate, inquiry)
    at = math.ceil(inquiry.now + 1 + min(notice / 1000, 60))
    return Stamp(
        at, candidate.wait.basis, math.ceil(max(at + notice, ruling.finding.not_before or 0))
    )


def warn(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    if (stamp := warning(ruling, inquiry)) is None:
        return ruling
    # A warning rests on the start of the disuse, so no crash may part them.
    changes = _of_disuse(entry, inquiry) | _written(keys.WARNING_PROOF, stamp, entry, inquiry)
    wait = ruling.candidate.wait if ruling.candidate and entry.term else None
    if wait and not wait.marked and wait.due_at <= inquiry.now:
        changes |= _found_due(wait, entry, inquiry)  # or a restart would serve the grace again
    action = replace(patches.annotate(entry, changes), operation=Operation.WARN)
    return replace(ruling, action=as_warning(action, stamp))


def as_warning(action: Action, stamp: Stamp) -> Action:
    return replace(action, basis=stamp.basis, valid_until=stamp.at, delete_after=stamp.shown or 0)


def warning_is_void(ruling: Ruling, stamp: Stamp | None, inquiry: Inquiry) -> bool:
    if stamp is None or stamp.foreign or ruling.finding.reason in UNSURE:
        return False
    candidate = ruling.candidate
    if candidate is None or not candidate.entry.enforced:
        return True
    return not (is_warned(candidate, inquiry.now) and notice_of(candidate, inquiry))


def upkeep(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Action | None:
    """A stale stamp comes off whatever covers the object now, or a restart would trust it."""
    kind, stamps = entry.ref.kind, entry.traits.stamps
    if entry.terminating or not (
        inquiry.rules.may_annotate(kind) and inquiry.index.has_synced(kind)
    ):
        return None
    changes = _of_disuse(entry, inquiry) | _of_grace(entry, ruling, inquiry)
    if warning_is_void(ruling, stamps.warning, inquiry):
        changes |= removed(keys.WARNING_PROOF)
    if not changes:
        return None
    # Taking one off only lengthens a wait, so a pause lets that through.
    protective = not any(changes.values())
    # Only the same change counts as a retry, or frequent uses would look like a fight and back off.
    return replace(patches.annotate(entry, changes), protective=protective, basis=changes)


def _of_disuse(entry: Entry, inquiry: Inquiry) -> Changes:
    stamp, sighting = entry.traits.stamps.unused, inquiry.notes.sightings.get(entry.ref)
    since = sighting.unused_since if sighting and entry.may_fall_unused else NEVER
    if not since or (stamp and stamp.foreign):
        return {}
    current = stamp is not None and stamp.shown == since
    if since < NEVER and any(each.policy.unused and each.rule.enforces for each in entry.terms):
        if stamp and current and inquiry.now < (renew_at := stamp.at + renewal_period(entry)):
            inquiry.wake_at(renew_at)
            return {}
        renewed = Stamp(math.ceil(inquiry.now), "", since)
        return _written(keys.UNUSED_PROOF, renewed, entry, inquiry)
    return removed(keys.UNUSED_PROOF) if stamp and not current else {}


def _of_grace(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Changes:
    stamp, candidate = entry.traits.stamps.due, ruling.candidate
    if (stamp and stamp.foreign) or ruling.finding.reason in UNSURE:
        return {}
    if candidate and entry.term and candidate.wait.marked:
        return {}
    if candidate and entry.term and entry.enforced and _waits_long(candidate, ruling, inquiry):
        return _found_due(candidate.wait, entry, inquiry)
    return removed(keys.DUE_PROOF) if stamp else {}


def _found_due(wait: Wait, entry: Entry, inquiry: Inquiry) -> Changes:
    return _written(keys.DUE_PROOF, Stamp(math.ceil(wait.since), wait.basis), entry, inquiry)


def _waits_long(candidate: Candidate, ruling: Ruling, inquiry: Inquiry) -> bool:
    """Whether it is due, and has too long a wait to start again after a restart."""
    # Of several causes, `approve` finds it under the tripped one only if that grace shows as over.
    tripped = ruling.finding.reason is Reason.TRIPPED and _is_contested(candidate.entry, inquiry)
    waits = ruling.finding.outcome == "wait" or tripped
    if inquiry.now < candidate.wait.due_at or not waits:
        return False
    long_from = candidate.wait.since + LONGEST_UNMARKED
    if max(ruling.finding.not_before or 0, inquiry.now) > long_from:
        return True
    if ruling.finding.reason is not Reason.GRACE:
        inquiry.wake_at(long_from + 1)
    return False


def _is_contested(entry: Entry, inquiry: Inquiry) -> bool:
    indexed = inquiry.index.get(entry.ref)
    return len(entry.terms) > 1 or (indexed is not None and indexed.linkage is not None)


def _written(key: str, stamp: Stamp, entry: Entry, inquiry: Inquiry) -> Changes:
    return dict(written(key, stamp, inquiry.rules.config.instance.name, entry.uid))
