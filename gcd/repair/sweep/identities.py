"""Which UIDs of kube-system were a dead cluster's. gcd's tags name a cluster by that alone."""

import re
from collections.abc import Collection, Iterable, Mapping

from gcd.cloud.aws.clusters import Node
from gcd.core.balancers.tags import FOLLOWS
from gcd.core.disks import tags
from gcd.core.disks.model import Disk
from gcd.core.model import keys
from gcd.core.model.marks import digest

_NAMING = (keys.ORPHANED_PROOF, FOLLOWS, tags.SNAPSHOT)


def stand_in(name: str) -> str:
    """The UID under which every sweep of this name tags what gcd has no record of."""
    return f"sweep-{digest([name])}"


def tied_to(name: str, disks: Iterable[Disk]) -> set[str]:
    """The UIDs whose own driver made disks with this name, and with no other.

    A record alone is no tie: a live cluster may have adopted the disk.
    """
    names: dict[str, set[str]] = {}
    for disk in disks:
        for uid in named_in(disk.tags):
            if tags.made_here_tag(disk, uid).items() <= disk.tags.items():
                names.setdefault(uid, set()).update(disk.clusters)
    return {uid for uid, own in names.items() if own == {name}}


def alive(disks: Iterable[Disk], nodes: Iterable[Node]) -> set[str]:
    """The UIDs that have a record on a disk which some cluster's node holds."""
    held = {disk for node in nodes for disk in node.disks}
    return {uid for disk in disks if disk.id in held for uid in tags.other_clusters(disk.tags, "")}


def named_in(own: Mapping[str, str]) -> list[str]:
    """Every UID that gcd's tags on one resource name."""
    found = (re.search(r" cluster=(\S+)", own.get(key, "")) for key in _NAMING)
    return sorted({*tags.other_clusters(own, ""), *(match[1] for match in found if match)})


def judged_as(own: Mapping[str, str], name: str, dead: Collection[str]) -> str:
    """The UID to judge a resource under. The guards keep it if its tags name any other."""
    return next((uid for uid in named_in(own) if uid in dead), stand_in(name))
