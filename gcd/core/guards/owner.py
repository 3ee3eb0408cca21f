"""Keeps an expired or unused object while it has an owner, by a link or an ownerReference."""

from gcd.core.facts import Inquiry
from gcd.core.guards.controller import controlled
from gcd.core.index.ownership import Ownership
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding

# A copied link says nothing about ownership.
_OWNERLESS = (Reason.OWNER_GONE, Reason.COPIED_MARKS)


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    entry = candidate.entry
    if not entry.terms or entry.term is None or entry.goes_despite("owner"):
        return None
    linked = inquiry.index.get(entry.ref)
    if linked is not None and linked.linkage is not None:
        finding = inquiry.helper(Ownership).state(linked.linkage).finding
        if finding.reason is Reason.OWNER_PRESENT:
            return Finding(Reason.LIVE_OWNER, finding.message)
        if finding.reason not in _OWNERLESS:
            return finding
    return controlled(entry, inquiry, by_owners=True)
