"""Answering a decision's questions from the server. Any failure is an Unknown."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from functools import partial

from gcd.core.disks.storage import DiskReader, Storage, project
from gcd.core.facts import Answer, World
from gcd.core.model import kinds
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.entry import Entry
from gcd.core.model.objects import dig
from gcd.core.model.queries import Census, Current, Lookup, Query, Reread, Selected, Unknown
from gcd.core.model.refs import Linked, Ref, Selection
from gcd.engine.concurrency import together
from gcd.engine.runtime import Runtime
from gcd.engine.sources.all_clouds import Clouds
from gcd.engine.sources.proofs import FACT_LIFETIME, TIME_LIMIT, Proofs
from gcd.engine.sources.revisions import Woken
from gcd.engine.turns import Turns
from gcd.ports.cluster import ClusterError, NotFoundError

LOOKUP_PAGE = 100
# While more owners of one kind than this are being read, one list may answer for them all. It
# costs the server about one GET for each so many objects that it has.
CROWD = 4
LISTED_PER_GET = 20

_Listed = tuple[dict[Ref, Entry], float] | None


@dataclass
class _Shared:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    began: float = -1.0
    as_of: float = -1.0
    answer: Answer = ()
    revision: int = 0  # the newest that had been heard of when it began


class Reader:
    def __init__(
        self,
        runtime: Runtime,
        world: World,
        proofs: Proofs,
        clouds: Clouds,
        discover: Callable[[], Awaitable[Catalog]],
    ) -> None:
        self._runtime = runtime
        self._world = world
        self._proofs = proofs
        self._clouds = clouds
        self._discover = discover
        self._shared: dict[Hashable, _Shared] = defaultdict(_Shared)
        self._asking: Counter[str] = Counter()
        self._crowds: dict[str, Turns[Ref, _Listed]] = defaultdict(lambda: Turns(None))

    def known(self, query: Query, woken: Woken, now: float) -> tuple[Answer, float] | None:
        """What `answer` would give with no request, for the questions that every pass has."""
        if isinstance(query, Current):
            return self._proofs.known(query.kind, woken, now)
        return None

    async def answer(self, query: Query, woken: Woken) -> tuple[Answer, float]:
        """An answer, and its time. An owner is read anew each time; lists are shared."""
        read: Callable[[], Awaitable[Answer]]
        if isinstance(query, Lookup):
            return await self._lookup(query.wanted, woken)
        if isinstance(query, Current):
            return await self._proofs.prove(query.kind, woken)
        if isinstance(query, Reread):
            if source := self._clouds.of(query.key):
                return await source.reread(query.key.subject.name, whole=query.whole)
            return Unknown("its policy is gone"), self._runtime.now()
        if isinstance(query, Census):
            if (inventory := self._world.inventories.get(query.policy)) is None:
                return Unknown("its policy is gone"), self._runtime.now()
            if self._proofs.is_large(query.kind):  # a list would take longer than a fact may last
                doubt, as_of = await self._proofs.prove(query.kind, woken)
                return doubt or inventory.storage, as_of
            read = partial(self._census, query.kind, inventory.read_disks)
        elif isinstance(query, Selected):
            read = partial(self._selected, query.wanted)
        else:
            read = self._discover
        return await self._share((query, self._world.rules), read, Woken(woken.at))

    def tidy(self) -> None:
        expired = self._runtime.now() - FACT_LIFETIME
        for key, shared in list(self._shared.items()):
            if shared.as_of < expired and not shared.lock.locked():
                del self._shared[key]

    async def _share(
        self, key: Hashable, read: Callable[[], Awaitable[Answer]], woken: Woken
    ) -> tuple[Answer, float]:
        """Give `woken` a revision only if `key` changes with whatever would change the answer."""
        shared, revisions, asked = self._shared[key], self._runtime.revisions, self._runtime.now()

        def will_do() -> bool:
            fresh = asked - shared.as_of <= FACT_LIFETIME
            return fresh and revisions.bridges(shared.began, shared.revision, woken)

        if not will_do():
            async with shared.lock:
                if not will_do():
                    began, revision = self._runtime.now(), revisions.newest
                    shared.answer, shared.as_of = await self._dated(read)
                    shared.began, shared.revision = began, revision
        return shared.answer, shared.as_of

    async def _dated(self, read: Callable[[], Awaitable[Answer]]) -> tuple[Answer, float]:
        """An answer is as old as its request. An Unknown deletes nothing, so it counts as new."""
        began = self._runtime.now()
        answer = await _or_unknown(read)
        return answer, self._runtime.now() if isinstance(answer, Unknown) else began

    def _kind(self, name: str) -> Kind:
        catalog = self._world.rules.catalog
        if name not in catalog.kinds:
            raise ClusterError(catalog.why_unresolved(name))
        return catalog.kinds[name]

    async def _lookup(self, ref: Linked, woken: Woken) -> tuple[Answer, float]:
        catalog = self._world.rules.catalog
        if (kind := catalog.kinds.get(ref.kind)) is None:
            return Unknown(catalog.why_unresolved(ref.kind)), self._runtime.now()
        if isinstance(ref, Ref):
            lookup = self._named(kind, ref)
        else:
            lookup = self._dated(partial(self._find, kind, ref))
        if kind.built_in or (isinstance(ref, Selection) and not ref.selector):
            return await lookup
        crd = self._world.index.get(kinds.crd_of(kind))
        check = self._share(
            (kind, crd and crd.version),
            partial(self._being_removed, kind),
            woken if crd else Woken(woken.at),
        )
        (found, found_at), (removal, checked_at) = await together(lookup, check)
        if not isinstance(found, list) or not all(entry.terminating for entry in found):
            return found, found_at
        if isinstance(removal, Unknown):
            return removal, checked_at
        return found, min(found_at, checked_at)

    async def _named(self, kind: Kind, ref: Ref) -> tuple[Answer, float]:
        self._asking[kind.id] += 1
        try:
            await asyncio.sleep(0)  # passes that began together are all counted first
            index = self._world.index
            turns, known = self._crowds[kind.id], len(index.objects.get(kind.id, ()))
            crowd = known / LISTED_PER_GET + (0 if turns.crowded else CROWD)
            # An aggregated server's list may be less exact than its GET.
            if self._asking[kind.id] > crowd and index.is_stored(kind) and index.is_ready(kind.id):
                if listed := await turns.ask([ref], partial(self._all_of, kind)):
                    return [listed[0][ref]] if ref in listed[0] else [], listed[1]
            return await self._dated(partial(self._get, kind, ref))
        finally:
            self._asking[kind.id] -= 1

    async def _all_of(self, kind: Kind, _: list[Ref]) -> _Listed:
        found, as_of = await self._dated(partial(self._selected, Selection(kind.id)))
        return ({entry.ref: entry for entry in found}, as_of) if isinstance(found, list) else None

    async def _get(self, kind: Kind, ref: Ref) -> list[Entry]:
        get = partial(self._runtime.cluster.get, kind, ref.namespace, ref.name)
        try:
            return [Entry.bare(kind.id, (await self._runtime.read(f"get {kind.id}", get)).metadata)]
        except NotFoundError:
            return []

    async def _find(self, kind: Kind, ref: Selection) -> list[Entry]:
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
        found = await self._get(crds, kinds.crd_of(kind))
        staying = not found[0].terminating if found else await self._is_aggregated(kind)
        if found and self._is_news(found[0]):
            return Unknown(f"the CRD {kind.resource} has been made anew")
        return () if staying else Unknown(f"the CRD {kind.resource} is being removed")

    def _is_news(self, crd: Entry) -> bool:
        """Whether the watch of CRDs has yet to show this one, whose age decides the wait."""
        index = self._world.index
        known = index.get(crd.ref)
        return known.uid != crd.uid if known else index.is_ready(kinds.CRD)

    async def _is_aggregated(self, kind: Kind) -> bool:
        name = f"{kind.version}.{kind.group}"
        get = partial(self._runtime.cluster.get, self._kind(kinds.API_SERVICE), "", name, full=True)
        try:
            return bool(
                dig((await self._runtime.read("get APIService", get)).body, "spec", "service")
            )
        except NotFoundError:
            return False

    async def _selected(self, wanted: Selection) -> list[Entry]:
        pages = self._runtime.pages(
            self._kind(wanted.kind), wanted.namespace, selector=wanted.selector
        )
        return [Entry.bare(wanted.kind, i.metadata) async for page in pages for i in page.items]

    async def _census(self, kind: str, read_disks: DiskReader) -> Storage:
        storage = Storage()
        async for page in self._runtime.pages(self._kind(kind), full=True):
            for obj in page.items:
                storage.put(project(kind, obj, read_disks))
        return storage


async def _or_unknown(read: Callable[[], Awaitable[Answer]]) -> Answer:
    try:
        async with asyncio.timeout(TIME_LIMIT):
            return await read()
    except ClusterError as error:
        return Unknown(str(error))
    except TimeoutError:
        return Unknown(f"no answer came within {TIME_LIMIT:g}s")
