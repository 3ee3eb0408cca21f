"""Proofs that wait for a second watch: how they are dated, and how they keep up."""

import asyncio

import pytest

from gcd.core.model.queries import Current
from gcd.engine.sources.proofs import LARGEST_LISTED
from gcd.engine.sources.revisions import Woken
from gcd.sandbox import bodies
from tests.simulator.objects import key_of
from tests.simulator.rig import Rig
from tests.unit.test_runs_of_deletions import Prompt, tenant, user_of


class NoLastBookmark(Prompt):
    """As on a real server, a watch of one second ends with no bookmark."""

    async def _batches(self, key, selects, version, seconds):
        async for events in super()._batches(key, selects, version, seconds):
            if seconds > 1 or events[0][0] != "BOOKMARK":
                yield events


@pytest.mark.parametrize("apart", [0.7, 1.3, 2.2, 1000])
def test_a_long_cascade_seldom_waits_for_a_proof(apart):
    rig = Rig({"kind": "ConfigMap"}, cluster=NoLastBookmark)
    proofs = []  # how long each took, and how old it then was
    pods = [rig.store.create(bodies.pod(f"p{n}", "ns")) for n in range(LARGEST_LISTED + 1)]

    async def story():
        now = rig.engine.runtime.now
        woken = Woken(now())
        for delay in (apart * n for n in range(1, 30)):
            patch = {"metadata": {"labels": {"at": str(delay)}}}
            rig.loop.call_later(delay, rig.store.merge, key_of(pods[0]), patch)
        for number in range(20):
            await asyncio.sleep(0.75)
            rig.store.create(bodies.secret(f"a-newer-write-{number}", "ns"))
            asked = now()
            doubt, as_of = await rig.engine.reader.answer(Current("Pod"), woken)
            assert not doubt
            proofs.append((now() - asked, now() - as_of))

    rig.play(story)
    assert sum(took for took, _ in proofs[1:]) < 4  # of the virtual clock's seconds
    assert max(age for _, age in proofs) < 1.05


class Behind(Prompt):
    """Its watches of Pods lag behind etcd, as a watch cache may, and still end on time."""

    LAG = 0.7

    def __init__(self, server):
        super().__init__(server)
        self.made_at = {}

    def make(self, pod):
        self.server.store.create(pod)
        self.made_at[pod["metadata"]["name"]] = asyncio.get_running_loop().time()

    async def _batches(self, key, selects, version, seconds):
        if key.kind != "Pod":
            async for events in super()._batches(key, selects, version, seconds):
                yield events
            return
        now = asyncio.get_running_loop().time
        end = now() + seconds
        while now() < end:
            await asyncio.sleep(0.05)
            for event in self.server.events(key.kind, selects, version):
                metadata = event[1]["metadata"]
                if now() >= self.made_at[metadata["name"]] + self.LAG:
                    version = int(metadata["resourceVersion"])
                    yield [event]


def test_a_small_kind_is_proven_by_a_list_even_if_its_watches_lag():
    rig = Rig({"kind": "ConfigMap"}, cluster=Behind, grace="0s", breaker=False)
    for name in ("c0", "c1", "c2"):
        rig.store.create(bodies.config_map(name, "ns", labels={"tenant": "a"}))
    rig.store.create(tenant("b"))
    rig.store.create(bodies.config_map("other", "ns", labels={"tenant": "b"}))

    async def story():
        rig.cluster.make(bodies.pod("bystander", "ns"))
        rig.store.delete(key_of(tenant("b")))  # its proof lists the Pods, and waits for a watch
        await asyncio.sleep(0.6)
        rig.cluster.make(user_of("c0"))
        rig.store.delete(rig.tenant)
        await asyncio.sleep(30)

    rig.play(story)
    assert rig.cluster.deleted_at.keys() == {"other", "c1", "c2"}
