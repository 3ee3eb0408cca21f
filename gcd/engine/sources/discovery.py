"""Following the cluster's kinds as CRDs and APIServices come and go."""

import asyncio
from collections.abc import Callable

from gcd.core.facts import World
from gcd.core.model import kinds
from gcd.core.model.catalog import Catalog
from gcd.engine.runtime import Runtime
from gcd.ports.cluster import ClusterError

# Discovery lags behind a CRD's change, so it is read a few times after each.
FOLLOW_UPS = (0.2, 1.0, 5.0)
PLANNED_SWEEP = 600.0
BLIND_SWEEP = 15.0


class Discoverer:
    def __init__(self, runtime: Runtime, world: World, on_change: Callable[[], None]) -> None:
        self._runtime = runtime
        self._world = world
        self._on_change = on_change
        self._hint = asyncio.Event()
        self._blind_until = 0.0
        self._read_at = 0.0

    def hint(self) -> None:
        self._hint.set()

    async def refresh(self) -> Catalog:
        began = self._runtime.now()
        found = await self._runtime.read("discover", self._runtime.cluster.discover)
        rules = self._world.rules
        catalog = found.keeping_stale_kinds_of(rules.catalog)
        if began >= self._read_at:
            self._read_at = began
            if catalog != rules.catalog:
                rules.update(catalog)
                self._on_change()
        return catalog

    async def run(self) -> None:
        pauses: list[float] = []
        while True:
            follow_up = bool(pauses)
            try:
                async with asyncio.timeout(pauses.pop(0) if pauses else BLIND_SWEEP):
                    await self._hint.wait()
            except TimeoutError:
                planned = self._runtime.now() - self._read_at > PLANNED_SWEEP
                if not (follow_up or planned or self._is_blind()):
                    continue
            else:
                await asyncio.sleep(FOLLOW_UPS[0])
                self._hint.clear()
                pauses = list(FOLLOW_UPS[1:])
            try:
                await self.refresh()
            except ClusterError as error:
                self._runtime.observer.problem("discovery", str(error))
                self._blind_until = self._runtime.now() + 4 * BLIND_SWEEP
            else:
                self._runtime.observer.problem("discovery", None)

    def _is_blind(self) -> bool:
        """Whether a change of the cluster's kinds could pass with no hint."""
        catalog, index = self._world.rules.catalog, self._world.index
        sources = [name for name in (kinds.CRD, kinds.API_SERVICE) if name in catalog.kinds]
        failed = self._runtime.now() < self._blind_until
        return failed or bool(catalog.stale_groups) or not all(map(index.is_ready, sources))
