"""Finding any watched object by name. The board lacks those that are plainly wanted."""

import asyncio
import time
from itertools import chain

from gcd.core.facts import World
from gcd.core.model.entry import Entry
from gcd.core.model.refs import Ref
from gcd.daemon.status.filters import Filter, label
from gcd.daemon.status.selection import LONGEST_REST, REST_FACTOR
from gcd.daemon.status.slices import slices, sort_in_slices

MOST_SEARCHES = 4
MOST_FOUND = 1000


class Directory:
    """One search runs at a time. Its result is reused in proportion to what it cost."""

    def __init__(self, world: World) -> None:
        self._index = world.index
        self._recent: dict[Filter, tuple[float, list[Ref], int]] = {}
        self._lock = asyncio.Lock()

    async def find(self, wanted: Filter) -> tuple[list[Ref], int]:
        """The first matches, led by those that a policy covers, and how many there are in all."""
        async with self._lock:
            began = time.monotonic()
            fresh_until, first, count = self._recent.pop(wanted, (0.0, [], 0))
            if began >= fresh_until:
                first, count = await self._search(wanted)
                now = time.monotonic()
                fresh_until = now + min((now - began) * REST_FACTOR, LONGEST_REST)
            self._recent[wanted] = fresh_until, first, count
            if len(self._recent) > MOST_SEARCHES:
                del self._recent[next(iter(self._recent))]
            return first, count

    async def _search(self, wanted: Filter) -> tuple[list[Ref], int]:
        # Copied in one step, as the index changes between slices.
        entries = list(chain.from_iterable(map(dict.values, self._index.objects.values())))
        found = [each async for some in slices(entries) for each in some if _matches(each, wanted)]
        ordered = await sort_in_slices(found, _covered_first)
        return [each.ref for each in ordered[:MOST_FOUND]], len(found)


def _policies(entry: Entry) -> list[str]:
    linked = entry.linkage.policies if entry.linkage else ()
    return [*linked, *(term.policy.name for term in entry.terms)]


def _matches(entry: Entry, wanted: Filter) -> bool:
    """With no search, only what a policy covers is listed."""
    policies = _policies(entry)
    if wanted.policy and wanted.policy not in policies:
        return False
    if wanted.owner and wanted.owner not in map(label, entry.owners):
        return False
    return wanted.finds(entry.ref, *entry.owners, *policies) if wanted.words else bool(policies)


def _covered_first(entry: Entry) -> str:
    return f"{not (entry.linkage or entry.terms):d}" + "\0".join(entry.ref.parts)
