"""All that is known of one policy's disks: the cloud's last answers, and what gcd saw and wrote."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from gcd.core.disks import tags
from gcd.core.disks.model import DISK, SNAPSHOT, Disk, Snapshot
from gcd.core.disks.storage import DiskReader, Pointer, Storage, Volume, disks_among
from gcd.core.index.owners import Index
from gcd.core.model import keys, kinds
from gcd.core.model.entry import Entry
from gcd.core.model.queries import Unknown
from gcd.core.model.refs import Alone, Ref, Topic
from gcd.core.model.verdict import Attempt, Operation, Verdict
from gcd.policy.volumes import Volumes

# How long the cloud's reads may lag, and a provisioner may take over an ordinary deletion.
SETTLING = 300.0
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


class DiskEntry(Entry, gc=False, eq=False, kw_only=True):
    """A disk, or one of its snapshots."""

    inventory: "Inventory"

    @property
    def policy(self) -> str:
        return self.inventory.policy

    @property
    def enforcers(self) -> list[str]:
        return [self.policy] * self.enforced

    @property
    def enforced(self) -> bool:
        return self.inventory.enforced

    @property
    def appeared_at(self) -> float:
        return 0.0  # its wait's `alive_at` has this


class Inventory:
    def __init__(
        self, policy: str, settings: Volumes, read_disks: DiskReader, index: Index
    ) -> None:
        self.policy = policy
        self.enforced = False
        self.site = Site(settings)
        self.read_disks = read_disks
        self.monthly_cost: Callable[[Disk, Volumes], float | None] = lambda *_: None
        self.storage = Storage()
        self.memories: dict[str, Memory] = {}
        self.denied: dict[Operation, Attempt] = {}  # for all disks at once
        self.unread: set[str] = set()  # a volume has changed since the disk was read
        self.outdated = True  # every disk must be judged again
        self.error = self.snapshot_error = ""
        self.swept_at = 0.0
        self._index = index
        self._disks: dict[str, Disk] = {}
        self._snapshots: dict[str, list[Snapshot]] = {}
        self._written: dict[str, Written] = {}
        self._read_at: dict[str, float] = {}

    @property
    def unwatched(self) -> str:
        """Why the cluster's side is not known, or nothing."""
        for kind in kinds.STORAGE:
            state = self._index.kinds.get(kind)
            if state is not None and state.status == "failing":
                return f"{kind} can't be watched: {state.error}"
            if state is None or state.status != "ready":
                return f"{kind} is still being listed"
        return ""

    @property
    def unknown(self) -> str:
        """Why no disk can be judged now, or nothing."""
        return self.unwatched or self.error or ("" if self.swept_at else "it is not listed yet")

    def key(self, disk: str) -> Alone:
        return Alone(Ref(DISK, "", disk), self.policy)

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

    def read_at(self, disk: str) -> float:
        return self._read_at.get(disk, self.swept_at)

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
