"""A watch that goes silent, and a server that pushes back."""

import asyncio
import time
from random import Random

from gcd.core.model.refs import Ref
from gcd.daemon.wiring import at_home
from gcd.engine.engine import Engine
from gcd.engine.sources import proofs, stream
from gcd.kube.connect import connect
from gcd.policy.schema import Config
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.deploying import cache, caches
from tests.support.proxy import Proxy
from tests.support.scene import TENANTS, Scene

FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"


async def test_a_silent_watch_is_replaced_and_loses_nothing(api, scene, proxy, monkeypatch):
    assert max(stream.WATCH_SECONDS) + stream.SILENCE_SLACK < 180
    monkeypatch.setattr(stream, "WATCH_SECONDS", (2, 2))
    monkeypatch.setattr(stream, "SILENCE_SLACK", 10)  # every kind's watch must connect in this
    tenant = scene.tenant()
    scene.config_map("dependent", tenant)
    config = at_home(Config.model_validate(scene.config()), "default")
    async with (
        connect(str(proxy.kubeconfig)) as cluster,
        Engine(config, cluster, clock=time.time, random=Random()).running() as engine,
    ):
        await engine.ready.wait()
        await asyncio.to_thread(proxy.silence_watches, TENANTS)
        api.delete(tenant)
        board = engine.world.board
        await asyncio.to_thread(
            wait_until, lambda: board.counts["tenants", "collect", "owner-gone"]
        )
    assert len(proxy.seen("GET", f"{TENANTS}$", watch=False)) == 1


async def test_versions_that_go_back_behind_open_watches_are_noticed(private_plane, monkeypatch):
    monkeypatch.setattr(proofs, "SILENCE", 1.0)
    plane = private_plane()
    plane.api.create_many(bodies.config_map(f"c{n}", "default") for n in range(600))
    config = at_home(Config.model_validate({"policies": [caches("default")]}), "default")
    with Proxy(plane) as proxy:
        async with (
            connect(str(proxy.kubeconfig)) as cluster,
            Engine(config, cluster, clock=time.time, random=Random()).running() as engine,
        ):
            await engine.ready.wait()
            await asyncio.to_thread(proxy.silence_watches)
            await asyncio.to_thread(plane.lose_all_data)
            await asyncio.to_thread(
                wait_until, lambda: plane.api.exists("v1", "Namespace", "default")
            )
            plane.api.create(cache("orphan", "default"))
            counts = engine.world.board.counts
            await asyncio.to_thread(wait_until, lambda: counts["caches", "collect", "owner-gone"])
            assert engine.world.index.get(Ref("ConfigMap", "default", "c0")) is None


def test_under_priority_and_fairness_it_slows_down_and_finishes(private_plane, unique, offline_gcd):
    plane = private_plane(audit=True)
    api, user = plane.api, plane.new_user()
    api.create(bodies.binding("collector", bodies.cluster_role("cluster-admin"), user.name))
    seats = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0}
    level = {"type": "Limited", "limited": {**seats, "limitResponse": {"type": "Reject"}}}
    api.create(bodies.resource(FLOW_CONTROL, "PriorityLevelConfiguration", "tight", spec=level))
    everything = {key: ["*"] for key in ("verbs", "apiGroups", "resources", "namespaces")}
    rule = {
        "subjects": [{"kind": "User", "user": {"name": user.name}}],
        "resourceRules": [everything | {"clusterScope": True}],
    }
    flow = {"priorityLevelConfiguration": {"name": "tight"}, "rules": [rule]}
    api.create(bodies.resource(FLOW_CONTROL, "FlowSchema", "tight", spec=flow))
    scene = Scene(api, "default", unique)
    tenant = scene.tenant()
    scene.config_maps(600, tenant)
    config = scene.config() | {"limits": {"requestsPerSecond": 5000}}
    offline_gcd.start(config, kubeconfig=plane.write_kubeconfig(token=user.token))
    api.delete(tenant)
    wait_until(lambda: not scene.remaining(), 180, "the cascade to finish")
    rejected = plane.audit.events(user=user.name, verb="delete", code=429)
    assert 0 < len(rejected) < 300
