"""What expiry and disuse share: the faults of a term, and the wait that follows its time."""

from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate, Wait
from gcd.core.model.entry import Entry, Term
from gcd.core.model.marks import digest
from gcd.core.model.reasons import Reason
from gcd.core.model.text import printable
from gcd.core.model.verdict import Finding


def with_no_wait(entry: Entry, term: Term) -> Candidate | Finding | None:
    """The answer for an object whose time is of no account."""
    if entry.terminating:
        names = printable(", ".join(entry.traits.finalizers), 300)
        return Finding(
            Reason.TERMINATING, "it is Terminating" + f", and waits for {names}" * bool(names)
        )
    if term.fault is None:
        return None
    return term.fault if term.fault.outcome == "keep" else Candidate(entry, term.fault)


def due_at(time: float, entry: Entry, term: Term, cause: Finding, inquiry: Inquiry) -> Candidate:
    """A candidate whose grace runs from when gcd first finds that this time has come."""
    basis = digest([term.policy.name, cause.reason, f"{time:.0f}"])
    stamps, since = entry.traits.stamps, max(time, inquiry.now)
    if sighting := inquiry.index.timetable.sightings.get(entry.ref):
        since = sighting.found_due.get(basis, since)
    marked = stamps.due is not None and stamps.due.basis == basis
    if stamps.due is not None and marked:
        since = max(time, min(since, stamps.due.at))
    wait = Wait(
        since, term.policy.grace, marked=marked, due_at=time, basis=basis, warning=stamps.warning
    )
    return Candidate(entry, cause, wait)
