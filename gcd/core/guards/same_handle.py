"""Holds a volume back from its driver while another names its storage. No provisioner checks."""

from gcd.core.facts import Inquiry
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.core.references.needs import Relation, Target

_HANDED_BACK = (Reason.VOLUME_RETAINED, Reason.DATA_EXPIRED)


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    if candidate.cause.reason not in _HANDED_BACK:
        return None
    entry = candidate.entry
    for key in (need.key for bundle in entry.needs for need in bundle):
        if isinstance(key, Target) and key.relation is Relation.HANDLE:
            inquiry.wake_on(key)
            if twins := sorted({x for x, _ in inquiry.index.graph.needs_of(key)} - {entry.ref}):
                message = f"{twins[0]} names the same storage"
                return Finding(Reason.SEVERAL_VOLUMES, message, (twins[0],))
    if unknown := inquiry.unseen([kinds.VOLUME, kinds.ATTACHMENT]):
        reason = Reason.SYNCING if unknown.syncing else Reason.USE_UNKNOWN
        return Finding(reason, f"another volume may name its storage: {unknown.why}")
    return None
