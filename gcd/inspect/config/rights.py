"""The least RBAC rights that a config needs, from the same rules as the engine.

No wildcard comes with `get`: on `*` it would take in pods/exec and nodes/proxy, which can write.
"""

from collections import defaultdict
from collections.abc import Iterable

from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.rbac import READ, WATCH, RbacRule, Right, grouped_rules, rbac_rule
from gcd.core.reading.links import is_namespace, plain_links, sources
from gcd.core.rules import Rules
from gcd.policy.expiry import places
from gcd.policy.known_kinds import KNOWN_KINDS
from gcd.policy.schema import Config, Policy
from gcd.policy.selector import parse_selector
from gcd.policy.summary import may_free_claims

COLLECT = ("get", "patch", "delete")  # a body for the journal, a mark, and the deletion
HAND_BACK = ("get", "patch")  # the driver deletes the volume
# The chart grants these with any values, so that an upgrade with old ones keeps collecting.
CHART_READS = frozenset(
    (kind.group, kind.plural)
    for kind in KNOWN_KINDS
    if (kind.built_in or kind.group == kinds.GATEWAY_GROUP) and kind.id not in kinds.EVENTS
)
# What may point at a load balancer. These are granted by name, as their CRDs may come later.
_BALANCER_USERS = [
    (group, plural)
    for group in ("elbv2.k8s.aws", "eks.amazonaws.com")
    for plural in ("targetgroupbindings", "ingressclassparams")
]
_ARGO, _TEKTON = "argoproj.io", "tekton.dev"
# The kinds that usually own a kind's objects. gcd asks the server whether such an owner is gone.
_USUAL_OWNERS = {
    kinds.JOB: [kinds.CRON_JOB],
    kinds.POD: [
        *(kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.JOB),
        *("ReplicationController", f"Workflow.{_ARGO}", f"TaskRun.{_TEKTON}"),
    ],
    kinds.REPLICA_SET: [kinds.DEPLOYMENT],
    kinds.CONTROLLER_REVISION: [kinds.STATEFUL_SET, kinds.DAEMON_SET],
    kinds.CLAIM: [kinds.POD, kinds.STATEFUL_SET],
    kinds.DEVICE_CLAIM: [kinds.POD],
    kinds.ENDPOINTS: [kinds.SERVICE],
    kinds.ENDPOINT_SLICE: [kinds.SERVICE],
    kinds.SECRET: ["Certificate.cert-manager.io"],
    f"Workflow.{_ARGO}": [f"CronWorkflow.{_ARGO}"],
    f"TaskRun.{_TEKTON}": [f"PipelineRun.{_TEKTON}"],
}


