"""Measures against the stand-in server: ten times the size, and the cost of a watch event."""

import asyncio
import json
import sys
import time
from contextlib import contextmanager, suppress

import aiohttp
import urllib3
from kubernetes_asyncio import client, watch

from bench.replay_server import LAST
from bench.rig import contenders, objects
from gcd.sandbox.processes import Child, is_listening, reserved_port
from gcd.sandbox.waiting import wait_until

TYPED_WATCH = "kubernetes_asyncio"
# The stand-in takes no writes, so there is no Lease and there are no Events.
_SETTINGS = {
    "instance": {"leaderElection": False},
    "events": False,
    "policies": [objects.POLICY | {"dependents": [{"kind": "ConfigMap"}]}],
}


@contextmanager
def _server(folder, count):
    with reserved_port() as port:
        command = [sys.executable, "-m", "bench.replay_server", str(port), str(count)]
        child = Child(command, folder / "replay.log")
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


def _is_watched(url, *kinds):
    watching = urllib3.request("GET", f"{url}/watching", timeout=60).json()
    return all(watching.get(kind) for kind in kinds)


async def size(folder, count):
    """Start, then relist, while /healthz is asked twenty times a second."""
    with (
        _server(folder, count) as (url, kubeconfig),
        contenders.gcd(folder, kubeconfig, wait=False, **_SETTINGS) as process,
    ):
        began, answers = time.perf_counter(), []
        probing = asyncio.create_task(_probe(f"{process.url}/healthz", answers))
        await asyncio.to_thread(wait_until, lambda: '"ready"' in process.child.log(), 600)
        ready = time.perf_counter()
        urllib3.request("POST", f"{url}/expire")
        await asyncio.to_thread(wait_until, lambda: _is_watched(url, "tenants", "configmaps"), 600)
        relisted = time.perf_counter()
        await asyncio.to_thread(process.settle)
        probing.cancel()
        return {
            "s to ready": ready - began,
            "s to relist": relisted - ready,
            "MiB": process.mebibytes(),
            "ms, slowest /healthz": max(answers) * 1000,
        }


async def _probe(url, answers):
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        while True:
            began = time.perf_counter()
            with suppress(aiohttp.ClientConnectorError):  # before it listens
                async with session.get(url):
                    answers.append(time.perf_counter() - began)
            await asyncio.sleep(0.05)


async def events(folder, contender, count):
    with _server(folder, count) as (url, kubeconfig):
        if contender == TYPED_WATCH:
            return {"events/CPU s": await _typed_watch(url, count // 5)}
        with contenders.gcd(folder, kubeconfig, **_SETTINGS) as process:
            process.settle()
            before = process.cpu_seconds()
            urllib3.request("POST", f"{url}/burst/{count}", timeout=60)
            process.child.wait_for(lambda: LAST in process.child.log(), "the burst's end")
            return {"events/CPU s": count / (process.cpu_seconds() - before)}


async def _typed_watch(url, count):
    def burst():
        wait_until(lambda: _is_watched(url, "configmaps"))
        urllib3.request("POST", f"{url}/burst/{count}", timeout=60)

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
