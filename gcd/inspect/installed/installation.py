"""One installed gcd, as the cluster shows it: does it run, with which config, in which state?"""

from dataclasses import dataclass, field
from enum import StrEnum

from gcd.core.model.bulletin import HEARTBEAT, Bulletin
from gcd.core.model.home import Home
from gcd.core.model.state import State
from gcd.policy.schema import Config

# Two heartbeats may be late before a daemon counts as stopped.
SILENT_FOR = 2.5 * HEARTBEAT


class Presence(StrEnum):
    RUNNING = "running"
    NO_LEADER = "no-leader"  # some replica runs, and none may write
    STOPPED = "stopped"
    BETWEEN_RUNS = "between-runs"  # the last run was one of --once
    UNKNOWN = "unknown"  # in report mode it leaves no trace


@dataclass(frozen=True)
class Lease:
    holder: str = ""
    renewed: float = 0.0
    seconds: float = 0.0
    readable: bool = True


@dataclass(frozen=True)
class Installation:
    home: Home
    now: float  # by the API server's clock
    config: Config | None = None
    origin: str = ""  # where the config was found
    from_cluster: bool = False  # then the config is only data
    state: State = field(default_factory=State)
    state_error: str = ""
    bulletin: Bulletin | None = None
    lease: Lease = Lease()
    helm_release: str = ""  # empty unless the chart installed it
    plain_manifests: bool = False  # the chart was rendered and applied, so Helm has no release
    ready_pods: int | None = None  # None unless the chart installed it, and its Pods can be listed
    faults: tuple[str, ...] = ()  # of what was found, and could not be read

    @property
    def by_helm(self) -> bool:
        return bool(self.helm_release) and not self.plain_manifests

    @property
    def leader(self) -> str:
        lease = self.lease
        return lease.holder if self.now <= lease.renewed + lease.seconds else ""

    @property
    def current(self) -> Bulletin | None:
        """The bulletin, if the process that wrote it still runs."""
        bulletin = self.bulletin
        if bulletin is None or bulletin.stopped:
            return None
        if self.leader or bulletin.has_lease:
            return bulletin if bulletin.identity == self.leader else None
        return bulletin if self.now < bulletin.at + SILENT_FOR else None

    @property
    def shows_life(self) -> bool:
        return bool(self.leader or self.current or self.ready_pods)

    @property
    def presence(self) -> Presence:
        bulletin, config = self.bulletin, self.config
        if self.leader:
            return Presence.RUNNING
        if current := self.current:
            return Presence.RUNNING if current.leads else Presence.NO_LEADER
        if config is not None and not config.writes:
            if self.ready_pods is None:
                return Presence.UNKNOWN
            return Presence.RUNNING if self.ready_pods else Presence.STOPPED
        elects = config is None or config.instance.leader_election
        if self.ready_pods:
            return Presence.NO_LEADER if elects else Presence.RUNNING
        if bulletin and bulletin.stopped:
            return Presence.BETWEEN_RUNS if bulletin.once else Presence.STOPPED
        if self.ready_pods is None and not (self.lease.readable if elects else bulletin):
            return Presence.UNKNOWN
        return Presence.STOPPED

    @property
    def last_seen(self) -> float:
        """The last sign of life, or 0."""
        return max(self.lease.renewed, self.bulletin.at if self.bulletin else 0.0)
