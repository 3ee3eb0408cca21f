"""The feed of a kind that can point at disks, which also fills each policy's inventory."""

from gcd.core.disks.storage import project
from gcd.core.model.objects import Object
from gcd.core.model.refs import Ref
from gcd.engine.sources.feed import Feed
from gcd.ports.cluster import Event


class StorageFeed(Feed):
    def list_began(self) -> None:
        super().list_began()
        self._listed: set[Ref] = set()

    def listed(self, objects: list[Object]) -> None:
        self._listed.update(map(self._put, objects))
        super().listed(objects)

    async def list_ended(self) -> None:
        listed, self._listed = self._listed, set()
        for inventory in self._world.inventories.values():
            for ref in sorted(inventory.storage.kinds[self.kind.id].keys() - listed):
                inventory.remove_pointer(ref, self._runtime.now(), witnessed=False)
        await super().list_ended()

    def changed(self, events: list[Event]) -> None:
        for event in (each for each in events if each.type != "BOOKMARK"):
            ref = self._put(event.object, whole=event.type == "DELETED")
            for inventory in self._world.inventories.values() if event.type == "DELETED" else ():
                inventory.remove_pointer(ref, self._runtime.now(), witnessed=True)
        super().changed(events)

    def _put(self, obj: Object, *, whole: bool = False) -> Ref:
        for inventory in self._world.inventories.values():
            pointer = project(self.kind.id, obj, inventory.read_disks, whole=whole)
            inventory.put_pointer(pointer, self._runtime.now())
        return Ref(self.kind.id, obj.metadata.namespace, obj.metadata.name)
