"""Finding what is in a cloud by its name, and the load balancers of a Kubernetes object."""

from collections.abc import Container, Iterator

from gcd.core.balancers.inventory import BalancerInventory
from gcd.core.balancers.model import BALANCER, Balancer
from gcd.core.disks.model import DISK
from gcd.core.facts import World
from gcd.core.index.polled import API_VERSION
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.inspect.explain.model import LINK, Fate, Relative
from gcd.policy.duration import format_duration
from gcd.telemetry.items import BALANCER_KINDS

_SPELLINGS = {f"{kind.lower()}{s}": kind for kind in (DISK, *BALANCER_KINDS) for s in ("", "s")}


def cloud_kind(spelling: str) -> str:
    """The kind in a cloud that a word spells, or nothing."""
    return _SPELLINGS.get(spelling.lower(), "")


def verdicts_named(kind: str, name: str, world: World) -> list[Verdict]:
    """A disk may be named without its @PLACE, and on Azure in any case."""
    if verdict := world.board.get(Ref(kind, "", name)):
        return [verdict]
    if kind == BALANCER:
        return list(_wanted_balancers(name, world))[:1]
    disks = (verdict for verdict in world.board if verdict.subject.kind == kind == DISK)
    return [v for v in disks if name.lower() in (v.subject.name, v.subject.name.partition("@")[0])]


def why_unread(kind: str, world: World) -> str:
    """Why a policy's cloud may have more of this kind than is known, or nothing."""
    inventories = world.inventories.values() if kind == DISK else world.balancers.values()
    return next((f"policy {x.policy}: {x.unknown}" for x in inventories if x.unknown), "")


def balancers_of(owner: Ref, world: World) -> Iterator[Relative]:
    for inventory, balancer in _made_for({owner}, world):
        yield Relative(_ref(balancer), LINK, inventory.policy, note=balancer.dns_name)


def balancer_fates(gone: Container[Ref], world: World) -> Iterator[Fate]:
    """What becomes of the load balancers of objects that go."""
    for inventory, balancer in _made_for(gone, world):
        after = inventory.settings.after
        then = "only reports it"
        if after is not None and inventory.enforced:
            then = f"collects it after {format_duration(after)}, unless something keeps it"
        message = (
            f"goes with {balancer.stack}, and so does the name {balancer.dns_name}; "
            f"if it is left behind, policy {inventory.policy} {then}"
        )
        yield Fate(_ref(balancer), Reason.OWNER_GONE, message, "collect")


def _made_for(owners: Container[Ref], world: World) -> Iterator[tuple[BalancerInventory, Balancer]]:
    for inventory in world.balancers.values():
        for balancer in sorted(inventory.all(), key=lambda each: each.name):
            ours = inventory.settings.cluster_name in balancer.clusters
            if ours and balancer.stack and balancer.stack.ref in owners:
                yield inventory, balancer


def _wanted_balancers(name: str, world: World) -> Iterator[Verdict]:
    """The board leaves out those that are plainly wanted, or not this cluster's."""
    for inventory in world.balancers.values():
        for balancer in () if inventory.unknown else inventory.named(name):
            cluster, stack = inventory.settings.cluster_name, balancer.stack
            if cluster in balancer.clusters:
                reason, message = Reason.OWNER_PRESENT, f"{stack} is present"
            else:
                reason = Reason.OTHER_CLUSTER if balancer.clusters else Reason.NO_PROOF
                message = f"no tag of it names cluster {cluster}"
            details = {
                "type": balancer.type,
                "dnsName": balancer.dns_name,
                "madeFor": str(stack) if stack else None,
                "monthlyCost": inventory.monthly_cost(balancer),
                "currency": "USD",
            }
            about = (_ref(balancer), name, API_VERSION, inventory.policy, None)
            yield Verdict(*about, "keep", reason, message, details=details)


def _ref(balancer: Balancer) -> Ref:
    return Ref(BALANCER, "", balancer.name)
