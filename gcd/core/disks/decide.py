"""The one decision about a disk: its verdict, and the next write."""

import math

from gcd.core import keys
from gcd.core.disks import tags
from gcd.core.disks.case import Case, Judgement, Site
from gcd.core.disks.history import History
from gcd.core.disks.model import Disk, Snapshot
from gcd.core.disks.snapshots import PENDING, safeguard
from gcd.core.disks.storage import Storage, Volume
from gcd.core.entry import Finding
from gcd.core.facts import Unknown
from gcd.core.grace import CLOCK_SKEW
from gcd.core.judge import GRACE
from gcd.core.marks import digest
from gcd.core.objects import Ref, parse_time
from gcd.core.verdict import Operation
from gcd.policy.duration import format_duration

UNKNOWN = "disk-unknown"
DELETING = "disk-deleting"
DELETED = "disk-deleted"
# How long the cloud's reads may lag, and a provisioner may take over an ordinary deletion.
SETTLING = 300.0


def decide(case: Case, site: Site, now: float) -> Judgement:
    if isinstance(case.storage, Unknown):
        return Judgement(Finding("hold", UNKNOWN, case.storage.why))
    if isinstance(case.disk, Unknown):
        return Judgement(Finding("hold", UNKNOWN, case.disk.why))
    if case.disk is None:
        return _without_disk(case, case.storage, site, now)

    disk, volumes = case.disk, case.storage.volumes_of(case.id)
    history = History(disk, volumes, case.memory, site)
    judged = Judgement(volume_name=history.volume_name, claim=history.claim)
    if any(not volume.released or volume.disk != disk.id for volume in volumes):
        judged.needed = True
    elif history.record.volume or history.tagged or site.settings.cluster_name in disk.clusters:
        judged.disk_class, judged.keys = history.disk_class, history.pointers()
        judged.volume = volumes[0] if volumes else None
        if disk.state == "deleting":
            judged.finding = Finding("wait", DELETING, "the cloud is deleting it")
            judged.poll = True
            return judged
        _judge(judged, case, disk, case.storage.users(judged.keys), history, site, now)

    collected = judged.disk_class in site.settings.collect
    wait = judged.wait if collected else ""
    missing = history.missing_tags(judged.since, wait, needed=judged.needed)
    judged.recorded = history.writable and not missing
    # The tags come first: whatever follows must be found again after a crash.
    if missing and disk.state != "deleting":
        judged.step, judged.tags = Operation.TAG, missing
    return judged


def _judge(
    judged: Judgement,
    case: Case,
    disk: Disk,
    users: list[Ref],
    history: History,
    site: Site,
    now: float,
) -> None:
    assert judged.disk_class is not None
    length = site.settings.collect.get(judged.disk_class)
    story = _story(history)
    objection = _not_ours(disk, history, site) or _kept(disk, history) or _owned(case)
    if objection := objection or _used(disk, users):
        judged.needed = True
        if judged.disk_class == "stray" and disk.state == "attached":
            return  # such as a node's root disk
        if length is None and objection.outcome == "wait":
            objection = Finding("keep", objection.reason, objection.message, objection.blockers)
        judged.finding = objection
        judged.poll = objection.outcome == "wait" and disk.state != "available"
        return

    if now < case.memory.doubted_until:
        message = "a fresh list showed it in use, though gcd's watch does not"
        judged.finding = Finding("wait", "watch-behind", message)
        judged.needed, judged.recheck_at = True, case.memory.doubted_until
        return

    _date(judged, case, disk, history, now)
    if length is None:
        judged.finding = _not_collected(story, judged.disk_class)
        return
    # This comes after the dating, as not knowing is no reason to start the wait again.
    if isinstance(case.owned, Unknown):
        _await_links(judged, case.owned)
        return
    judged.pending = True
    if length and now < judged.since + length:
        message = f"{story}; the wait is {format_duration(length)}"
        judged.finding = Finding("wait", GRACE, message, (), judged.since + length)
        judged.recheck_at = judged.since + length
        return

    judged.finding = Finding("collect", f"disk-{judged.disk_class}", story)
    # Unseen, the volume may have been given Retain or an opt-out just before it went.
    unseen = history.record.volume and not history.present and not history.record.witnessed
    if (site.settings.snapshot or unseen) and not _safeguarded(judged, case, site, now):
        return
    volume = judged.volume
    told = volume is None or volume.deleting_disk == intent(volume, site)
    judged.step = Operation.DELETE_DISK if told else Operation.ANNOTATE


