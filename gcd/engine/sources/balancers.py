"""Reading one policy's load balancers and their parts from their cloud, and writing to them."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from gcd.core.balancers import tags
from gcd.core.balancers.inventory import BalancerInventory
from gcd.core.balancers.model import Balancer, Part
from gcd.core.facts import Answer, World
from gcd.core.model.queries import Unknown
from gcd.core.model.verdict import Operation
from gcd.core.references.balancers import by_group
from gcd.engine.runtime import Runtime
from gcd.engine.sources.cloud import CloudSource
from gcd.policy.balancers import LoadBalancers
from gcd.policy.schema import Policy
from gcd.ports.balancers import Balancers
from gcd.ports.cloud import CloudError
from gcd.ports.writes import Write


class BalancerSource(CloudSource):
    section = "loadBalancers"
    inventory: BalancerInventory

    def __init__(
        self,
        runtime: Runtime,
        world: World,
        inventory: BalancerInventory,
        open_cloud: Callable[[], Awaitable[Balancers]],
        on_change: Callable[[], None],
    ) -> None:
        super().__init__(runtime, world, inventory, on_change)
        self.cloud: Balancers | None = None
        self._open_cloud = open_cloud

    @property
    def settings(self) -> LoadBalancers:
        return self.inventory.settings

    def configure(self, policy: Policy) -> None:
        assert policy.load_balancers is not None
        self.inventory.settings = policy.load_balancers

    async def send(self, name: str, write: Write) -> None:
        cloud, action = self.cloud, write.action
        assert cloud is not None
        resource = next((x for x in self._resources(name) if x.uid == action.cloud_uid), None)
        if resource is None:
            raise CloudError("the cloud no longer lists it", "missing")
        own = action.tags if action.operation is Operation.TAG_BALANCER else None
        call = partial(cloud.tag, resource, own) if own else partial(cloud.delete, resource)
        assert own or action.operation is not Operation.TAG_BALANCER
        self.calls.limiter.charge()  # a write counts twice
        await self.calls.send(action.operation.value, call)
        self.inventory.wrote(resource, own, self._runtime.now())

    async def reread(self, name: str, *, whole: bool) -> tuple[Answer, float]:
        if self.cloud is None:
            return Unknown("its policy has changed"), self._runtime.now()
        async with self._reading:
            await self._try(self._read([name], [name]))
        if self.inventory.error:
            return Unknown(self.inventory.error), self._runtime.now()
        return (), self.inventory.read_at(name)

    async def _sweep(self) -> None:
        inventory = self.inventory
        self.cloud = cloud = self.cloud or await self._open_cloud()
        inventory.region, inventory.monthly_cost = cloud.region, cloud.monthly_cost
        inventory.cluster = inventory.cluster or await self._cluster_uid()
        began = self._runtime.now()
        balancers = await self.calls.pages("list-load-balancers", cloud.list_balancers)
        parts = await self.calls.pages("list-parts", partial(cloud.list_parts, tags.FOLLOWS))
        detailed = {}
        for name in sorted({each.name for each in balancers if self._may_be_garbage(each)}):
            detailed[name] = await self.calls.read(
                "read-load-balancer", partial(cloud.read_balancers, name)
            )
        rest = [each for each in balancers if each.name not in detailed]
        if self.active:
            inventory.put_all([*rest, *(x for own in detailed.values() for x in own)], parts, began)

    async def _read(self, names: Collection[str], whole: Collection[str]) -> None:
        cloud, inventory = self.cloud, self.inventory
        assert cloud is not None
        for name in sorted(names):
            await self.calls.turn()
            began = self._runtime.now()
            # One turn serves them all, or a slow pace would leave the first answer too old to use.
            found = await self.calls.read(
                "read-load-balancer", partial(cloud.read_balancers, name), paced=False
            )
            parts = inventory.noted_parts(name)
            inventory.put(name, found, parts if found else await self._still_there(parts), began)

    async def _still_there(self, parts: list[Part]) -> list[Part]:
        cloud = self.cloud
        assert cloud is not None
        reads = (partial(cloud.read_part, part) for part in parts)
        answers = await asyncio.gather(
            *(self.calls.read("read-part", read, paced=False) for read in reads),
            return_exceptions=True,  # so that none is left running
        )
        for error in (each for each in answers if isinstance(each, BaseException)):
            raise error
        return [each for each in answers if isinstance(each, Part)]

    def _resources(self, name: str) -> list[Balancer | Part]:
        balancers = self.inventory.named(name)
        parts = [part for each in balancers if each.details for part in each.details.parts]
        return [*balancers, *parts, *self.inventory.parts_left_by(name)]

    def _may_be_garbage(self, balancer: Balancer) -> bool:
        stack, index = balancer.stack, self._world.index
        if stack is None or self.settings.cluster_name not in balancer.clusters:
            return False
        return not (
            index.get(stack.ref) if stack.ref else by_group(stack.name) in index.graph.needed
        )
