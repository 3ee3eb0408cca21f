"""Keeps a missing disk's PersistentVolume unless this is the account where gcd deleted the disk.

The proof is gcd's snapshot, which no other account lists, or the account in gcd's note.
"""

from gcd.core.causes.volume_left import not_found
from gcd.core.disks.case import disk_case
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    case = disk_case(candidate.entry, inquiry)
    if case is None or case.disk is not None or case.volume is None:
        return None
    site = case.site
    if site.account and case.volume.deleting_disk == case.intent and not site.settings.snapshot:
        return None
    if isinstance(case.snapshots, Unknown):
        inquiry.notes.poll = Reason.SNAPSHOTS_UNKNOWN
        return Finding(Reason.SNAPSHOTS_UNKNOWN, case.snapshots.why)
    return None if case.snapshots_of() else not_found(case.volume, site)
