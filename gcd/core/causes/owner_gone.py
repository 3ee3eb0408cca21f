"""A dependent is garbage once every owner that it names is gone."""

from gcd.core.causes.orphan_wait import OrphanWaits
from gcd.core.facts import Inquiry
from gcd.core.index.ownership import Ownership
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def nominate(entry: Entry, inquiry: Inquiry) -> Candidate | Finding | None:
    linkage = entry.linkage
    if linkage is None:
        return None
    finding = inquiry.helper(Ownership).state(linkage).finding
    if finding.reason is Reason.OWNER_GONE:
        return Candidate(entry, finding, inquiry.in_index.helper(OrphanWaits).of(entry, linkage))
    inquiry.notes.retry |= inquiry.live  # the index thought otherwise
    return finding if finding.outcome == "keep" else Candidate(entry, finding)
