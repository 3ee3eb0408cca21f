"""One pass over the metadata of every kind, which all checks share."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.kinds import EVENTS
from gcd.core.model.objects import Meta
from gcd.core.model.rbac import missing_rule
from gcd.core.model.text import plural, some
from gcd.inspect.doctor.reader import Reader
from gcd.ports.cluster import ClusterError

Progress = Callable[[str], None]


@dataclass
class Scan:
    catalog: Catalog
    namespace: str = ""
    # By kind id. A kind is listed whole or it is a failure: part of a list proves nothing.
    objects: dict[str, list[Meta]] = field(default_factory=dict)
    failures: dict[str, ClusterError] = field(default_factory=dict)

    def __iter__(self) -> Iterator[tuple[Kind, Meta]]:
        for kind_id, listed in self.objects.items():
            kind = self.catalog.kinds[kind_id]
            for meta in listed:
                yield kind, meta

    def of(self, kind_id: str) -> list[Meta]:
        return self.objects.get(kind_id, [])

    def gaps(self) -> list[tuple[str, tuple[str, ...]]]:
        """What was not seen: each reason, with the kinds that it hid."""
        denied = tuple(sorted(k for k, error in self.failures.items() if error.status == 403))
        rule = missing_rule(self.catalog.kinds[name] for name in denied)
        gaps = [(f"no permission to list {some(denied)}; {rule}", denied)] if denied else []
        for kind_id, error in sorted(self.failures.items()):
            if error.status != 403:
                gaps.append((f"could not list {kind_id}: {error}", (kind_id,)))
        if stale := tuple(sorted(self.catalog.stale_groups)):
            gaps.append((f"discovery is failing for {some(stale)}", ()))
        return gaps


async def scan_cluster(
    reader: Reader, namespace: str, progress: Progress, known: Mapping[str, list[Meta]] = {}
) -> Scan:
    """The kinds in `known` are not listed again."""
    progress("Discovering kinds")
    scan = Scan(await reader.call(reader.cluster.discover), namespace)
    kinds = [
        kind
        for kind in scan.catalog.kinds.values()
        if kind.allows("list", "delete")
        and kind.id not in EVENTS
        and (kind.namespaced or not namespace)
    ]
    seen = 0

    def count(objects: int) -> None:
        nonlocal seen
        seen += objects
        done = len(scan.objects) + len(scan.failures)
        progress(f"Scanned {done} of {len(kinds)} kinds, {plural(seen, 'object')}")

    async def read(kind: Kind) -> None:
        try:
            scan.objects[kind.id] = await reader.metadata(kind, namespace, on_page=count)
        except ClusterError as error:
            if error.status == 401:
                raise
            scan.failures[kind.id] = error
        count(0)

    if namespace:
        await _add_namespace(reader, scan)
    scan.objects |= {kind.id: known[kind.id] for kind in kinds if kind.id in known}
    await asyncio.gather(*(read(kind) for kind in kinds if kind.id not in known))
    # A misspelled namespace lists as empty, and would pass for a healthy one.
    if namespace and "Namespace" in scan.objects and not any(scan.objects.values()):
        raise ClusterError(f"namespace {namespace} does not exist", status=404)
    return scan


async def _add_namespace(reader: Reader, scan: Scan) -> None:
    try:
        found = await reader.get(scan.catalog.kinds["Namespace"], "", scan.namespace)
    except ClusterError as error:
        scan.failures["Namespace"] = error
        return
    scan.objects["Namespace"] = [found.metadata] if found else []
