"""What a decision about one disk is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gcd.core.disks.model import Disk, Snapshot
from gcd.core.disks.storage import Key, Storage, Volume
from gcd.core.entry import Finding
from gcd.core.facts import Unknown
from gcd.core.verdict import Operation
from gcd.policy.volumes import DiskClass, Volumes


@dataclass(frozen=True)
class Site:
    settings: Volumes
    cluster: str  # the UID of kube-system
    region: str
    account: str = ""  # read only under `snapshot: false`, where nothing else tells accounts apart


@dataclass(frozen=True)
class Departure:
    volume: Volume  # as last seen
    witnessed: bool  # its deletion came as an event, and not as a gap in a list
    at: float


@dataclass
class Memory:
    """What this process saw of a disk. It outranks the tags, which may lag or be refused."""

    departed: list[Departure] = field(default_factory=list)  # until the tags say the same
    last_volume: Volume | None = None
    needed_at: float = 0.0
    doubted_until: float = 0.0  # the watch missed a user, and gets time to catch up
    since: float = 0.0
    wait: str = ""

    def learn(self, judgement: "Judgement", now: float) -> None:
        if judgement.needed:
            self.needed_at, self.since, self.wait = now, 0.0, ""
        elif judgement.wait:
            self.since, self.wait = judgement.since, judgement.wait
        if judgement.recorded:
            self.departed = []

    def saw_go(self, departure: Departure) -> None:
        self.departed.append(departure)
        self.last_volume = departure.volume


@dataclass(frozen=True)
class Case:
    id: str
    disk: Disk | Unknown | None
    snapshots: Sequence[Snapshot] | Unknown
    storage: Storage | Unknown
    memory: Memory
    owned: Finding | Unknown | None = None  # by way of its PersistentVolume


@dataclass
class Judgement:
    finding: Finding | None = None  # None for a disk that is in ordinary use, or not this cluster's
    step: Operation | None = None  # the next write
    tags: dict[str, str] = field(default_factory=dict)  # for the disk, or for its new snapshot
    disk_class: DiskClass | None = None
    volume: Volume | None = None
    volume_name: str = ""
    claim: str = ""
    snapshot: Snapshot | None = None
    needed: bool = False  # any wait starts again
    since: float = 0.0
    wait: str = ""  # names this one stretch of being garbage
    began: float = 0.0  # the latest time at which it is known not to have been garbage
    pending: bool = False
    recorded: bool = False  # the tags hold all that is known
    poll: bool = False  # it waits for a change in the cloud, which sends no events
    recheck_at: float | None = None
    keys: tuple[Key, ...] = ()  # a change under any of these may change it
