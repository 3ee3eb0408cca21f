"""The Cluster port, over the in-memory server."""

import asyncio
from functools import partial

import msgspec

from gcd.core.model.objects import Meta, Object
from gcd.ports.cluster import Event, Page
from tests.simulator.objects import Key, by_identity, is_served, key_of
from tests.simulator.server import selection


@by_identity
def _object(body, full):
    found = Object.of(body)
    if full:
        return found
    if found.managed_fields:
        found.metadata.managed_fields = msgspec.Raw(msgspec.json.encode(found.managed_fields))
    return Object(found.metadata)


class MemoryCluster:
    """It never fails of itself. A subclass can come between it and the server."""

    def __init__(self, server):
        self.server = server

    async def discover(self):
        return await self._read("discover", None, self.server.discover)

    async def get(self, kind, namespace, name, *, full=False, not_older_than=""):
        key = Key(kind.name, namespace, name)
        body = await self._read(
            "get", key, lambda: self.server.get(key, self._cached_version(not_older_than))
        )
        self._delivered("get", key, [("ADDED", body)])
        return _object(body, full)

    async def list_page(
        self,
        kind,
        namespace="",
        *,
        selector="",
        name="",
        full=False,
        limit=0,
        token="",
        not_older_than="",
    ):
        def answer():
            selects, at = selection(namespace, selector, name), self._cached_version(not_older_than)
            return self.server.list_page(kind.name, selects, self._page_size(key, limit), token, at)

        key = Key(kind.name, namespace, name)
        bodies, version, token = await self._read("continue" if token else "list", key, answer)
        whole = name or not (namespace or not_older_than)
        self._delivered("list" if whole else "search", key, [("ADDED", body) for body in bodies])
        return Page([_object(body, full) for body in bodies], version, token)

    async def watch(
        self, kind, namespace="", *, resource_version, seconds, selector="", name="", full=False
    ):
        key = Key(kind.name, namespace, name)
        await self._connect(key, int(resource_version), seconds)
        yield []
        selects = selection(namespace, selector, name)
        async for events in self._batches(key, selects, int(resource_version), seconds):
            self._delivered("watch", key, [event for event in events if event[0] != "BOOKMARK"])
            yield [
                Event(what, Object(Meta(resource_version=body)))
                if what == "BOOKMARK"
                else Event(what, _object(body, full))
                for what, body in events
            ]

    async def delete(self, kind, namespace, name, *, uid, resource_version):
        key = Key(kind.name, namespace, name)
        apply = partial(self.server.delete, key, uid, resource_version)
        return await self._write("delete", key, apply)

    async def patch(self, kind, namespace, name, patch):
        key = Key(kind.name, namespace, name)
        return Object.of(await self._write("patch", key, partial(self.server.patch, key, patch)))

    async def create(self, kind, body):
        body = {"apiVersion": kind.api_version, "kind": kind.name} | body
        apply = partial(self.server.create, body)
        return Object.of(await self._write("create", key_of(body), apply))

    async def _batches(self, key, selects, version, seconds):
        server, store, loop = self.server, self.server.store, asyncio.get_running_loop()
        deadline = loop.time() + seconds
        # A watch from a version that the server has yet to reach stays open, and silent.
        events, version = server.events(key.kind, selects, version), max(version, store.version)
        while events or (loop.time() < deadline and is_served(key.kind, store.objects)):
            if events:
                yield events
            else:
                await server.until_changed(key.kind, deadline)
            events, version = server.events(key.kind, selects, version), max(version, store.version)
        if version <= store.version:
            yield [("BOOKMARK", str(version))]

    async def _connect(self, key, version, seconds):
        await self._read("watch", key, partial(self.server.require, key.kind))

    async def _read(self, verb, key, answer):
        return answer()

    async def _write(self, verb, key, apply):
        return apply()

    def _cached_version(self, not_older_than):
        return None

    def _page_size(self, key, limit):
        return limit

    def _delivered(self, how, asked, events):
        pass
