"""The kinds that a cluster serves, and kubectl's ways to spell them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

BUILT_IN_GROUPS = frozenset(
    {"", "apps", "autoscaling", "batch", "policy"}
    | {
        f"{name}.k8s.io"
        for name in (
            *("admissionregistration", "apiextensions", "apiregistration", "authentication"),
            *("authorization", "certificates", "coordination", "discovery", "events"),
            *("flowcontrol.apiserver", "internal.apiserver", "networking", "node"),
            *("rbac.authorization", "resource", "scheduling", "storage", "storagemigration"),
        )
    }
)
_VERSION = re.compile(r"v\d+(?:(?:alpha|beta)\d+)?")


@dataclass(frozen=True)
class Kind:
    """A served kind, at its preferred version."""

    group: str
    version: str
    name: str
    plural: str
    namespaced: bool
    verbs: frozenset[str] = frozenset({"get", "list", "watch", "create", "patch", "delete"})
    aliases: tuple[str, ...] = field(default=(), compare=False)  # the singular and short names
    versions: tuple[str, ...] = field(default=(), compare=False)  # all that are served

    @cached_property
    def id(self) -> str:
        return f"{self.name}.{self.group}" if self.group else self.name

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def resource(self) -> str:
        """plural.group, which is also the name of its CRD."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def built_in(self) -> bool:
        return self.group in BUILT_IN_GROUPS

    def allows(self, *verbs: str) -> bool:
        return self.verbs.issuperset(verbs)


class Catalog:
    def __init__(self, kinds: Iterable[Kind] = (), stale_groups: Iterable[str] = ()) -> None:
        self.kinds = {kind.id: kind for kind in kinds}
        self.by_resource = {kind.resource: kind for kind in self.kinds.values()}
        # Discovery failed for these groups, so a kind's absence from them proves nothing.
        self.stale_groups = frozenset(stale_groups)
        self._spellings: dict[str, list[Kind]] = defaultdict(list)
        for kind in self.kinds.values():
            for word in {kind.name.lower(), kind.plural, *kind.aliases}:
                self._spellings[word].append(kind)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Catalog)
            and self.kinds == other.kinds
            and self.stale_groups == other.stale_groups
        )

    def candidates(self, spelling: str) -> list[Kind]:
        word, _, group = spelling.lower().partition(".")
        matches = self._spellings.get(word, [])
        if group:
            version, _, rest = group.partition(".")
            groups = {group, rest} if _VERSION.fullmatch(version) else {group}
            return [kind for kind in matches if kind.group in groups]
        # As in kubectl, Service is the core kind even where Knative is installed.
        core = [kind for kind in matches if not kind.group]
        return core or [kind for kind in matches if kind.built_in] or matches

    def resolve(self, spelling: str) -> Kind | None:
        """None when no kind is spelled so, or several are: a guess could pick a wrong owner."""
        matches = self.candidates(spelling)
        return matches[0] if len(matches) == 1 else None

    def why_unresolved(self, spelling: str) -> str:
        if matches := self.candidates(spelling):
            return f"kind {spelling} is ambiguous: {' or '.join(sorted(k.id for k in matches))}"
        if spelling.lower().partition(".")[2] in self.stale_groups:
            return f"discovery is failing for the group of kind {spelling}"
        names = {kind.id.lower(): kind.id for kind in self.kinds.values()}
        names |= {kind.name.lower(): kind.id for kind in self.kinds.values()}
        near = get_close_matches(spelling.lower(), names, n=1, cutoff=0.8)
        hint = f"; did you mean {names[near[0]]}?" if near else ""
        return f"the cluster does not serve kind {spelling}{hint}"

    def keeping_stale_kinds_of(self, earlier: "Catalog") -> "Catalog":
        kept = [kind for kind in earlier.kinds.values() if kind.group in self.stale_groups]
        return Catalog([*kept, *self.kinds.values()], self.stale_groups) if kept else self
