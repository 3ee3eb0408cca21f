"""A disk's past, put together from its volumes, this process's memory and its tags."""

from msgspec.structs import replace

from gcd.core.disks import tags
from gcd.core.disks.inventory import Memory, Site
from gcd.core.disks.model import Disk, anywhere
from gcd.core.disks.storage import Volume
from gcd.core.disks.tags import Record, Unreadable
from gcd.core.model import keys
from gcd.core.model.marks import CLOCK_SKEW
from gcd.core.model.objects import LATEST, format_time
from gcd.core.model.refs import Topic
from gcd.policy.volumes import DiskClass

# A provisioner makes a volume this soon after its disk. A later one may be a copy from elsewhere.
PROVISIONING = 600.0


def is_namesake(disk: Disk, volume: Volume) -> bool:
    """Whether a disk is younger than a volume that names it, and so may hold other data."""
    return bool(disk.uid) and disk.created > volume.created + CLOCK_SKEW


class History:
    def __init__(self, disk: Disk, volumes: list[Volume], memory: Memory, site: Site) -> None:
        self._disk, self._cluster = disk, site.cluster
        self.present = [volume for volume in volumes if volume.disk == disk.id]
        uids = {volume.uid for volume in self.present}
        departed = (each for each in memory.departed if not is_namesake(disk, each.volume))
        self.departed = [each for each in departed if each.volume.uid not in uids]
        self._known = [*self.present, *(each.volume for each in self.departed)]
        strangers = [volume for volume in volumes if volume.disk != disk.id]
        self.keepers = [volume for volume in (*self._known, *strangers) if volume.keep]

        self._volumes_kept_until = min(
            max((volume.kept_until for volume in (*self._known, *strangers)), default=0.0), LATEST
        )
        self.kept_until = max(self._volumes_kept_until, keys.kept_until(disk.tags))
        stored = tags.read_record(disk.tags, site.cluster)
        self.tagged = stored is not None
        self.unreadable = isinstance(stored, Unreadable)
        self.copied_from = None
        if isinstance(stored, Record) and stored.disk != disk.identity:
            self.copied_from = stored.disk
        self.stored = (
            stored if isinstance(stored, Record) and stored.disk == disk.identity else None
        )

        latest = self.present or self._known
        if latest:
            reclaim = "Delete" if all(v.reclaim == "Delete" for v in latest) else "Retain"
            witnessed = not self.present and all(each.witnessed for each in self.departed)
            self.record = Record(disk.identity, latest[-1].uid, reclaim, witnessed)
        else:
            self.record = replace(self.stored, wait="") if self.stored else Record(disk.identity)
        # Another replica may have seen what this one missed in a gap of its watch.
        seen_going = {each.volume.uid for each in self.departed if self.record.witnessed}
        missed = None if self.present else self.stored
        if missed and missed.reclaim == "Retain" and missed.volume not in seen_going:
            witnessed = missed.witnessed and self.record.witnessed
            self.record = replace(missed, witnessed=witnessed, wait="")
        # Nothing is known of what another driver wants done with the disk.
        if strangers and self.record.volume:
            self.record = replace(self.record, reclaim="Retain")
        own = disk.tags if self.stored else {}
        name, claim = (latest[-1].ref.name, latest[-1].claim) if latest else ("", "")
        self.volume_name = name or own.get(tags.VOLUME) or disk.made_for_volume
        self.claim = claim or own.get(tags.CLAIM) or disk.made_for_claim
        named = site.settings.cluster_name
        # Its tag also tells `gcd sweep` which kube-system went with this cluster's name.
        self._made_here = (named is None or disk.clusters == (named,)) and self._was_made_here()
        self.cluster_name = disk.clusters[0] if self._made_here else site.settings.cluster_name

    def _was_made_here(self) -> bool:
        """Whether the driver made this disk for a volume here. If so, its cluster tag is ours."""
        disk = self._disk
        if len(disk.clusters) != 1 or not self.record.volume:
            return False
        return tags.made_here_tag(disk, self._cluster).items() <= disk.tags.items() or (
            tags.MADE_HERE not in disk.tags
            and any(
                volume.ref.name == disk.made_for_volume
                and -CLOCK_SKEW <= volume.created - disk.created <= PROVISIONING
                for volume in self._known
            )
        )

    @property
    def disk_class(self) -> DiskClass:
        if not self.record.volume:
            return "stray"
        return "released" if self.record.reclaim == "Delete" else "retained"

    def pointers(self) -> tuple[Topic, ...]:
        """The keys of every claim or attachment that may mean this disk."""
        disk = self._disk
        names = {self.volume_name, disk.made_for_volume, *(v.ref.name for v in self._known)}
        claims = {self.claim, disk.made_for_claim, *(v.claim for v in self._known)}
        found = [
            ("disk", disk.id),
            ("disk", anywhere(disk.id)),
            *(("volume", name) for name in names),
        ]
        found += [("unbound-claim", claim[: tags.LONGEST_VALUE]) for claim in claims]
        found += [("claim-uid", volume.claim_uid) for volume in self.present]
        return tuple(Topic(*key) for key in dict.fromkeys(found) if key[1])

    @property
    def writable(self) -> bool:
        """A copied record gives way only to a volume that is in use here."""
        if any(is_namesake(self._disk, volume) for volume in self.present):
            return False  # a record would make it that volume's, once the volume is gone
        in_use = any(not volume.released for volume in self.present)
        return not self.unreadable and (self.copied_from is None or in_use)

    @property
    def waited_before(self) -> bool:
        return bool(self.stored and self.stored.wait)

    def missing_tags(self, since: float, wait: str, *, needed: bool) -> dict[str, str]:
        wanted = self._keep_tag()
        if (until := self._volumes_kept_until) > keys.kept_until(self._disk.tags):
            wanted[keys.KEEP_UNTIL] = format_time(until)  # so that it outlasts the volume
        released = any(volume.released for volume in self.present)
        noted = wait or (tags.INTERRUPTED if released and (needed or self.waited_before) else "")
        if self.writable and (self.record.volume or self.stored or wait):
            wanted |= tags.record_tag(replace(self.record, wait=noted), self._cluster)
            wanted[keys.ORPHANED_SINCE] = format_time(since) if wait else ""
            if self._made_here:
                wanted |= tags.made_here_tag(self._disk, self._cluster)
            if self._known:
                wanted[tags.VOLUME] = self.volume_name
                wanted[tags.CLAIM] = self.claim[: tags.LONGEST_VALUE]
        # Two clusters would overwrite each other's names for ever.
        if tags.other_clusters(self._disk.tags, self._cluster):
            wanted = {k: v for k, v in wanted.items() if k not in (tags.VOLUME, tags.CLAIM)}
        return {k: v for k, v in wanted.items() if self._disk.tags.get(k, "") != v}

    def _keep_tag(self) -> dict[str, str]:
        """Copy a volume's opt-out to its disk. Only that same volume can take it back."""
        current = self._disk.tags.get(keys.KEEP, "false")
        sure = [*self.present, *(each.volume for each in self.departed if each.witnessed)]
        copied = any(current == tags.KEPT_BY + volume.uid for volume in sure)
        if not self.keepers:
            return {keys.KEEP: "false"} if copied else {}
        if copied or not tags.opt_out({keys.KEEP: current}):
            alone = len(self.keepers) == 1
            return {keys.KEEP: tags.KEPT_BY + self.keepers[0].uid if alone else "true"}
        return {}
