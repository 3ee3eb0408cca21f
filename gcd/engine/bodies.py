"""Reading whole objects for the journal, in as few requests as will do.

A body counts only if it is the very version that was judged, and the write is conditional on
that version, so these reads may come from the server's cache.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from itertools import groupby, islice
from typing import Any

import msgspec

from gcd.core.index.owners import Index
from gcd.core.model.catalog import Kind
from gcd.core.model.entry import Entry
from gcd.core.model.objects import Object
from gcd.core.model.refs import Ref
from gcd.core.reading.links import required_labels
from gcd.engine.concurrency import chunks, for_each
from gcd.engine.runtime import Runtime
from gcd.engine.turns import Turns
from gcd.policy.selector import Requirement, format_selector, is_label_value
from gcd.ports.cluster import ClusterError

Found = dict[Ref, Object | ClusterError]

MOST_SELECTOR_VALUES = 128
PARALLEL_GETS = 16
# A LIST costs the server about as much as this many GETs, plus one for each so many it scans.
LIST_COST = 4
SCANNED_PER_GET = 1000
MOST_BYTES = 8 * 2**20  # of the bodies that one turn reads by name
GET_PATIENCE = 5.0
DEEPEST = 100


class BodyReader:
    def __init__(self, runtime: Runtime, index: Index) -> None:
        self._runtime = runtime
        self._index = index
        self._turns: dict[str, Turns[Entry, Found]] = defaultdict(lambda: Turns({}))

    async def batches(
        self, kind: Kind, entries: list[Entry], size: int
    ) -> AsyncIterator[tuple[list[Entry], Found]]:
        """Each entry once, at most `size` at a time, so that memory doesn't grow with a cascade."""
        wanted = {entry.ref: entry for entry in entries}
        if len(entries) > size and self._worth_listing(kind, entries):
            with suppress(ClusterError):  # what the list doesn't bring is read by name
                async for found in self._list(kind, entries):
                    for batch in chunks([wanted.pop(r) for r in found if r in wanted], size):
                        yield batch, found
        while wanted:
            asked = list(islice(wanted.values(), size))
            found = await self.read(kind, asked)
            if batch := [wanted.pop(entry.ref) for entry in asked if entry.ref in found]:
                yield batch, found

    async def at_second_hand(self, kind: Kind, refs: list[Ref]) -> AsyncIterator[list[Object]]:
        """Those of these objects that are still there. It needs only the right to list."""
        for namespace, group in groupby(sorted(refs), key=lambda ref: ref.namespace):
            names = {ref.name: None for ref in group}
            others = len(self._index.inside.get(namespace) or self._index.objects[kind.id])
            few = len(names) == 1 or len(names) * 20 < others
            for name in names if few else [""]:
                async for page in self._runtime.pages(kind, namespace, name=name, full=True):
                    yield [item for item in page.items if item.metadata.name in names]

    async def read(self, kind: Kind, entries: list[Entry]) -> Found:
        """The result may have what other passes asked for, and lacks what didn't fit."""
        return await self._turns[kind.id].ask(entries, partial(self._read, kind))

    async def _read(self, kind: Kind, entries: list[Entry]) -> Found:
        found: Found = {}
        if self._worth_listing(kind, entries):
            with suppress(ClusterError):
                async for page in self._list(kind, entries):
                    found = page
                    break

        room = MOST_BYTES

        async def get(entry: Entry) -> None:
            nonlocal room
            if room <= 0:
                return
            ref, cluster = entry.ref, self._runtime.cluster
            call = partial(
                cluster.get, kind, ref.namespace, ref.name, full=True, not_older_than=entry.version
            )
            try:
                async with asyncio.timeout(GET_PATIENCE):
                    found[ref] = body = await self._runtime.read(f"get {kind.id}", call)
                room -= body.size
            except ClusterError as error:
                found[ref] = error
            except TimeoutError:
                found[ref] = ClusterError(f"no answer came within {GET_PATIENCE:g}s")

        await for_each([entry for entry in entries if entry.ref not in found], get, PARALLEL_GETS)
        return found

    def _worth_listing(self, kind: Kind, entries: list[Entry]) -> bool:
        tracked = len(self._index.objects[kind.id])
        if len(entries) <= LIST_COST + tracked / SCANNED_PER_GET:
            return False
        linkage = entries[0].linkage
        by_label = linkage is not None and required_labels(linkage.readings[0].rule.policy)
        return len(entries) * 4 > tracked or bool(by_label and _selector(entries))

    async def _list(self, kind: Kind, entries: list[Entry]) -> AsyncIterator[Found]:
        namespaces = {entry.ref.namespace for entry in entries}
        newest = max((entry.version for entry in entries), key=lambda v: (len(v), v))
        async for page in self._runtime.pages(
            kind,
            namespaces.pop() if len(namespaces) == 1 else "",
            selector=_selector(entries),
            full=True,
            not_older_than=newest,
        ):
            yield {Ref(kind.id, o.metadata.namespace, o.metadata.name): o for o in page.items}


def unrecordable(found: Object) -> str:
    """Why the journal can't take an object, or nothing."""
    level: list[Any] = [found.body] * _may_be_deep(found)
    for _ in range(DEEPEST):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [item for items in inner for item in items if type(item) in (dict, list)]):
            break
    return (
        f"it is nested over {DEEPEST} deep, too deep to journal" if level or found.too_deep else ""
    )


def _may_be_deep(found: Object) -> bool:
    """Whether it has enough brackets to nest too deeply. Counting is far quicker than walking."""
    try:
        text = msgspec.json.encode(found.body)
    except (RecursionError, TypeError, ValueError, OverflowError):
        return True
    return text.count(b"{") + text.count(b"[") >= DEEPEST


def _selector(entries: list[Entry]) -> str:
    """The narrowest that takes in all these entries."""
    readings = [dict(labels) for labels in {e.linkage.labels if e.linkage else () for e in entries}]
    requirements = []
    for key in set.intersection(*map(set, readings)):
        values = sorted({reading[key] for reading in readings})
        if len(values) <= MOST_SELECTOR_VALUES and all(map(is_label_value, values)):
            requirements.append(Requirement(key, "in", tuple(values)))
    return format_selector(requirements)
