"""How Compute Engine's disks and snapshots translate to gcd's terms, and back for a restore."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec

from gcd.cloud.gcp import labels, names
from gcd.cloud.gcp.ownership import manager, ownership
from gcd.cloud.namesakes import MEANT_SOURCE, is_named_after, unless_of_another
from gcd.core.disks.model import Disk, DiskState, Snapshot, SnapshotState
from gcd.core.model.objects import Body, parse_time

_MADE_FOR = "kubernetes.io/created-for/"
_DISK_STATES: dict[str, DiskState] = {"READY": "available", "DELETING": "deleting"}
_SNAPSHOT_STATES: dict[str, SnapshotState] = {"READY": "completed", "FAILED": "failed"}
_COPIED = (
    *("description", "replicaZones", "accessMode", "storagePool"),
    *("enableConfidentialCompute", "physicalBlockSizeBytes"),
)
# Other types report these figures too, but refuse to be given them.
_BALANCED = ("hyperdisk-balanced", "hyperdisk-balanced-high-availability")
_TAKES_IOPS = ("pd-extreme", "hyperdisk-extreme", *_BALANCED)
_TAKES_THROUGHPUT = ("hyperdisk-throughput", "hyperdisk-ml", *_BALANCED)


def disk_of(item: Body, cluster_name: str | None) -> Disk:
    place = _last(item.get("region") or item["zone"])
    volume, claim = _made_for(item.get("description", ""))
    provisioned = is_named_after(item["name"], volume)
    whose = ownership(item.get("labels", {}), cluster_name, for_volume=provisioned)
    uses = (parse_time(item.get(f"last{use}Timestamp")) or 0.0 for use in ("Attach", "Detach"))
    settings = {key: item[key] for key in _COPIED if key in item}
    encryption = item.get("diskEncryptionKey", {})
    if key := encryption.get("kmsKeyName"):
        # An answer names a version of the key, and a request the key itself.
        settings["diskEncryptionKey"] = {"kmsKeyName": key.partition("/cryptoKeyVersions/")[0]}
        if account := encryption.get("kmsKeyServiceAccount"):
            settings["diskEncryptionKey"]["kmsKeyServiceAccount"] = account
    return Disk(
        id=f"{item['name']}@{place}",
        uid=str(item["id"]),
        state="attached" if item.get("users") else _DISK_STATES.get(item["status"], "unready"),
        created=_created(item),
        used_at=max(uses),
        gib=int(item.get("sizeGb", 0)),
        type=_last(item.get("type", "")),
        zone=place,
        iops=int(item.get("provisionedIops", 0)),
        throughput=int(item.get("provisionedThroughput", 0)),
        multi_attach=item.get("accessMode", "").endswith("_MANY"),
        tags=labels.tags_of(item.get("labels", {})),
        clusters=whose.clusters,
        owners=whose.owners,
        shared=whose.shared,
        manager=manager(item, for_volume=bool(volume)),
        made_for_volume=volume,
        made_for_claim=claim,
        settings=settings,
    )


def snapshot_of(item: Body, project: str) -> Snapshot:
    """An unknown state is pending, in which neither the snapshot nor its disk goes."""
    tags = labels.tags_of(item.get("labels", {}))
    state = _SNAPSHOT_STATES.get(item["status"], "pending")
    state = unless_of_another(state, tags.pop(MEANT_SOURCE, ""), str(item.get("sourceDiskId", "")))
    disk = names.id_at(item.get("sourceDisk", ""), project)
    return Snapshot(item["name"], disk, state, _created(item), tags)


def disk_like(like: Disk, project: str) -> dict[str, Any]:
    """What a request for a new disk copies from an old one."""
    body = {
        key: like.settings[key] for key in (*_COPIED, "diskEncryptionKey") if key in like.settings
    }
    body["sizeGb"] = str(like.gib)
    body["type"] = f"projects/{project}/{names.scope(like.zone)}/diskTypes/{like.type}"
    if like.iops and like.type in _TAKES_IOPS:
        body["provisionedIops"] = str(like.iops)
    if like.throughput and like.type in _TAKES_THROUGHPUT:
        body["provisionedThroughput"] = str(like.throughput)
    return body


def _made_for(description: str) -> tuple[str, str]:
    """The volume and the claim that a provisioner noted. Anyone else's description is free text."""
    try:
        notes = msgspec.json.decode(description, type=dict[str, str])
    except msgspec.DecodeError:
        return "", ""
    claim = [notes.get(f"{_MADE_FOR}pvc/{part}", "") for part in ("namespace", "name")]
    return notes.get(f"{_MADE_FOR}pv/name", ""), "/".join(claim) if all(claim) else ""


def _created(item: Mapping[str, Any]) -> float:
    return datetime.fromisoformat(item["creationTimestamp"]).timestamp()


def _last(link: str) -> str:
    return link.rpartition("/")[2]
