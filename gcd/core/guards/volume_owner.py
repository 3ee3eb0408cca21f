"""Keeps a disk whose PersistentVolume has an owner other than its claim.

Whoever collects that volume decides when its owner is gone, and the disk follows that.
"""

from gcd.core.disks.case import disk_case
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    case = disk_case(candidate.entry, inquiry)
    if case is None:
        return None
    for volume in (each for each in case.volumes if each.deleted_at is None):
        entry = inquiry.index.get(volume.ref)
        if entry is not None and entry.linkage is not None:
            return Finding(
                Reason.VOLUME_OWNED, f"policy {entry.policy} links {volume.ref} to an owner"
            )
        for controller in volume.controllers:
            kind = inquiry.catalog.kinds.get(controller.kind)
            # A namespaced owner of a cluster-scoped object is void.
            if kind is None or not kind.namespaced:
                return Finding(
                    Reason.VOLUME_OWNED, f"{controller} controls {volume.ref}", (controller,)
                )
    return None
