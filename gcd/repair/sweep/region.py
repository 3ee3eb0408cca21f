"""One region of one AWS account, and a whole list of what is in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from gcd.cloud.aws.clusters import Clusters, Node
from gcd.cloud.providers import open_balancers, open_cloud
from gcd.cloud.threads import off_loop
from gcd.core.balancers.model import Balancer, Part
from gcd.core.balancers.tags import FOLLOWS
from gcd.core.disks import tags
from gcd.core.disks.model import Disk, Snapshot
from gcd.engine.limiter import RateLimiter
from gcd.engine.runtime import Runtime
from gcd.engine.sources.cloud_calls import Calls
from gcd.policy.balancers import LoadBalancers
from gcd.policy.volumes import Volumes
from gcd.ports.balancers import Balancers
from gcd.ports.cloud import Cloud
from gcd.ports.observer import Observer
from gcd.repair.sweep.no_cluster import NoCluster, now

Tell = Callable[[str], None]  # one line of progress

# On a snapshot: the name of the cluster whose disk a sweep took it of.
SWEPT_FROM = "gcd/swept-from"


@dataclass(frozen=True)
class Stock:
    disks: list[Disk]
    snapshots: list[Snapshot]  # gcd's own
    balancers: list[Balancer]
    parts: list[Part]  # those that gcd has set out to delete
    eks_names: list[str]
    nodes: list[Node]

    def cluster_names(self) -> set[str]:
        tagged: list[Disk | Balancer | Part] = [*self.disks, *self.balancers, *self.parts]
        swept = {each.tags[SWEPT_FROM] for each in self.snapshots if SWEPT_FROM in each.tags}
        return {name for each in tagged for name in each.clusters} | swept


class _Retries(Observer):
    def __init__(self, tell: Tell) -> None:
        self._tell = tell

    def retrying(self, call: str, attempt: int, error: str) -> None:
        self._tell(f"trying again: {error}")


@dataclass(frozen=True)
class Region:
    """Its methods raise CloudError rather than give part of an answer."""

    name: str
    account: str
    disks: Cloud
    balancers: Balancers
    clusters: Clusters
    per_second: float
    tell: Tell

    @classmethod
    async def open(cls, name: str, per_second: float, tell: Tell) -> "Region":
        disks = await open_cloud(Volumes.model_validate({"region": name}))
        account = await _calls(per_second, tell).read("get-account", disks.account)
        # The adapter lists every cluster's, whichever one its settings name.
        settings = LoadBalancers.model_validate({"region": name, "clusterName": "any"})
        balancers = await open_balancers(settings)
        clusters = await off_loop(partial(Clusters, name))
        return cls(name, account, disks, balancers, clusters, per_second, tell)

    def __str__(self) -> str:
        return f"region {self.name} of account {self.account}"

    def calls(self) -> Calls:
        return _calls(self.per_second, self.tell)

    async def take_stock(self) -> Stock:
        """Clusters come last, so that one that is made meanwhile is seen with what it made."""
        calls, tell = self.calls(), self.tell
        tell(f"listing disks in {self}")
        disks = await calls.pages("list-disks", partial(self.disks.list_disks, None))
        list_snapshots = partial(self.disks.list_snapshots, tags.SNAPSHOT, None)
        snapshots = await calls.pages("list-snapshots", list_snapshots)
        tell("listing load balancers")
        balancers = await calls.pages("list-load-balancers", self.balancers.list_balancers)
        parts = await calls.pages("list-parts", partial(self.balancers.list_parts, FOLLOWS))
        tell("listing EKS clusters and instances")
        names = await calls.pages("list-clusters", self.clusters.list_names)
        nodes = await calls.pages("list-instances", partial(self.clusters.list_nodes, {}))
        return Stock(disks, snapshots, balancers, parts, names, nodes)


def _calls(per_second: float, tell: Tell) -> Calls:
    runtime = Runtime(NoCluster(), now, Random(), _Retries(tell), RateLimiter(per_second, now))
    return Calls(runtime, per_second)
