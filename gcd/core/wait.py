"""Has it been garbage for long enough? Each cause dates its candidates, and this counts."""

from gcd.core.approvals import is_approved
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.policy.duration import NEVER, format_duration

# A longer wait is marked on the object.
LONGEST_UNMARKED = 60.0


def remaining(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    """Why a candidate must still wait, or None once it is due."""
    wait, story, now = candidate.wait, candidate.cause.message, inquiry.now
    if candidate.entry.terminating:
        return None  # it is deleted already, and its finalizer has a wait of its own
    length = wait.length
    if length == NEVER:
        if not is_approved(candidate, inquiry):
            release = f"to release it: gcd approve {candidate.entry.policy}"
            return Finding(Reason.NEEDS_APPROVAL, f"{story}, and gcd never saw it; {release}")
        length = wait.settling
    not_before = max(wait.since + length, wait.settled_at)
    if now >= not_before:
        return None
    inquiry.wake_at(not_before)
    unseen = "" if wait.seen else ", and gcd never saw it"
    message = f"{story}{unseen}; the wait is {format_duration(length)}"
    imminent = length <= LONGEST_UNMARKED or wait.since + length <= now
    return Finding(Reason.GRACE, message, not_before=not_before, pending=True, imminent=imminent)
