"""The whole engine on the simulator's server and virtual time, for a test with its own story."""

import asyncio
from random import Random

from gcd.engine.engine import Engine
from gcd.policy.schema import Config
from gcd.ports.cluster import ClusterError
from gcd.sandbox import bodies
from tests.simulator.cluster import MemoryCluster
from tests.simulator.loop import VirtualLoop
from tests.simulator.objects import DEFINITIONS, key_of, new
from tests.simulator.process import strict_clock
from tests.simulator.server import Server
from tests.simulator.store import Store


class Journal:
    def __init__(self):
        self.bodies = {}

    async def record(self, records):
        self.bodies |= {record.subject.name: record.body for record in records}

    def finish(self, record):
        pass


class Cluster(MemoryCluster):
    down = False
    before_read = after_read = None

    def __init__(self, server):
        super().__init__(server)
        self.silent, self.expired, self.deleted_at = set(), set(), {}

    async def _read(self, verb, key, answer):
        if self.down:
            raise ClusterError("connection refused")
        if self.before_read:
            await self.before_read(verb, key)
        found = answer()
        if self.after_read:
            await self.after_read(verb, key)
        return found

    async def _write(self, verb, key, apply):
        if self.down:
            raise ClusterError("connection refused")
        if verb == "delete":
            self.deleted_at[key.name] = asyncio.get_running_loop().time()
        return apply()

    async def _batches(self, key, selects, version, seconds):
        end = asyncio.get_running_loop().time() + seconds
        while asyncio.get_running_loop().time() < end:
            await asyncio.sleep(0.25)
            if self.down:
                raise ClusterError("connection reset")
            if key.kind in self.expired:
                self.expired.remove(key.kind)
                raise ClusterError("too old", status=410)
            if key.kind not in self.silent or seconds == 1:
                events = self.server.events(key.kind, selects, version)
                version = self.server.store.version
                if events:
                    yield events


class Rig:
    def __init__(self, dependent, seed=0, observer=None, cluster=Cluster, grace=None, **settings):
        self.loop = VirtualLoop()
        self.store = Store(self.loop.time)
        for key in DEFINITIONS.values():
            self.store.create(new(key))
        self.cluster, self.journal = cluster(Server(self.store)), Journal()
        self.tenant = key_of(self.store.create(bodies.resource("example.com/v1", "Tenant", "a")))
        policy = {
            "name": "tenants",
            "dependents": [dependent],
            "owner": {"kind": "Tenant", "name": {"label": "tenant"}},
        } | ({"grace": grace} if grace else {})
        config = {"mode": "enforce", "instance": {"namespace": "gcd-system"}, "policies": [policy]}
        self.engine = Engine(
            Config.model_validate(config | settings),
            self.cluster,
            clock=strict_clock(self.loop),
            random=Random(seed),
            journal=self.journal,
            observer=observer,
        )

    def play(self, story):
        async def main():
            async with self.engine.running():
                await asyncio.sleep(10)
                await story()

        self.loop.run(main(), 3_000_000)
