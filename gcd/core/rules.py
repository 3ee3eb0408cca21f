"""A config, resolved against the kinds that a cluster serves."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from gcd.core.model import kinds
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.data_hold import DataHold
from gcd.core.model.entry import Linkage, Reading, Rule
from gcd.core.model.refs import Linked, Ref, Selection
from gcd.core.reading.links import match_selector, plain_links, sources
from gcd.core.references import balancers
from gcd.core.references.mentions import BUILT_IN_MENTIONERS, MENTIONABLE, may_mention
from gcd.core.references.rows import ANY_KIND
from gcd.core.references.table import BUILT_IN_USERS, Table, policy_row
from gcd.policy.links import OwnerLink
from gcd.policy.schema import Config, Controller, Dependents, Policy, Use

_VOLUMES = Dependents.model_validate({"kind": kinds.VOLUME})


@dataclass
class Interest:
    """Why the config has gcd watch one kind."""

    rules: list[Rule] = field(default_factory=list)
    by_name: bool = False  # some link names owners of this kind
    by_labels: bool = False
    controllers: list[Controller] = field(default_factory=list)


class UserKinds(NamedTuple):
    """The kinds that must be known before an object of some kind counts as unused."""

    watched: list[str]  # each needs a healthy watch,
    proven: list[str]  # these also proof that it is current,
    unserved: list[str]  # and these fresh discovery that still lacks them


class Rules:
    def __init__(self, config: Config, catalog: Catalog) -> None:
        self.config = config
        self.policies = {policy.name: policy for policy in config.policies}
        self._rules = sorted(
            (
                Rule(policy, entry, config.enforces(policy))
                for policy in config.policies
                for entry in [_VOLUMES] * policy.hands_back_volumes or policy.dependents
            ),
            # An object is charged to its first rule's policy, so the strictest comes first.
            key=lambda rule: (not rule.enforces, _most_deletes(config, rule.policy)),
        )
        self.writes = config.writes
        self.clouds = {p.name: p.cloud.place for p in config.policies if p.cloud}
        self.storage_kinds = (
            kinds.STORAGE if any(p.cloud and p.volumes for p in config.policies) else ()
        )
        self.has_balancers = any(policy.load_balancers for policy in config.policies)
        self.hands_back_volumes = any(policy.hands_back_volumes for policy in config.policies)
        self.follows_references = any(p.owner == "ownerReferences" for p in config.policies)
        self.link_keys = frozenset(
            source.label or source.annotation or ""
            for policy in config.policies
            for source in (*sources(policy), *(policy.expire.sources if policy.expire else ()))
        )
        self.has_terms = any(policy.has_terms for policy in config.policies)
        # These three have only the policies that set them.
        self.warnings = {p.name: p.warn for p in config.policies if p.warn}
        self.windows = {p.name: own for p in config.policies if (own := config.windows_of(p))}
        self.data_keepers = {
            p.name: Rule(p, _VOLUMES, config.enforces(p))
            for p in config.policies
            if p.keeps_data_for
        }
        self._wants_users = False
        self._pinned: dict[str, Kind] = {}
        self.update(catalog)

    def enforces(self, policy_name: str) -> bool:
        """Whether a policy of this name is in the config and enforces."""
        policy = self.policies.get(policy_name)
        return policy is not None and self.config.enforces(policy)

    def succeeded_by(self, config: Config) -> "Rules":
        rules = Rules(config, Catalog())
        rules._pinned, rules._wants_users = self._pinned, self._wants_users
        rules.update(self.catalog)
        return rules

    def want_users(self) -> None:
        """Watch every kind that may use an object, even if no policy needs that."""
        self._wants_users = True
        self.update(self.catalog)

    def update(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.interests: dict[str, Interest] = defaultdict(Interest)
        # The sets of label keys by which owners are matched; ANY_KIND where the kind is read.
        self.shapes: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for rule in self._rules:
            for kind in self._kinds_of(rule):
                self.interests[kind.id].rules.append(rule)
        for policy in self.config.policies:
            for link in plain_links(policy):
                self._want_owner(link)
            for finalizer in policy.finalizers:
                self._want_controller(finalizer.controller)
        # Queues are few, and a hold must be undone even when no policy names them any more.
        if self._rules or self.writes:
            for queue in filter(catalog.kinds.__contains__, kinds.QUEUES):
                self.interests[queue].by_name = True
        self.interests = {k: v for k, v in self.interests.items() if k in catalog.kinds}
        self._build_table()
        self._users: dict[str, UserKinds] = {}
        # Any kind may hold a user or a child of a dependent, so then all are watched.
        self.follows_users = bool(self._rules) or self.has_balancers or self._wants_users
        watched = [*self.interests, *self.storage_kinds, kinds.CRD, kinds.API_SERVICE]
        stored = [kind for kind in catalog.kinds.values() if kind.id not in kinds.EVENTS]
        if self.follows_users:
            watched += [kind.id for kind in stored if kind.allows("list", "watch")]
        self.watched = {name: None for name in watched if name in catalog.kinds}
        # What the namespace controller empties a Namespace of.
        self.contained = [k for k in stored if k.namespaced and k.allows("list", "delete")]

    def data_keeper(self, hold: DataHold) -> Linkage | None:
        """What covers a volume that this gcd held. If its policy has left, another stands in."""
        if hold.instance != self.config.instance.name:
            return None
        rule = self.data_keepers.get(hold.policy)
        if rule is None and hold.policy not in self.policies:
            rule = max(self.data_keepers.values(), key=lambda each: each.enforces, default=None)
        return Linkage((Reading(rule, ()),), (), (), (rule.policy.name,), 0, ()) if rule else None

    def may_annotate(self, kind: str) -> bool:
        """Whether some enforcing policy names this kind, so that gcd has the right to patch it."""
        interest = self.interests.get(kind)
        return interest is not None and any(rule.enforces for rule in interest.rules)

    def resolve(self, spelling: str) -> Kind | None:
        """A spelling keeps its first meaning, even if that CRD goes and a namesake remains."""
        if pinned := self._pinned.get(spelling):
            return self.catalog.kinds.get(pinned.id, pinned)
        if kind := self.catalog.resolve(spelling):
            self._pinned[spelling] = kind
        return kind

    def surely_unserved(self, spelling: str) -> bool:
        """Whether the cluster surely lacks a kind. Ambiguity or a failing group is no proof."""
        if self.resolve(spelling) or self.catalog.candidates(spelling):
            return False
        group, stale = spelling.lower().partition(".")[2], self.catalog.stale_groups
        return not any(not group or group.endswith(name) for name in stale)

    def reads_mentions(self, kind: Kind) -> bool:
        wanted = self.follows_users and self.config.use.mentions
        return wanted and may_mention(kind) and kind.id not in self.ignored

    def users_of(self, used: str) -> UserKinds:
        if used not in self._users:
            served, named = self.catalog.kinds, self.table.user_kinds(used)
            proven = [name for name in named if name in served]
            mentioners = sorted(BUILT_IN_MENTIONERS) if used in MENTIONABLE else []
            mentioners = [k for k in mentioners if k in served and self.reads_mentions(served[k])]
            unserved = [name for name in named if name not in served]
            self._users[used] = UserKinds(
                [*proven, *(name for name in mentioners if name not in proven)],
                proven,
                [name for name in unserved if self._may_appear(name)],
            )
        return self._users[used]

    def is_named(self, kind: str) -> bool:
        """Whether a policy names it as a kind of owner or of dependent, and not just by "*"."""
        interest = self.interests.get(kind)
        return interest is not None and (
            interest.by_name
            or interest.by_labels
            or any(rule.entry.kind != "*" for rule in interest.rules)
        )

    def needed_kinds(self) -> set[str]:
        """The kinds without which some policy's dependents are unknown or must wait."""
        needed = {*self.interests, *self.storage_kinds}
        needed.update(self.watched.keys() & balancers.USER_KINDS if self.has_balancers else ())
        for name, interest in self.interests.items():
            if interest.rules:
                needed.update(self.users_of(name).watched)
                needed.update(k.id for k in self.contained if name == kinds.NAMESPACE)
        if any(policy.unused for policy in self.config.policies):
            needed.update(self.watched.keys() - self.ignored)
        return needed

    def _may_appear(self, user: str) -> bool:
        """Whether a kind of user that the catalog lacks is worth asking discovery for again."""
        group = user.partition(".")[2]
        awaited = user not in BUILT_IN_USERS or group == kinds.KUEUE_GROUP
        return awaited or group in self.catalog.stale_groups

    def may_name(self, policy: Policy, owner_kind: str) -> bool:
        """Whether the policy's links can lead to an owner of this kind."""
        literal = self.owner_kinds(policy)
        return literal is None or any(
            (k := self.resolve(s)) and k.id == owner_kind for s in literal
        )

    def owner_kinds(self, policy: Policy) -> list[str] | None:
        """As spelled in the policy, or None where dependents name the kind."""
        links = [x for x in plain_links(policy) if not x.if_served or self.resolve(str(x.kind))]
        literal = [link.kind for link in links if isinstance(link.kind, str)]
        return literal if policy.owner is None or (links and len(literal) == len(links)) else None

    def dependent_kinds(self, policy: str) -> list[str]:
        return [
            kind
            for kind, interest in self.interests.items()
            if any(rule.policy.name == policy for rule in interest.rules)
        ]

    def unresolved(self, policy: Policy) -> list[str]:
        """Why each kind that a policy names can't be used now."""
        named = [(entry.kind, entry.if_served) for entry in policy.dependents if entry.kind != "*"]
        named += [(use.user, use.if_served) for use in policy.uses]
        spellings = [
            kind for kind, if_served in named if not (if_served and self.surely_unserved(kind))
        ]
        spellings += self.owner_kinds(policy) or []
        spellings += [finalizer.controller.kind for finalizer in policy.finalizers]
        spellings += [use.kind for use in policy.uses]
        return [
            self.catalog.why_unresolved(spelling)
            for spelling in dict.fromkeys(spellings)
            if (kind := self.resolve(spelling)) is None or kind.id not in self.catalog.kinds
        ]

    def _kinds_of(self, rule: Rule) -> list[Kind]:
        if rule.entry.kind == "*":
            return [kind for kind in self.catalog.kinds.values() if kinds.in_wildcard(kind)]
        kind = self.resolve(rule.entry.kind)
        return [kind] if kind else []

    def _want_owner(self, link: OwnerLink) -> None:
        kind = self.resolve(link.kind) if isinstance(link.kind, str) else None
        if link.match_labels:
            self.shapes[kind.id if kind else ANY_KIND].add(tuple(sorted(link.match_labels)))
        if kind and link.match_labels:
            self.interests[kind.id].by_labels = True
        elif kind:
            self.interests[kind.id].by_name = True

    def _want_controller(self, controller: Controller) -> None:
        if kind := self.resolve(controller.kind):
            self.interests[kind.id].by_name = True
            self.interests[kind.id].controllers.append(controller)
            if controller.match_labels:
                self.shapes[kind.id].add(tuple(sorted(controller.match_labels)))

    def _build_table(self) -> None:
        self.ignored = {kind.id for kind in map(self.resolve, self.config.use.ignore) if kind}
        self.own_uses: dict[str, list[tuple[Use, Kind]]] = defaultdict(list)  # by their user
        for use in (use for policy in self.config.policies for use in policy.uses):
            user, used = self.resolve(use.user), self.resolve(use.kind)
            if used:
                self.own_uses[user.id if user else use.user].append((use, used))
        own = self.own_uses.items()
        rows = (policy_row(use, user, used) for user, uses in own for use, used in uses)
        self.table = Table(self.catalog, (*rows, *balancers.ROWS * self.has_balancers))


def _most_deletes(config: Config, policy: Policy) -> float:
    breaker = config.breaker_of(policy)
    return math.inf if breaker is None else breaker.max_deletes or 0


def controller_ref(controller: Controller, kind: Kind, namespace: str) -> Linked:
    """`namespace` is the dependent's, where a controller named without one is looked for."""
    selector = match_selector(controller.match_labels or {})
    where = controller.namespace or ("" if selector else namespace)
    where = where if kind.namespaced else ""
    return (
        Ref(kind.id, where, controller.name)
        if controller.name
        else Selection(kind.id, where, selector)
    )


def controller_key(controller: Controller, kind: Kind, namespace: str) -> str:
    """How the state ConfigMap records that gcd has seen this controller."""
    kind_id, where, name, selector = controller_ref(controller, kind, namespace).parts
    return f"{kind_id}/{where}/{name or selector}"