def intent(volume: Volume, site: Site) -> str:
    return tags.deleting_disk(site.region, volume.disk, volume.release, site.account)


def _owned(case: Case) -> Finding | None:
    return None if isinstance(case.owned, Unknown) else case.owned


def _await_links(judged: Judgement, links: Unknown) -> None:
    judged.finding, judged.poll = Finding("hold", UNKNOWN, links.why), True


def _not_collected(story: str, disk_class: str) -> Finding:
    return Finding("keep", "class-not-collected", f"{story}; {disk_class} is not under collect")


def _story(history: History) -> str:
    volume, record = f"PersistentVolume {history.volume_name}", history.record
    if history.present:
        return f"{volume} is released, with reclaim policy {record.reclaim}"
    if not record.volume:
        return "it has this cluster's tag, and gcd never saw a PersistentVolume for it"
    if record.witnessed:
        return f"{volume} is gone, and had reclaim policy {record.reclaim}"
    return f"{volume} went unseen, and last had reclaim policy {record.reclaim}"


def _not_ours(disk: Disk, history: History, site: Site) -> Finding | None:
    name = history.cluster_name
    others = [each for each in disk.clusters if each != name]
    if disk.shared:
        return Finding("keep", "disk-shared", "a cluster's tag on it does not say owned")
    if others and name:
        return Finding("keep", "other-cluster", f"it has the tag of cluster {others[0]}")
    if uids := tags.other_clusters(disk.tags, site.cluster):
        message = f"it has the tag {tags.RECORD}{uids[0]}, from gcd in another cluster"
        return Finding("keep", "other-cluster", message)
    if others:
        message = f"it has the tag of cluster {others[0]}; if that is this one, set clusterName"
        return Finding("hold", "cluster-unnamed", message)
    if history.unreadable:
        message = f"its tag {tags.RECORD}{site.cluster} can't be understood"
        return Finding("hold", "tag-unreadable", message)
    if history.copied_from is not None:
        message = f"gcd's tag on it was written on {history.copied_from}, so it is a copy"
        return Finding("hold", "tag-copied", message)
    if not history.record.volume and name not in disk.owners:
        return Finding("keep", "no-proof", "nothing proves that it is this cluster's")
    return None


def _kept(disk: Disk, history: History) -> Finding | None:
    if history.keepers:
        volume = history.keepers[0]
        return Finding("keep", "opted-out", f"{volume.ref} has {_key(volume)}")
    if tag := tags.opt_out(disk.tags):
        return Finding("keep", "opted-out", f"it has the tag {tag}")
    if disk.manager:
        return Finding("keep", "disk-managed", f"it belongs to {disk.manager}")
    if len(history.present) > 1:
        refs = tuple(volume.ref for volume in history.present)
        message = f"{refs[0]} and {refs[1]} both point at it"
        return Finding("hold", "several-volumes", message, refs)
    return None


def _key(volume: Volume) -> str:
    return keys.KEEP if volume.keep == keys.UNTIL_OWNER else volume.keep


def _used(disk: Disk | None, users: list[Ref]) -> Finding | None:
    if users:
        return Finding("wait", "in-use", f"{users[0]} points at it", tuple(users))
    if disk is None or disk.state == "available":
        return None
    if disk.state == "attached":
        return Finding("wait", "disk-attached", "it is attached, and gcd never detaches")
    return Finding("wait", "disk-unready", "the cloud does not list it as available")


def _date(judged: Judgement, case: Case, disk: Disk, history: History, now: float) -> None:
    """Find when this stretch of being garbage began."""
    memory, volume, record = case.memory, judged.volume, history.record
    basis = (disk.id, record.volume, record.reclaim, volume.release if volume else "")

    def name(since: float) -> str:
        return digest(basis, [str(math.ceil(since))])

    released_at = volume.released_at if volume else 0.0
    marked = parse_time(disk.tags.get(keys.ORPHANED_SINCE)) or 0.0
    stands = history.stored is not None and history.stored.wait == name(marked)
    if memory.wait == name(memory.since):
        judged.since = memory.since
    elif stands and memory.needed_at < marked <= now + CLOCK_SKEW:
        judged.since = marked
    elif released_at and not (memory.needed_at or history.waited_before):
        # Times are cut to whole seconds, and rounding up never shortens a wait.
        judged.since = min(released_at + 1, math.ceil(now))
    else:
        judged.since = math.ceil(now)
    judged.wait = name(judged.since)
    departures = (each.at for each in history.departed)
    judged.began = max(disk.created, released_at, memory.needed_at, *departures)


