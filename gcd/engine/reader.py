"""Answering a decision's questions from the server. Any failure is an Unknown."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from functools import partial

from gcd.core import kinds
from gcd.core.catalog import Catalog, Kind
from gcd.core.entry import Entry
from gcd.core.facts import Answer, Contents, Current, Lookup, Query, Selected, Unknown, World
from gcd.core.objects import Ref, dig
from gcd.engine.concurrency import together
from gcd.engine.proofs import FACT_LIFETIME, TIME_LIMIT, Proofs
from gcd.engine.runtime import Runtime
from gcd.ports.cluster import ClusterError, NotFoundError

LOOKUP_PAGE = 100


@dataclass
class _Shared:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    began: float = -1.0
    ended: float = -1.0
    answer: Answer = ()


class Reader:
    def __init__(
        self,
        runtime: Runtime,
        world: World,
        proofs: Proofs,
        discover: Callable[[], Awaitable[Catalog]],
    ) -> None:
        self._runtime = runtime
        self._world = world
        self._proofs = proofs
        self._discover = discover
        self._shared: dict[Hashable, _Shared] = defaultdict(_Shared)

    async def answer(self, query: Query, not_before: float) -> tuple[Answer, float]:
        """An answer, and its time. An owner is read anew each time; lists are shared."""
        read: Callable[[], Awaitable[Answer]]
        if isinstance(query, Lookup):
            began = self._runtime.now()
            answer = await _or_unknown(partial(self._lookup, query.ref, not_before))
            # An absence may date from the moment at which it was asked for.
            return answer, began if answer == [] else self._runtime.now()
        if isinstance(query, Current):
            return await self._proofs.prove(query.kind, not_before)
        if isinstance(query, Selected):
            read = partial(self._selected, query)
        elif isinstance(query, Contents):
            read = partial(self._contents, query)
        else:
            read = self._discover
        return await self._share((query, self._world.rules), read, not_before)

    def tidy(self) -> None:
        expired = self._runtime.now() - FACT_LIFETIME
        for key, shared in list(self._shared.items()):
            if shared.ended < expired and not shared.lock.locked():
                del self._shared[key]

    async def _share(
        self, key: Hashable, read: Callable[[], Awaitable[Answer]], not_before: float
    ) -> tuple[Answer, float]:
        shared, now = self._shared[key], self._runtime.now
        asked = now()
        if shared.began <= not_before or asked - shared.ended > FACT_LIFETIME:
            async with shared.lock:
                if shared.began <= not_before or asked - shared.ended > FACT_LIFETIME:
                    began = now()
                    shared.answer = await _or_unknown(read)
                    shared.began, shared.ended = began, now()
        return shared.answer, shared.ended

    def _kind(self, name: str) -> Kind:
        catalog = self._world.rules.catalog
        if name not in catalog.kinds:
            raise ClusterError(catalog.why_unresolved(name))
        return catalog.kinds[name]

    async def _lookup(self, ref: Ref, not_before: float) -> Answer:
        kind = self._kind(ref.kind)
        lookup = self._get(kind, ref) if ref.name else self._find(kind, ref)
        if kind.built_in or not (ref.name or ref.selector):
            return await lookup
        check = self._share(kind, partial(self._being_removed, kind), not_before)
        found, (removal, _) = await together(_or_unknown(lambda: lookup), check)
        leaving = isinstance(found, list) and all(entry.terminating for entry in found)
        return removal if leaving and isinstance(removal, Unknown) else found

    async def _get(self, kind: Kind, ref: Ref) -> list[Entry]:
        get = partial(self._runtime.cluster.get, kind, ref.namespace, ref.name)
        try:
            return [Entry.bare(kind.id, (await self._runtime.read(f"get {kind.id}", get)).metadata)]
        except NotFoundError:
            return []

    async def _find(self, kind: Kind, ref: Ref) -> list[Entry]:
        found: list[Entry] = []
        pages = self._runtime.pages(kind, ref.namespace, selector=ref.selector, limit=LOOKUP_PAGE)
        async for page in pages:
            found += [Entry.bare(kind.id, item.metadata) for item in page.items]
            if found and not (ref.selector and all(entry.terminating for entry in found)):
                break
        return found

    async def _being_removed(self, kind: Kind) -> Answer:
        """Removing a CRD deletes every instance, which says nothing about their dependents."""
        crds = self._world.rules.catalog.kinds.get(kinds.CRD)
        if crds is None:
            return ()
        found = await self._get(crds, Ref(kinds.CRD, "", kind.resource))
        staying = not found[0].terminating if found else await self._is_aggregated(kind)
        if found and (known := self._world.index.get(found[0].ref)) and known.uid != found[0].uid:
            return Unknown(f"the CRD {kind.resource} has been made anew")
        return () if staying else Unknown(f"the CRD {kind.resource} is being removed")

    async def _is_aggregated(self, kind: Kind) -> bool:
        name = f"{kind.version}.{kind.group}"
        get = partial(self._runtime.cluster.get, self._kind(kinds.API_SERVICE), "", name, full=True)
        try:
            return bool(
                dig((await self._runtime.read("get APIService", get)).body, "spec", "service")
            )
        except NotFoundError:
            return False

    async def _selected(self, query: Selected) -> frozenset[Ref]:
        pages = self._runtime.pages(
            self._kind(query.kind), query.namespace, selector=query.selector
        )
        found = [item.metadata async for page in pages for item in page.items]
        return frozenset(Ref(query.kind, meta.namespace, meta.name) for meta in found)

    async def _contents(self, query: Contents) -> list[Entry]:
        pages = self._runtime.pages(self._kind(query.kind), query.namespace)
        return [Entry.bare(query.kind, i.metadata) async for page in pages for i in page.items]


async def _or_unknown(read: Callable[[], Awaitable[Answer]]) -> Answer:
    try:
        async with asyncio.timeout(TIME_LIMIT):
            return await read()
    except ClusterError as error:
        return Unknown(str(error))
    except TimeoutError:
        return Unknown(f"no answer came within {TIME_LIMIT:g}s")
