"""Keeps a disk if fresh lists of volumes, claims and attachments differ from gcd's watches."""

from gcd.core.disks.case import disk_case
from gcd.core.disks.storage import Storage
from gcd.core.facts import Inquiry
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.queries import Census, Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding

_MISSED = Finding(Reason.WATCH_BEHIND, "a fresh list showed it in use, though gcd's watch does not")


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    case = disk_case(candidate.entry, inquiry)
    if case is None or case.disk is None:
        return None
    if inquiry.now < case.memory.doubted_until:
        inquiry.wake_at(case.memory.doubted_until)
        return _MISSED
    lists: dict[str, Storage] = {}
    for kind in kinds.STORAGE if inquiry.live else ():
        found = inquiry.ask(Census(case.inventory.policy, kind), case.storage)
        if isinstance(found, Unknown):
            return Finding(Reason.USE_UNKNOWN, f"it may be in use: {found.why}")
        lists[kind] = found
    volumes = lists[kinds.VOLUME].volumes_of(case.id) if lists else case.volumes
    wanted = len(volumes) > 1 or any(v.keep or not v.released or v.disk != case.id for v in volumes)
    if wanted or any(each.users(case.pointers) for each in lists.values()):
        return _MISSED
    known = [(each.uid, each.version) for each in case.volumes]
    # A large kind's census rests on the server's watch cache, and a GET does not.
    own = inquiry.look_up(case.volume.ref) if inquiry.live and case.volume else volumes
    if isinstance(own, Unknown):
        return Finding(Reason.USE_UNKNOWN, f"it may be in use: {own.why}")
    if [(v.uid, v.version) for v in volumes] != known or [(x.uid, x.version) for x in own] != known:
        return Finding(Reason.SYNCING, "its PersistentVolume has changed, and gcd's watch lags")
    return None
