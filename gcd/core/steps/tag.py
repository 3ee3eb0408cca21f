"""Keeping what gcd knows of a disk in its tags, and in this process's memory."""

from msgspec.structs import replace

from gcd.core.disks.case import Case
from gcd.core.disks.inventory import DiskEntry
from gcd.core.disks.model import SNAPSHOT
from gcd.core.facts import Inquiry
from gcd.core.model import keys
from gcd.core.model.candidate import Ruling
from gcd.core.model.reasons import Reason
from gcd.core.model.stamps import removed, written
from gcd.core.model.verdict import Action, Operation
from gcd.core.steps import stamp

# How old a read may be when a note rests on it.
FRESH_FOR = 10.0
WATCH_CATCHES_UP_IN = 60.0

# The annotation says that gcd found the disk, and lets its volume go once the disk is missing.
_NOTES = (Operation.TAG, Operation.ANNOTATE)


def bookkeeping(entry: DiskEntry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    case, reason, now = inquiry.helper(Case), ruling.finding.reason, inquiry.now
    if reason is Reason.DISK_UNKNOWN:
        earlier = inquiry.world.board.get(entry.ref)
        return replace(ruling, details=earlier and earlier.details)
    if entry.ref.kind == SNAPSHOT:
        return replace(ruling, details={"disk": case.id})
    if reason is not Reason.OWNER_PRESENT:
        ruling = replace(ruling, details=case.details() | (ruling.details or {}))
    if case.disk is None or case.history is None or reason is Reason.DISK_DELETING:
        return ruling

    memory, waits = case.memory, bool(ruling.candidate) and reason is not Reason.WATCH_BEHIND
    since, wait = case.wait if waits else (0.0, "")
    needed = case.is_known_here and not waits
    missing = case.history.missing_tags(since, wait if case.is_collected else "", needed=needed)
    if reason is Reason.WATCH_BEHIND and now >= memory.doubted_until:
        memory = replace(memory, doubted_until=now + WATCH_CATCHES_UP_IN)
    if case.history.writable and not missing:
        memory = replace(memory, departed=())
    needed_at = now if needed else memory.needed_at
    inquiry.notes.memory = replace(memory, needed_at=needed_at, since=since, wait=wait)

    if missing and case.disk.state != "deleting":
        # The tags come first: whatever follows must be found again after a crash.
        ruling = replace(ruling, action=case.action(Operation.TAG, tags=missing))
    elif ruling.action is None and case.disk.state != "deleting":
        ruling = replace(ruling, action=_of_warning(case, ruling, inquiry))
    if ruling.action is None or ruling.action.operation not in _NOTES:
        return ruling
    stale = not inquiry.cascade.whole and now - entry.inventory.read_at(case.id) > FRESH_FOR
    return replace(ruling, action=None) if stale and inquiry.reread(whole=False) else ruling


def _of_warning(case: Case, ruling: Ruling, inquiry: Inquiry) -> Action | None:
    """Give the warning that is due, or take off one whose wait has ended."""
    if due := stamp.warning(ruling, inquiry):
        own = written(keys.WARNING_PROOF, due, inquiry.rules.config.instance.name, case.id)
        return stamp.as_warning(case.action(Operation.TAG, tags=own), due)
    is_ours = case.history and case.history.stored  # and no copy, nor another cluster's
    if is_ours and stamp.warning_is_void(ruling, case.warning, inquiry):
        return case.action(Operation.TAG, tags=dict.fromkeys(removed(keys.WARNING_PROOF), ""))
    return None
