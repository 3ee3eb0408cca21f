"""Azure's managed disks."""

import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from gcd.cloud.azure import shapes, spelling
from gcd.cloud.azure.arm import Answer, Arm
from gcd.cloud.azure.locks import Locks
from gcd.cloud.azure.names import Collection, Scope, group_of, name_of
from gcd.cloud.last_look import require_unwanted, sparing_opt_outs
from gcd.cloud.prices import Prices
from gcd.core.disks.model import Disk, Snapshot
from gcd.core.disks.tags import RESTORED_FROM
from gcd.core.model.marks import digest
from gcd.core.model.objects import Body
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import CloudError

VERSION = "2026-03-02"
TAGS_VERSION = "2021-04-01"
WRITE_TAGS = "Microsoft.Resources/tags/write"
# A list can't be filtered. Up to this many disks are read one by one, and more by their groups.
MOST_READ_SINGLY = 10
# How long a write's operation is followed. After that, reads show what became of it.
PATIENCE = 60.0

_VERBS = {"GET": "read", "PUT": "write", "DELETE": "delete"}
# A Premium SSD that was given a higher performance tier is billed as that tier's size.
_TIER_GIB = {
    f"P{tier}": 4 << step
    for step, tier in enumerate((1, 2, 3, 4, 6, 10, 15, 20, 30, 40, 50, 60, 70, 80))
}


