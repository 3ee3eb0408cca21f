"""A disk is garbage once its PersistentVolume is released or gone, or if it never had one."""

from msgspec.structs import replace

from gcd.core.disks.case import disk_case
from gcd.core.disks.history import History
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate, Wait
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding

IN_ORDINARY_USE = Finding(Reason.OWNER_PRESENT, "a PersistentVolume or an instance uses it")


def nominate(entry: Entry, inquiry: Inquiry) -> Candidate | Finding | None:
    case = disk_case(entry, inquiry)
    if case is None or case.disk is None or case.history is None:
        return None
    bound = any(not volume.released or volume.disk != case.id for volume in case.volumes)
    if bound or not case.is_known_here:
        return IN_ORDINARY_USE
    inquiry.wake_on(*case.pointers)
    if case.disk.state == "deleting":
        inquiry.notes.poll = Reason.DISK_DELETING
        return Finding(Reason.DISK_DELETING, "the cloud is deleting it")
    if case.disk_class == "stray" and case.disk.state == "attached":
        return IN_ORDINARY_USE  # such as a node's root disk

    since, length = case.wait[0], case.site.settings.collect.get(case.disk_class, 0.0)
    released_at = case.volume.released_at if case.volume else 0.0
    departures = (each.at for each in case.history.departed)
    needed_at = max(
        case.disk.created, case.disk.used_at, released_at, case.memory.needed_at, *departures
    )
    # `since` is rounded up, which must not make a wait out of none.
    wait = Wait(since if length else min(since, inquiry.now), length, alive_at=needed_at)
    wait = replace(wait, basis=case.wait[1], warning=case.warning)
    cause = Finding(_REASONS[case.disk_class], _story(case.history), pending=True)
    return Candidate(entry, cause, wait)


_REASONS = {
    "released": Reason.DISK_RELEASED,
    "retained": Reason.DISK_RETAINED,
    "stray": Reason.DISK_STRAY,
}


def _story(history: History) -> str:
    volume, record = f"PersistentVolume {history.volume_name}", history.record
    if history.present:
        return f"{volume} is released, with reclaim policy {record.reclaim}"
    if not record.volume:
        return "it has this cluster's tag, and gcd never saw a PersistentVolume for it"
    if record.witnessed:
        return f"{volume} is gone, and had reclaim policy {record.reclaim}"
    return f"{volume} went unseen, and last had reclaim policy {record.reclaim}"
