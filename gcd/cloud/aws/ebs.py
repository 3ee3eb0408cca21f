"""Amazon EBS, through boto3."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from gcd.cloud.aws import ebs_shapes
from gcd.cloud.aws.calls import Aws
from gcd.cloud.aws.tag_lists import pairs
from gcd.cloud.prices import Prices
from gcd.core.disks.model import Disk, Snapshot
from gcd.core.disks.tags import RESTORED_FROM
from gcd.core.model.marks import digest
from gcd.core.model.objects import Body
from gcd.policy.volumes import Volumes

T = TypeVar("T")

PAGE = 500


class Ebs:
    most_ids = 190  # EC2 takes 200 values in all of a call's filters

    def __init__(self, settings: Volumes) -> None:
        """Blocks."""
        self._prices = Prices.load("aws/ebs_prices.json")
        self._aws = Aws(settings.region, "volumes.region")
        self.region = self._aws.region

    def volume_spec(self, disk: Disk, earlier: Body) -> Body:
        return ebs_shapes.volume_spec(disk, earlier)

    def monthly_cost(self, disk: Disk, settings: Volumes) -> float | None:
        return self._prices.monthly_cost(disk, settings)

    async def account(self) -> str:
        return await self._aws.call("sts", "GetCallerIdentity", lambda x: str(x["Account"]))

    async def list_disks(self, disks: Sequence[str] | None, token: str) -> tuple[list[Disk], str]:
        return await self._call("DescribeVolumes", _disks, **_page({"volume-id": disks}, token))

    async def list_snapshots(
        self, tag: str, disks: Sequence[str] | None, token: str
    ) -> tuple[list[Snapshot], str]:
        page = _page({"tag-key": [tag], "volume-id": disks}, token)
        return await self._call("DescribeSnapshots", _snapshots, OwnerIds=["self"], **page)

    async def tag_disk(self, disk: str, tags: Mapping[str, str], uid: str = "") -> None:
        await self._call("CreateTags", bool, Resources=[disk], Tags=pairs(tags))

    async def create_snapshot(self, disk: str, tags: Mapping[str, str], uid: str = "") -> Snapshot:
        return await self._call(
            "CreateSnapshot",
            ebs_shapes.snapshot_of,
            VolumeId=disk,
            Description=f"Taken by gcd before it deleted {disk}",
            TagSpecifications=[{"ResourceType": "snapshot", "Tags": pairs(tags)}],
        )

    async def delete_disk(self, disk: str, uid: str = "") -> None:
        await self._call("DeleteVolume", bool, VolumeId=disk)

    async def delete_snapshot(self, snapshot: str) -> None:
        await self._call("DeleteSnapshot", bool, SnapshotId=snapshot)

    async def restore_disk(self, snapshot: str, like: Disk, tags: Mapping[str, str]) -> Disk:
        filters = {"snapshot-id": [snapshot], f"tag:{RESTORED_FROM}": [tags[RESTORED_FROM]]}
        found, token = await self._call("DescribeVolumes", _disks, **_page(filters, ""))
        while token and not found:
            found, token = await self._call("DescribeVolumes", _disks, **_page(filters, token))
        if earlier := [disk for disk in found if disk.state != "deleting"]:
            return earlier[0]
        options: dict[str, Any] = {"MultiAttachEnabled": True} if like.multi_attach else {}
        if like.iops and like.type in ("gp3", "io1", "io2"):
            options["Iops"] = like.iops
        if like.throughput and like.type == "gp3":
            options["Throughput"] = like.throughput
        own = {key: value for key, value in tags.items() if not key.startswith("aws:")}
        return await self._call(
            "CreateVolume",
            ebs_shapes.disk_of,
            SnapshotId=snapshot,
            AvailabilityZone=like.zone,
            VolumeType=like.type,
            Size=like.gib,
            # It covers a list that lags. For longer, it would name a disk deleted since.
            ClientToken=digest((snapshot, str(time.time() // 600))),
            TagSpecifications=[{"ResourceType": "volume", "Tags": pairs(own)}],
            **options,
        )

    async def _call(self, action: str, read: Callable[[Any], T], **parameters: Any) -> T:
        return await self._aws.call("ec2", action, read, **parameters)


def _page(filters: Mapping[str, Sequence[str] | None], token: str) -> dict[str, Any]:
    """Filters, since one unknown id among VolumeIds fails the whole call."""
    given = {name: list(values) for name, values in filters.items() if values is not None}
    assert all(given.values()), "an empty filter would select everything"
    page = {"MaxResults": PAGE, "Filters": [{"Name": k, "Values": v} for k, v in given.items()]}
    return page | {"NextToken": token} if token else page


def _disks(answer: Any) -> tuple[list[Disk], str]:
    items = [item for item in answer["Volumes"] if item["State"] != "deleted"]
    return list(map(ebs_shapes.disk_of, items)), answer.get("NextToken") or ""


def _snapshots(answer: Any) -> tuple[list[Snapshot], str]:
    return list(map(ebs_shapes.snapshot_of, answer["Snapshots"])), answer.get("NextToken") or ""
