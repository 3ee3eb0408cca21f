"""How EC2's answers, its tags and EBS PersistentVolumes translate to gcd's terms."""

import re
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import msgspec

from gcd.cloud.aws.tag_lists import tags_in
from gcd.core.disks.model import Disk, DiskState, Snapshot, SnapshotState
from gcd.core.disks.storage import DiskReader
from gcd.core.model.objects import Body, dig
from gcd.policy.volumes import Volumes

DRIVERS = ("ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com")

_ID = re.compile(r"vol-[0-9a-f]{8,32}")
_HANDLE = re.compile(rf"(?:aws://[^/]*/)?({_ID.pattern})")
_CLUSTER = "kubernetes.io/cluster/"
_CLUSTER_NAMES = ("KubernetesCluster", "ebs.csi.aws.com/cluster-name", "eks:eks-cluster-name")
_MADE_FOR = "kubernetes.io/created-for/"
# These disks carry the cluster's tag, never have a PersistentVolume, and are at times detached.
_MANAGERS = {"k8s.io/etcd/": "etcd", "aws:cloudformation:": "a CloudFormation stack"}
_DISK_STATES: dict[str, DiskState] = {
    "available": "available",
    "in-use": "attached",
    "deleting": "deleting",
}
_SNAPSHOT_STATES: dict[str, SnapshotState] = {"completed": "completed", "pending": "pending"}


def disk_reader(settings: Volumes) -> DiskReader:
    return disks_in


def disks_in(spec: Body, labels: Mapping[str, str]) -> tuple[str, tuple[str, ...]]:
    handle = dig(spec, "awsElasticBlockStore", "volumeID")
    if dig(spec, "csi", "driver") in DRIVERS:
        handle = dig(spec, "csi", "volumeHandle")
    match = _HANDLE.fullmatch(handle or "")
    # A driver under another name may use a disk too.
    source = {key: value for key, value in spec.items() if key != "claimRef"}
    mentioned = _ID.findall(msgspec.json.encode(source).decode())
    return match[1] if match else "", tuple(dict.fromkeys(mentioned))


def volume_spec(disk: Disk, earlier: Body) -> Body:
    spec = deepcopy(earlier)
    if "awsElasticBlockStore" in spec:
        spec["awsElasticBlockStore"]["volumeID"] = f"aws://{disk.zone}/{disk.id}"
    else:
        auto_mode = "eks:eks-cluster-name" in disk.tags
        spec.setdefault("csi", {"driver": DRIVERS[auto_mode]})["volumeHandle"] = disk.id
    zone = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [disk.zone]}
    spec.setdefault(
        "nodeAffinity", {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}}
    )
    return spec


def disk_of(item: dict[str, Any]) -> Disk:
    tags = tags_in(item)
    marks = {k.removeprefix(_CLUSTER): v for k, v in tags.items() if k.startswith(_CLUSTER)}
    state = _DISK_STATES.get(item["State"], "unready")
    if any(each.get("State") != "detached" for each in item.get("Attachments", ())):
        state = "attached"
    claim = [tags.get(f"{_MADE_FOR}pvc/{part}", "") for part in ("namespace", "name")]
    managers = (who for start, who in _MANAGERS.items() for key in tags if key.startswith(start))
    return Disk(
        id=item["VolumeId"],
        state=state,
        created=item["CreateTime"].timestamp(),
        gib=item["Size"],
        type=item.get("VolumeType", ""),
        zone=item.get("AvailabilityZone", ""),
        iops=item.get("Iops", 0),
        throughput=item.get("Throughput", 0),
        multi_attach=item.get("MultiAttachEnabled", False),
        tags=tags,
        clusters=tuple(sorted({*marks, *(tags[key] for key in _CLUSTER_NAMES if key in tags)})),
        owners=tuple(name for name, value in marks.items() if value == "owned"),
        shared=any(value != "owned" for value in marks.values()),
        manager=next(managers, _operator(item)),
        made_for_volume=tags.get(f"{_MADE_FOR}pv/name") or tags.get("CSIVolumeName", ""),
        made_for_claim="/".join(claim) if all(claim) else "",
    )


def snapshot_of(item: dict[str, Any]) -> Snapshot:
    state = _SNAPSHOT_STATES.get(item["State"], "failed")
    started = item["StartTime"].timestamp()
    return Snapshot(item["SnapshotId"], item.get("VolumeId", ""), state, started, tags_in(item))


def _operator(item: dict[str, Any]) -> str:
    """The AWS service that manages it, as EKS Auto Mode does its nodes' own disks."""
    operator = item.get("Operator", {})
    return (operator.get("Principal") or "an AWS service") if operator.get("Managed") else ""
