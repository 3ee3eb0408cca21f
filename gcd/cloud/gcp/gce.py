"""Compute Engine's persistent disks and Hyperdisks, in one project."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from gcd.cloud.gcp import labels, names, shapes
from gcd.cloud.gcp.compute import Compute, reading
from gcd.cloud.gcp.errors import StaleLabelsError, line
from gcd.cloud.last_look import require_unwanted, sparing_opt_outs
from gcd.cloud.namesakes import MEANT_SOURCE
from gcd.cloud.prices import Prices
from gcd.core.disks.model import Disk, Snapshot
from gcd.core.model.marks import digest
from gcd.core.model.objects import Body, dig
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import CloudError

PAGE = 500
LABEL_ATTEMPTS = 3


class Gce:
    most_ids = 25  # their names go into a URL

    def __init__(self, settings: Volumes) -> None:
        assert settings.project
        self.region = self._project = settings.project
        self._cluster_name = settings.cluster_name
        self._compute = Compute(settings)
        self._prices = Prices.load("gcp/gce_prices.json")

    def volume_spec(self, disk: Disk, earlier: Body) -> Body:
        return names.volume_spec(self._project, disk, earlier)

    def monthly_cost(self, disk: Disk, settings: Volumes) -> float | None:
        cost = self._prices.monthly_cost(disk, settings)
        # A regional Hyperdisk is a type of its own, whose rates cover both copies.
        doubled = names.is_regional(disk.zone) and disk.type.startswith("pd-")
        return cost * 2 if cost and doubled else cost

    async def account(self) -> str:
        """A project's id is unique across all accounts, and is never given out again."""
        return self._project

    async def list_disks(self, disks: Sequence[str] | None, token: str) -> tuple[list[Disk], str]:
        action = "compute.disks.list"
        only = "" if disks is None else f'name eq "{_any_of(disks)}"'
        page = await self._page(action, "aggregated/disks", "diskAggregatedList", only, token)
        with reading(action):
            scopes = page.get("items", {})
            for place, scope in scopes.items():
                _require_whole(action, scope, place)
            items = (item for scope in scopes.values() for item in scope.get("disks", ()))
            found = [shapes.disk_of(item, self._cluster_name) for item in items]
        wanted = [disk for disk in found if disks is None or disk.id in disks]
        return wanted, page.get("nextPageToken") or ""

    async def list_snapshots(
        self, tag: str, disks: Sequence[str] | None, token: str
    ) -> tuple[list[Snapshot], str]:
        action = "compute.snapshots.list"
        only = f"labels.{labels.label_key(tag)}:*"
        if disks is not None:  # a filter can't hold a pattern and a test of another field
            only = f'sourceDisk eq ".*/disks/{_any_of(disks)}"'
        page = await self._page(action, "global/snapshots", "snapshotList", only, token)
        with reading(action):
            items = (item for item in page.get("items", ()) if item["status"] != "DELETING")
            found = [shapes.snapshot_of(item, self._project) for item in items]
        wanted = [s for s in found if tag in s.tags and s.disk and (not disks or s.disk in disks)]
        return wanted, page.get("nextPageToken") or ""

    async def tag_disk(self, disk: str, tags: Mapping[str, str], uid: str = "") -> None:
        """The driver and GKE write labels too, so a write that lost to theirs is made again."""
        for _ in range(LABEL_ATTEMPTS - 1):
            with suppress(StaleLabelsError):
                return await self._set_labels(disk, tags, uid)
        return await self._set_labels(disk, tags, uid)

    async def create_snapshot(self, disk: str, tags: Mapping[str, str], uid: str = "") -> Snapshot:
        action, (source, _) = "compute.snapshots.create", await self._judged(disk, uid)
        name = _name("gcd-" + disk.partition("@")[0], secrets.token_hex(5))
        path = f"global/snapshots/{name}"
        body = {
            "name": name,
            "description": f"Taken by gcd before it deleted {disk}",
            "sourceDisk": f"{self._compute.project}/{names.path_of(disk)}",
            "storageLocations": [names.region_of(source.zone)],  # the default is a multi-region
            "labels": _labels({}, {**tags, MEANT_SOURCE: source.uid}),
        }
        # The operation lasts for the whole upload, which lists will show.
        find = partial(self._find, "snapshot", path)
        await self._compute.write(
            action, "POST", "global/snapshots", body, target=names.path_of(disk), enough=find
        )
        item = await self._made(action, "snapshot", path)
        with reading(action):
            return shapes.snapshot_of(item, self._project)

    async def delete_disk(self, disk: str, uid: str = "") -> None:
        current, _ = await self._judged(disk, uid)
        require_unwanted(current)
        path = names.path_of(disk)
        await self._compute.write("compute.disks.delete", "DELETE", path, target=path)

    async def delete_snapshot(self, snapshot: str) -> None:
        path = f"global/snapshots/{snapshot}"
        await self._compute.write("compute.snapshots.delete", "DELETE", path, target=path)

    async def restore_disk(self, snapshot: str, like: Disk, tags: Mapping[str, str]) -> Disk:
        """Its name follows from the snapshot's, so a second call finds the first one's disk."""
        action = "compute.disks.create"
        name = _name(like.id.partition("@")[0], "r" + digest([snapshot])[:8])
        disks = f"{names.scope(like.zone)}/disks"
        path, source = f"{disks}/{name}", f"global/snapshots/{snapshot}"
        if (item := await self._find("disk", path)) is None:
            body = shapes.disk_like(like, self._project) | {
                "name": name,
                "sourceSnapshot": f"{self._compute.project}/{source}",
                "labels": _labels({}, tags),
            }
            await self._compute.write(action, "POST", disks, body, target=source)
            item = await self._made(action, "disk", path)
        with reading(action):
            disk = shapes.disk_of(item, self._cluster_name)
            if not item.get("sourceSnapshot", "").endswith(f"/{source}"):
                raise CloudError(f"another disk is named {disk.id}", "rejected")
        if item["status"] in ("DELETING", "FAILED"):
            message = f"an earlier restore made {disk.id}, which is {item['status']}"
            raise CloudError(f"{message}; restore it again once that is deleted", "rejected")
        return disk

    async def _page(self, action: str, path: str, kind: str, only: str, token: str) -> Body:
        query = {"maxResults": str(PAGE), "filter": only, "pageToken": token}
        page = await self._compute.get(action, path, kind, {k: v for k, v in query.items() if v})
        with reading(action):
            _require_whole(action, page, self._compute.project)
        return page

    async def _judged(self, disk: str, uid: str) -> tuple[Disk, Body]:
        """Read a disk just before a write, as none takes a condition on the disk's identity."""
        action = "compute.disks.get"
        item = await self._compute.get(action, names.path_of(disk), "disk")
        with reading(action):
            current = shapes.disk_of(item, self._cluster_name)
        if uid and current.uid != uid:
            raise CloudError(f"{disk} is now another disk of the same name", "rejected")
        return current, item

    async def _set_labels(self, disk: str, tags: Mapping[str, str], uid: str) -> None:
        current, item = await self._judged(disk, uid)
        path = names.path_of(disk)
        body = {
            "labels": _labels(item.get("labels", {}), sparing_opt_outs(tags, current)),
            "labelFingerprint": item.get("labelFingerprint"),
        }
        await self._compute.write(
            "compute.disks.setLabels", "POST", f"{path}/setLabels", body, target=path
        )

    async def _find(self, kind: str, path: str) -> Body | None:
        try:
            return await self._compute.get(f"compute.{kind}s.get", path, kind)
        except CloudError as error:
            if error.cause != "missing":
                raise
        return None

    async def _made(self, action: str, kind: str, path: str) -> Body:
        """Read what a write has made. A failure to do so is no failure of the write."""
        try:
            return await self._compute.get(f"compute.{kind}s.get", path, kind)
        except CloudError as error:
            raise CloudError(f"{action} was accepted, but {error}", "unanswered") from None


def _require_whole(action: str, part: Body, place: str) -> None:
    if unreachable := part.get("unreachables"):
        message = f"{action} is incomplete: Google can't reach {line(', '.join(unreachable))}"
        raise CloudError(message, "unanswered")
    if (code := dig(part, "warning", "code")) not in (None, "NO_RESULTS_ON_PAGE"):
        raise CloudError(f"{action} may be incomplete: {line(f'{code} for {place}')}", "unanswered")


def _any_of(disks: Sequence[str]) -> str:
    """A pattern for their names. What is no name matches no disk, and stays out of the filter."""
    asked = {disk.partition("@")[0] for disk in disks}
    return f"({'|'.join(sorted(filter(names.NAME.fullmatch, asked)))})"


def _name(stem: str, suffix: str) -> str:
    return f"{stem[: labels.LONGEST - len(suffix) - 1]}-{suffix}"


def _labels(earlier: Mapping[str, str], tags: Mapping[str, str]) -> dict[str, str]:
    result = labels.with_tags(earlier, tags)
    if len(result) > labels.MOST_LABELS:
        message = (
            f"it would have {len(result)} labels with gcd's, and {labels.MOST_LABELS} is the most"
        )
        raise CloudError(f"{message}; remove some", "rejected")
    return result
