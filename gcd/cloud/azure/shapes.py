"""How Azure's disks and snapshots translate to gcd's terms, and back into requests."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from gcd.cloud.azure import spelling
from gcd.cloud.azure.names import Collection, Scope, name_of
from gcd.cloud.namesakes import MEANT_SOURCE, is_named_after, unless_of_another
from gcd.core.disks.model import Disk, DiskState, Snapshot, SnapshotState
from gcd.core.model.objects import Body, parse_time
from gcd.ports.cloud import CloudError

# The driver's spelling of a slash, OpenShift's tag, and Cluster API's.
_CLUSTER = re.compile(
    r"(?:kubernetes\.io-cluster-|kubernetes\.io_cluster\."
    r"|sigs\.k8s\.io_cluster-api-provider-azure_cluster_)(.+)",
    re.IGNORECASE,
)
# It is the node resource group's tag, which a policy may copy to all in it. So it proves no owner.
_AKS_CLUSTER = "aks-managed-cluster-name"
_MADE_FOR = "kubernetes.io-created-for-"

# A snapshot has these too, so that it is no easier to read or export than its disk.
_PROTECTION = (
    *("encryption", "networkAccessPolicy", "diskAccessId"),
    *("publicNetworkAccess", "dataAccessAuthMode"),
)
_FEATURES = (
    *("tier", "maxShares", "burstingEnabled"),
    *("optimizedForFrequentAttach", "availabilityPolicy"),
)
# Every disk reports its performance, but only these types take it in a request.
_TUNABLE = ("UltraSSD_LRS", "PremiumV2_LRS")
_PERFORMANCE = ("diskIOPSReadWrite", "diskMBpsReadWrite")
_WHEN_SHARED = ("diskIOPSReadOnly", "diskMBpsReadOnly")
_HELD_BY_A_MACHINE = ("Attached", "Reserved", "Frozen")


class _Origin(msgspec.Struct, rename="camel"):
    source_resource_id: str | None = None
    source_unique_id: str | None = None


class _Properties(msgspec.Struct, rename="camel"):
    creation_data: _Origin = msgspec.field(default_factory=_Origin)
    provisioning_state: str | None = None
    time_created: str | None = None
    unique_id: str | None = None
    disk_state: str | None = None
    os_type: str | None = None
    max_shares: int | None = None
    gib: int | None = msgspec.field(default=None, name="diskSizeGB")
    iops: int | None = msgspec.field(default=None, name="diskIOPSReadWrite")
    throughput: int | None = msgspec.field(default=None, name="diskMBpsReadWrite")
    used_at: str | None = msgspec.field(default=None, name="LastOwnershipUpdateTime")
    completion_percent: float | None = None
    copy_completion_error: Any = None
    snapshot_access_state: str | None = None


class _Sku(msgspec.Struct):
    name: str = ""


class _Resource(msgspec.Struct, rename="camel"):
    """What gcd reads of a disk or a snapshot."""

    id: str
    location: str
    properties: _Properties
    tags: dict[str, str | None] | None = None
    sku: _Sku | None = None
    zones: list[str] | None = None
    managed_by: str | None = None
    managed_by_extended: list[str] | None = None


def disk_of(item: Any, scope: Scope) -> Disk:
    short, disk = _read(item, scope, "disks")
    facts, tags = disk.properties, spelling.from_azure(disk.tags or {})
    lower = {key.lower(): value for key, value in tags.items()}
    marks = [(match[1], tags[key]) for key in tags if (match := _CLUSTER.fullmatch(key))]
    volume = lower.get(f"{_MADE_FOR}pv-name", "")
    claim = [lower.get(f"{_MADE_FOR}pvc-{part}", "") for part in ("namespace", "name")]
    # A node's disks have the cluster's tag too, and a backup tool's copy has all of the tags.
    provisioned = is_named_after(name_of(short), volume)
    named = {name for name, _ in marks} | {lower.get(_AKS_CLUSTER, "")}
    return Disk(
        id=short,
        uid=facts.unique_id or "",
        state=_disk_state(disk),
        created=parse_time(facts.time_created) or 0.0,
        used_at=parse_time(facts.used_at) or 0.0,
        gib=facts.gib or 0,
        type=disk.sku.name if disk.sku else "",
        zone="-".join([disk.location.lower(), *(disk.zones or ())[:1]]),
        iops=facts.iops or 0,
        throughput=facts.throughput or 0,
        multi_attach=(facts.max_shares or 1) > 1,
        tags=tags,
        clusters=tuple(sorted(named - {""})),
        owners=tuple(name for name, value in marks if value == "owned" and provisioned),
        shared=any(value != "owned" for _, value in marks),
        manager=_manager(disk, lower),
        made_for_volume=volume,
        made_for_claim="/".join(claim) if all(claim) else "",
        settings=_settings(item, disk),
    )


def snapshot_of(item: Any, scope: Scope) -> Snapshot | None:
    """None for one that is going, or that was not taken straight from a disk in this scope."""
    short, snapshot = _read(item, scope, "snapshots")
    facts, tags = snapshot.properties, snapshot.tags or {}
    disk = scope.short(facts.creation_data.source_resource_id or "", "disks")
    if facts.provisioning_state == "Deleting" or not scope.has(disk):
        return None
    if not spelling.is_readable(tags):
        return None
    started = parse_time(facts.time_created)
    # With no time, it would look long expired.
    state = _snapshot_state(facts) if started else "pending"
    own, source = spelling.from_azure(tags), facts.creation_data.source_unique_id or ""
    state = unless_of_another(state, own.pop(MEANT_SOURCE, ""), source)
    return Snapshot(short, disk, state, started or 0.0, own)


def snapshot_request(disk: Disk, source: str, tags: Mapping[str, str]) -> Body:
    properties = _pick(disk.settings["properties"], *_PROTECTION) | {
        "creationData": {"createOption": "Copy", "sourceResourceId": source},
        "incremental": True,
    }
    place = _pick(disk.settings, "location", "extendedLocation")
    own = spelling.to_azure({**tags, MEANT_SOURCE: disk.uid})
    return place | {"tags": own, "properties": properties}


def disk_request(like: Disk, source: str, tags: Mapping[str, str]) -> Body:
    origin = {"createOption": "Copy", "sourceResourceId": source}
    properties = like.settings.get("properties", {}) | {
        "creationData": like.settings.get("creationData", {}) | origin,
        "diskSizeGB": like.gib,
    }
    place = _pick(like.settings, "location", "zones", "extendedLocation")
    own = spelling.to_azure(tags)
    return place | {"sku": {"name": like.type}, "tags": own, "properties": properties}


def _read(item: Any, scope: Scope, collection: Collection) -> tuple[str, _Resource]:
    try:
        resource = msgspec.convert(item, _Resource)
    except msgspec.ValidationError as error:
        raise CloudError(f"Azure's {collection} can't be read: {error}", "unanswered") from None
    if not (short := scope.short(resource.id, collection)):
        message = f"Azure gave {resource.id[:300]!r} as one of this subscription's {collection}"
        raise CloudError(message, "unanswered")
    return short, resource


def _disk_state(disk: _Resource) -> DiskState:
    facts = disk.properties
    if disk.managed_by or disk.managed_by_extended or facts.disk_state in _HELD_BY_A_MACHINE:
        return "attached"
    if facts.provisioning_state == "Deleting":
        return "deleting"
    free = (facts.disk_state, facts.provisioning_state) == ("Unattached", "Succeeded")
    return "available" if free and facts.unique_id and parse_time(facts.time_created) else "unready"


def _snapshot_state(facts: _Properties) -> SnapshotState:
    if facts.provisioning_state in ("Failed", "Canceled") or facts.copy_completion_error:
        return "failed"
    # Premium SSD v2 and Ultra are copied after the snapshot has succeeded. Until then, even one
    # with instant access depends on its disk.
    access, percent = facts.snapshot_access_state, facts.completion_percent
    if access == "Unknown":
        copied = percent == 100
    else:
        usable = access in (None, "Available", "AvailableWithInstantAccess")
        copied = usable and percent in (None, 100)
    return "completed" if copied and facts.provisioning_state == "Succeeded" else "pending"


def _manager(disk: _Resource, lower_tags: Mapping[str, str]) -> str:
    if not spelling.is_readable(disk.tags or {}):
        return f"another release of gcd, by its tag {spelling.FORMAT_KEY}"
    if disk.properties.os_type:
        return "a virtual machine, as its system disk"
    return "Azure Site Recovery" if "asr-replicadisk" in lower_tags else ""


def _settings(item: Body, disk: _Resource) -> dict[str, Any]:
    """The parts of the answer that a request for the same disk repeats."""
    tunable = disk.sku is not None and disk.sku.name in _TUNABLE
    properties = _pick(item["properties"], *_PROTECTION, *_FEATURES, *_PERFORMANCE * tunable)
    if tunable:
        properties.pop("tier", None)
        if (disk.properties.max_shares or 1) > 1:
            properties |= _pick(item["properties"], *_WHEN_SHARED)
    origin = item["properties"].get("creationData", {})
    return _pick(item, "location", "zones", "extendedLocation") | {
        "properties": properties,
        "creationData": _pick(origin, "logicalSectorSize", "performancePlus"),
    }


def _pick(source: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: source[name] for name in names if source.get(name) is not None}
