"""What each cluster has left, and the engine's verdict on each thing. Nothing here writes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from gcd.cloud.aws.clusters import is_cluster_apis
from gcd.core.balancers.model import BALANCER, Balancer, Part
from gcd.core.balancers.tags import followed
from gcd.core.disks import tags
from gcd.core.disks.model import DISK, SNAPSHOT, Disk, Snapshot
from gcd.core.model import keys
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.engine.sources.cloud_calls import Calls
from gcd.engine.survey import Survey
from gcd.policy.volumes import Volumes
from gcd.repair.sweep import identities
from gcd.repair.sweep.absence import GONE, Standing, sign_of_life, standing
from gcd.repair.sweep.no_cluster import NoCluster, now
from gcd.repair.sweep.region import SWEPT_FROM, Region, Stock
from gcd.repair.sweep.scopes import Choices, Scope, Sort

Resource = Disk | Snapshot | Balancer | Part

_UNPACED = 1000.0  # a survey reads only the stock
_LIST_PRICES = Volumes.model_validate({})


@dataclass
class Item:
    resource: Resource
    scope: Scope
    monthly_cost: float | None = None
    goes: bool = False
    why: str = ""
    follows: str = ""  # of a part: the name of its load balancer

    @property
    def ref(self) -> Ref:
        resource = self.resource
        if isinstance(resource, Disk | Snapshot):
            return Ref(DISK if isinstance(resource, Disk) else SNAPSHOT, "", resource.id)
        return Ref(resource.kind if isinstance(resource, Part) else BALANCER, "", resource.name)

    @property
    def identity(self) -> str:
        resource = self.resource
        return resource.id if isinstance(resource, Disk | Snapshot) else resource.uid

    @property
    def reclaim(self) -> str:
        """The reclaim policy of a disk's last volume, if gcd has recorded one."""
        own = self.resource.tags
        records = (tags.read_record(own, uid) for uid in identities.named_in(own))
        return max((each.reclaim for each in records if isinstance(each, tags.Record)), default="")


@dataclass
class Leftovers:
    cluster: str
    standing: Standing
    items: list[Item] = field(default_factory=list)

    @property
    def going(self) -> list[Item]:
        return [item for item in self.items if item.goes]


def scopes_of(items: list[Item]) -> dict[Scope, list[Item]]:
    """Each scope, with these items as its members."""
    groups: dict[Scope, list[Item]] = defaultdict(list)
    for item in items:
        groups[item.scope].append(item)
    return {
        replace(scope, members=frozenset(item.identity for item in own)): own
        for scope, own in groups.items()
    }


async def find(
    name: str, region: Region, stock: Stock, choices: Choices, calls: Calls
) -> Leftovers:
    """Raises CloudError."""
    found = await standing(name, stock.eks_names, stock.nodes, region, calls)
    if found.state == "exists":
        return Leftovers(name, found)
    if found is GONE:
        stock = await _with_details(name, region, stock, calls)
        disks = (disk for disk in stock.disks if name in disk.clusters)
        balancers = (balancer for balancer in stock.balancers if name in balancer.clusters)
        found = sign_of_life(disks, balancers, stock.nodes) or GONE
    items = list(_items(name, region, stock, choices))
    if found is not GONE:
        return Leftovers(name, found, [replace(x, why="its cluster may exist") for x in items])
    for scope, own in scopes_of(items).items():
        await _judge(scope, own, region, stock, choices)
    return Leftovers(name, found, list(_with_parts(items)))


async def _with_details(name: str, region: Region, stock: Stock, calls: Calls) -> Stock:
    names = {balancer.name for balancer in stock.balancers if name in balancer.clusters}
    balancers = [balancer for balancer in stock.balancers if balancer.name not in names]
    for each in sorted(names):
        region.tell(f"reading load balancer {each}")
        read = partial(region.balancers.read_balancers, each)
        balancers += await calls.read("read-load-balancer", read)
    return replace(stock, balancers=balancers)


