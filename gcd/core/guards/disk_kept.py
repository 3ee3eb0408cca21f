"""Keeps a disk that opts out, that something else manages, or that two volumes claim."""

from gcd.core.disks import tags
from gcd.core.disks.case import disk_case
from gcd.core.facts import Inquiry
from gcd.core.model import keys
from gcd.core.model.candidate import Candidate
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.policy.moment import DAY


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    case = disk_case(candidate.entry, inquiry)
    if case is None:
        return None
    for volume in case.history.keepers if case.history else case.volumes:
        if key := keys.KEEP if volume.keep == keys.UNTIL_OWNER else volume.keep:
            gone = "" if case.disk else "it is gone, but "
            return Finding(Reason.OPTED_OUT, f"{gone}{volume.ref} has {key}")
    if case.disk and (tag := tags.opt_out(case.disk.tags)):
        # Only EC2 allows a slash in a key.
        spelled = tag if case.site.settings.provider == "ebs" else tag.replace("/", "-")
        return Finding(Reason.OPTED_OUT, f"it has the tag {spelled}")
    if case.history and inquiry.now < (until := case.history.kept_until):
        inquiry.wake_at(min(until, inquiry.now + DAY))
        return Finding(Reason.OPTED_OUT, f"it has {keys.KEEP_UNTIL}: {format_time(until)}")
    if case.disk and (held := [volume.ref for volume in case.volumes if volume.data_kept]):
        return Finding(Reason.DATA_KEPT, f"{held[0]} has {keys.DATA_HOLD}", instead="keep")
    if case.disk and case.disk.manager:
        return Finding(Reason.DISK_MANAGED, f"it belongs to {case.disk.manager}")
    if len(refs := tuple(volume.ref for volume in case.volumes)) > 1:
        return Finding(Reason.SEVERAL_VOLUMES, f"{refs[0]} and {refs[1]} both point at it", refs)
    return None
