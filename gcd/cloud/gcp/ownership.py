"""Whose a disk is, by the labels that GKE and other installers write."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_NAME = "goog-k8s-cluster-name"
_LOCATION = "goog-k8s-cluster-location"
_IDS = ("goog-gke-cluster-id-base32", "cluster-id-gke-io")
_MARK = "kubernetes-io-cluster-"
_NODE = "goog-gke-node"


class Ownership(NamedTuple):
    clusters: tuple[str, ...]
    owners: tuple[str, ...]
    shared: bool


def ownership(
    labels: Mapping[str, str], cluster_name: str | None, *, for_volume: bool
) -> Ownership:
    """A GKE cluster goes by NAME, NAME@LOCATION or its id, whichever `cluster_name` is.

    NAME alone proves no ownership, since each location may have a cluster of that name. Nor does
    any label on a disk that no provisioner made `for_volume`, since nodes' disks and backup tools'
    copies have them too.
    """
    marks = {k.removeprefix(_MARK): v for k, v in labels.items() if k.startswith(_MARK)}
    clusters, owners = set(marks), {name for name, value in marks.items() if value == "owned"}
    ids = sorted({labels[key] for key in _IDS if labels.get(key)})
    name, location = labels.get(_NAME), labels.get(_LOCATION)
    exact = [*ids, f"{name}@{location}"] if name and location else ids
    if len(ids) > 1:
        clusters.update(ids)  # one cluster made it, and another has used it
    elif cluster_name and cluster_name in exact:
        clusters.add(cluster_name)
        owners.add(cluster_name)
    elif name and (name == cluster_name or not exact):
        clusters.add(name)
    elif exact:
        clusters.add(exact[0])
    shared = any(value != "owned" for value in marks.values())
    return Ownership(tuple(sorted(clusters)), tuple(sorted(owners)) if for_volume else (), shared)


def manager(item: Mapping[str, Any], *, for_volume: bool) -> str:
    """What the disk belongs to, if not to a PersistentVolume."""
    labels = item.get("labels", {})
    if _NODE in labels or (not for_volume and ("sourceImage" in item or "licenses" in item)):
        return "a machine, as its boot disk"
    if item.get("asyncPrimaryDisk") or item.get("asyncSecondaryDisks"):
        return "an asynchronous replication"
    return ""