def _items(name: str, region: Region, stock: Stock, choices: Choices) -> Iterator[Item]:
    dead = identities.tied_to(name, stock.disks) | choices.uids
    dead -= identities.alive(stock.disks, stock.nodes)

    def scope(resource: Resource, sort: Sort) -> Scope:
        return Scope(name, identities.judged_as(resource.tags, name, dead), sort)

    for disk in stock.disks:
        if name in disk.clusters and disk.state != "deleting":
            yield Item(disk, scope(disk, "disks"), region.disks.monthly_cost(disk, _LIST_PRICES))
    for balancer in stock.balancers:
        if name in balancer.clusters:
            cost = region.balancers.monthly_cost(balancer)
            yield Item(balancer, scope(balancer, "balancers"), cost)
    there = {balancer.name for balancer in stock.balancers}
    for part in stock.parts:
        noted = (followed(part, uid) for uid in identities.named_in(part.tags))
        if name in part.clusters and (after := max(noted, default="")) and after not in there:
            yield Item(part, scope(part, "balancers"), follows=after)
    there = {disk.id for disk in stock.disks}
    for snapshot in stock.snapshots:
        # While its disk is there, a sweep may be about to rest on it.
        if snapshot.tags.get(SWEPT_FROM) == name and snapshot.disk not in there:
            taker = max(identities.named_in(snapshot.tags), default="")
            yield Item(snapshot, Scope(name, taker, "snapshots"))


async def _judge(
    scope: Scope, items: list[Item], region: Region, stock: Stock, choices: Choices
) -> None:
    config = scope.config(region, choices, _UNPACED)
    providers = scope.providers(region, stock, live=False)
    async with Survey(config, NoCluster(scope.uid), now, providers).taken() as survey:
        for item in items:
            verdict = survey.world.board.get(item.ref)
            # A security group waits for the target groups, and then goes too.
            item.goes = verdict is not None and (
                verdict.outcome == "collect" or verdict.reason is Reason.EARLIER_STAGE
            )
            item.why = _why(item, verdict, choices)


def _why(item: Item, verdict: Verdict | None, choices: Choices) -> str:
    """The engine's message, unless that speaks of a cluster or a config that a sweep lacks."""
    resource, reason = item.resource, verdict and verdict.reason
    strangers = set(identities.named_in(resource.tags)) - {item.scope.uid}
    if isinstance(resource, Snapshot):
        if key := tags.opt_out(resource.tags):
            return f"it has the tag {key}"
        if item.goes:
            return "it is older than --keep-snapshots, and is its disk's last copy"
        return f"it is kept until {format_time(resource.started + choices.keep_snapshots)}"
    if item.goes and isinstance(resource, Disk):
        return {
            "Delete": "its volume had reclaim policy Delete",
            "Retain": "its volume had RETAIN, so it was meant to outlive its claim",
            "": "gcd has no record of its volume's reclaim policy",
        }[item.reclaim]
    if item.goes:
        return f"it follows {item.follows}" if item.follows else "its DNS name can't be restored"
    if is_cluster_apis(resource.tags):
        return "it belongs to Cluster API"
    if reason is Reason.CLASS_NOT_COLLECTED:
        return "its volume had Retain, so it was meant to outlive its claim; see --retained"
    if strangers and len(resource.clusters) == 1 and reason in (Reason.OTHER_CLUSTER, None):
        uid = min(strangers)
        tagged = f"gcd has tagged it in the cluster with UID {uid}, which may live"
        return tagged if uid in choices.uids else f"{tagged}; see --cluster-uid"
    if isinstance(resource, Disk) and reason is Reason.NO_PROOF:
        return f"it lacks the tag kubernetes.io/cluster/{item.scope.cluster}=owned"
    return verdict.message if verdict else "it is attached, and gcd never detaches"


def _with_parts(items: list[Item]) -> Iterator[Item]:
    """After each load balancer that goes, the parts that were made for it alone."""
    named = {item.identity for item in items}
    for item in items:
        yield item
        balancer = item.resource
        if item.goes and isinstance(balancer, Balancer) and balancer.details:
            for part in balancer.details.parts:
                if balancer.owns(part) and part.uid not in named:
                    named.add(part.uid)
                    until = keys.KEEP_UNTIL if keys.kept_until(part.tags) > now() else ""
                    key = tags.opt_out(part.tags) or until
                    why = f"it has the tag {key}" if key else f"it follows {balancer.name}"
                    yield Item(part, item.scope, goes=not key, why=why, follows=balancer.name)
