"""An object's owners and dependents, by links and by ownerReferences."""

from dataclasses import replace
from typing import cast

from gcd.core.facts import Inquiry
from gcd.core.model.entry import Entry, Link
from gcd.core.model.queries import Unknown
from gcd.core.model.refs import Ref
from gcd.inspect.doctor.owners import Owner, flaw
from gcd.inspect.explain.inspection import Inspection, Scanned
from gcd.inspect.explain.model import LINK, REFERENCE, Relative

_BACKSTOP = "ownerReferences"
FLAWS = {
    "namespaced-owner": "void: a cluster-scoped object can't have a namespaced owner",
    "cross-namespace-owner": "in another namespace, so the built-in collector takes it for gone",
}


async def owners_of(inspection: Inspection, subject: Scanned, entry: Entry) -> list[Relative]:
    # A policy that follows ownerReferences would only repeat them.
    linkage = [
        t
        for t in (entry.linkage.readings if entry.linkage else ())
        if t.rule.policy.owner != _BACKSTOP
    ]
    links = dict.fromkeys(
        (link, reading.rule.policy.name) for reading in linkage for link in reading.links
    )
    linked = await inspection.ask(lambda inquiry: [_linked(inquiry, *each) for each in links])
    return linked + [_referenced(subject, owner) for owner in inspection.owners.of(subject.meta)]


def dependents_of(inspection: Inspection, subject: Scanned, entry: Entry) -> list[Relative]:
    index, board = inspection.world.index, inspection.world.board
    referring = {
        child.ref: Relative(child.ref, REFERENCE, note=_child_note(subject, child))
        for child in inspection.children.get(subject.meta.uid, ())
    }
    linked = {
        ref: Relative(ref, LINK, reading.rule.policy.name)
        for owner in entry.names
        if (node := index.node(owner))
        for ref, member in node.members.items()
        for reading in reversed(member.linkage.readings if member.linkage else ())
        if reading.rule.policy.owner != _BACKSTOP
        and any(link.owner == owner for link in reading.links)
    }
    found = sorted(
        [*linked.values(), *referring.values()], key=lambda each: (each.via, each.ref.parts)
    )
    return [replace(each, verdict=board.get(cast(Ref, each.ref))) for each in found]


def _linked(inquiry: Inquiry, link: Link, policy: str) -> Relative:
    owner = Relative(link.owner, LINK, policy)
    found = inquiry.look_up(link.owner)
    if isinstance(found, Unknown) and found.syncing:  # no stream covers this owner
        found = inquiry.on_server.look_up(link.owner)
    if isinstance(found, Unknown):
        return replace(owner, state="unknown", note=found.why)
    same = [entry for entry in found if link.uid in ("", entry.uid)]
    if not same:
        return replace(owner, state="absent", note="its name has a new UID" if found else "")
    return replace(owner, note="Terminating" if all(x.terminating for x in same) else "")


def _referenced(subject: Scanned, owner: Owner) -> Relative:
    ref = owner_ref(subject, owner)
    notes = [
        "its controller" if owner.reference.controller else "",
        "Terminating" if owner.meta and owner.meta.deletion_timestamp else "",
        "the cluster does not serve its kind" if owner.state == "unserved" else "",
        FLAWS.get(flaw(subject.kind, subject.meta, owner) or "", ""),
    ]
    relative = Relative(ref, REFERENCE, note="; ".join(filter(None, notes)))
    if owner.state == "present":
        return relative
    return replace(relative, state="absent" if owner.state == "gone" else "unknown")


def owner_ref(dependent: Scanned, owner: Owner) -> Ref:
    """A missing owner is named where the built-in collector looks for it."""
    if owner.meta is None and owner.kind is not None and owner.kind.namespaced:
        return Ref(owner.kind.id, dependent.meta.namespace, owner.reference.name)
    return owner.ref


def _child_note(parent: Scanned, child: Scanned) -> str:
    if parent.meta.namespace in ("", child.meta.namespace):
        return ""
    return FLAWS["cross-namespace-owner" if child.meta.namespace else "namespaced-owner"]
