"""Which clouds are polled: one source for each volumes or loadBalancers policy."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TypeVar

from gcd.core.balancers.inventory import BalancerInventory
from gcd.core.disks.inventory import Inventory
from gcd.core.facts import World
from gcd.core.model.refs import Alone, Owner
from gcd.engine.runtime import Runtime
from gcd.engine.sources.balancers import BalancerSource
from gcd.engine.sources.cloud import CloudSource
from gcd.engine.sources.disks import DiskSource
from gcd.policy.balancers import LoadBalancers
from gcd.policy.volumes import Volumes
from gcd.ports.balancers import BalancerProvider, Balancers
from gcd.ports.cloud import Cloud, CloudError, Provider

Providers = Mapping[str, Provider | BalancerProvider]
C = TypeVar("C", Cloud, Balancers)


class Clouds:
    def __init__(
        self,
        runtime: Runtime,
        world: World,
        providers: Providers,
        on_change: Callable[[], None],
    ) -> None:
        self.sources: dict[str, CloudSource] = {}  # by their policy
        self._runtime = runtime
        self._world = world
        self._providers = providers
        self._on_change = on_change
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._regions: dict[str, tuple[str, str]] = {}  # by policy, once its cloud is open
        self._opening = asyncio.Lock()  # so that of two policies for one region, the first counts

    @property
    def busy(self) -> bool:
        return any(source.busy for source in self.sources.values())

    @property
    def failures(self) -> list[str]:
        return [f"{each.title}: {why}" for each in self.sources.values() for why in each.failures]

    def of(self, owner: Owner) -> CloudSource | None:
        return self.sources.get(owner.polled_by) if isinstance(owner, Alone) else None

    def adjust(self, group: asyncio.TaskGroup) -> None:
        """Start, change and stop sources to fit the rules."""
        rules = self._world.rules
        for name, source in list(self.sources.items()):
            if rules.clouds.get(name) != source.settings.place:
                self._drop(name)
        for name, policy in rules.policies.items():
            if (settings := policy.cloud) and settings.provider in self._providers:
                if name not in self.sources:
                    self.sources[name] = self._source(name, settings)
                    self._tasks[name] = group.create_task(self.sources[name].run())
                source = self.sources[name]
                source.inventory.enforced = rules.config.enforces(policy)
                changed = source.settings != settings
                source.configure(policy)
                source.restart(active=source.active, sweep=changed)

    def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    def _source(self, name: str, settings: Volumes | LoadBalancers) -> CloudSource:
        runtime, world, provider = self._runtime, self._world, self._providers[settings.provider]
        if isinstance(settings, LoadBalancers):
            assert isinstance(provider, BalancerProvider)
            balancers = world.balancers[name] = BalancerInventory(name, settings, world.index)
            open_balancers = partial(provider.open, settings)
            return BalancerSource(
                runtime, world, balancers, lambda: self._open(name, open_balancers), self._on_change
            )
        assert isinstance(provider, Provider)
        disks = Inventory(name, settings, provider.disk_reader(settings), world.index)
        world.inventories[name], open_disks = disks, partial(provider.open, settings)
        return DiskSource(
            runtime, world, disks, lambda: self._open(name, open_disks), self._on_change
        )

    def _drop(self, name: str) -> None:
        self._tasks.pop(name).cancel()
        for by_policy in (self._world.inventories, self._world.balancers, self._regions):
            by_policy.pop(name, None)
        source = self.sources.pop(name)
        source.wake_all()
        self._runtime.observer.problem(source.title, None)

    async def _open(self, policy: str, open_cloud: Callable[[], Awaitable[C]]) -> C:
        async with self._opening:
            cloud = await open_cloud()
        place = self.sources[policy].settings.provider, cloud.region
        for name in (name for name, own in self._regions.items() if own == place):
            raise CloudError(f"it is ignored: policy {name} has the same region", "rejected")
        self._regions[policy] = place
        return cloud
