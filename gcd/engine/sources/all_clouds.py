"""Which clouds are polled: one source for each volumes policy of the current config."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial

from gcd.core.disks.inventory import Inventory
from gcd.core.facts import World
from gcd.core.model.refs import Alone, Owner
from gcd.engine.runtime import Runtime
from gcd.engine.sources.cloud import CloudSource, problem_source
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import Cloud, CloudError, Provider


class Clouds:
    def __init__(
        self,
        runtime: Runtime,
        world: World,
        providers: Mapping[str, Provider],
        on_change: Callable[[], None],
    ) -> None:
        self.sources: dict[str, CloudSource] = {}  # by their policy
        self._runtime = runtime
        self._world = world
        self._providers = providers
        self._on_change = on_change
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._opening = asyncio.Lock()  # so that of two policies for one region, the first counts

    @property
    def busy(self) -> bool:
        return any(source.busy for source in self.sources.values())

    @property
    def failures(self) -> list[str]:
        return [
            f"{problem_source(name)}: {why}"
            for name, each in self.sources.items()
            for why in each.failures
        ]

    def of(self, owner: Owner) -> CloudSource | None:
        return self.sources.get(owner.polled_by) if isinstance(owner, Alone) else None

    def adjust(self, group: asyncio.TaskGroup) -> None:
        """Start, change and stop sources to fit the rules."""
        rules = self._world.rules
        for name, source in list(self.sources.items()):
            earlier = source.inventory.site.settings
            if rules.clouds.get(name) != earlier.place:
                self._drop(name)
        for name, policy in rules.policies.items():
            if (settings := policy.volumes) and settings.provider in self._providers:
                source = self.sources.get(name) or self._start(name, settings, group)
                site, source.inventory.enforced = (
                    source.inventory.site,
                    rules.config.enforces(policy),
                )
                changed, site.settings = site.settings != settings, settings
                source.restart(active=source.active, sweep=changed)

    def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    def _start(self, name: str, settings: Volumes, group: asyncio.TaskGroup) -> CloudSource:
        world, provider = self._world, self._providers[settings.provider]
        inventory = world.inventories[name] = Inventory(
            name, settings, provider.disk_reader(settings), world.index
        )
        opener = partial(self._open, provider, settings)
        source = self.sources[name] = CloudSource(
            self._runtime, world, inventory, opener, self._on_change
        )
        self._tasks[name] = group.create_task(source.run())
        return source

    def _drop(self, name: str) -> None:
        self._tasks.pop(name).cancel()
        del self._world.inventories[name]
        self.sources.pop(name).wake_all()
        self._runtime.observer.problem(problem_source(name), None)

    async def _open(self, provider: Provider, settings: Volumes) -> Cloud:
        async with self._opening:
            cloud = await provider.open(settings)
        for name, site in ((name, each.inventory.site) for name, each in self.sources.items()):
            if (site.settings.provider, site.region) == (settings.provider, cloud.region):
                raise CloudError(f"it is ignored: policy {name} has the same region", "rejected")
        return cloud
