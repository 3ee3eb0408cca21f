"""Keeps a disk that is attached, or that a claim or an attachment points at."""

from msgspec.structs import replace

from gcd.core.disks.case import disk_case
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    case = disk_case(candidate.entry, inquiry)
    if case is None:
        return None
    state = case.disk.state if case.disk else "available"
    if users := case.storage.users(case.pointers):
        finding = Finding(Reason.IN_USE, f"{users[0]} points at it", tuple(users))
    elif state == "attached":
        finding = Finding(Reason.DISK_ATTACHED, "it is attached, and gcd never detaches")
    elif state != "available":
        finding = Finding(Reason.DISK_UNREADY, "the cloud does not list it as available")
    else:
        return None
    if case.disk and not case.is_collected:
        return replace(finding, instead="keep")  # it would stay anyway
    if state != "available":
        inquiry.notes.poll = finding.reason
    return finding
