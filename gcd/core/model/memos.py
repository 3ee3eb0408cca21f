"""What gcd notes about a cascade in its state, so that a restart doesn't lose it.

A mark on each object would double the requests of every cascade. One note serves them all.
"""

import math
from collections.abc import Iterable

import msgspec

from gcd.core.model.entry import Entry, Linkage
from gcd.core.model.marks import digest
from gcd.core.model.refs import Linked, Owner, Ref

# With these, the notes take about 200 kB of the state ConfigMap at most.
MOST_MEMOS = 1000
MOST_MEMO_ITEMS = 2500


class Sighting(msgspec.Struct, frozen=True, array_like=True):
    """The dependents with these links that gcd saw while their owner lived."""

    links: str  # a digest
    since: int
    versions: dict[str, int]  # for each kind, the newest resourceVersion among them


class Member(msgspec.Struct, frozen=True, array_like=True, order=True):
    kind: str
    namespace: str
    name: str
    stage: int


class Memo(msgspec.Struct, frozen=True, omit_defaults=True):
    seen: tuple[Sighting, ...] = ()
    # Members of an earlier stage, whose Pods or own dependents the later stages wait for.
    earlier: tuple[Member, ...] = ()

    @property
    def size(self) -> int:
        return len(self.seen) + len(self.earlier)

    def seen_since(self, entry: Entry, linkage: Linkage) -> int | None:
        """When a dependent's wait began, if it is noted and has not changed since."""
        created = entry.created or math.inf
        for each in (each for each in self.seen if created <= each.since):
            if each.links == _links(linkage) and _number(entry) <= each.versions.get(
                entry.ref.kind, 0
            ):
                return each.since
        return None

    def departed(self) -> dict[Linked, int]:
        return {Ref(each.kind, each.namespace, each.name): each.stage for each in self.earlier}


def owner_digest(owner: Owner) -> str:
    return digest(owner.parts)[:10]


def memo_key(owner: Owner) -> str:
    return digest(owner.parts)


def sightings(waits: Iterable[tuple[Entry, Linkage, float, bool]]) -> tuple[Sighting, ...]:
    """Given each dependent with the start of its wait, and whether gcd saw it with its owner."""
    groups: dict[object, list[tuple[Entry, Linkage, float, bool]]] = {}
    for wait in waits:
        groups.setdefault(wait[1].links, []).append(wait)
    found = []
    for group in groups.values():
        newest: dict[str, float] = {}
        first_unseen: dict[str, float] = {}
        for entry, _, _, seen in group:
            kind, number = entry.ref.kind, _number(entry)
            if seen:
                newest[kind] = max(newest.get(kind, 0), number)
            else:
                first_unseen[kind] = min(first_unseen.get(kind, math.inf), number)
        bounds = {k: min(n, first_unseen.get(k, math.inf) - 1) for k, n in newest.items()}
        if versions := {kind: int(bound) for kind, bound in bounds.items() if bound != math.inf}:
            since = math.ceil(max(since for _, _, since, seen in group if seen))
            found.append(Sighting(_links(group[0][1]), since, versions))
    return tuple(found)


def _links(linkage: Linkage) -> str:
    return digest(*sorted(link.parts for link in linkage.links))[:10]


def _number(entry: Entry) -> float:
    return int(entry.version) if entry.version.isdecimal() else math.inf
