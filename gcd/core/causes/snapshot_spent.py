"""A snapshot that gcd took is garbage after `keepSnapshots`, or if a retry took it twice."""

from gcd.core.disks import tags
from gcd.core.disks.case import Case
from gcd.core.disks.inventory import DiskEntry
from gcd.core.disks.model import SNAPSHOT
from gcd.core.facts import Inquiry
from gcd.core.model import keys
from gcd.core.model.candidate import Candidate, Wait
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.policy.duration import format_duration
from gcd.policy.moment import DAY

# The cloud has no way to ask for a snapshot only once, and its lists can lag.
REPEATS_WITHIN = 900.0

_NEEDED = Finding(Reason.OWNER_PRESENT, "it is within keepSnapshots, or is not gcd's to delete")


def nominate(entry: Entry, inquiry: Inquiry) -> Candidate | Finding | None:
    if not isinstance(entry, DiskEntry) or entry.ref.kind != SNAPSHOT:
        return None
    case = inquiry.in_index.helper(Case)
    snapshot, site = case.snapshot(entry.ref.name), case.site
    wait = tags.wait_of(snapshot, site.cluster) if snapshot else ""
    if not snapshot or not wait or snapshot.state == "pending" or tags.opt_out(snapshot.tags):
        return _NEEDED
    if inquiry.now < (until := keys.kept_until(snapshot.tags)):
        inquiry.wake_at(min(until, inquiry.now + DAY))
        return _NEEDED
    keep_for = site.settings.keep_snapshots
    # While the disk or its volume is there, a deletion may yet rest on the snapshot.
    finished = case.disk is None and all(v.deleted_at for v in case.storage.volumes_of(case.id))
    ends = snapshot.started + (keep_for if finished else max(keep_for, case.snapshots_last))
    if inquiry.now >= ends:
        message = f"it is older than keepSnapshots ({format_duration(keep_for)})"
        expired = Finding(Reason.SNAPSHOT_EXPIRED, message, pending=True)
        return Candidate(entry, expired, Wait(alive_at=snapshot.started + keep_for))
    original = next((each for each in case.snapshots_of(wait) if each.state != "failed"), snapshot)
    repeats = original is not snapshot and 0 <= snapshot.started - original.started < REPEATS_WITHIN
    if repeats and original.state == "completed":
        message = f"a retry took it, and {original.id} holds the same data"
        return Candidate(entry, Finding(Reason.SNAPSHOT_REPEATED, message))
    inquiry.wake_at(ends)
    return _NEEDED
