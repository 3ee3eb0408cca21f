"""Whether a cluster is gone. Only every sign together says so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from gcd.cloud.aws.clusters import EKS_NAME, Node, node_filters
from gcd.core.balancers.model import Balancer
from gcd.core.disks.model import Disk
from gcd.core.disks.tags import opt_out
from gcd.core.model import keys
from gcd.engine.sources.cloud_calls import Calls
from gcd.repair.sweep.region import Region

State = Literal["gone", "exists", "has-instances", "in-use", "unproven"]


@dataclass(frozen=True)
class Standing:
    state: State
    why: str


GONE = Standing("gone", "EKS has no cluster of this name, and no instance has its tags")

_TO_GO_ON = f"to sweep the rest, tag that one {keys.KEEP}=true"


async def standing(
    name: str, eks_names: Sequence[str], nodes: Sequence[Node], region: Region, calls: Calls
) -> Standing:
    """Raises CloudError."""
    if name in eks_names:
        return Standing("exists", "EKS has this cluster")
    if own := [node for node in nodes if name in node.clusters]:
        more = f", and so have {len(own) - 1:,} more" if len(own) > 1 else ""
        return Standing("has-instances", f"instance {own[0].id} has its tag{more}")
    if not EKS_NAME.fullmatch(name):
        return Standing("unproven", "no EKS cluster can have this name, so EKS can't say")
    for other in _alike(name, eks_names):
        return Standing("unproven", f"EKS has the cluster {other}, which may use this name")
    for node in nodes:
        for other in _alike(name, node.clusters):
            why = f"instance {node.id} has the tag of cluster {other}, which may use this name"
            return Standing("unproven", why)
    # A list may lag. This answer is EKS's own word on the name.
    status = await calls.read("describe-cluster", partial(region.clusters.status, name))
    return GONE if status is None else Standing("exists", f"EKS has this cluster, as {status}")


async def standing_now(name: str, region: Region, calls: Calls) -> Standing:
    """Ask again, in calls whose answers are small however many instances there are."""
    nodes: dict[str, Node] = {}
    for filters in node_filters(name):
        found = await calls.pages("list-instances", partial(region.clusters.list_nodes, filters))
        nodes |= {node.id: node for node in found}
    eks_names = await calls.pages("list-clusters", region.clusters.list_names)
    return await standing(name, eks_names, list(nodes.values()), region, calls)


def sign_of_life(
    disks: Iterable[Disk], balancers: Iterable[Balancer], nodes: Sequence[Node]
) -> Standing | None:
    """A live cluster may tag with a name that is not its own. Then its idle things are needed."""
    holders = {disk: node for node in nodes for disk in node.disks}
    for disk in disks:
        if (node := holders.get(disk.id)) and not opt_out(disk.tags):
            why = f"its disk {disk.id} is attached to {_described(node)}; {_TO_GO_ON}"
            return Standing("in-use", why)
    for balancer in balancers:
        if balancer.details is None or opt_out(balancer.tags):
            continue
        targets = [_described(node) for node in nodes if node.id in balancer.details.instances]
        if targets or balancer.details.healthy:
            target = f"the target {targets[0]}" if targets else "a healthy target"
            why = f"its load balancer {balancer.name} has {target}; {_TO_GO_ON}"
            return Standing("in-use", why)
    return None


def _described(node: Node) -> str:
    if node.clusters:
        return f"{node.id}, a node of cluster {min(node.clusters)}"
    return f"{node.id}, an instance that looks like a node"


def _alike(name: str, others: Iterable[str]) -> list[str]:
    """The same in another letter case, or as Cluster API names an EKS cluster: NAMESPACE_NAME."""
    own = name.lower()
    return sorted(x for x in others if x.lower() == own or x.lower().endswith(f"_{own}"))
