"""Ways in which a write can come early, or the engine can crash."""

import asyncio
from copy import deepcopy
from random import Random
from types import SimpleNamespace

import pytest

from gcd.cloud.providers import PROVIDERS
from gcd.core.model import kinds
from gcd.core.model.objects import Object
from gcd.core.model.state import Approval, PolicyState, State, Trip
from gcd.core.model.verdict import Operation
from gcd.engine.confirmation import Confirmation
from gcd.engine.limiter import RateLimiter
from gcd.engine.reader import Reader
from gcd.engine.runtime import Runtime
from gcd.engine.sources.all_clouds import Clouds
from gcd.engine.sources.revisions import Woken
from gcd.ports.cluster import Page
from gcd.ports.observer import Observer
from gcd.ports.writes import Write
from tests.support import core
from tests.support.disk_table import DAY, HOUR, ID, Table


def runtime_of(table, cluster=None):
    def now():
        return table.now

    return Runtime(cluster, now, Random(0), Observer(), RateLimiter(1000, now))


class OneVolume:
    """The consistent reads of an API server."""

    def __init__(self, body):
        self._found = Object.of(body)

    async def get(self, kind, namespace, name, **options):
        return self._found

    async def list_page(self, kind, namespace="", **options):
        return Page([self._found] if kind.id == kinds.VOLUME else [], "9")


@pytest.mark.parametrize("large", [False, True])
def test_a_disk_stays_if_its_volume_opted_out_behind_a_stale_watch_cache(large):
    table = Table()
    table.put()
    table.volumes["pv"]["metadata"]["resourceVersion"] = "1"
    table.settle()
    assert table.settle(2 * HOUR, stop_at=Operation.DELETE_DISK)
    kept = deepcopy(table.volumes["pv"])
    kept["metadata"] |= {"resourceVersion": "2", "labels": {"gcd/keep": "true"}}

    async def replay_shows_nothing(kind, woken):
        return (), table.now

    async def answer(query):
        proofs = SimpleNamespace(is_large=lambda kind: large, prove=replay_shows_nothing)
        cloud = SimpleNamespace(reread=lambda disk, whole: replay_shows_nothing(disk, 0))
        clouds = SimpleNamespace(of=lambda key: cloud)
        reader = Reader(runtime_of(table, OneVolume(kept)), table.world, proofs, clouds, None)
        return (await reader.answer(query, Woken(0)))[0]

    table._answer = lambda query: asyncio.run(answer(query))
    assert table.peek()[0] is not Operation.DELETE_DISK


def test_a_wave_in_its_grace_is_counted_while_pods_are_listed_again():
    table = core.Table(core.POLICY | {"whenServing": "hold", "grace": "30s"})
    shop = table.put(core.tenant("shop"))
    metadata = {"name": "cache", "namespace": "a", "labels": {"tenant": "shop"}}
    table.put({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    table.index.set_unsynced(kinds.POD, table.now + 20)
    table.delete(shop)
    assert table.judge()["cache"].pending


def test_a_used_up_approval_takes_no_snapshot_under_a_tripped_breaker():
    table = Table()
    table.put()
    table.settle()
    table.now += 2 * HOUR
    spent = Approval(table.now, 0, table.now + DAY)
    table.world.controls = State(policies={"disks": PolicyState(Trip(table.now, "why"), (spent,))})
    operation, verdict = table.peek()
    assert (operation, verdict.reason) == (None, "breaker-tripped")


def test_a_disk_that_is_kept_is_not_approved():
    table = Table()
    table.put()
    table.settle()
    approval = Approval(table.now, 1, table.now + DAY)
    table.world.controls = State(policies={"disks": PolicyState(approvals=(approval,))})
    table.state = "in-use"
    table.now += 10
    _, verdict = table.peek()
    assert (verdict.reason, verdict.approved) == ("disk-attached", False)


def test_a_reload_to_another_region_withdraws_a_write_under_way():
    table = Table()
    table.put()
    table.settle()
    table.settle(2 * HOUR, stop_at=Operation.DELETE_DISK)
    world, key = table.world, table.inventory.key(ID)

    async def reload_between_the_gates_and_the_write():
        runtime = runtime_of(table, OneVolume(table.volumes["pv"]))
        clouds = Clouds(runtime, world, PROVIDERS, lambda: None)
        reader = Reader(runtime, world, SimpleNamespace(is_large=lambda kind: False), clouds, None)
        confirmation = Confirmation(runtime, world, reader, key, Woken(0))
        members = world.members(key)
        verdict = (await confirmation.decide(members)).verdicts[0]
        await confirmation.begin_batch(members[:1])
        async with asyncio.TaskGroup() as group:
            world.rules = core.rules_for({"name": "disks", "volumes": {"region": "us-east-1"}})
            clouds.adjust(group)
            clouds.stop()
        return await confirmation.allows(Write(verdict, verdict.action))

    assert not asyncio.run(reload_between_the_gates_and_the_write())
