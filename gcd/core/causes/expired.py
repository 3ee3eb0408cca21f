"""An object is garbage once its time is up, unless it is among its group's newest."""

import heapq
from itertools import islice

from gcd.core.causes import term_wait
from gcd.core.facts import Inquiry
from gcd.core.index.timetable import group_of, rank_of
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry, Term
from gcd.core.model.objects import format_time
from gcd.core.model.queries import Lookup, Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.policy.duration import NEVER

# Of a group's newer members. The loss of any other shows at the next periodic sweep.
MOST_FOLLOWED = 10


def nominate(entry: Entry, inquiry: Inquiry) -> Candidate | Finding | None:
    term = entry.term if entry.terms else None
    if term is None or term.policy.expire is None:
        return None
    deadline = term.deadline(entry.created)
    if deadline == NEVER and not term.fault:
        why = "its time has not begun" if term.start == NEVER else "its TTL says never"
        return Finding(Reason.NO_DEADLINE, why)
    if found := term_wait.with_no_wait(entry, term):
        return found
    if kept := _among_newest(entry, term, term.policy.expire.keep_newest, inquiry):
        return kept
    tense = "expires" if inquiry.now < deadline else "expired"
    cause = Finding(Reason.EXPIRED, f"it {tense} at {format_time(deadline)}", pending=True)
    return term_wait.due_at(deadline, entry, term, cause, inquiry)


def _among_newest(entry: Entry, term: Term, count: int, inquiry: Inquiry) -> Finding | None:
    """Objects of one second can't be told apart, so all that tie for the last place stay."""
    if not count:
        return None
    group, own = group_of(entry.ref, term), rank_of(entry, term)
    ranks = inquiry.index.timetable.groups.get(group, {})
    newer = (ref for ref in reversed(ranks) if ranks[ref] > own)
    # The newest of all are the ones that are sure to stay.
    found = (
        heapq.nlargest(count, newer, ranks.__getitem__)
        if inquiry.live
        else list(islice(newer, count))
    )
    if len(found) < count:
        inquiry.wake_on(group)
        return Finding(Reason.AMONG_NEWEST, f"it is among the newest {count} of its group")
    if entry.traits.stamps.warning:
        inquiry.wake_on(*found[:MOST_FOLLOWED])  # if one goes, the warning may have to come off
    for ref in found if inquiry.live else ():
        there, known = inquiry.ask(Lookup(ref), inquiry.index.find(ref)), inquiry.index.get(ref)
        if isinstance(there, Unknown):
            return Finding(Reason.USE_UNKNOWN, f"it may be among the newest: {there.why}")
        # Any change may have taken it out of the group, or out of the policy.
        if not any(known and (x.uid, x.version) == (known.uid, known.version) for x in there):
            inquiry.notes.retry = True
            return Finding(Reason.AMONG_NEWEST, f"{ref} was newer, and has just changed or gone")
    return None
