"""Drawing what `gcd sweep` found, and what it did."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gcd.cli.render.verdicts import STYLES
from gcd.core.balancers.model import BALANCER, SECURITY_GROUP, TARGET_GROUP, Balancer
from gcd.core.disks import tags
from gcd.core.disks.model import DISK, SNAPSHOT, Disk, Snapshot
from gcd.core.model.objects import format_time
from gcd.core.model.text import plural, printable
from gcd.inspect.shell import join
from gcd.repair.sweep.leftovers import Item, Leftovers
from gcd.repair.sweep.region import Region, Stock
from gcd.repair.sweep.removal import Fate

CAVEAT = (
    '"Gone" means that EKS has no cluster of exactly that name in this account and region now, and '
    "that no instance here has its tags. That can't rule out a cluster in another account, one "
    "that is not EKS and has no instances just now, or a live one that tags with a name other "
    "than its own."
)

_NOUNS = {
    DISK: "disk",
    BALANCER: "load balancer",
    TARGET_GROUP: "target group",
    SECURITY_GROUP: "security group",
    SNAPSHOT: "snapshot",
}
_SET_APART = {
    "has-instances": "Not in EKS, but with instances, as under kOps or Cluster API. These stay:",
    "in-use": "Not in EKS, but in use, so a live cluster may tag with the name. These stay:",
    "unproven": "Not in EKS, but that proves nothing for these names. These stay:",
}


@dataclass(frozen=True)
class Report:
    region: Region
    stock: Stock
    clusters: list[Leftovers]
    whole: bool  # it is of every cluster in the region

    def having(self, state: str) -> list[Leftovers]:
        """The dearest first."""
        found = (each for each in self.clusters if each.standing.state == state)
        return sorted(found, key=lambda each: -_cost(each.items))

    @property
    def nameless(self) -> list[Disk]:
        """Detached disks that were made for a volume, and whose tags name no cluster."""
        free = (disk for disk in self.stock.disks if disk.state == "available")
        return [disk for disk in free if disk.made_for_volume and not disk.clusters]


def counted(items: Iterable[Item]) -> str:
    counts = Counter(item.ref.kind for item in items)
    found = [plural(counts[kind], noun) for kind, noun in _NOUNS.items() if counts[kind]]
    return ", ".join(found) or "nothing"


def draw(out: Console, report: Report, *, hint: Sequence[str] | None) -> None:
    """It cuts nothing, as the person agrees to what it shows. `hint` has the flags to repeat."""
    out.print(f"Account {report.region.account}, region {report.region.name}\n")
    gone = report.having("gone")
    for leftovers in gone:
        _draw_gone(out, leftovers, report)
    for state, heading in _SET_APART.items():
        if apart := report.having(state):
            out.print(heading, style="bold")
            for each in apart:
                _line(out, f"  {each.cluster}: {_total(each.items)}; {each.standing.why}")
            out.print()
    if living := report.having("exists"):
        _line(out, f"Left out, as EKS has them: {', '.join(each.cluster for each in living)}")
    if report.whole:
        if report.nameless:
            disks = plural(len(report.nameless), "detached disk")
            out.print(f"Left out, as no tag names their cluster: {disks} of PersistentVolumes")
        everything = [item for each in gone for item in each.items]
        out.print(f"Total for {plural(len(gone), 'cluster')} gone: {_total(everything)}")
    if any(each.items for each in gone):
        out.print(CAVEAT)
    if hint is not None and (first := next((each for each in gone if each.going), None)):
        place = ["--region", report.region.name, "--account", report.region.account]
        command = ["gcd", "sweep", *place, "--cluster-name", first.cluster, *hint, "--apply"]
        _line(out, f"To delete one cluster's: {join(*command)}")


def draw_fates(out: Console, leftovers: Leftovers, fates: Mapping[str, Fate], journal: str) -> None:
    """`journal` is the flags that find the journal again."""
    deleted = [item for item in leftovers.going if fates[item.identity].result == "deleted"]
    out.print(f"\nDeleted: {_total(deleted)}")
    for item in leftovers.going:
        if (fate := fates[item.identity]).result != "deleted":
            _line(out, f"{fate.result.capitalize()}: {item.ref}: {fate.why}")
    if deleted:
        _line(out, f"To see the records: gcd history --policy sweep {journal}".rstrip())
    if disks := [item.ref for item in deleted if item.ref.kind == DISK]:
        restore = f"{join('gcd', 'restore', str(disks[0]))} {journal}".rstrip()
        _line(out, f"To bring a disk back, in a live cluster: {restore}")
        out.print(
            "Each disk's snapshot stays, and costs money, until a later sweep of this cluster "
            "finds it older than --keep-snapshots."
        )


def document(report: Report, fates: Mapping[str, Fate] | None = None) -> dict[str, Any]:
    states = ("gone", *_SET_APART, "exists")
    return {
        "account": report.region.account,
        "region": report.region.name,
        "currency": "USD",
        "caveat": CAVEAT,
        "clusters": [
            {
                "name": each.cluster,
                "state": state,
                "message": each.standing.why,
                "monthlyCost": None if state == "exists" else _cost(each.items),
                "items": [_item(item, (fates or {}).get(item.identity)) for item in each.items],
            }
            for state in states
            for each in report.having(state)
        ],
        "disksWithNoCluster": [disk.id for disk in report.nameless],
    }


def _item(item: Item, fate: Fate | None) -> dict[str, Any]:
    resource = item.resource
    own: dict[str, Any] = {"loadBalancer": item.follows}
    if isinstance(resource, Disk):
        own = {"type": resource.type, "gib": resource.gib, "zone": resource.zone}
        own |= {"lastClaim": _made_for(item) or None, "reclaimPolicy": item.reclaim or None}
    elif isinstance(resource, Balancer):
        own = {"type": resource.type, "dnsName": resource.dns_name}
        own["madeFor"] = _made_for(item) or None
    elif isinstance(resource, Snapshot):
        own = {"disk": resource.disk, "lastClaim": _made_for(item) or None}
    if fate:
        own |= {"result": fate.result, "resultMessage": fate.why}
        own |= {"snapshot": fate.snapshot} if fate.snapshot else {}
    return {
        "kind": item.ref.kind,
        "name": item.ref.name,
        "verdict": _verdict(item),
        "message": item.why,
        "created": _created(item),
        "monthlyCost": item.monthly_cost,
        **own,
    }


def _draw_gone(out: Console, leftovers: Leftovers, report: Report) -> None:
    name = leftovers.cluster
    if not leftovers.items:
        alike = [
            x for x in sorted(report.stock.cluster_names() - {name}) if x.lower() == name.lower()
        ]
        guess = f"; did you mean {alike[0]}?" if alike else "."
        _line(out, f"No disk or load balancer here has the tags of a cluster {name}{guess}")
        return
    out.print(
        printable(f"Cluster {name} is gone, and has left {_total(leftovers.items)}"), style="bold"
    )
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("VERDICT", "WHAT", "MADE FOR", "CREATED", "TYPE", "USD A MONTH", "WHY"):
        folds = heading in ("WHAT", "MADE FOR", "WHY")
        justify: Any = "right" if heading == "USD A MONTH" else "left"
        table.add_column(heading, justify=justify, no_wrap=not folds, overflow="fold")
    for item in sorted(leftovers.items, key=lambda item: not item.goes):
        cost = "-" if item.monthly_cost is None else f"{item.monthly_cost:,.2f}"
        cells = [str(item.ref), _made_for(item), (_created(item) or "")[:10], _type(item), cost]
        table.add_row(
            Text(_verdict(item), STYLES[_verdict(item)]),
            *(Text(printable(cell or "-")) for cell in cells),
            Text(printable(item.why), "bold" if item.goes and item.reclaim == "Retain" else "dim"),
        )
    out.print(table)
    out.print(f"To collect: {_total(leftovers.going)}\n")


def _line(out: Console, text: str) -> None:
    """Never wrapped, so that a command or a name in it can be pasted."""
    out.print(printable(text, 10_000), soft_wrap=True)


def _verdict(item: Item) -> str:
    return "collect" if item.goes else "keep"


def _made_for(item: Item) -> str:
    resource = item.resource
    if isinstance(resource, Disk):
        return resource.tags.get(tags.CLAIM) or resource.made_for_claim
    if isinstance(resource, Snapshot):
        return resource.tags.get(tags.CLAIM, "")
    return str(resource.stack or "")


def _created(item: Item) -> str | None:
    resource = item.resource
    if isinstance(resource, Snapshot):
        return format_time(resource.started)
    return format_time(resource.created) if isinstance(resource, Disk | Balancer) else None


def _type(item: Item) -> str:
    resource = item.resource
    if isinstance(resource, Disk):
        return f"{resource.gib:,} GiB {resource.type}"
    return resource.type if isinstance(resource, Balancer) else ""


def _cost(items: Iterable[Item]) -> float:
    return round(sum(item.monthly_cost or 0.0 for item in items), 2)


def _total(items: Sequence[Item]) -> str:
    """Snapshots are billed by what they hold, which no list says."""
    charged = [item for item in items if item.ref.kind in (DISK, BALANCER, SNAPSHOT)]
    unpriced = sum(item.monthly_cost is None for item in charged)
    parts = [counted(items)]
    if unpriced < len(charged):
        parts.append(f"about {_cost(items):,.2f} USD a month")
        parts += [f"without {unpriced:,} that gcd can't price"] * bool(unpriced)
    return ", ".join(parts)
