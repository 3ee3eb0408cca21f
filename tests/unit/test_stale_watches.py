"""Wrong deletions by the whole engine, on the simulator's server and virtual time."""

import asyncio

import pytest

from gcd.ports.cluster import ClusterError
from gcd.ports.observer import Observer
from gcd.sandbox import bodies
from tests.simulator.objects import DEFINITIONS, key_of
from tests.simulator.rig import Rig

LINK = {"tenant": "a"}
KEEP = {"gcd/keep": "true"}


def widget(name, **extra):
    return bodies.resource("example.com/v1", "Widget", name, "ns", **extra)


def lost_after_outage(seed, seconds):
    rig = Rig({"kind": "Secret"}, seed)
    rig.store.create(bodies.secret("password", "ns", labels=LINK))

    async def story():
        rig.cluster.down = True
        await asyncio.sleep(seconds / 2)
        rig.store.create(widget("db", spec={"secretName": "password"}))
        rig.store.delete(rig.tenant)
        await asyncio.sleep(seconds / 2)
        rig.cluster.down = False
        await asyncio.sleep(330)

    rig.play(story)
    return "password" in rig.cluster.deleted_at


@pytest.mark.parametrize("seconds", [5, 120, 300])
def test_after_an_outage_deletions_wait_for_every_kind(seconds):
    assert [seed for seed in range(3) if lost_after_outage(seed, seconds)] == []


@pytest.mark.parametrize("silent", [False, True])
def test_an_opt_out_that_the_journal_reads_on_a_child_stops_the_delete(silent):
    rig = Rig({"kind": "ConfigMap"})
    parent = rig.store.create(bodies.config_map("parent", "ns", labels=LINK))
    child = rig.store.create(bodies.secret("data", "ns", owners=[parent]))

    async def story():
        rig.cluster.silent |= {"Secret"} if silent else set()
        rig.store.merge(key_of(child), {"metadata": {"labels": KEEP}})
        rig.store.delete(rig.tenant)
        await asyncio.sleep(40)

    rig.play(story)
    assert "parent" not in rig.cluster.deleted_at, rig.journal.bodies["data"]["metadata"]["labels"]


@pytest.mark.parametrize("hangs", [1, 60])
def test_a_namespace_waits_for_a_kind_whose_relist_hangs(hangs):
    rig = Rig({"kind": "Namespace", "contents": "delete"})
    rig.store.create(bodies.namespace("ns", labels=LINK))

    async def hang(verb, key):
        if verb == "list" and key.kind == "Widget":
            await asyncio.sleep(hangs)

    async def story():
        rig.cluster.before_read = hang
        rig.cluster.expired.add("Widget")
        await asyncio.sleep(1)
        rig.store.create(widget("database", labels=KEEP))
        rig.store.delete(rig.tenant)
        await asyncio.sleep(50)

    rig.play(story)
    assert "ns" not in rig.cluster.deleted_at, f"journaled: {list(rig.journal.bodies)}"


def test_a_slow_proof_is_as_old_as_its_list():
    rig = Rig({"kind": "Secret"})
    rig.store.create(bodies.secret("password", "ns", labels=LINK))
    used_at = []

    async def slow(verb, key):
        if verb == "list" and key.kind == "Pod" and not used_at:
            rig.store.create(bodies.pod("new", "ns", spec=bodies.pod_spec(secrets=["password"])))
            used_at.append(rig.loop.time())
            await asyncio.sleep(8)

    async def story():
        rig.cluster.after_read = slow
        rig.cluster.silent.add("Pod")
        rig.store.delete(rig.tenant)
        await asyncio.sleep(60)

    rig.play(story)
    assert rig.cluster.deleted_at.get("password", 0) - used_at[0] <= 2


class Problems(Observer):
    def __init__(self):
        self.sources = set()

    def problem(self, source, message):
        self.sources |= {source} if message else set()


@pytest.mark.parametrize(("slow_reads", "reported"), [(10, set()), (40, {"confirmation"})])
def test_slow_answers_stop_deletions_and_are_a_problem_once_they_last(slow_reads, reported):
    problems, reads = Problems(), []
    rig = Rig({"kind": "ConfigMap"}, observer=problems)
    rig.store.create(bodies.config_map("settings", "ns", labels=LINK))

    async def be_slow(verb, key):
        if key == rig.tenant and len(reads) < slow_reads:
            await asyncio.sleep(2.1)
            reads.append(rig.loop.time())

    async def story():
        rig.cluster.before_read = be_slow
        rig.store.delete(rig.tenant)
        await asyncio.sleep(200)

    rig.play(story)
    assert len(reads) == slow_reads
    assert rig.cluster.deleted_at["settings"] >= reads[-1]
    assert problems.sources == reported


