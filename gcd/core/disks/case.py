"""One disk as a decision sees it: the cloud's side, the cluster's side, and its past."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

from gcd.core.disks import tags
from gcd.core.disks.history import History
from gcd.core.disks.inventory import DiskEntry, Memory
from gcd.core.disks.model import DISK, Snapshot
from gcd.core.facts import Inquiry
from gcd.core.model import keys
from gcd.core.model.entry import Entry
from gcd.core.model.marks import CLOCK_SKEW, digest
from gcd.core.model.objects import parse_time
from gcd.core.model.queries import Unknown
from gcd.core.model.refs import Topic, is_polled
from gcd.core.model.stamps import read_stamps
from gcd.core.model.verdict import Action, Operation
from gcd.policy.volumes import DiskClass

DAY = 86400.0


class Case:
    """The disk that an inquiry's cascade is about. `disk` is None if the cloud lacks it."""

    def __init__(self, inquiry: Inquiry) -> None:
        key = inquiry.cascade.owner
        assert is_polled(key)
        self.inventory = inventory = cast(DiskEntry, inquiry.cascade.members[0]).inventory
        self.id, self.now = key.subject.name, inquiry.now
        self.site, self.storage = inventory.site, inventory.storage
        self.disk = disk = inventory.disk(self.id)
        instance = inquiry.rules.config.instance.name
        self.warning = read_stamps(disk.tags, instance, self.id).warning if disk else None
        self.snapshots = inventory.snapshots(self.id)
        self.memory = inventory.memories.get(self.id, Memory())
        # While the disk is there, a volume of another driver that mentions it counts too.
        self.volumes = [v for v in self.storage.volumes_of(self.id) if disk or v.disk == self.id]
        self.volume = volume = self.volumes[0] if self.volumes else None
        self.history = history = (
            History(disk, self.volumes, self.memory, self.site) if disk else None
        )
        self.disk_class: DiskClass = "stray"
        self.volume_name = self.claim = ""
        self.pointers: tuple[Topic, ...] = ()  # the keys of whatever may mean this disk
        if history:
            self.disk_class, self.pointers = history.disk_class, history.pointers()
            self.volume_name, self.claim = history.volume_name, history.claim
        elif volume:
            self.disk_class = "released" if volume.reclaim == "Delete" else "retained"
            self.volume_name, self.claim = volume.ref.name, volume.claim
            names = {"disk": self.id, "volume": self.volume_name, "claim-uid": volume.claim_uid}
            self.pointers = tuple(Topic(*name) for name in names.items())

    @property
    def is_known_here(self) -> bool:
        """Whether a volume or a tag ties it to this cluster at all."""
        if self.volumes or self.disk is None or self.history is None:
            return bool(self.volumes)
        named = self.site.settings.cluster_name in self.disk.clusters
        return bool(self.history.record.volume) or self.history.tagged or named

    @property
    def is_collected(self) -> bool:
        return self.disk_class in self.site.settings.collect

    @property
    def intent(self) -> str:
        """The note that gcd puts on the volume before it deletes the disk."""
        release = self.volume.release if self.volume else ""
        return tags.deleting_disk(self.site.region, self.id, release, self.site.account)

    @property
    def snapshots_last(self) -> float:
        """For how long a snapshot lets its disk go. An older one would expire too soon after."""
        return max(DAY, self.site.settings.keep_snapshots / 2)

    @cached_property
    def wait(self) -> tuple[float, str]:
        """When this stretch of being garbage began, and a name for it that tags can carry."""
        assert self.disk is not None and self.history is not None
        memory, volume, history = self.memory, self.volume, self.history
        record, now = history.record, self.now
        basis = (
            self.disk.identity,
            record.volume,
            record.reclaim,
            volume.release if volume else "",
        )

        def name(since: float) -> str:
            return digest(basis, [str(math.ceil(since))])

        marked = parse_time(self.disk.tags.get(keys.ORPHANED_SINCE)) or 0.0
        stands = history.stored is not None and history.stored.wait == name(marked)
        # A use between two reads voids the wait, and with it a snapshot that lacks those writes.
        used_at = self.disk.used_at
        if memory.wait == name(memory.since) and used_at <= memory.since:
            since = memory.since
        elif stands and max(memory.needed_at, used_at) < marked <= now + CLOCK_SKEW:
            since = marked
        elif volume and volume.released_at and not (memory.needed_at or history.waited_before):
            # Times are cut to whole seconds, and rounding up never shortens a wait.
            since = min(max(volume.released_at, used_at) + 1, math.ceil(now))
        else:
            since = math.ceil(now)
        return since, name(since)

    def snapshot(self, name: str) -> Snapshot | None:
        return next((each for each in self._listed if each.id == name), None)

    def snapshots_of(self, wait: str | None = None) -> list[Snapshot]:
        """Those that this cluster's gcd took, for one wait or for any. Oldest first."""
        taken = ((each, tags.wait_of(each, self.site.cluster)) for each in self._listed)
        return [each for each, own in taken if own and wait in (None, own)]

    def action(self, operation: Operation, rests_on: object = None, **fields: Any) -> Action:
        """A write that holds only while the volume, and what it `rests_on`, stay as they are."""
        volume = self.volume and (self.volume.uid, self.volume.version)
        uid = self.disk.uid if self.disk else ""
        basis = operation, uid, volume, fields.get("tags"), rests_on
        return Action(operation, basis=basis, cloud_uid=uid, **fields)

    def details(self) -> dict[str, Any]:
        """For `plan -o json` and the status page."""
        disk, settings = self.disk, self.site.settings
        return {
            "class": self.disk_class,
            "lastClaim": self.claim or None,
            "persistentVolume": self.volume_name or None,
            "ageSeconds": disk and max(0, int(self.now - disk.created)),
            "gib": disk and disk.gib,
            "monthlyCost": disk and self.inventory.monthly_cost(disk, settings),
            "currency": settings.currency,
            "type": disk and disk.type,
            "zone": disk and disk.zone,
            "snapshot": None,
        }

    @property
    def _listed(self) -> Sequence[Snapshot]:
        return () if isinstance(self.snapshots, Unknown) else self.snapshots


def disk_case(entry: Entry, inquiry: Inquiry) -> Case | None:
    """The case of an entry that is a disk."""
    is_disk = isinstance(entry, DiskEntry) and entry.ref.kind == DISK
    return inquiry.in_index.helper(Case) if is_disk else None
