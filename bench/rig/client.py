"""A bare aiohttp client: it sets each scene, times it, and is itself the limit to compare with."""

import asyncio
import itertools
import re
import time
from contextlib import asynccontextmanager

import aiohttp
import msgspec

from bench.rig import objects
from gcd.engine.concurrency import for_each

LANES = 32
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_BACKGROUND = b'{"propagationPolicy":"Background"}'
_REQUESTS = re.compile(rb'^apiserver_request_total\{.*verb="(?!WATCH)\w+".*\} (\S+)$', re.MULTILINE)


class Deletions:
    """When each of one collection's DELETED events came."""

    def __init__(self):
        self.times = []
        self._changed = asyncio.Event()

    async def follow(self, response):
        tail = b""
        async for chunk in response.content.iter_any():
            lines, _, tail = (tail + chunk).rpartition(b"\n")
            if found := lines.count(b'{"type":"DELETED"'):
                self.times += [time.perf_counter()] * found
                self._changed.set()
        raise RuntimeError("the server ended the benchmark's own watch")

    async def reach(self, count, seconds=600):
        async with asyncio.timeout(seconds):
            while len(self.times) < count:
                self._changed.clear()
                await self._changed.wait()
        return self.times[-1]


class Client:
    def __init__(self, plane):
        self._serial = itertools.count()
        self._session = aiohttp.ClientSession(
            plane.url,
            connector=aiohttp.TCPConnector(ssl=plane.certificate.client_context(), limit=0),
            headers={
                "Authorization": f"Bearer {plane.admin.token}",
                "Content-Type": "application/json",
            },
            skip_auto_headers=["Accept-Encoding"],
            timeout=aiohttp.ClientTimeout(),
        )

    async def close(self):
        await self._session.close()

    async def call(self, method, path, data=None):
        async with self._session.request(method, path, data=data, raise_for_status=True) as answer:
            return await answer.read()

    async def families(self, kind, owners, each):
        """Create owners with dependents. Return the paths of both."""
        created = []

        async def create_owner(_):
            body = msgspec.json.encode(objects.owner(f"tenant-{next(self._serial)}"))
            created.append(msgspec.json.decode(await self.call("POST", objects.OWNERS, body)))

        async def create_dependent(pair):
            body = msgspec.json.encode(objects.dependent(kind, *pair))
            await self.call("POST", objects.COLLECTIONS[kind], body)

        await for_each(range(owners), create_owner, LANES)
        pairs = [(f"{o['metadata']['name']}-{n}", o) for o in created for n in range(each)]
        await for_each(pairs, create_dependent, LANES)
        return (
            [f"{objects.OWNERS}/{owner['metadata']['name']}" for owner in created],
            [f"{objects.COLLECTIONS[kind]}/{name}" for name, _ in pairs],
        )

    async def delete(self, paths):
        await for_each(paths, lambda path: self.call("DELETE", path, _BACKGROUND), LANES)

    async def remaining(self, kind):
        listing = msgspec.json.decode(await self.call("GET", objects.COLLECTIONS[kind]))
        return [f"{objects.COLLECTIONS[kind]}/{i['metadata']['name']}" for i in listing["items"]]

    async def requests_served(self):
        """By the server's own count, watches apart."""
        return sum(map(float, _REQUESTS.findall(await self.call("GET", "/metrics"))))

    @asynccontextmanager
    async def deletions(self, path):
        version = msgspec.json.decode(await self.call("GET", f"{path}?limit=1"))["metadata"]
        query = f"watch=1&resourceVersion={version['resourceVersion']}"
        counter = Deletions()
        async with (
            self._session.get(f"{path}?{query}", headers={"Accept": METADATA}) as response,
            asyncio.TaskGroup() as tasks,
        ):
            following = tasks.create_task(counter.follow(response))
            yield counter
            following.cancel()
