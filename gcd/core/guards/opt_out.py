"""Keeps what opts out, and what belongs to Kubernetes or to gcd."""

from gcd.core.facts import Inquiry
from gcd.core.model import keys
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import PROTECTED, Entry
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    return opted_out(candidate.entry)


def opted_out(entry: Entry) -> Finding | None:
    keep = entry.traits.keep
    if not keep:
        return None
    if keep == PROTECTED:
        return Finding(Reason.PROTECTED, "it belongs to Kubernetes or to gcd itself")
    if keep == keys.UNTIL_OWNER:
        return Finding(Reason.KEPT_UNTIL_OWNER, f"it has {keys.KEEP}: {keys.UNTIL_OWNER}")
    if value := entry.traits.keep_fault:
        message = f"{keep} {value} is not a time such as 2027-02-25T09:30:00Z, or a date"
        return Finding(Reason.MALFORMED_EXPIRY, message)
    if keep == keys.KEEP_UNTIL:
        return Finding(Reason.OPTED_OUT, f"it has {keep}: {format_time(entry.traits.keep_until)}")
    return Finding(Reason.OPTED_OUT, f"it opts out with {keep}")
