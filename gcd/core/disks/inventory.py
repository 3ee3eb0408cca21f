"""All that is known of one policy's disks: the cloud's last answers, and what gcd saw and wrote."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from gcd.core.disks import tags
from gcd.core.disks.model import DISK, SNAPSHOT, Disk, Snapshot
from gcd.core.disks.storage import DiskReader, Pointer, Storage, Volume, disks_among
from gcd.core.index.owners import Index
from gcd.core.index.polled import SETTLING, Polled, PolledEntry
from gcd.core.model import keys, kinds
from gcd.core.model.entry import Entry
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref, Topic
from gcd.core.model.verdict import Verdict
from gcd.policy.volumes import Volumes

# A standby remembers a volume's end for this long, in case the leader dies before tagging it.
STANDBY_MEMORY = 3600.0


@dataclass
class Site:
    """Where a policy's disks are."""

    settings: Volumes
    cluster: str = ""  # the UID of kube-system
    region: str = ""
    account: str = ""  # read only under `snapshot: false`, where nothing else tells accounts apart


class Departure(msgspec.Struct, frozen=True):
    """The end of a PersistentVolume."""

    volume: Volume  # as last seen
    witnessed: bool  # its deletion came as an event, and not as a gap in a list
    at: float


class Memory(msgspec.Struct, frozen=True):
    """What this process saw of a disk. It outranks the tags, which may lag or be refused."""

    departed: tuple[Departure, ...] = ()  # until the tags say the same
    last_volume: Volume | None = None
    needed_at: float = 0.0
    doubted_until: float = 0.0  # the watch missed a user, and gets time to catch up
    since: float = 0.0
    wait: str = ""


@dataclass
class Written:
    """gcd's own recent writes, which the cloud's reads may not show yet."""

    uid: str = ""  # of the disk that they were made to
    until: float = 0.0
    tags: dict[str, str] = field(default_factory=dict)
    deleted: bool = False
    snapshots: dict[str, Snapshot | None] = field(default_factory=dict)  # None: deleted


class DiskEntry(PolledEntry, gc=False, eq=False, kw_only=True):
    """A disk, or one of its snapshots."""

    inventory: "Inventory"


class Inventory(Polled):
    kind, when_unknown, needed_kinds = DISK, Reason.DISK_UNKNOWN, kinds.STORAGE
    memories: dict[str, Memory]

    def __init__(
        self, policy: str, settings: Volumes, read_disks: DiskReader, index: Index
    ) -> None:
        super().__init__(policy, index)
        self.site = Site(settings)
        self.read_disks = read_disks
        self.monthly_cost: Callable[[Disk, Volumes], float | None] = lambda *_: None
        self.storage = Storage()
        self.snapshot_error = ""
        self._disks: dict[str, Disk] = {}
        self._snapshots: dict[str, list[Snapshot]] = {}
        self._written: dict[str, Written] = {}

    def ids(self) -> set[str]:
        return {*self._disks, *self._snapshots, *self.storage.disks()}

    def members(self, disk: Ref, shown: Verdict | None) -> list[Entry]:
        """A disk and its snapshots. `shown` is its verdict so far."""
        if self.unknown:
            refs = [disk] * (shown is not None and shown.policy == self.policy)
        else:
            snapshots = self.snapshots(disk.name)
            listed = () if isinstance(snapshots, Unknown) else snapshots
            # A disk that the last read lacks may be newer than that, or another region's.
            unsure = shown.policy != self.policy if shown else disk.name in self.unread
            here = disk.name in self._disks or (self.storage.volumes_of(disk.name) and not unsure)
            refs = [disk] * bool(here) + [Ref(SNAPSHOT, "", each.id) for each in listed]
        return [DiskEntry(ref, ref.name, "", inventory=self) for ref in refs]

    def disk(self, name: str) -> Disk | None:
        disk, written = self._disks.get(name), self._recent(name)
        if disk is None or written is None or written.uid != disk.uid:
            return disk
        own = dict(written.tags)
        # Never hide an opt-out that somebody else has just set.
        if tags.opt_out(disk.tags) or not tags.opt_out(own):
            own.pop(keys.KEEP, None)
        return replace(
            disk, tags=disk.tags | own, state="deleting" if written.deleted else disk.state
        )

    def snapshots(self, disk: str) -> Sequence[Snapshot] | Unknown:
        """Oldest first."""
        if self.snapshot_error:
            return Unknown(self.snapshot_error)
        own = written.snapshots if (written := self._recent(disk)) else {}
        known = own | {each.id: each for each in self._snapshots.get(disk, ())}
        found = [each for name, each in known.items() if each and own.get(name, each)]
        return sorted(found, key=lambda snapshot: (snapshot.started, snapshot.id))

    def put_disks(self, asked: Collection[str] | None, found: Iterable[Disk], at: float) -> None:
        """Take in a list of these disks, or with None, of all. It began `at`."""
        if asked is None:
            self._disks, self._read_at, self.swept_at = {}, {}, at
            self._written = {k: v for k, v in self._written.items() if v.until > at}
        for name in asked or ():
            self._disks.pop(name, None)
            self._read_at[name] = at
        self._disks.update((disk.id, disk) for disk in found)

    def put_snapshots(self, asked: Collection[str] | None, found: Iterable[Snapshot]) -> None:
        self.snapshot_error = ""
        for name in list(self._snapshots) if asked is None else asked:
            self._snapshots.pop(name, None)
        for snapshot in found:
            self._snapshots.setdefault(snapshot.disk, []).append(snapshot)

    def put_pointer(self, pointer: Pointer, now: float) -> None:
        earlier = self.storage.put(pointer)
        if earlier != pointer:
            self._changed((*pointer.keys, *(earlier.keys if earlier else ())))
        if (
            isinstance(earlier, Volume)
            and isinstance(pointer, Volume)
            and earlier.uid != pointer.uid
        ):
            self._saw_go(Departure(earlier, False, now))

    def remove_pointer(self, ref: Ref, now: float, *, witnessed: bool) -> None:
        if pointer := self.storage.remove(ref):
            self._changed(pointer.keys)
        if isinstance(pointer, Volume):
            self._saw_go(Departure(pointer, witnessed, now))

    def wrote(self, disk: str, now: float, uid: str = "") -> Written:
        """The place to note a write that has just been made."""
        written = self._written[disk] = self._recent(disk) or Written()
        if uid and uid != written.uid:
            written.uid, written.tags, written.deleted = uid, {}, False
        written.until = now + SETTLING
        return written

    def forget_all_but(self, disks: Collection[str], now: float) -> None:
        for disk in self.memories.keys() - disks:
            ends = self.memories.pop(disk).departed
            if recent := tuple(each for each in ends if each.at > now - STANDBY_MEMORY):
                self.memories[disk] = Memory(recent, recent[-1].volume)

    def _changed(self, pointed_at: Sequence[Topic]) -> None:
        self.unread.update(disks_among(pointed_at))
        self._index.revision += 1
        for topic in pointed_at:
            self._index.wakeups.announce(topic)

    def _saw_go(self, departure: Departure) -> None:
        if disk := departure.volume.disk:
            memory = self.memories.get(disk, Memory())
            departed = (*memory.departed, departure)
            self.memories[disk] = replace(memory, departed=departed, last_volume=departure.volume)

    def _recent(self, disk: str) -> Written | None:
        """A write stands until a read that began long enough after it."""
        written = self._written.get(disk)
        return written if written is not None and self.read_at(disk) < written.until else None
