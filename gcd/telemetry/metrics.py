"""Each metric, and how it is read from the engine's state when someone asks."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from gcd.core.balancers.model import BALANCER
from gcd.core.coverage import NOT_CHECKED
from gcd.core.disks.model import DISK
from gcd.core.facts import World
from gcd.core.model import kinds
from gcd.core.model.verdict import Operation
from gcd.core.rules import Rules
from gcd.policy.schema import Policy
from gcd.telemetry.cascades import Cascades
from gcd.telemetry.items import BALANCER_KINDS, cause_label_of_policy
from gcd.telemetry.retained import retained_sizes

DISK_CLASSES = ("released", "retained", "stray")
BALANCER_CLASS = "load-balancer"
# A problem's source is counted under its first word, and a policy's cloud under cloud.
PROBLEM_SOURCES = (
    *("journal", "state", "breaker", "config", "policy", "discovery"),
    *("lease", "clock", "cloud", "notify", "rights", NOT_CHECKED, "other"),
)

Series = Mapping[tuple[str, ...], float]  # by the values of the labels
Snapshot = dict[str, Series]  # by metric


@dataclass(frozen=True)
class Sources:
    world: World
    cascades: Cascades
    problems: Iterable[str]
    notices: Mapping[str, Mapping[str, int]]  # by channel and result
    queue_depth: int
    tasks: int
    leader: bool
    ready: bool


@dataclass(frozen=True)
class Metric:
    name: str
    kind: Literal["counter", "gauge"]
    labels: tuple[str, ...]
    description: str
    read: Callable[[Sources], Series]


def snapshot(sources: Sources) -> Snapshot:
    """A copy that another thread may read."""
    return {metric.name: metric.read(sources) for metric in METRICS}


def _enforcing(sources: Sources) -> list[Policy]:
    config = sources.world.rules.config
    return list(filter(config.enforces, config.policies))


def _verdicts(sources: Sources) -> Series:
    policies = sources.world.rules.policies
    return {key: n for key, n in sources.world.board.counts.items() if n or key[0] in policies}


def _deletions(sources: Sources) -> Series:
    # A counter starts at zero, or increase() would miss its first rise.
    rules = sources.world.rules
    series: dict[tuple[str, ...], float] = {
        (policy.name, kind, cause_label_of_policy(policy)): 0
        for policy in _enforcing(sources)
        for kind in _deleted_kinds(policy, rules)
    }
    series.update(sources.cascades.deletions.items())
    return series


def _deleted_kinds(policy: Policy, rules: Rules) -> Iterable[str]:
    if policy.volumes:
        return [DISK] * policy.volumes.is_cloud
    return BALANCER_KINDS if policy.load_balancers else rules.dependent_kinds(policy.name)


def _warnings(sources: Sources) -> Series:
    counts = {policy.name: 0 for policy in _enforcing(sources) if policy.warn}
    return {(name,): count for name, count in (counts | sources.cascades.warnings).items()}


def _reclaimed(sources: Sources) -> Series:
    series: dict[tuple[str, ...], float] = {
        (policy.name,): 0
        for policy in _enforcing(sources)
        if policy.keeps_data_for or policy.hands_back_volumes
    }
    for (policy, operation, result), count in sources.cascades.writes.items():
        if (operation, result) == (Operation.RECLAIM, "done"):
            series[policy,] = count
    return series


def _expiring(sources: Sources) -> Series:
    running, policies = sources.world.index.timetable.running, sources.world.rules.config.policies
    return {(policy.name,): running[policy.name] for policy in policies if policy.expire}


def _writes(sources: Sources) -> Series:
    return {tuple(map(str, key)): count for key, count in sources.cascades.writes.items()}


def _failed_writes(sources: Sources) -> Series:
    series: Counter[tuple[str, ...]] = Counter({(p.name,): 0 for p in _enforcing(sources)})
    for (policy, _, result), count in sources.cascades.writes.items():
        if result in ("failed", "unknown"):
            series[policy,] += count
    return series


def _watches(sources: Sources) -> Series:
    # A kind that gcd goes on without is "not checked", and no reason for an alert.
    rules = sources.world.rules
    optional = rules.watched.keys() - rules.needed_kinds() - {kinds.CRD, kinds.API_SERVICE}
    return {
        (kind,): state.status == "ready"
        for kind, state in sources.world.index.kinds.items()
        if state.status == "ready" or kind not in optional
    }


def _objects(sources: Sources) -> Series:
    index = sources.world.index
    return {(kind,): len(index.objects.get(kind, ())) for kind in index.kinds}


def _modes(sources: Sources) -> Series:
    config = sources.world.rules.config
    return {(policy.name,): config.enforces(policy) for policy in config.policies}


def _breakers(sources: Sources) -> Series:
    state = sources.world.controls
    return {(p.name,): state.of(p.name).trip is not None for p in _enforcing(sources)}


def _problems(sources: Sources) -> Series:
    series: Counter[tuple[str, ...]] = Counter({(source,): 0 for source in PROBLEM_SOURCES})
    # After a reload to report mode, the rights to these may be gone, and nothing needs them.
    unneeded = () if sources.world.rules.writes else ("journal", "state", "breaker")
    for source in sources.problems:
        if source not in sources.world.index.kinds:  # those have gcd.watch.healthy
            first = source.partition(" ")[0]
            first = "cloud" if first in ("volumes", "loadBalancers") else first
            word = source if source == NOT_CHECKED else first
            if word not in unneeded:
                series[word if word in PROBLEM_SOURCES else "other",] += 1
    return series


def _leaked(detail: str | None) -> Callable[[Sources], Series]:
    """The sum of one detail over the leaked disks, or with None, their number."""

    def read(sources: Sources) -> Series:
        policies = [p for p in sources.world.rules.config.policies if p.volumes and p.cloud]
        series: dict[tuple[str, ...], float] = {
            (policy.name, name): 0 for policy in policies for name in DISK_CLASSES
        }
        for verdict in sources.world.board if policies else ():
            if verdict.details and verdict.subject.kind == DISK:
                key = (verdict.policy, str(verdict.details.get("class")))
                if key in series:
                    series[key] += (verdict.details.get(detail) or 0) if detail else 1
        return series

    return read


def _retained(sources: Sources, total: Callable[[list[float]], float]) -> Series:
    sizes, policies = retained_sizes(sources.world), sources.world.rules.config.policies
    return {(p.name, "retained"): total(sizes[p.name]) for p in policies if p.hands_back_volumes}


def _balancer_costs(sources: Sources) -> dict[str, list[float]]:
    """For each loadBalancers policy, the monthly cost of each leaked load balancer."""
    policies = sources.world.rules.config.policies
    costs: dict[str, list[float]] = {p.name: [] for p in policies if p.load_balancers}
    for verdict in sources.world.board if costs else ():
        if verdict.details and verdict.subject.kind == BALANCER and verdict.policy in costs:
            costs[verdict.policy].append(verdict.details.get("monthlyCost") or 0)
    return costs


def _disks(sources: Sources) -> Series:
    return {**_leaked(None)(sources), **_retained(sources, len)}


def _gibibytes(sources: Sources) -> Series:
    return {**_leaked("gib")(sources), **_retained(sources, sum)}


def _balancers(sources: Sources) -> Series:
    return {(policy,): len(costs) for policy, costs in _balancer_costs(sources).items()}


def _costs(sources: Sources) -> Series:
    costs = _balancer_costs(sources).items()
    balancers: Series = {(policy, BALANCER_CLASS): sum(own) for policy, own in costs}
    return {**_leaked("monthlyCost")(sources), **balancers}


def _notices(sources: Sources) -> Series:
    return {
        (channel, result): count
        for channel, results in sources.notices.items()
        for result, count in results.items()
    }


def _single(name: str, description: str, read: Callable[[Sources], float]) -> Metric:
    return Metric(name, "gauge", (), description, lambda sources: {(): read(sources)})


_POLICY, _KIND, _CLASS = ("policy",), ("kind",), ("policy", "class")

METRICS = (
    Metric(
        "gcd.verdicts",
        "gauge",
        ("policy", "verdict", "reason"),
        "Objects that gcd has a verdict on, but for those that are plainly wanted",
        _verdicts,
    ),
    Metric("gcd.expiring", "gauge", _POLICY, "Objects whose TTL is running, or is up", _expiring),
    Metric(
        "gcd.deletions",
        "counter",
        ("policy", "kind", "cause"),
        "Objects, disks and load balancers deleted",
        _deletions,
    ),
    Metric("gcd.warnings", "counter", _POLICY, "Warnings of a coming deletion", _warnings),
    Metric(
        "gcd.reclaimed_volumes",
        "counter",
        _POLICY,
        "Volumes handed back to their driver, after keepData or by a csi policy",
        _reclaimed,
    ),
    Metric("gcd.writes", "counter", ("policy", "operation", "result"), "Writes sent", _writes),
    Metric("gcd.failed_writes", "counter", _POLICY, "Writes refused or unanswered", _failed_writes),
    Metric("gcd.retries", "counter", (), "Calls made again", lambda s: {(): s.cascades.retries}),
    Metric("gcd.notices", "counter", ("channel", "result"), "Events and messages", _notices),
    Metric("gcd.watch.healthy", "gauge", _KIND, "1 if the kind is listed and watched", _watches),
    Metric("gcd.objects", "gauge", _KIND, "Objects in the index", _objects),
    Metric("gcd.policy.enforcing", "gauge", _POLICY, "1 to enforce, 0 to report", _modes),
    Metric("gcd.breaker.tripped", "gauge", _POLICY, "1 while the breaker is tripped", _breakers),
    Metric("gcd.problems", "gauge", ("source",), "Failures that are going on", _problems),
    Metric("gcd.leaked.disks", "gauge", _CLASS, "Leaked disks", _disks),
    Metric("gcd.leaked.gibibytes", "gauge", _CLASS, "Size of the leaked disks", _gibibytes),
    Metric("gcd.leaked.load_balancers", "gauge", _POLICY, "Leaked load balancers", _balancers),
    Metric(
        "gcd.leaked.monthly_cost",
        "gauge",
        _CLASS,
        "Estimated monthly cost of the leaked disks and load balancers, in the policy's currency",
        _costs,
    ),
    _single("gcd.queue.depth", "Cascades that wait for a worker", lambda s: s.queue_depth),
    _single("gcd.cascades", "Cascades under way or blocked", lambda s: len(s.cascades.open)),
    _single("gcd.tasks", "Tasks on the event loop", lambda s: s.tasks),
    _single("gcd.paused", "1 while paused", lambda s: s.world.controls.pause is not None),
    _single("gcd.leader", "1 on the replica that judges, 0 on a standby", lambda s: s.leader),
    _single("gcd.ready", "1 once the index is in use", lambda s: s.ready),
)
