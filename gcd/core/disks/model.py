"""What gcd reads of a cloud's disks and snapshots."""

from typing import Any, Literal

import msgspec

from gcd.core.model.objects import Body

DISK = "Disk"
SNAPSHOT = "DiskSnapshot"

DiskState = Literal["available", "attached", "deleting", "unready"]
SnapshotState = Literal["pending", "completed", "failed"]


class Disk(msgspec.Struct, frozen=True, rename="camel"):
    """Where a cloud's names are reused, its id is NAME@PLACE, and `uid` tells namesakes apart."""

    id: str
    state: DiskState
    created: float
    gib: int
    type: str = ""
    zone: str = ""
    iops: int = 0
    throughput: int = 0
    multi_attach: bool = False
    tags: dict[str, str] = {}
    # The rest is what the provider's own conventions for tags say.
    clusters: tuple[str, ...] = ()  # every cluster that a tag names
    owners: tuple[str, ...] = ()  # those of them that it is marked as owned by
    shared: bool = False
    manager: str = ""  # something other than a PersistentVolume that it belongs to
    made_for_volume: str = ""
    made_for_claim: str = ""  # namespace/name
    uid: str = ""
    used_at: float = 0.0  # its last attach or detach, where the cloud dates that
    settings: dict[str, Any] = {}  # whatever else its provider needs to make it again

    @property
    def identity(self) -> str:
        return self.uid or self.id


class Snapshot(msgspec.Struct, frozen=True, rename="camel"):
    id: str
    disk: str
    state: SnapshotState
    started: float
    tags: dict[str, str] = {}


class Remains(msgspec.Struct, frozen=True, rename="camel"):
    """A deleted disk, as the journal keeps it."""

    provider: str
    region: str
    cluster: str
    disk: Disk
    snapshot: Snapshot | None
    volume_name: str
    claim: str
    persistent_volume: Body | None
    api_version: Literal["gcd/v1"] = "gcd/v1"
    kind: Literal["Disk"] = "Disk"
    where: dict[str, Any] = {}  # the policy's keys for its project, or subscription and groups


def anywhere(disk: str) -> str:
    """How a volume mentions a disk whose place it doesn't give: NAME@. It keeps all namesakes."""
    return "".join(disk.partition("@")[:2])


def described(provider: str, region: str) -> str:
    """Where a policy's disks are, in its cloud's own terms."""
    places = {"gce": f"project {region}", "azure": f"subscription and groups {region}"}
    return places.get(provider, f"region {region} of this account")
