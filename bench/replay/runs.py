"""Measures against the stand-in server: ten times the size, and the cost of a watch event."""

import asyncio
import json
import sys
import time
from contextlib import contextmanager

import urllib3
from kubernetes_asyncio import client, watch

from bench.large import populations
from bench.replay.server import LAST
from bench.rig import contenders, objects
from bench.rig.health import HealthProbe
from gcd.sandbox.processes import Child, is_listening, reserved_port
from gcd.sandbox.waiting import wait_until

TYPED_WATCH = "kubernetes_asyncio"
_POLICY = objects.POLICY | {"dependents": [{"kind": "ConfigMap"}]}
_PATIENCE = 1800


@contextmanager
def _server(folder, population, teams):
    with reserved_port() as port:
        command = [sys.executable, "-m", "bench.replay.server", str(port), population, str(teams)]
        child = Child(command, folder / "replay.log", env=contenders.environment())
        url, kubeconfig = f"http://127.0.0.1:{port}", folder / "replay-kubeconfig"
        settings = {
            "current-context": "replay",
            "clusters": [{"name": "replay", "cluster": {"server": url}}],
            "users": [{"name": "replay", "user": {"token": "none"}}],
            "contexts": [{"name": "replay", "context": {"cluster": "replay", "user": "replay"}}],
        }
        kubeconfig.write_text(json.dumps(settings))
        try:
            child.wait_for(lambda: is_listening(port), "the stand-in server")
            yield url, kubeconfig
        finally:
            child.kill()


def _state(url):
    return urllib3.request("GET", f"{url}/replay/state", timeout=60).json()


def _tell(url, order):
    urllib3.request("POST", f"{url}/replay/{order}", timeout=60)


def size(folder, contender, teams):
    """The large cluster's start, a relist of every kind, and then one large owner's deletion."""
    settings = {
        "checkout": contenders.checkout_of(contender),
        "policies": [*populations.every_preset(), _POLICY | {"grace": "2s"}],
    }
    with (
        _server(folder, "large", teams) as (url, kubeconfig),
        contenders.gcd(folder, kubeconfig, wait=False, **settings) as process,
        HealthProbe(process) as health,
    ):

        def phase(name, is_over):
            began = time.perf_counter()
            process.child.wait_for(is_over, f"the end of the {name}", _PATIENCE)
            return {f"{name}: s": time.perf_counter() - began}

        def costs(name):
            slowest = health.slowest_ms()
            return {
                f"{name}: peak MiB": process.mebibytes(),
                f"{name}: slowest /healthz, ms": slowest,
            }

        figures = phase("start", lambda: contenders.READY in process.child.log())
        process.settle()
        figures |= costs("start") | {"objects at ready": process.objects_at_ready()}

        watched = set(_state(url)["watched"])
        _tell(url, "expire")
        figures |= phase("relist", lambda: watched <= set(_state(url)["watched"]))
        process.settle()
        figures |= costs("relist")

        tenth = teams * populations.WAVE_PER_TEAM // 10
        urllib3.request("DELETE", f"{url}{objects.OWNERS}/{populations.WAVE_OWNER}")
        return figures | phase("wave", lambda: _state(url)["deleted"] > tenth) | costs("wave")


async def events(folder, contender, count):
    with _server(folder, "families", max(1, count // 10)) as (url, kubeconfig):
        if contender == TYPED_WATCH:
            return {"events/CPU s": await _typed_watch(url, count // 5)}
        checkout = contenders.checkout_of(contender)
        with contenders.gcd(folder, kubeconfig, checkout=checkout, policies=[_POLICY]) as process:
            process.settle()
            before = process.cpu_seconds()
            _tell(url, f"burst/{count}")
            process.child.wait_for(lambda: LAST in process.child.log(), "the burst's end")
            return {"events/CPU s": count / max(process.cpu_seconds() - before, 0.01)}


async def _typed_watch(url, count):
    def burst():
        wait_until(lambda: "/api/v1/configmaps" in _state(url)["watched"])
        _tell(url, f"burst/{count}")

    sending = asyncio.create_task(asyncio.to_thread(burst))
    async with client.ApiClient(client.Configuration(host=url)) as api, watch.Watch() as watcher:
        before = None
        async for event in watcher.stream(client.CoreV1Api(api).list_config_map_for_all_namespaces):
            before = before or time.thread_time()
            if event["object"].metadata.name == LAST:
                break
        used = time.thread_time() - before
    await sending
    return count / used