def test_one_list_confirms_a_crowd_of_owners_and_finds_the_one_that_returned_unseen():
    rig, reads = Rig({"kind": "ConfigMap"}, breaker=False), []
    names = [f"t{number}" for number in range(30)]
    tenants = [bodies.resource("example.com/v1", "Tenant", name) for name in names]
    for name, tenant in zip(names, tenants, strict=True):
        rig.store.create(tenant)
        rig.store.create(bodies.config_map(name, "ns", labels={"tenant": name}))

    async def slowly(verb, key):
        reads.append((verb, key.kind))
        await asyncio.sleep(0.1)

    async def story():
        for tenant in tenants:
            rig.store.delete(key_of(tenant))
        await asyncio.sleep(5)
        rig.cluster.silent.add("Tenant")
        rig.store.create(bodies.resource("example.com/v1", "Tenant", "t20"))
        rig.cluster.before_read = slowly
        await asyncio.sleep(35)

    rig.play(story)
    assert set(names) - rig.cluster.deleted_at.keys() == {"t20"}
    assert ("list", "Tenant") in reads
    assert reads.count(("get", "Tenant")) < 20


@pytest.mark.parametrize("returns", [False, True])
def test_overlapping_batches_delete_all_or_stop_together(returns):
    rig = Rig({"kind": "ConfigMap"}, breaker=False, limits={"requestsPerSecond": 600})
    for number in range(2000):
        rig.store.create(bodies.config_map(f"c{number}", "ns", labels=LINK))
    returned_at = []

    async def story():
        rig.store.delete(rig.tenant)
        while len(rig.cluster.deleted_at) < 100:
            await asyncio.sleep(0.01)
        if returns:
            rig.cluster.silent.add("Tenant")
            rig.store.create(bodies.resource("example.com/v1", "Tenant", "a"))
            returned_at.append(rig.loop.time())
        await asyncio.sleep(10)

    rig.play(story)
    deleted = rig.cluster.deleted_at
    assert deleted.keys() <= rig.journal.bodies.keys()
    assert {"c0", "c1"} <= deleted.keys() and (
        len(deleted) < 1500 if returns else len(deleted) == 2000
    )
    assert all(max(deleted.values()) <= time + 2 for time in returned_at)


@pytest.mark.parametrize("busy", [False, True])
def test_a_large_kinds_proof_finds_the_user_that_its_silent_watch_missed(busy):
    rig = Rig({"kind": "ConfigMap"})
    for name in ("used", "free"):
        rig.store.create(bodies.config_map(name, "ns", labels=LINK))
    pods = [rig.store.create(bodies.pod(f"p{number}", "ns")) for number in range(250)]

    async def story():
        rig.store.delete(rig.tenant)
        await asyncio.sleep(28)
        rig.cluster.silent.add("Pod")
        spec = bodies.pod_spec() | {"volumes": [{"name": "v", "configMap": {"name": "used"}}]}
        rig.store.create(bodies.pod("user", "ns", spec=spec))
        for tick in range(100):
            await asyncio.sleep(0.1)
            if busy:
                rig.store.merge(key_of(pods[1]), {"metadata": {"labels": {"tick": str(tick)}}})

    rig.play(story)
    assert rig.cluster.deleted_at.keys() == {"free"}


@pytest.mark.parametrize("removed", [True, False])
def test_a_kind_that_answers_404_is_a_problem_unless_its_crd_was_just_removed(removed):
    problems = Problems()
    rig = Rig({"kind": "Widget"}, observer=problems)

    async def lag(verb, key):
        if verb == "discover":
            await asyncio.sleep(3)
        elif key.kind == "Widget":
            raise ClusterError("404 page not found", status=404)

    async def story():
        rig.cluster.before_read = lag
        rig.cluster.expired.add("Widget")
        if removed:
            rig.store.delete(DEFINITIONS["Widget"])
        await asyncio.sleep(2)

    rig.play(story)
    assert problems.sources == (set() if removed else {"Widget.example.com"})