class Rights:
    """`open_ended` says why, for each policy whose needs grow with the cluster's kinds."""

    def __init__(
        self, rules: Rules, also_read: Iterable[Kind] = (), *, any_kind: bool = False
    ) -> None:
        self.reads_every_kind = rules.follows_users
        self._any_kind = any_kind
        self.open_ended: dict[str, str] = {}
        self._rules = rules
        self._config = rules.config
        self._kinds = rules.catalog.kinds
        self._verbs: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._certain: set[Right] = set()
        self._allow([kinds.CRD, kinds.API_SERVICE, *(kind.id for kind in also_read)], READ)
        self._allow(rules.watched, WATCH)
        for name, interest in rules.interests.items():
            self._allow([name], READ if interest.by_name else WATCH)
            for rule in filter(lambda rule: rule.enforces, interest.rules):
                self._allow([name], HAND_BACK if rule.policy.hands_back_volumes else COLLECT)
            if name in kinds.QUEUES and rules.writes:
                self._allow([name], ["patch"])  # to undo a hold, whatever the policies now say
        for policy in self._config.policies:
            if policy.hands_back_volumes:
                self._allow([kinds.VOLUME], ["get"])
            elif policy.volumes:
                self._for_disks(policy)
            elif policy.load_balancers:
                self._for_balancers()
            else:
                self._for_unnamed_kinds(policy)
                self._for_time(policy)
                self._for_kept_data(policy)
        if rules.writes and self._config.events:
            self._verbs["events.k8s.io", "events"].add("create")
            self._certain.add(Right("events.k8s.io", "events", "create"))

    def certain(self) -> set[Right]:
        """The cluster-wide rights that the policies are sure to use, apart from list and watch."""
        clouds = any(policy.cloud for policy in self._config.policies)
        identity = [Right("", "namespaces", "get", "kube-system")] * clouds
        return {right for right in (*self._certain, *identity) if right.verb not in WATCH}

    def at_home(self) -> set[Right]:
        """What `home_rules` grants."""
        return {
            Right(rule["apiGroups"][0], rule["resources"][0], verb, *rule.get("resourceNames", ()))
            for rule in self.home_rules()
            for verb in rule["verbs"]
        }

    def include(self, other: "Rights") -> None:
        for resource, verbs in other._verbs.items():
            self._verbs[resource] |= verbs

    def cluster_rules(self, *, beside_chart: bool = False) -> list[RbacRule]:
        """With `beside_chart`, what the chart grants in any case is left out."""
        verbs = {
            key: own
            for key, own in self._verbs.items()
            if not (own <= {*WATCH} and (self._any_kind or (beside_chart and key in CHART_READS)))
        }
        rules = grouped_rules(verbs) + [rbac_rule("*", ["*"], WATCH)] * self._any_kind
        if any(policy.cloud for policy in self._config.policies):
            # Its UID is what identifies the cluster in gcd's tags.
            rules.append(rbac_rule("", ["namespaces"], ["get"], "kube-system"))
        return rules

    def home_rules(self) -> list[RbacRule]:
        """For gcd's own namespace. RBAC can't tie `create` to a name."""
        instance, rules = self._config.instance, []
        own = [("", "configmaps"), *[("coordination.k8s.io", "leases")] * instance.leader_election]
        for group, plural in own if self._rules.writes else ():
            rules.append(rbac_rule(group, [plural], [*READ, "patch"], instance.name))
            rules.append(rbac_rule(group, [plural], ["create"]))
        return rules

    def _allow(self, names: Iterable[str], verbs: Iterable[str], *, certain: bool = True) -> None:
        """A right is not `certain` if only some objects, which may never exist, would need it."""
        for kind in filter(None, map(self._kinds.get, names)):
            if served := kind.verbs.intersection(verbs):
                self._verbs[kind.group, kind.plural] |= served
                if certain:
                    self._certain.update(Right(kind.group, kind.plural, verb) for verb in served)

    def _for_unnamed_kinds(self, policy: Policy) -> None:
        rules, reasons = self._rules, []
        dependents = rules.dependent_kinds(policy.name)
        served = [kind for kind in self._kinds.values() if kind.id not in kinds.EVENTS]
        if any(entry.kind == "*" for entry in policy.dependents):
            reasons.append('its dependents are "*"')
        if rules.owner_kinds(policy) is None and policy.owner_kinds:
            self._allow((k.id for k in map(rules.resolve, policy.owner_kinds) if k), READ)
        elif rules.owner_kinds(policy) is None:
            reasons.append("its owners may be of any kind, as it has no ownerKinds")
            self._allow((kind.id for kind in served if kind.allows(*WATCH)), READ, certain=False)
        if kinds.NAMESPACE in dependents:
            self._allow((kind.id for kind in rules.contained), WATCH)
            reasons += [] if self._any_kind else ["it must see everything in a Namespace"]
        if reasons:
            self.open_ended[policy.name] = "; ".join(reasons)

    def _for_time(self, policy: Policy) -> None:
        """What is confirmed by name before a verdict of `collect`, so in report mode too."""
        covered = self._rules.dependent_kinds(policy.name) if policy.is_timed else []
        if policy.expire and policy.expire.keep_newest:
            self._allow(covered, ["get"])
        if policy.unused and any(kind in kinds.BINDINGS for kind in covered):
            self._allow([kinds.SERVICE_ACCOUNT], ["get"])
        if not {"owner", "controller"} <= set(policy.despite):
            owners = (each for kind in covered for each in _USUAL_OWNERS.get(kind, ()))
            self._allow(owners, ["get"], certain=False)

    def _for_kept_data(self, policy: Policy) -> None:
        keeps = policy.keeps_data_for and self._config.enforces(policy)
        if keeps and any(map(may_free_claims, self._rules.dependent_kinds(policy.name))):
            self._allow([kinds.CLAIM], ["get"])
            self._allow([kinds.VOLUME], ["get", "patch"])

    def _for_disks(self, policy: Policy) -> None:
        self._allow([kinds.VOLUME], READ)
        self._allow([kinds.CLAIM, kinds.ATTACHMENT], WATCH)
        if self._config.enforces(policy):
            self._allow([kinds.VOLUME], COLLECT)

    def _for_balancers(self) -> None:
        self._allow([kinds.SERVICE, kinds.INGRESS], READ)
        self._verbs[kinds.GATEWAY_GROUP, "gateways"].update(READ)
        for resource in _BALANCER_USERS:
            self._verbs[resource].update(WATCH)


def literal_namespaces(rules: Rules, right: Right) -> set[str]:
    """The namespaces in which gcd uses a right, if the config names them all; otherwise none."""
    kind = rules.catalog.by_resource.get(f"{right.plural}.{right.group}".rstrip("."))
    if kind is None or not kind.namespaced:
        return set()
    interest = rules.interests.get(kind.id)
    if interest and interest.rules and right.verb != "get":
        entries = [rule.entry for rule in interest.rules if rule.enforces]
    else:  # an owner or an Event is usually beside the dependent
        entries = [entry for policy in rules.config.policies for entry in policy.dependents]
    names = {name for entry in entries for name in entry.namespaces or ["*"]}
    return names if all(map(is_namespace, names)) else set()


def link_keys(config: Config) -> list[str]:
    """The labels and annotations that decide whether an object is a dependent, and whose.

    An owner or a controller that is found by its labels seems gone once they change. Taking off
    a time to count from, or a TTL that has a default, may bring an expiry forward.
    """
    found: set[str | None] = set()
    for policy in config.policies:
        found.update(source.label or source.annotation for source in sources(policy))
        for source in policy.expire.sources if policy.expire else ():
            if source.default or (policy.expire and source is policy.expire.start):
                found.add(source.label or source.annotation)
        for link in plain_links(policy):
            found.update(link.match_labels or ())
        for finalizer in policy.finalizers:
            found.update(finalizer.controller.match_labels or ())
        for entry in policy.dependents:
            found.update(requirement.key for requirement in parse_selector(entry.selector))
    return sorted(filter(None, found))


def ttl_keys(config: Config) -> list[str]:
    """The labels and annotations that say when an object expires."""
    expiries = [policy.expire for policy in config.policies if policy.expire]
    read = (source for each in expiries for source in (*places(each.after), *places(each.at)))
    return sorted(filter(None, {source.label or source.annotation for source in read}))
