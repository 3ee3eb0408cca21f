"""What a deleted disk comes back as."""

import re
from collections.abc import Sequence

from gcd.core.disks import tags
from gcd.core.disks.model import Remains, Snapshot
from gcd.core.model import keys, kinds
from gcd.core.model.objects import Body, dig

# These tell a provisioner that the volume is its own, or were gcd's notes on the old disk.
_DROPPED_ANNOTATIONS = (
    *("pv.kubernetes.io/provisioned-by", "pv.kubernetes.io/bound-by-controller"),
    *(tags.DELETING_DISK, keys.ORPHANED_SINCE, keys.ORPHANED_PROOF),
)


def source(remains: Remains, snapshots: Sequence[Snapshot]) -> Snapshot | None:
    """The recorded snapshot, or its twin where a retry took two."""
    assert remains.snapshot is not None
    wanted = (remains.disk.id, tags.wait_of(remains.snapshot, remains.cluster), "completed")
    alike = [s for s in snapshots if (s.disk, tags.wait_of(s, remains.cluster), s.state) == wanted]
    return min(alike, key=lambda snapshot: (snapshot.started, snapshot.id), default=None)


def disk_tags(remains: Remains) -> dict[str, str]:
    """Until its volume is made, the disk would look like a stray, so it is kept."""
    earlier = {k: v for k, v in remains.disk.tags.items() if not k.startswith(tags.PREFIX)}
    return earlier | {tags.RESTORED_FROM: remains.disk.id, keys.KEEP: "restored"}


def volume_names(remains: Remains) -> list[str]:
    """In order of preference: the old volume may still be terminating."""
    fallback = "restored-" + re.sub("[^a-z0-9]+", "-", remains.disk.id.lower()).strip("-")
    return [remains.volume_name, fallback] if remains.volume_name else [fallback]


def volume_body(remains: Remains, name: str) -> Body:
    """All but the disk that it stands for."""
    earlier = remains.persistent_volume or {}
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": f"{remains.disk.gib}Gi"}}
    spec = spec | earlier.get("spec", {}) | {"persistentVolumeReclaimPolicy": "Retain"}
    # The claim's name stays, so that nobody else's claim can take the data.
    namespace, _, claim = (remains.claim or f"default/{name}").partition("/")
    spec["claimRef"] = {"namespace": namespace, "name": claim}
    annotations = dig(earlier, "metadata", "annotations") or {}
    metadata = {
        "name": name,
        "labels": dig(earlier, "metadata", "labels") or {},
        "annotations": {k: v for k, v in annotations.items() if k not in _DROPPED_ANNOTATIONS}
        | {tags.RESTORED_FROM: remains.disk.identity},
    }
    return {"apiVersion": "v1", "kind": kinds.VOLUME, "metadata": metadata, "spec": spec}
