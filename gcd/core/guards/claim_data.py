"""Blocks a deletion under `keepData` until gcd is sure to know every volume that it frees."""

from gcd.core.facts import Inquiry
from gcd.core.index import cascade
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.core.references.needs import Relation, Target


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    if not inquiry.rules.data_keepers or not kept_claims(candidate.entry, inquiry):
        return None
    if unknown := inquiry.unseen([kinds.CLAIM, kinds.VOLUME]):
        reason = Reason.SYNCING if unknown.syncing else Reason.USE_UNKNOWN
        return Finding(reason, f"its data can't be kept: {unknown.why}")
    return None


def kept_claims(root: Entry, inquiry: Inquiry) -> list[Entry]:
    """The claims that go with an object, if its policy keeps their data."""
    index = inquiry.index
    if not cascade.may_have_fallout(root, index) or not any(
        r.policy.keeps_data_for for r in root.rules
    ):
        return []
    return [root] * (root.ref.kind == kinds.CLAIM) + [
        each
        for each in cascade.fallout(root, index, inquiry.catalog).values()
        if each.ref.kind == kinds.CLAIM and not _is_scratch(each, inquiry)
    ]


def _is_scratch(claim: Entry, inquiry: Inquiry) -> bool:
    """Whether it is the claim of a generic ephemeral volume, made to go with its Pod."""
    of_a_pod = any(x.controller and x.kind_id == kinds.POD for x in claim.traits.references)
    return of_a_pod and Target.of(claim.ref, Relation.EPHEMERAL) in inquiry.index.graph.needed
