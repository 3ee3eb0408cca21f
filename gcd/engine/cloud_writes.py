"""Sending one write to a cloud, and noting its effect until the cloud's reads show it."""

from collections.abc import Awaitable, Callable
from functools import partial

from msgspec.structs import replace

from gcd.core.disks.model import Snapshot
from gcd.core.model import keys
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Operation, Verdict
from gcd.engine.runtime import Clock
from gcd.engine.sources.cloud import CloudSource
from gcd.ports.writes import Write


async def send(source: CloudSource, disk: str, write: Write, now: Clock) -> None:
    cloud, operation, own = source.cloud, write.action.operation, write.action.tags or {}
    name, uid = write.verdict.subject.name, write.action.disk_uid
    assert cloud is not None
    calls: dict[Operation, Callable[[], Awaitable[Snapshot | None]]] = {
        Operation.TAG: partial(cloud.tag_disk, disk, own, uid),
        Operation.SNAPSHOT: partial(cloud.create_snapshot, disk, own, uid),
        Operation.DELETE_DISK: partial(cloud.delete_disk, disk, uid),
        Operation.DELETE_SNAPSHOT: partial(cloud.delete_snapshot, name),
    }
    source.calls.limiter.charge()  # a write counts twice
    snapshot = await source.calls.send(operation.value, calls[operation])
    written = source.inventory.wrote(disk, now(), uid)
    if snapshot is not None:
        # Only a list may say that it is completed.
        written.snapshots[snapshot.id] = replace(snapshot, disk=disk, tags=own, state="pending")
    elif operation is Operation.TAG:
        written.tags.update(own)
    elif operation is Operation.DELETE_SNAPSHOT:
        written.snapshots[name] = None
    else:
        written.deleted = True


def rank(verdict: Verdict) -> int:
    """A write's place in line. Tags that protect come first, and a bound disk's first tags last."""
    if verdict.action is None or verdict.action.operation is not Operation.TAG:
        return 1
    own = verdict.action.tags or {}
    protects = keys.KEEP in own or any("reclaim=Retain" in text for text in own.values())
    return 0 if protects or verdict.reason is not Reason.OWNER_PRESENT else 2
