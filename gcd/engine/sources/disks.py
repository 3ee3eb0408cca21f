"""Reading one policy's disks and snapshots from their cloud, and writing to them."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial

from msgspec.structs import replace

from gcd.core.disks import tags
from gcd.core.disks.inventory import Inventory
from gcd.core.disks.model import Snapshot
from gcd.core.facts import Answer, World
from gcd.core.model.queries import Unknown
from gcd.core.model.verdict import Operation
from gcd.core.steps.tag import FRESH_FOR
from gcd.engine.concurrency import chunks
from gcd.engine.runtime import Runtime
from gcd.engine.sources.cloud import CloudSource
from gcd.policy.schema import Policy
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import Cloud, CloudError
from gcd.ports.writes import Write

MOST_READ_AHEAD = 100


class DiskSource(CloudSource):
    section = "volumes"
    inventory: Inventory

    def __init__(
        self,
        runtime: Runtime,
        world: World,
        inventory: Inventory,
        open_cloud: Callable[[], Awaitable[Cloud]],
        on_change: Callable[[], None],
    ) -> None:
        super().__init__(runtime, world, inventory, on_change)
        self.cloud: Cloud | None = None
        self._open_cloud = open_cloud

    @property
    def settings(self) -> Volumes:
        return self.inventory.site.settings

    @property
    def _partial_error(self) -> str:
        return self.inventory.snapshot_error

    def configure(self, policy: Policy) -> None:
        assert policy.volumes is not None
        self.inventory.site.settings = policy.volumes

    async def send(self, disk: str, write: Write) -> None:
        cloud, operation, own = self.cloud, write.action.operation, write.action.tags or {}
        name, uid = write.verdict.subject.name, write.action.cloud_uid
        assert cloud is not None
        calls: dict[Operation, Callable[[], Awaitable[Snapshot | None]]] = {
            Operation.TAG: partial(cloud.tag_disk, disk, own, uid),
            Operation.SNAPSHOT: partial(cloud.create_snapshot, disk, own, uid),
            Operation.DELETE_DISK: partial(cloud.delete_disk, disk, uid),
            Operation.DELETE_SNAPSHOT: partial(cloud.delete_snapshot, name),
        }
        self.calls.limiter.charge()  # a write counts twice
        snapshot = await self.calls.send(operation.value, calls[operation])
        written = self.inventory.wrote(disk, self._runtime.now(), uid)
        if snapshot is not None:
            # Only a list may say that it is completed.
            written.snapshots[snapshot.id] = replace(snapshot, disk=disk, tags=own, state="pending")
        elif operation is Operation.TAG:
            written.tags.update(own)
        elif operation is Operation.DELETE_SNAPSHOT:
            written.snapshots[name] = None
        else:
            written.deleted = True

    async def reread(self, disk: str, *, whole: bool) -> tuple[Answer, float]:
        """Read a disk now, and with it those next in line that will need it. Also say when."""
        if self.cloud is None:
            return Unknown("its policy has changed"), self._runtime.now()
        inventory, stale = self.inventory, self._runtime.now() - FRESH_FOR
        waiting = (key.subject.name for key in self.line.waiting) if not whole else ()
        ahead = [name for name in waiting if inventory.read_at(name) < stale][:MOST_READ_AHEAD]
        async with self._reading:
            await self._try(self._read([disk, *ahead], [disk] * whole))
        self._wake(ahead)
        if inventory.error:
            return Unknown(inventory.error), self._runtime.now()
        return (), inventory.read_at(disk)

    async def _sweep(self) -> None:
        inventory, site, runtime = self.inventory, self.inventory.site, self._runtime
        self.cloud = cloud = self.cloud or await self._open_cloud()
        site.region, inventory.monthly_cost = cloud.region, cloud.monthly_cost
        site.cluster = site.cluster or await self._cluster_uid()
        if not site.settings.snapshot:
            site.account = await self.calls.read("get-account", cloud.account)
        began = runtime.now()
        disks = await self.calls.pages("list-disks", partial(cloud.list_disks, None))
        await self._read_snapshots(cloud, None)
        if self.active:
            inventory.put_disks(None, disks, began)

    async def _read(self, disks: Collection[str], with_snapshots: Collection[str]) -> None:
        cloud, inventory = self.cloud, self.inventory
        assert cloud is not None
        if with_snapshots and inventory.snapshot_error:
            await self._read_snapshots(cloud, None)
        else:
            for chunk in chunks(sorted(with_snapshots), cloud.most_ids):
                await self._read_snapshots(cloud, chunk)
        for chunk in chunks(sorted(disks), cloud.most_ids):
            found = await self.calls.pages("list-disks", partial(cloud.list_disks, chunk))
            inventory.put_disks(chunk, found, self.calls.list_began)

    async def _read_snapshots(self, cloud: Cloud, disks: list[str] | None) -> None:
        """A failure leaves all snapshots unknown, and what needs none goes on."""
        inventory = self.inventory
        try:
            found = await self.calls.pages(
                "list-snapshots", partial(cloud.list_snapshots, tags.SNAPSHOT, disks)
            )
        except CloudError as error:
            inventory.snapshot_error = str(error)
        else:
            if disks is None or not inventory.snapshot_error:
                inventory.put_snapshots(disks, found)