def _safeguarded(judged: Judgement, case: Case, site: Site, now: float) -> bool:
    if isinstance(case.snapshots, Unknown):
        _await_snapshots(judged, case.snapshots)
        return False
    found = safeguard(case.snapshots, case.id, judged.wait, site, now)
    if isinstance(found, Snapshot):
        judged.snapshot = found
        return True
    if found is None:
        judged.step = Operation.SNAPSHOT
        judged.tags = tags.snapshot_tag(site.cluster, case.id, judged.wait)
        names = {tags.VOLUME: judged.volume_name, tags.CLAIM: judged.claim}
        judged.tags |= {key: name[: tags.LONGEST_VALUE] for key, name in names.items() if name}
    else:
        judged.finding, judged.recheck_at = found, found.not_before
        judged.pending = judged.poll = found.reason == PENDING
    return False


def _await_snapshots(judged: Judgement, snapshots: Unknown) -> None:
    judged.finding, judged.poll = Finding("hold", "snapshots-unknown", snapshots.why), True


def _not_found(volume: Volume, site: Site) -> Finding:
    message = (
        f"{volume.ref} names it, but region {site.region} of this account has no such "
        "disk; if it is really gone, delete the PersistentVolume"
    )
    return Finding("hold", "disk-not-found", message, (volume.ref,))


def _without_disk(case: Case, storage: Storage, site: Site, now: float) -> Judgement:
    """The wrong region or account has no such disk either, so that alone removes nothing."""
    disk = case.id
    volumes = [volume for volume in storage.volumes_of(disk) if volume.disk == disk]
    if not volumes or not all(volume.released for volume in volumes):
        return Judgement(poll=any(now < volume.created + SETTLING for volume in volumes))
    volume = volumes[0]
    judged = Judgement(volume=volume, volume_name=volume.ref.name, claim=volume.claim)
    judged.disk_class = "released" if volume.reclaim == "Delete" else "retained"
    judged.keys = (("disk", disk), ("volume", volume.ref.name), ("claim-uid", volume.claim_uid))
    notes = (intent(volume, site), tags.deleting_disk(site.region, disk, volume.release))
    same_account = site.account and volume.deleting_disk == notes[0]
    # Otherwise the proof is gcd's snapshot, which no other account lists.
    proof = None if same_account and not site.settings.snapshot else case.snapshots
    if volume.deleting_disk not in notes or len(volumes) > 1:
        # A provisioner deletes the disk first, and the volume a moment later.
        judged.recheck_at = volume.released_at + SETTLING
        if now >= judged.recheck_at or volume.reclaim != "Delete":
            judged.finding = _not_found(volume, site)
    elif volume.deleted_at is not None:
        judged.recheck_at = volume.deleted_at + SETTLING
        message = f"it is gone, and {volume.ref} waits for {', '.join(volume.finalizers)}"
        late = now >= judged.recheck_at
        judged.finding = Finding(
            "hold" if late else "wait", "volume-terminating", message, (volume.ref,)
        )
    elif volume.keep:
        message = f"it is gone, but {volume.ref} has {_key(volume)}"
        judged.finding = Finding("keep", "opted-out", message)
    elif objection := _owned(case) or _used(None, storage.users(judged.keys)):
        judged.finding = objection
    elif judged.disk_class not in site.settings.collect:
        judged.finding = _not_collected(f"it is gone, and {volume.ref} is left", judged.disk_class)
    elif isinstance(case.owned, Unknown):
        _await_links(judged, case.owned)
    elif isinstance(proof, Unknown):
        _await_snapshots(judged, proof)
    elif proof is not None and not any(tags.wait_of(each, site.cluster) for each in proof):
        judged.finding = _not_found(volume, site)
    else:
        judged.finding = Finding("collect", DELETED, f"gcd deleted {disk}, so {volume.ref} follows")
        judged.step = Operation.DELETE
    return judged
