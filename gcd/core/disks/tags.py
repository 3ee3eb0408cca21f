"""The tags and the annotation in which gcd keeps what it knows of a disk."""

from collections.abc import Mapping

import msgspec

from gcd.core.disks.model import Disk, Snapshot
from gcd.core.model import keys
from gcd.core.model.marks import digest

FORMAT = "v1"
LONGEST_VALUE = 256

PREFIX = "gcd/"
# Each cluster has a key of its own, so two clusters that use one disk each see the other.
RECORD = "gcd/cluster/"
VOLUME = "gcd/volume"
CLAIM = "gcd/claim"
MADE_HERE = "gcd/made-here"
SNAPSHOT = "gcd/snapshot"
RESTORED_FROM = "gcd/restored-from"
# On a PersistentVolume: gcd found its disk, and set out to delete it.
DELETING_DISK = "gcd/deleting-disk"
# The start of a gcd/keep tag's value, where it was copied from the PersistentVolume with that UID.
KEPT_BY = "pv:"
# In place of a wait: the disk was needed after its volume's release, which so dates nothing.
INTERRUPTED = "interrupted"


class Record(msgspec.Struct, frozen=True):
    disk: str  # the one it was written on, as backup tools copy tags
    volume: str = ""  # the UID of its last PersistentVolume; empty for a stray
    reclaim: str = ""
    witnessed: bool = False  # gcd saw that volume go, so `reclaim` was its last word
    wait: str = ""  # ties the gcd/orphaned-since tag to what it was written for


class Unreadable(msgspec.Struct, frozen=True):
    """A later release wrote it, or somebody edited it."""


def read_record(tags: Mapping[str, str], cluster: str) -> Record | Unreadable | None:
    text = tags.get(RECORD + cluster)
    if text is None:
        return None
    fields = _parse(text, "disk", "pv", "reclaim", "end", "wait")
    if fields is None:
        return Unreadable()
    disk, volume, reclaim, end, wait = fields
    if reclaim not in (("Delete", "Retain") if volume else ("",)) or end not in ("seen", ""):
        return Unreadable()
    return Record(disk, volume, reclaim, end == "seen", wait)


def record_tag(record: Record, cluster: str) -> dict[str, str]:
    end = "seen" if record.witnessed else ""
    value = _format(
        disk=record.disk, pv=record.volume, reclaim=record.reclaim, end=end, wait=record.wait
    )
    return {RECORD + cluster: value}


def made_here_tag(disk: Disk, cluster: str) -> dict[str, str]:
    """It holds for this disk alone, and only while its cluster tags stay as they are."""
    return {MADE_HERE: _format(cluster=cluster, disk=disk.identity, name=digest(disk.clusters))}


def other_clusters(tags: Mapping[str, str], cluster: str) -> list[str]:
    named = (key.removeprefix(RECORD) for key in tags if key.startswith(RECORD))
    return sorted(uid for uid in named if uid != cluster)


def opt_out(tags: Mapping[str, str]) -> str:
    """The tag that keeps a disk or a snapshot, in any letter case, or nothing."""
    for key, value in tags.items():
        if key.lower() in keys.OPT_OUT_KEYS and keys.opt_out({key.lower(): value}, {}):
            return key
    return ""


def snapshot_tag(cluster: str, disk: str, wait: str) -> dict[str, str]:
    return {SNAPSHOT: _format(cluster=cluster, disk=disk, wait=wait)}


def wait_of(snapshot: Snapshot, cluster: str) -> str:
    """The wait that gcd took it for. Nothing for a copy, or for anyone else's snapshot."""
    fields = _parse(snapshot.tags.get(SNAPSHOT, ""), "cluster", "disk", "wait")
    return fields[2] if fields and fields[:2] == [cluster, snapshot.disk] else ""


def deleting_disk(region: str, disk: str, release: str, account: str = "") -> str:
    where = {"account": account} if account else {}
    return _format(region=region, disk=disk, release=release, **where)


def _format(**fields: str) -> str:
    return " ".join([FORMAT, *(f"{name}={value}" for name, value in fields.items())])


def _parse(text: str, *names: str) -> list[str] | None:
    version, *words = text.split(" ")
    pairs = [word.partition("=") for word in words]
    if version != FORMAT or [pair[:2] for pair in pairs] != [(name, "=") for name in names]:
        return None
    return [pair[2] for pair in pairs]
