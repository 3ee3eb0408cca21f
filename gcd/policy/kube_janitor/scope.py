"""Which kinds and namespaces kube-janitor covers, and how gcd names them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gcd.policy.known_kinds import KNOWN_KINDS, KnownKind, known_kind, near_miss
from gcd.policy.kube_janitor.conditions import Clause, negated

ALL = "all"
EXCLUDED_RESOURCES = ("events", "controllerrevisions")
EXCLUDED_NAMESPACES = ("kube-system",)
CLAIMS, NAMESPACES = "persistentvolumeclaims", "namespaces"

# Every custom kind has a dot in its group, and the core, apps and batch groups have none.
_MAY_BE_CUSTOM = "contains(apiVersion, '.')"


class Target(NamedTuple):
    """What one entry of `objects` covers."""

    plural: str  # or "*"
    kind: str  # as the config spells it


@dataclass(frozen=True)
class Scope:
    """kube-janitor's flags of these names. `kinds` has the Kind.group that a plural stands for."""

    include_resources: Sequence[str] = (ALL,)
    exclude_resources: Sequence[str] = EXCLUDED_RESOURCES
    include_namespaces: Sequence[str] = (ALL,)
    exclude_namespaces: Sequence[str] = EXCLUDED_NAMESPACES
    kinds: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def targets(self, resources: Sequence[str]) -> list[Target]:
        return [
            Target(plural, kind)
            for plural in self.plurals(resources)
            if not self.why_left_out(plural)
            for kind in self._spellings(plural)
        ]

    def plurals(self, resources: Sequence[str]) -> Sequence[str]:
        """A rule's resources, with "*" spelled out as far as gcd needs it."""
        if "*" not in resources:
            return resources
        # gcd's "*" leaves these two out.
        every = ("*", NAMESPACES, CLAIMS)
        wanted = every if ALL in self.include_resources else self.include_resources
        return [plural for plural in wanted if plural not in self.exclude_resources]

    def why_left_out(self, plural: str) -> str:
        """Why no entry of `objects` can stand for a plural, or nothing."""
        included = {ALL, plural} & {*self.include_resources}
        if plural in self.exclude_resources or not included:
            return "kube-janitor's flags exclude them"
        if plural == "*" or plural in self.kinds:
            return ""
        if plural == "events":
            return "the API server expires Events itself"
        if known := _known(plural):
            reached = known.namespaced or plural == NAMESPACES
            return "" if reached else "kube-janitor takes no cluster-scoped kind but Namespaces"
        # gcd would take a singular or a short name, and delete what kube-janitor never matched.
        if not _is_plural(plural) or not plural.endswith("s") or known_kind(plural):
            return "kube-janitor matches only a lower-case plural without a group"
        if meant := near_miss(plural):
            return f"it looks like a slip for the plural of {meant}"
        return ""

    def lacks_kind(self, plural: str) -> bool:
        """Whether this may be the plural of a custom kind that gcd can't name."""
        return _is_plural(plural) and not self._names(plural)

    def is_among(self, target: Target, resources: Sequence[str]) -> Clause:
        """True for each of a target's objects that these resources may include."""
        if "*" in resources or target.plural != "*":
            return "*" in resources or target.plural in resources
        others = [plural for plural in resources if plural not in (NAMESPACES, CLAIMS)]
        tests = self._tests(others) + [_MAY_BE_CUSTOM] * any(map(self.lacks_kind, others))
        return f"({' || '.join(tests)})" if tests else False

    def filter_of(self, target: Target) -> Clause:
        """What keeps the excluded resources out of "*"."""
        named = ("events", NAMESPACES, CLAIMS)
        excluded = [plural for plural in self.exclude_resources if plural not in named]
        return negated(self.is_among(target, excluded)) if target.plural == "*" else True

    def entry(self, target: Target) -> dict[str, Any]:
        """The entry of `objects`, without its `where`."""
        entry: dict[str, Any] = {"kind": target.kind}
        known = known_kind(target.kind)
        if not (known and known.built_in and (known.namespaced or known.plural == NAMESPACES)):
            entry["namespaces"] = ["*"]  # which leaves out cluster-scoped objects
        if target.kind == "Namespace":
            entry["contents"] = "delete"
        return entry | self.namespace_keys()

    def namespace_keys(self) -> dict[str, list[str]]:
        included = [] if ALL in self.include_namespaces else self.include_namespaces
        lists = {"namespaces": included, "excludeNamespaces": self.exclude_namespaces}
        return {key: list(names) for key, names in lists.items() if names}

    def _spellings(self, plural: str) -> list[str]:
        known, given = _known(plural), list(self.kinds.get(plural, ()))
        if known and known.built_in and (known.namespaced or plural == NAMESPACES):
            return list(dict.fromkeys([known.id, *given]))
        return given or [plural]  # the cluster says which group has it

    def _names(self, plural: str) -> list[str]:
        known = _known(plural)
        given = [kind.partition(".")[0] for kind in self.kinds.get(plural, ())]
        return [known.name, *given] if known else given

    def _tests(self, plurals: Iterable[str]) -> list[str]:
        names = dict.fromkeys(name for plural in plurals for name in self._names(plural))
        return [f"kind == '{name}'" for name in names]


def _is_plural(word: str) -> bool:
    return re.fullmatch(r"[a-z][-a-z0-9]{0,62}", word) is not None


def _known(plural: str) -> KnownKind | None:
    return next((kind for kind in KNOWN_KINDS if kind.plural == plural), None)
