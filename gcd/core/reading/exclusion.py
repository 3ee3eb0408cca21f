"""`excludeNamespaces` also spares what is linked to an owner in such a namespace."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.entry import Link, Rule
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Linked
from gcd.core.model.verdict import Finding
from gcd.core.reading.links import plain_links

Resolve = Callable[[str], Kind | None]


def excluded_owner(rule: Rule, links: Iterable[Link], resolve: Resolve) -> Finding | None:
    """Why a dependent is spared, if it is. It keeps its links, which may protect others."""
    for owner in (link.owner for link in links):
        kind, namespace, name, _ = owner.parts
        namespace = name if kind == kinds.NAMESPACE else namespace
        excluded = any(fnmatchcase(namespace, glob) for glob in rule.entry.exclude_namespaces)
        if namespace and excluded and not _is_fixed(rule, owner, namespace, resolve):
            message = f"policy {rule.policy.name} excludes {namespace}, its owner's namespace"
            return Finding(Reason.OWNER_EXCLUDED, message)
    return None


def _is_fixed(rule: Rule, owner: Linked, namespace: str, resolve: Resolve) -> bool:
    """Whether the policy itself puts its owners there. Sparing all of theirs would turn it off."""
    for link in plain_links(rule.policy):
        kind = resolve(link.kind) if isinstance(link.kind, str) else None
        same_kind = kind.id == owner.kind if kind else not isinstance(link.kind, str)
        place = link.name if owner.kind == kinds.NAMESPACE else link.namespace
        if same_kind and place == namespace:
            return True
    return False
