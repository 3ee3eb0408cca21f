"""Has it been garbage for long enough? Each cause dates its candidates, and this counts."""

from msgspec.structs import replace

from gcd.core.approvals import is_approved
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.policy.duration import NEVER, format_duration
from gcd.policy.windows import current_or_next

# A longer wait is marked on the object.
LONGEST_UNMARKED = 60.0
# What stays this long past its warning is warned again. That outlasts a monthly window.
WARNING_LASTS = 35 * 86400.0
# For this long before a warning ends, the breaker counts its object as coming.
WARNING_ENDING = 120.0


def remaining(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    """Why a candidate must still wait, or None once it is due."""
    found = _time_to_go(candidate, inquiry)
    return _with_warning(candidate, found, inquiry) if candidate.wait.basis else found


def notice_of(candidate: Candidate, inquiry: Inquiry) -> float:
    """For how long its people must have been warned."""
    if candidate.entry.terminating or not candidate.wait.basis:
        return 0.0
    return max(inquiry.rules.warnings.get(name, 0.0) for name in candidate.entry.policies)


def is_warned(candidate: Candidate, now: float) -> bool:
    """Whether it has a warning that was given for this very wait."""
    wait, stamp = candidate.wait, candidate.wait.warning
    if stamp is None or stamp.shown is None or now > max(stamp.shown, stamp.at) + WARNING_LASTS:
        return False
    return stamp.basis == wait.basis and stamp.at >= wait.alive_at


def within_windows(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    """Take a step away unless each of the object's policies has a window open."""
    action, windows = ruling.action, inquiry.rules.windows
    if not (windows and action) or (action.sequel and action.on):
        return ruling
    names = [name for name in entry.policies if name in windows]
    if not (spans := [current_or_next(windows[name], inquiry.now) for name in names]):
        return ruling
    if (opens := max(span.opens for span in spans)) <= inquiry.now:
        closes = min(action.valid_until, *(span.closes for span in spans))
        return replace(ruling, action=replace(action, valid_until=closes))
    inquiry.wake_at(opens)
    message = f"{ruling.finding.message}; the next window opens at {format_time(opens)}"
    pending = ruling.finding.pending
    closed = Finding(Reason.OUTSIDE_WINDOW, message, not_before=opens, pending=pending)
    return replace(ruling, finding=closed, action=None)


def _with_warning(candidate: Candidate, other: Finding | None, inquiry: Inquiry) -> Finding | None:
    """What is known beforehand is warned of beforehand; the rest once its `other` wait is over.

    A warning is `pending` only at its end, or each day's expiries would add up to trip the breaker.
    """
    notice, wait, now = notice_of(candidate, inquiry), candidate.wait, inquiry.now
    if not notice or (other and other.not_before is None):
        return other
    story, early = candidate.cause.message, now < wait.due_at
    ends = (other and other.not_before) or now
    if wait.warning and is_warned(candidate, now):
        promised = max(wait.warning.at + notice, wait.warning.shown or 0)
        if promised <= ends and not early:
            return other
        ends = max(ends, promised)
        ending = now >= ends - WARNING_ENDING
        inquiry.wake_at(ends if ending else ends - WARNING_ENDING)
        message = f"{story}; gcd has warned that it goes after {format_time(ends)}"
        return Finding(Reason.WARNED, message, not_before=ends, pending=ending and not early)
    if early and now < wait.due_at - notice:
        inquiry.wake_at(wait.due_at - notice)
    elif early or other is None:
        message = f"{story}; it gets a warning of {format_duration(notice)} first"
        if wait.warning and wait.warning.foreign:
            message += ", once another gcd's warning is off it"
        return Finding(
            Reason.WARNING_DUE, message, not_before=max(ends, now + notice), pending=not early
        )
    return other


def _time_to_go(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    wait, story, now = candidate.wait, candidate.cause.message, inquiry.now
    if candidate.entry.terminating:
        return None  # it is deleted already, and its finalizer has a wait of its own
    length = wait.length
    if now < wait.due_at:
        inquiry.wake_at(wait.due_at)
        return Finding(Reason.NOT_DUE, story, not_before=wait.due_at + length)
    if length == NEVER:
        if not is_approved(candidate, inquiry):
            message = f"{story}, and gcd never saw it, so it needs an approval"
            return Finding(Reason.NEEDS_APPROVAL, message)
        length = wait.settling
    not_before = max(wait.since + length, wait.settled_at)
    if now >= not_before:
        return None
    inquiry.wake_at(not_before)
    unseen = "" if wait.seen else ", and gcd never saw it"
    message = f"{story}{unseen}; the wait is {format_duration(length)}"
    imminent = length <= LONGEST_UNMARKED or wait.since + length <= now
    return Finding(Reason.GRACE, message, not_before=not_before, pending=True, imminent=imminent)
