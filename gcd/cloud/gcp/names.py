"""How Compute Engine and PersistentVolumes name a disk. gcd's own id for one is NAME@PLACE."""

import re
from collections.abc import Mapping
from copy import deepcopy
from functools import partial

import msgspec

from gcd.core.disks.model import Disk
from gcd.core.disks.storage import DiskReader
from gcd.core.model.objects import Body, dig
from gcd.policy.volumes import Volumes

DRIVER = "pd.csi.storage.gke.io"

NAME = re.compile(r"[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?")
_REGION = r"[a-z][-a-z]*[0-9]+"
_ZONE = re.compile(rf"({_REGION})-[a-z0-9]*[a-z]")
_PLACE = rf"zones/(?P<zone>{_ZONE.pattern})|regions/(?P<region>{_REGION})"
_PATH = re.compile(rf"projects/(?P<project>[^/]+)/(?:{_PLACE})/disks/(?P<name>{NAME.pattern})")
_MENTION = re.compile(rf"/disks/({NAME.pattern})")
# In the order in which Kubernetes reads them, when it hands an in-tree volume to the driver.
_ZONE_LABELS = ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone")
_DRIVERS_OWN_PROJECT = "UNSPECIFIED"


def is_regional(place: str) -> bool:
    return not _ZONE.fullmatch(place)


def region_of(place: str) -> str:
    zone = _ZONE.fullmatch(place)
    return zone[1] if zone else place


def scope(place: str) -> str:
    return f"regions/{place}" if is_regional(place) else f"zones/{place}"


def path_of(disk: str) -> str:
    """Below its project."""
    name, _, place = disk.partition("@")
    return f"{scope(place)}/disks/{name}"


def id_at(link: str, *projects: str) -> str:
    """The disk at a URL or a handle. Nothing if it is in another project, or its place is open."""
    found = _PATH.fullmatch(re.sub(r"^https?://[^/]+/compute/[^/]+/", "", link))
    if not found or found["project"] not in projects:
        return ""
    return f"{found['name']}@{found['zone'] or found['region']}"


def disk_reader(settings: Volumes) -> DiskReader:
    return partial(_disks_in, settings.project or "")


def _disks_in(project: str, spec: Body, labels: Mapping[str, str]) -> tuple[str, tuple[str, ...]]:
    handle = dig(spec, "csi", "volumeHandle") or ""
    own = ""
    if in_tree := dig(spec, "gcePersistentDisk", "pdName"):
        handle = f"projects/{project}/{_scope_in(labels)}/disks/{in_tree}"
    if in_tree or dig(spec, "csi", "driver") == DRIVER:
        own = id_at(handle, project, _DRIVERS_OWN_PROJECT)
    if own:
        return own, (own,)
    # A driver under another name may use a disk too.
    source = {key: value for key, value in spec.items() if key != "claimRef"}
    names = [handle.rpartition("/")[2], *_MENTION.findall(msgspec.json.encode(source).decode())]
    return "", tuple(f"{name}@" for name in dict.fromkeys(names) if NAME.fullmatch(name))


def _scope_in(labels: Mapping[str, str]) -> str:
    """Two zones mean a regional disk."""
    zones = next(filter(None, map(labels.get, _ZONE_LABELS)), "").split("__")
    if len(zones) == 1:
        return f"zones/{zones[0]}"
    regions = set(map(region_of, zones))
    return f"regions/{regions.pop()}" if len(regions) == 1 else ""


def volume_spec(project: str, disk: Disk, earlier: Body) -> Body:
    spec = deepcopy(earlier)
    if "gcePersistentDisk" in spec:
        spec["gcePersistentDisk"]["pdName"] = disk.id.partition("@")[0]
    else:
        handle = f"projects/{project}/{path_of(disk.id)}"
        spec.setdefault("csi", {"driver": DRIVER})["volumeHandle"] = handle
    replicas = [link.rpartition("/")[2] for link in disk.settings.get("replicaZones", ())]
    zones = {"key": _ZONE_LABELS[1], "operator": "In", "values": replicas or [disk.zone]}
    spec.setdefault(
        "nodeAffinity", {"required": {"nodeSelectorTerms": [{"matchExpressions": [zones]}]}}
    )
    return spec
