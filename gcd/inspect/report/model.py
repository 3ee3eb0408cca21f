"""What a report holds, and its sums."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from gcd.core.model.refs import Ref

State = Literal["due", "waiting", "held", "reported"]
STATES: tuple[State, ...] = ("due", "waiting", "held", "reported")

K = TypeVar("K", bound=Hashable)


class Money(NamedTuple):
    cents: int
    currency: str


@dataclass(frozen=True, slots=True)
class Waste:
    """One object, disk or load balancer that nothing needs."""

    subject: Ref
    uid: str
    namespace: str  # the one that it is put down to; empty if there is none
    policy: str
    state: State
    gib: float = 0.0
    monthly_cost: Money | None = None


@dataclass(frozen=True)
class Sum:
    objects: int
    states: Counter[State]
    gib: float
    cents: dict[
        str, int
    ]  # by currency, as no rate of exchange is known; empty if nothing is priced
    unpriced: int
    unpriced_gib: float

    @classmethod
    def of(cls, waste: list[Waste]) -> "Sum":
        cents: dict[str, int] = defaultdict(int)
        for cost in filter(None, (each.monthly_cost for each in waste)):
            cents[cost.currency] += cost.cents
        unpriced = [each.gib for each in waste if each.monthly_cost is None]
        return cls(
            len(waste),
            Counter(each.state for each in waste),
            round(sum(each.gib for each in waste), 3),
            dict(sorted(cents.items())),
            len(unpriced),
            round(sum(unpriced), 3),
        )

    @property
    def weight(self) -> tuple[int, float, int]:
        """For ranking: the dearest first, and then the largest."""
        return max(self.cents.values(), default=0), self.gib, self.objects


def sums_by(waste: Iterable[Waste], key: Callable[[Waste], K]) -> list[tuple[K, Sum]]:
    groups: dict[K, list[Waste]] = defaultdict(list)
    for each in waste:
        groups[key(each)].append(each)
    sums = sorted(((name, Sum.of(own)) for name, own in groups.items()), key=lambda x: str(x[0]))
    return sorted(sums, key=lambda each: each[1].weight, reverse=True)


class Row(NamedTuple):
    """One policy's waste in one namespace. It has at most one currency."""

    cluster: str
    namespace: str
    policy: str
    sum: Sum


@dataclass
class ClusterWaste:
    name: str  # of its context
    config: str = ""  # where the policies came from
    waste: list[Waste] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    partial: bool = False  # something could not be read, so there may be more waste
    error: str = ""  # why nothing could be read

    @property
    def status(self) -> str:
        return "failed" if self.error else "partial" if self.partial else "ok"

    @cached_property
    def total(self) -> Sum:
        return Sum.of(self.waste)

    @cached_property
    def rows(self) -> list[Row]:
        usual = {(w.namespace, w.policy): w.monthly_cost for w in self.waste if w.monthly_cost}

        def key(each: Waste) -> tuple[str, str, str]:
            cost = each.monthly_cost or usual.get((each.namespace, each.policy))
            return each.namespace, each.policy, cost.currency if cost else ""

        return [Row(self.name, *name[:2], own) for name, own in sums_by(self.waste, key)]


class Report:
    """Two contexts may lead to one cluster, so its sums count each object once."""

    def __init__(self, clusters: list[ClusterWaste], made_at: float, namespace: str = "") -> None:
        self.clusters, self.made_at, self.namespace = clusters, made_at, namespace
        self._waste: list[Waste] = []
        seen: dict[tuple[Ref, str], str] = {}
        for cluster in clusters:
            repeated: Counter[str] = Counter()
            for each in cluster.waste:
                first = seen.setdefault((each.subject, each.uid), cluster.name)
                if first == cluster.name:
                    self._waste.append(each)
                else:
                    repeated[first] += 1
            cluster.notes += [
                f"it has {count:,} in common with {first}, which the totals count once"
                for first, count in repeated.items()
            ]
        self.total = Sum.of(self._waste)
        self.by_namespace = sums_by(self._waste, lambda each: each.namespace)
        self.by_policy = sums_by(self._waste, lambda each: each.policy)
        rows = (row for cluster in clusters for row in cluster.rows)
        self.rows = sorted(rows, key=lambda row: row.sum.weight, reverse=True)

    @property
    def failed(self) -> list[ClusterWaste]:
        return [cluster for cluster in self.clusters if cluster.error]

    @property
    def is_complete(self) -> bool:
        return all(cluster.status == "ok" for cluster in self.clusters)

    @property
    def has_figures(self) -> bool:
        return len(self.failed) < len(self.clusters)
