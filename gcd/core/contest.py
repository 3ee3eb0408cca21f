"""Which cause an object is judged under, where policies with different causes cover it.

Its owner policies count as one, and each term as another. Each acts on its own account, so a
policy that only reports never borrows the right of one that enforces.
"""

from collections.abc import Callable

from gcd.core.facts import Inquiry
from gcd.core.guards.order import BLOCKS, objection
from gcd.core.index.timetable import Sighting
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import ORDINARY, UNSURE, USED, Reason
from gcd.core.steps import mark
from gcd.core.wait import is_warned, notice_of
from gcd.policy.duration import NEVER

_URGENCY = {"collect": 0, "hold": 1, "wait": 2, "keep": 3}


def strongest(entry: Entry, inquiry: Inquiry, rule_on: Callable[[Entry, Inquiry], Ruling]) -> Entry:
    """The object as the cause that would remove it first sees it."""
    views = [entry] * (entry.linkage is not None) + [entry.under(term) for term in entry.terms]
    ruled = [(view, rule_on(view, inquiry)) for view in views]
    sighting = inquiry.notes.sightings[entry.ref] = _sighting(entry, ruled, inquiry)
    if entry.enforced and ruled[0][1].candidate is None:
        if mark.bookkeeping(entry, ruled[0][1], inquiry).action:
            return entry  # an owner's stale mark, or its wish to orphan, must not go unnoted
    if sighting.unused_since == NEVER:
        # One policy has stopped the clock of disuse, so another's time would never come.
        ruled = [x for x in ruled if not (x[1].candidate and _is_disuse(x[1].candidate))]
    # A value that can't be read may have been meant to keep the object.
    unreadable = [view for view, r in ruled if r.finding.reason is Reason.MALFORMED_EXPIRY]
    best, ruling = min(ruled, key=lambda each: _precedence(each[0], each[1], inquiry))
    if ruling.finding.reason in USED:
        # Another policy may waive that use, and then needs its turn to warn.
        best, ruling = next(
            (x for x in ruled if _only_lacks_a_warning(x[1], inquiry)), (best, ruling)
        )
    idle = not ruling.candidate or ruling.finding.reason is Reason.NOT_DUE
    if entry.linkage and ruled[0][1].finding.outcome != "keep":
        if idle or (entry.enforced and not best.enforced):
            return entry  # so that it goes on holding up the later stages of its owner's cascade
    return unreadable[0] if unreadable and best.term else best


def _is_disuse(candidate: Candidate) -> bool:
    return candidate.cause.reason is Reason.UNUSED


def _only_lacks_a_warning(ruling: Ruling, inquiry: Inquiry) -> bool:
    candidate = ruling.candidate
    if candidate is None or ruling.finding.reason is not Reason.WARNING_DUE:
        return False
    return candidate.entry.enforced and not objection(BLOCKS, candidate, inquiry)


def _precedence(view: Entry, ruling: Ruling, inquiry: Inquiry) -> tuple[object, ...]:
    finding, candidate, now = ruling.finding, ruling.candidate, inquiry.now
    if candidate is None:
        return True, finding.reason in ORDINARY, _URGENCY[finding.outcome], not view.enforced
    goes_at = NEVER if finding.outcome == "hold" else finding.not_before or now
    if finding.reason is Reason.GRACE and not is_warned(candidate, now):
        goes_at += notice_of(candidate, inquiry)
    dormant = finding.reason is Reason.NOT_DUE
    # There is room for one warning, so causes that outbid each other would rewrite it for ever.
    turn = 0 if finding.outcome == "collect" else 1 if is_warned(candidate, now) else 2
    return False, dormant, not view.enforced, turn, goes_at, _URGENCY[finding.outcome]


def _sighting(entry: Entry, ruled: list[tuple[Entry, Ruling]], inquiry: Inquiry) -> Sighting:
    earlier = inquiry.index.timetable.sightings.get(entry.ref, Sighting())
    starts: list[float] = []
    found_due, unsure = {}, False
    for view, ruling in ruled:
        term, candidate = view.term, ruling.candidate
        if term is None:
            continue
        if candidate is not None:
            found_due[candidate.wait.basis] = candidate.wait.since
            if term.policy.unused:
                starts.append(round(candidate.wait.due_at - term.policy.unused.after))
        elif ruling.finding.reason in UNSURE:
            found_due, unsure = earlier.found_due | found_due, True
        elif term.policy.unused and term.rule.enforces:
            starts.append(NEVER)  # they share one clock, which no other policy may run for this one
    return Sighting(max(starts, default=earlier.unused_since if unsure else NEVER), found_due)
