"""Keeps a disk unless something proves that it is this cluster's alone."""

from gcd.core.disks import tags
from gcd.core.disks.case import disk_case
from gcd.core.disks.history import is_namesake
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    case = disk_case(candidate.entry, inquiry)
    if case is None or case.disk is None or case.history is None:
        return None
    disk, history, site = case.disk, case.history, case.site
    name = history.cluster_name
    others = [each for each in disk.clusters if each != name]
    if disk.shared:
        return Finding(Reason.DISK_SHARED, "a cluster's tag on it does not say owned")
    if others and name:
        return Finding(Reason.OTHER_CLUSTER, f"it has the tag of cluster {others[0]}")
    if uids := tags.other_clusters(disk.tags, site.cluster):
        message = f"it has the tag {tags.RECORD}{uids[0]}, from gcd in another cluster"
        return Finding(Reason.OTHER_CLUSTER, message)
    if others:
        message = f"it has the tag of cluster {others[0]}; if that is this one, set clusterName"
        return Finding(Reason.CLUSTER_UNNAMED, message)
    if older := [volume.ref for volume in history.present if is_namesake(disk, volume)]:
        message = f"it is younger than {older[0]}, which may mean an earlier disk of this name"
        return Finding(Reason.DISK_REPLACED, message, (older[0],))
    if history.unreadable:
        message = f"its tag {tags.RECORD}{site.cluster} can't be understood"
        return Finding(Reason.TAG_UNREADABLE, message)
    if history.copied_from is not None:
        message = f"gcd's tag on it was written on {history.copied_from}, so it is a copy"
        return Finding(Reason.TAG_COPIED, message)
    if not history.record.volume and name not in disk.owners:
        return Finding(Reason.NO_PROOF, "nothing proves that it is this cluster's")
    return None
