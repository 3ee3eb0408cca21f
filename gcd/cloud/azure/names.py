"""Azure's resource ids, and how PersistentVolumes use them.

gcd calls a disk or a snapshot NAME@GROUP, in lower case: Azure ignores the case of both, and
changes it between answers.
"""

import re
from collections.abc import Mapping
from copy import deepcopy
from typing import Literal

import msgspec

from gcd.core.disks.model import Disk
from gcd.core.disks.storage import DiskReader
from gcd.core.model.objects import Body, dig
from gcd.policy.volumes import Volumes

DRIVER = "disk.csi.azure.com"

Collection = Literal["disks", "snapshots"]

_NAME = r"\w[-\w.]{0,254}"
_ID = re.compile(
    r"/subscriptions/([-0-9a-f]{36})/resourcegroups/([-\w.()]{1,90})"
    rf"/providers/microsoft\.compute/(disks|snapshots)/({_NAME})"
)
_MENTION = re.compile(rf"{_ID.pattern}|/disks/+({_NAME})")
# Such disks can't be attached with the driver's default, which is a host cache.
_UNCACHED = ("UltraSSD_LRS", "PremiumV2_LRS")


class Scope:
    """The subscription and the resource groups of one policy."""

    def __init__(self, settings: Volumes) -> None:
        self.subscription = (settings.subscription or "").lower()
        self.groups = sorted({group.lower() for group in settings.resource_groups or ()})

    def has(self, disk: str) -> bool:
        name, _, group = disk.partition("@")
        return group in self.groups and bool(re.fullmatch(_NAME, name))

    def short(self, resource_id: str, collection: Collection) -> str:
        """NAME@GROUP, or nothing for any other sort of resource or another subscription's."""
        match = _ID.fullmatch(resource_id.lower())
        ours = match and (match[1], match[3]) == (self.subscription, collection)
        return f"{match[4]}@{match[2]}" if match and ours else ""

    def group_id(self, group: str) -> str:
        return f"/subscriptions/{self.subscription}/resourceGroups/{group}"

    def collection_id(self, group: str, collection: Collection) -> str:
        return f"{self.group_id(group)}/providers/Microsoft.Compute/{collection}"

    def resource_id(self, short: str, collection: Collection) -> str:
        return f"{self.collection_id(group_of(short), collection)}/{name_of(short)}"

    def disks_in(self, spec: Body, labels: Mapping[str, str]) -> tuple[str, tuple[str, ...]]:
        """A `DiskReader`. A volume whose disk is elsewhere stands for none, and keeps namesakes."""
        handle = dig(spec, "azureDisk", "diskURI") or ""
        if dig(spec, "csi", "driver") == DRIVER:
            handle = dig(spec, "csi", "volumeHandle") or ""
        own = self._own(handle)
        # A driver under another name may use a disk too.
        source = {key: value for key, value in spec.items() if key != "claimRef"}
        mentioned = [
            self._own(match[0]) or f"{match[4] or match[5]}@"
            for match in _MENTION.finditer(msgspec.json.encode(source).decode().lower())
        ]
        for text in (handle.strip("/ ").rpartition("/")[2], dig(spec, "azureDisk", "diskName")):
            if text and text.lower() != name_of(own):
                mentioned.append(f"{text.lower()}@")
        return own, tuple(dict.fromkeys(mentioned))

    def volume_spec(self, disk: Disk, earlier: Body) -> Body:
        spec, handle = deepcopy(earlier), self.resource_id(disk.id, "disks")
        if "azureDisk" in spec:
            spec["azureDisk"] |= {"diskURI": handle, "diskName": name_of(disk.id)}
        else:
            source: Body = {"driver": DRIVER}
            if disk.type in _UNCACHED or disk.multi_attach:
                source["volumeAttributes"] = {"cachingMode": "None"}
            spec.setdefault("csi", source)["volumeHandle"] = handle
        zonal = disk.settings.get("zones")
        key = f"topology.{DRIVER}/zone" if zonal else "topology.kubernetes.io/region"
        place = {"key": key, "operator": "In", "values": [disk.zone]}
        spec.setdefault(
            "nodeAffinity", {"required": {"nodeSelectorTerms": [{"matchExpressions": [place]}]}}
        )
        return spec

    def _own(self, resource_id: str) -> str:
        disk = self.short(resource_id, "disks")
        return disk if self.has(disk) else ""


def disk_reader(settings: Volumes) -> DiskReader:
    return Scope(settings).disks_in


def name_of(short: str) -> str:
    return short.partition("@")[0]


def group_of(short: str) -> str:
    return short.partition("@")[2]
