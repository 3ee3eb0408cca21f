"""One engine's share of a sweep: its config, and a cloud in which it sees nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from msgspec.structs import replace

from gcd.cloud.aws.clusters import is_cluster_apis
from gcd.cloud.aws.ebs_shapes import disk_reader
from gcd.core.balancers.model import Balancer, Part
from gcd.core.disks.model import Disk, Snapshot
from gcd.core.model import keys
from gcd.core.model.objects import parse_time
from gcd.engine.sources.all_clouds import Providers
from gcd.policy.duration import LONGEST
from gcd.policy.schema import Config
from gcd.ports.balancers import BalancerProvider, Balancers
from gcd.ports.cloud import Cloud, Provider
from gcd.repair.sweep.no_cluster import now
from gcd.repair.sweep.region import SWEPT_FROM, Region, Stock

POLICY = "sweep"

Sort = Literal["balancers", "disks", "snapshots"]


@dataclass(frozen=True)
class Choices:
    """What the person has said."""

    retained: bool  # disks whose volume had Retain go too
    keep_snapshots: float
    uids: frozenset[str] = frozenset()  # these were the cluster's


@dataclass(frozen=True)
class Scope:
    """An engine knows one UID of kube-system, and one name may have had several."""

    cluster: str
    uid: str
    sort: Sort
    members: frozenset[str] = field(default=frozenset(), compare=False)  # by the cloud's identity

    def config(self, region: Region, choices: Choices, per_second: float) -> Config:
        """No wait and no breaker: the person has seen each thing that goes, and has said yes."""
        own: dict[str, Any] = {"region": region.name, "clusterName": self.cluster}
        own["requestsPerSecond"] = per_second
        if self.sort == "balancers":
            section = {"loadBalancers": own | {"after": "0s"}}
        else:
            classes = ["released", "stray", *["retained"] * choices.retained]
            keep = choices.keep_snapshots if self.sort == "snapshots" else LONGEST
            own |= {"collect": dict.fromkeys(classes, "0s"), "keepSnapshots": f"{keep:.0f}s"}
            section = {"volumes": own}
        settings = {"mode": "enforce", "instance": {"namespace": "default"}, "breaker": False}
        return Config.model_validate(settings | {"policies": [{"name": POLICY, **section}]})

    def providers(self, region: Region, stock: Stock, *, live: bool) -> Providers:
        """Unless they are `live`, they answer from the stock, and have no way to write."""
        recording = _Recording(region.name, stock)
        disks = _Disks(self, region.disks if live else cast(Cloud, recording), stock)
        balancers = _Balancers(self, region.balancers if live else cast(Balancers, recording))

        async def open_disks(_: object) -> Cloud:
            return cast(Cloud, disks)

        async def open_balancers(_: object) -> Balancers:
            return cast(Balancers, balancers)

        return {"ebs": Provider(disk_reader, open_disks), "aws": BalancerProvider(open_balancers)}


class _Disks:
    def __init__(self, scope: Scope, cloud: Cloud, stock: Stock) -> None:
        self._scope, self._cloud, self._began = scope, cloud, now()
        self._earlier = {snapshot.id for snapshot in stock.snapshots}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cloud, name)

    async def list_disks(self, disks: Sequence[str] | None, token: str) -> tuple[list[Disk], str]:
        found, token = await self._cloud.list_disks(disks, token)
        return [self._seen(disk) for disk in found if disk.id in self._scope.members], token

    async def list_snapshots(
        self, tag: str, disks: Sequence[str] | None, token: str
    ) -> tuple[list[Snapshot], str]:
        found, token = await self._cloud.list_snapshots(tag, disks, token)
        return list(filter(self._shows, found)), token

    async def create_snapshot(self, disk: str, tags: Mapping[str, str], uid: str = "") -> Snapshot:
        own = {**tags, SWEPT_FROM: self._scope.cluster}
        return await self._cloud.create_snapshot(disk, own, uid)

    def _shows(self, snapshot: Snapshot) -> bool:
        members = self._scope.members
        is_new = snapshot.disk in members and snapshot.id not in self._earlier
        return is_new or snapshot.id in members

    def _seen(self, disk: Disk) -> Disk:
        """Nobody has watched it since an earlier wait began, so it gets a new wait and snapshot."""
        own = dict(disk.tags)
        if (parse_time(own.get(keys.ORPHANED_SINCE)) or 0) < self._began:
            own.pop(keys.ORPHANED_SINCE, None)
        manager = disk.manager or ("Cluster API" if is_cluster_apis(own) else "")
        return replace(disk, tags=own, manager=manager)


class _Balancers:
    def __init__(self, scope: Scope, cloud: Balancers) -> None:
        self._members, self._cloud = scope.members, cloud

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cloud, name)

    async def list_balancers(self, token: str) -> tuple[list[Balancer], str]:
        found, token = await self._cloud.list_balancers(token)
        return list(map(self._seen, found)), token

    async def read_balancers(self, name: str) -> list[Balancer]:
        return list(map(self._seen, await self._cloud.read_balancers(name)))

    async def list_parts(self, tag: str, token: str) -> tuple[list[Part], str]:
        found, token = await self._cloud.list_parts(tag, token)
        return [part for part in found if part.uid in self._members], token

    def _seen(self, balancer: Balancer) -> Balancer:
        """Any other is nobody's. It stays in sight, as it may use one of the parts."""
        if balancer.uid not in self._members:
            return replace(balancer, clusters=())
        return replace(balancer, shared=balancer.shared or is_cluster_apis(balancer.tags))


class _Recording:
    """The reads of both clouds, answered from the stock."""

    most_ids = 1000

    def __init__(self, region: str, stock: Stock) -> None:
        self.region, self._stock = region, stock

    def monthly_cost(self, *_: object) -> None:
        return None

    async def list_disks(self, disks: Sequence[str] | None, _: str) -> tuple[list[Disk], str]:
        return [each for each in self._stock.disks if disks is None or each.id in disks], ""

    async def list_snapshots(
        self, _: str, disks: Sequence[str] | None, __: str
    ) -> tuple[list[Snapshot], str]:
        return [each for each in self._stock.snapshots if disks is None or each.disk in disks], ""

    async def list_balancers(self, _: str) -> tuple[list[Balancer], str]:
        return self._stock.balancers, ""

    async def list_parts(self, *_: str) -> tuple[list[Part], str]:
        return self._stock.parts, ""

    async def read_balancers(self, name: str) -> list[Balancer]:
        return [each for each in self._stock.balancers if each.name == name]
