"""A PersistentVolume is garbage once gcd has deleted its disk.

The wrong region or account has no such disk either, so a missing disk alone removes nothing.
"""

from gcd.core.causes.disk_leaked import IN_ORDINARY_USE
from gcd.core.disks import tags
from gcd.core.disks.case import disk_case
from gcd.core.disks.inventory import Site
from gcd.core.disks.model import described
from gcd.core.disks.storage import Volume
from gcd.core.facts import Inquiry
from gcd.core.index.polled import SETTLING
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def nominate(entry: Entry, inquiry: Inquiry) -> Candidate | Finding | None:
    case, now = disk_case(entry, inquiry), inquiry.now
    if case is None or case.disk is not None:
        return None
    volume = case.volume
    if volume is None or not all(each.released for each in case.volumes):
        if any(now < each.created + SETTLING for each in case.volumes):
            inquiry.notes.poll = Reason.DISK_NOT_FOUND
        return IN_ORDINARY_USE
    inquiry.wake_on(*case.pointers)
    # Without the account, the note is from before gcd recorded that.
    notes = (case.intent, tags.deleting_disk(case.site.region, case.id, volume.release))
    if volume.deleting_disk not in notes or len(case.volumes) > 1:
        # A provisioner deletes the disk first, and the volume a moment later.
        if volume.reclaim == "Delete" and now < volume.released_at + SETTLING:
            inquiry.wake_at(volume.released_at + SETTLING)
            return IN_ORDINARY_USE
        return not_found(volume, case.site)
    if volume.deleted_at is not None:
        late = now >= volume.deleted_at + SETTLING
        if not late:
            inquiry.wake_at(volume.deleted_at + SETTLING)
        message = f"it is gone, and {volume.ref} waits for {', '.join(volume.finalizers)}"
        return Finding(
            Reason.VOLUME_TERMINATING, message, (volume.ref,), instead="hold" if late else None
        )
    return Candidate(
        entry, Finding(Reason.DISK_DELETED, f"gcd deleted {case.id}, so {volume.ref} follows")
    )


def not_found(volume: Volume, site: Site) -> Finding:
    message = (
        f"{volume.ref} names it, but {described(site.settings.provider, site.region)} has no such "
        "disk; if it is really gone, delete the PersistentVolume"
    )
    return Finding(Reason.DISK_NOT_FOUND, message, (volume.ref,))
