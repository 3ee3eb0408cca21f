"""Policies that are valid, but likely not what their author meant."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import partial

from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.reading.links import plain_links
from gcd.core.rules import Rules
from gcd.policy.links import OwnerLink, Source
from gcd.policy.schema import Config, Dependents, Policy
from gcd.policy.selector import is_label_key, parse_selector
from gcd.ports.cluster import Cluster, ClusterError, NotFoundError
from gcd.ports.retry import retrying

# Of each kind, so many objects are searched for a label whose name is only like the wanted one.
SAMPLE = 500
_NEARLY = 0.8
_USUAL_LABELS = ("app", "instance", "name", "owner", "project", "release", "team", "tenant")

Key = tuple[str, str]  # "label" or "annotation", and its name


def suspected_slips(config: Config) -> Iterator[str]:
    """With no cluster to ask, a fixed owner name is suspect if it reads like a label's name."""
    for policy in config.policies:
        selected = [
            term.key for each in policy.dependents for term in parse_selector(each.selector)
        ]
        for link in plain_links(policy):
            if not isinstance(name := link.name, str):
                continue
            kind = str(link.kind).partition(".")[0].lower() if isinstance(link.kind, str) else ""
            key = next((key for key in selected if _is_called(key, name)), None)
            if key or name in _USUAL_LABELS or re.fullmatch(rf"{kind}(s|-?name|-?id)?", name):
                yield (
                    f"policy {policy.name}: `name: {name}` is one owner, called {name}, for every "
                    "dependent. To read the owner's name from a label, write "
                    f"`name: {{label: {key or name}}}`"
                )


class SlipFinder:
    """Asks a cluster. What can't be read gives no warning."""

    def __init__(self, cluster: Cluster, rules: Rules) -> None:
        self._cluster = cluster
        self._rules = rules

    async def fixed_owners(self) -> list[str]:
        """Each fixed name that no object has, while dependents have a label of that name."""
        found = []
        for policy in self._rules.config.policies:
            for link in plain_links(policy):
                for part, text, kind in self._fixed_parts(link):
                    if await self._is_absent(kind, text, link) and (
                        key := await self._key_called(text, policy)
                    ):
                        found.append(
                            f"policy {policy.name}: no {kind.name} is called {text}, so gcd takes "
                            f"its dependents for garbage; but some have the {key[0]} {key[1]}. "
                            f"Did you mean `{part}: {{{key[0]}: {key[1]}}}`?"
                        )
        return found

    async def near_miss(self, policy: Policy) -> str:
        """For a policy that matches nothing: a label that it may have been meant to read."""
        names = [link.name for link in plain_links(policy)]
        names += [v for link in plain_links(policy) for v in (link.match_labels or {}).values()]
        read = [each for each in names if isinstance(each, Source) and not each.field]
        for entry in policy.dependents:
            wanted = [("label", x.label) if x.label else ("annotation", x.annotation) for x in read]
            wanted += [
                ("label", term.key)
                for term in parse_selector(entry.selector)
                if term.operator in ("exists", "in")
            ]
            kind = self._rules.resolve(entry.kind) if wanted and entry.kind != "*" else None
            seen = await self._keys_on(kind, entry) if kind else set()
            for key in wanted:
                if kind and key not in seen and (near := _nearest(key[1] or "", seen)):
                    return (
                        f"It looks for the {key[0]} {key[1]}, "
                        f"and some {kind.name} has the {near[0]} {near[1]}."
                    )
        return ""

    def _fixed_parts(self, link: OwnerLink) -> Iterator[tuple[str, str, Kind]]:
        kind = self._rules.resolve(link.kind) if isinstance(link.kind, str) else None
        namespaces = self._rules.catalog.kinds.get(kinds.NAMESPACE)
        if kind and isinstance(link.name, str):
            yield "name", link.name, kind
        if kind and kind.namespaced and namespaces and isinstance(link.namespace, str):
            yield "namespace", link.namespace, namespaces

    async def _is_absent(self, kind: Kind, name: str, link: OwnerLink) -> bool:
        where = link.namespace if kind.namespaced and isinstance(link.namespace, str) else ""
        try:
            page = await retrying(partial(self._cluster.list_page, kind, where, name=name))
        except ClusterError as error:
            return isinstance(error, NotFoundError)
        return not page.items

    async def _key_called(self, name: str, policy: Policy) -> Key | None:
        reads = (
            self._key_on(self._rules.catalog.kinds[kind], rule.entry, name)
            for kind, interest in self._rules.interests.items()
            for rule in interest.rules
            if rule.policy is policy
        )
        return min(filter(None, await asyncio.gather(*reads)), key=_labels_first, default=None)

    async def _key_on(self, kind: Kind, entry: Dependents, name: str) -> Key | None:
        seen = await self._keys_on(kind, entry, entry.selector)
        if is_label_key(name) and ("label", name) not in seen and seen:
            seen |= await self._keys_on(kind, entry, ",".join(filter(None, (entry.selector, name))))
        return min(
            (key for key in seen if _is_called(key[1], name)), key=_labels_first, default=None
        )

    async def _keys_on(self, kind: Kind, entry: Dependents, selector: str = "") -> set[Key]:
        places = entry.namespaces or []
        one = kind.namespaced and len(places) == 1 and not re.search(r"[*?[]", places[0])
        listing = partial(self._cluster.list_page, kind, places[0] if one else "")
        keys: set[Key] = set()
        with suppress(ClusterError):
            for item in (await retrying(partial(listing, selector=selector, limit=SAMPLE))).items:
                keys.update(("label", key) for key in item.metadata.labels or ())
                keys.update(("annotation", key) for key in item.metadata.annotations or ())
        return keys


def _is_called(key: str, name: str) -> bool:
    return key.rpartition("/")[2].lower() == name.lower()


def _labels_first(key: Key) -> tuple[bool, int, str]:
    return key[0] != "label", len(key[1]), key[1]


def _nearest(wanted: str, seen: Iterable[Key]) -> Key | None:
    """The key that was seen and is most like the wanted one, if any is near.

    Keys with one prefix are all alike, so the prefixes and the rest are compared apart.
    """
    prefix, _, name = wanted.lower().rpartition("/")

    def is_near(key: Key) -> bool:
        own_prefix, _, own = key[1].lower().rpartition("/")
        if own == name:
            return not (prefix and own_prefix) or _is_like(prefix, own_prefix)
        return own_prefix == prefix and _is_like(name, own)

    return min(filter(is_near, seen), key=_labels_first, default=None)


def _is_like(one: str, other: str) -> bool:
    return bool(get_close_matches(one, [other], cutoff=_NEARLY))
