"""Keeps what a live object controls. Labels get copied to children, so a link is no proof."""

from collections.abc import Sequence

from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import ANY_UID, Entry
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Finding


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    entry = candidate.entry
    if not entry.traits.references or entry.goes_despite("controller"):
        return None
    return controlled(entry, inquiry)


def controlled(entry: Entry, inquiry: Inquiry, *, by_owners: bool = False) -> Finding | None:
    """With `by_owners`, it looks at the ownerReferences that are not a controller's."""
    for reference in (x for x in entry.traits.references if bool(x.controller) != by_owners):
        kind = inquiry.catalog.kinds.get(reference.kind_id)
        if kind is not None and kind.namespaced and not entry.ref.namespace:
            continue  # such a reference is void
        namespace = entry.ref.namespace if kind is None or kind.namespaced else ""
        ref = Ref(reference.kind_id, namespace, reference.name)
        if entry.linkage is not None and ref in entry.linkage.owners:
            naming = [r for r in entry.linkage.readings if any(x.owner == ref for x in r.links)]
            if all(reading.rule.policy.when == "terminating" for reading in naming):
                continue
        found: Sequence[Entry] | Unknown = inquiry.index.find(ref)
        if inquiry.live or (not found and not inquiry.index.is_ready(ref.kind)):
            found = inquiry.on_server.look_up(ref)
        if isinstance(found, Unknown):
            if by_owners:
                return Finding(Reason.OWNER_UNKNOWN, f"its owner {ref} can't be read: {found.why}")
            return Finding(
                Reason.CONTROLLER_UNKNOWN, f"its controller {ref} can't be read: {found.why}"
            )
        if any(reference.uid in (ANY_UID, each.uid) for each in found):
            inquiry.follow(ref)
            if by_owners:
                return Finding(Reason.LIVE_OWNER, f"{ref} owns it", (ref,))
            return Finding(Reason.LIVE_CONTROLLER, f"{ref} controls it", (ref,))
    return None
