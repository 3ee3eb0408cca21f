"""Making a deleted disk again from its snapshot, with a PersistentVolume for it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import msgspec
from pydantic import ValidationError

from gcd.cloud.providers import open_cloud
from gcd.core.disks import tags
from gcd.core.disks.model import Remains, described
from gcd.core.model import kinds
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import Cloud, CloudError
from gcd.ports.cluster import NotFoundError
from gcd.ports.journal import Record
from gcd.repair.restore import disk_drafts as restore
from gcd.repair.restore.objects import restore_object
from gcd.repair.restore.restoration import Restoration, Restored

T = TypeVar("T")

AVAILABLE_TIMEOUT = 600.0
POLL = 1.0


async def restore_unless_emptied(run: Restoration, record: Record) -> Restored:
    """As it was, a PersistentVolume that followed its disk would point at nothing."""
    if record.reason == Reason.DISK_DELETED:
        undo = f"; to get both: {run.command_for(record.owner)}" if record.owner else ""
        return Restored("failed", f"its disk went too{undo}")
    return await restore_object(run, record)


async def restore_disk(run: Restoration, record: Record) -> Restored:
    """Raises ClusterError. It is safe to call again, as it finds what an earlier call made."""
    try:
        remains = msgspec.convert(record.body, Remains)
    except msgspec.ValidationError as error:
        return Restored("failed", f"its record can't be understood: {error}")
    try:
        return await _restore(run, remains, await open_cloud(_settings(remains, run)))
    except ValidationError:
        return Restored("failed", "its record does not say where the disk was")
    except CloudError as error:
        return Restored("failed", str(error))


def _settings(remains: Remains, run: Restoration) -> Volumes:
    """The record says where the disk was. Only the config may say where to send a token."""
    region = {"region": remains.region} if remains.provider == "ebs" else {}
    recorded = Volumes.model_validate({"provider": remains.provider, **region, **remains.where})
    home = recorded.provider, recorded.project, recorded.subscription
    own = next((x for x in run.clouds if (x.provider, x.project, x.subscription) == home), None)
    reach = {"endpoint": own and own.endpoint, "token_file": own and own.token_file}
    return recorded.model_copy(update=reach)


async def _restore(run: Restoration, remains: Remains, cloud: Cloud) -> Restored:
    old = remains.disk.id
    named = await _all(partial(cloud.list_disks, [old]))
    if any(disk.uid == remains.disk.uid and disk.state != "deleting" for disk in named):
        return Restored("present", "it was never deleted")
    kind, free = run.catalog.kinds[kinds.VOLUME], []
    for name in restore.volume_names(remains):
        try:
            live = await run.cluster.get(kind, "", name)
        except NotFoundError:
            free.append(name)
            continue
        if (live.metadata.annotations or {}).get(tags.RESTORED_FROM) == remains.disk.identity:
            return Restored("present", f"it is already back, with PersistentVolume {name}")
    if not free:
        return Restored("failed", f"another PersistentVolume is named {name}")
    if remains.snapshot is None:
        return Restored("failed", "it was deleted with no snapshot")
    snapshots = await _all(partial(cloud.list_snapshots, tags.SNAPSHOT, [old]))
    snapshot = restore.source(remains, snapshots)
    if snapshot is None:
        where = described(remains.provider, remains.region)
        return Restored("failed", f"its snapshot {remains.snapshot.id} is not in {where}")

    body = restore.volume_body(remains, free[0])
    claim = body["spec"]["claimRef"]
    how = (
        f"from {snapshot.id}, with PersistentVolume {free[0]} (Retain), "
        f"which waits for the claim {claim['namespace']}/{claim['name']}"
    )
    if run.dry_run:
        return Restored("would-restore", how)
    disk = await cloud.restore_disk(snapshot.id, remains.disk, restore.disk_tags(remains))
    if not await _becomes_ready(cloud, disk.id):
        message = f"{disk.id} was made from {snapshot.id}, but is not available yet"
        return Restored("failed", f"{message}; restore it again to get its PersistentVolume")
    await run.cluster.create(kind, body | {"spec": cloud.volume_spec(disk, body["spec"])})
    run.made.add(Ref(kind.id, "", free[0]))
    return Restored("restored", f"as {disk.id}, {how}")


async def _becomes_ready(cloud: Cloud, disk: str) -> bool:
    """Wait until it can be attached. A new disk may not even be listed at first."""
    deadline = time.monotonic() + AVAILABLE_TIMEOUT
    while time.monotonic() < deadline:
        try:
            found = await _all(partial(cloud.list_disks, [disk]))
            if any(each.state in ("available", "attached") for each in found):
                return True
        except CloudError as error:
            if error.cause not in ("throttled", "unanswered"):
                raise
        await asyncio.sleep(POLL)
    return False


async def _all(fetch: Callable[[str], Awaitable[tuple[list[T], str]]]) -> list[T]:
    """A filtered list may have empty pages."""
    found, token = await fetch("")
    while token:
        page, token = await fetch(token)
        found += page
    return found
