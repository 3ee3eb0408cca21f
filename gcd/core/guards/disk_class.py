"""Keeps a disk whose class its policy only reports."""

from gcd.core.disks.case import disk_case
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    case = disk_case(candidate.entry, inquiry)
    if case is None or case.is_collected:
        return None
    story = candidate.cause.message
    if case.disk is None and case.volume:
        story = f"it is gone, and {case.volume.ref} is left"
    return Finding(Reason.CLASS_NOT_COLLECTED, f"{story}; {case.disk_class} is not under collect")
