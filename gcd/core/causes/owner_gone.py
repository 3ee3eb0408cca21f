"""A dependent is garbage once every owner that it names is gone."""

from msgspec.structs import replace

from gcd.core.causes.orphan_wait import CLOCKS_DIFFER, OrphanWaits, proof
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
    view = inquiry
    if finding.reason is Reason.OWNER_GONE:
        wait = inquiry.in_index.helper(OrphanWaits).of(entry, linkage)
        if wait.seen and not wait.marked and 0 < wait.alive_at < wait.since - CLOCKS_DIFFER:
            # The owner's CRD may have been replaced in that gap, which a mark would then hide.
            view = inquiry.on_server
            finding = view.helper(Ownership).state(linkage).finding
        if finding.reason is Reason.OWNER_GONE:
            if inquiry.rules.warnings:
                wait = replace(
                    wait, basis=proof(entry, linkage), warning=entry.traits.stamps.warning
                )
            return Candidate(entry, finding, wait)
    inquiry.notes.retry |= view.live  # the index thought otherwise
    return finding if finding.outcome == "keep" else Candidate(entry, finding)