class AzureDisks:
    most_ids = 10_000

    def __init__(self, settings: Volumes) -> None:
        """Blocks."""
        self._scope = scope = Scope(settings)
        self.region = f"{scope.subscription}/{','.join(scope.groups)}"
        self._snapshot_group = (settings.snapshot_resource_group or "").lower()
        self._prices = Prices.load("azure/prices.json")
        self._arm = Arm(settings.endpoint, settings.token_file)
        self._locks = Locks(self._arm, scope)

    def volume_spec(self, disk: Disk, earlier: Body) -> Body:
        return self._scope.volume_spec(disk, earlier)

    def monthly_cost(self, disk: Disk, settings: Volumes) -> float | None:
        tier = disk.settings.get("properties", {}).get("tier")
        billed = replace(disk, gib=max(disk.gib, _TIER_GIB.get(tier, 0)))
        return self._prices.monthly_cost(billed, settings)

    async def account(self) -> str:
        return self._scope.subscription  # each call names it

    async def list_disks(self, disks: Sequence[str] | None, token: str) -> tuple[list[Disk], str]:
        wanted = sorted(filter(self._scope.has, set(disks or ())))
        if disks is None and not token:
            self._locks.forget()
        if disks is not None and len(wanted) <= MOST_READ_SINGLY:
            found, token = await self._next_disk(wanted, token)
        else:
            groups = self._scope.groups if disks is None else sorted(set(map(group_of, wanted)))
            items, token = await self._next_page("disks", groups, token)
            found, asked = [shapes.disk_of(item, self._scope) for item in items], set(wanted)
            found = [
                d for d in found if (self._scope.has(d.id) if disks is None else d.id in asked)
            ]
        return [await self._with_lock(disk) for disk in found], token

    async def list_snapshots(
        self, tag: str, disks: Sequence[str] | None, token: str
    ) -> tuple[list[Snapshot], str]:
        asked = set(filter(self._scope.has, disks or ()))
        # Snapshots from before `snapshotResourceGroup` was set are beside their disks.
        beside = self._scope.groups if disks is None else map(group_of, asked)
        groups = sorted({*beside, self._snapshot_group} - {""})
        items, token = await self._next_page("snapshots", groups, token)
        found = filter(None, (shapes.snapshot_of(item, self._scope) for item in items))
        return [s for s in found if tag in s.tags and (disks is None or s.disk in asked)], token

    async def tag_disk(self, disk: str, tags: Mapping[str, str], uid: str = "") -> None:
        spared = sparing_opt_outs(tags, await self._judged(disk, uid))
        # A PATCH of the disk itself would replace all its tags, and need the right to change it.
        body = {"operation": "Merge", "properties": {"tags": spelling.to_azure(spared)}}
        path = (
            f"{self._scope.resource_id(disk, 'disks')}/providers/Microsoft.Resources/tags/default"
        )
        answer = await self._arm.call(WRITE_TAGS, "PATCH", self._arm.url(path, TAGS_VERSION), body)
        await self._see_through(WRITE_TAGS, answer)

    async def create_snapshot(self, disk: str, tags: Mapping[str, str], uid: str = "") -> Snapshot:
        live = await self._judged(disk, uid)
        # A PUT to a name that is taken would change that snapshot.
        name = f"gcd-{name_of(disk)[:63]}-{secrets.token_hex(6)}"
        snapshot, started = f"{name}@{self._snapshot_group or group_of(disk)}", time.time()
        body = shapes.snapshot_request(live, self._scope.resource_id(disk, "disks"), tags)
        answer = await self._call("PUT", "snapshots", snapshot, body)
        # An operation that fails may leave no snapshot for a list to show.
        await self._arm.finished(_action("PUT", "snapshots"), answer, PATIENCE)
        return Snapshot(snapshot, disk, "pending", started, dict(tags))

    async def delete_disk(self, disk: str, uid: str = "") -> None:
        require_unwanted(await self._judged(disk, uid))
        await self._delete("disks", disk)

    async def delete_snapshot(self, snapshot: str) -> None:
        await self._delete("snapshots", snapshot)

    async def restore_disk(self, snapshot: str, like: Disk, tags: Mapping[str, str]) -> Disk:
        # Not the old name, which a PersistentVolume that is still terminating may have.
        disk = f"{name_of(like.id)[:62]}-restored-{digest([snapshot])[:8]}@{group_of(like.id)}"
        if earlier := await self._find(disk):
            if earlier.tags.get(RESTORED_FROM) != tags[RESTORED_FROM]:
                raise CloudError(f"another disk is named {disk}", "rejected")
            if earlier.state == "deleting":
                raise CloudError(f"{disk} is still being deleted; try again later", "rejected")
            return earlier
        body = shapes.disk_request(like, self._scope.resource_id(snapshot, "snapshots"), tags)
        answer = await self._call("PUT", "disks", disk, body)
        await self._arm.finished(_action("PUT", "disks"), answer, PATIENCE)
        unlisted = replace(like, id=disk, uid="", state="unready", tags=dict(tags))
        return await self._find(disk) or unlisted

    async def _next_disk(self, disks: Sequence[str], token: str) -> tuple[list[Disk], str]:
        """One disk is a page, so that the caller paces the calls."""
        position = int(token or 0)
        disk = await self._find(disks[position]) if disks else None
        return [disk] if disk else [], str(position + 1) if position + 1 < len(disks) else ""

    async def _next_page(
        self, collection: Collection, groups: Sequence[str], token: str
    ) -> tuple[list[Any], str]:
        """A token is a group's position, and the link to its next page if it has begun."""
        if not groups:
            return [], ""
        number, _, link = token.partition(" ")
        position = int(number or 0)
        first = self._arm.url(self._scope.collection_id(groups[position], collection), VERSION)
        items, link = await self._arm.page(_action("GET", collection), link or first)
        if link:
            return items, f"{position} {link}"
        return items, str(position + 1) if position + 1 < len(groups) else ""

    async def _with_lock(self, disk: Disk) -> Disk:
        lock = await self._locks.on(disk.id)
        return replace(disk, manager=f"whoever set the Azure lock {lock}") if lock else disk

    async def _find(self, disk: str) -> Disk | None:
        try:
            return shapes.disk_of((await self._call("GET", "disks", disk)).body, self._scope)
        except CloudError as error:
            if error.cause != "missing":
                raise
        return None

    async def _judged(self, disk: str, uid: str) -> Disk:
        """Read a disk just before a write, since Azure's writes take no precondition."""
        if not self._scope.has(disk):
            raise CloudError(f"{disk} is not in this policy's resourceGroups", "rejected")
        item = (await self._call("GET", "disks", disk)).body
        live = shapes.disk_of(item, self._scope)
        if not live.uid or uid not in ("", live.uid):
            raise CloudError(f"{disk} is not the disk of that name that gcd judged", "rejected")
        if not spelling.is_readable(item.get("tags") or {}):
            raise CloudError(f"{disk} belongs to {live.manager}", "rejected")
        return live

    async def _delete(self, collection: Collection, short: str) -> None:
        answer = await self._call("DELETE", collection, short)
        if answer.status == 204:
            raise CloudError(f"{short} was gone already", "missing")
        await self._see_through(_action("DELETE", collection), answer)

    async def _see_through(self, action: str, answer: Answer) -> None:
        if not await self._arm.finished(action, answer, PATIENCE):
            raise CloudError(f"Azure accepted {action}, but gcd did not see it end", "unanswered")

    async def _call(
        self, method: str, collection: Collection, short: str, body: Body | None = None
    ) -> Answer:
        url = self._arm.url(self._scope.resource_id(short, collection), VERSION)
        return await self._arm.call(_action(method, collection), method, url, body)


def _action(method: str, collection: Collection) -> str:
    return f"Microsoft.Compute/{collection}/{_VERBS[method]}"
