"""Under a `csi` policy, a volume is garbage once it has long been Released, with Retain."""

from gcd.core.causes import term_wait
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def nominate(entry: Entry, inquiry: Inquiry) -> Candidate | Finding | None:
    term = entry.term if entry.terms else None
    if term is None or not term.policy.hands_back_volumes:
        return None
    if found := term_wait.with_no_wait(entry, term):
        return found
    message = f"it has been released, with Retain, since {format_time(term.began(entry.created))}"
    cause = Finding(Reason.VOLUME_RETAINED, message, pending=True)
    return term_wait.due_at(term.deadline(entry.created), entry, term, cause, inquiry)
