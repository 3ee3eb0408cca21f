"""gcd beside a cleaner that polls, on objects with a TTL."""

import asyncio
import math
import statistics
import time
from datetime import datetime

from bench.large import workloads
from bench.report import progress
from bench.rig import contenders, objects, requests
from bench.rig.client import Client
from bench.rig.contenders import GCD
from bench.rig.relay import Relay
from bench.steady import AFTER_START
from gcd.core.model.objects import format_time
from gcd.sandbox import bodies
from gcd.sandbox.api import Api

POLLER = "poller"
_KINDS = {"ConfigMap": "v1", "Secret": "v1", "Service": "v1", "Deployment": "apps/v1"}
# Each cleaner has its own annotation, so that both can work on one cluster at one time.
_KEYS = {GCD: "gcd/expires", POLLER: "poller/expires"}
_POLICY = {
    "name": "ttl",
    "objects": [{"kind": kind} for kind in _KINDS],
    "expire": {"at": {"annotation": _KEYS[GCD]}},
    "grace": "0s",
}
_NAMESPACES, _SAMPLES, _HOUR = 100, 30, 3600


class Poller:
    """The baseline: it lists each kind whole, in one request, and deletes what has expired."""

    def __init__(self, api):
        self.requests = 0
        self._api = api

    def poll(self):
        for kind, version in _KINDS.items():
            self.requests += 1
            for item in self._api.request("GET", self._api.path(version, kind)).json()["items"]:
                metadata = item["metadata"]
                expires = metadata.get("annotations", {}).get(_KEYS[POLLER])
                if expires and datetime.fromisoformat(expires).timestamp() <= time.time():
                    self.requests += 1
                    self._api.delete(version, kind, metadata["name"], metadata["namespace"])

    async def run(self, interval, rounds):
        for _ in range(rounds):
            await asyncio.gather(asyncio.to_thread(self.poll), asyncio.sleep(interval))


def fill(api, count):
    namespaces = [f"team-{n}" for n in range(min(count, _NAMESPACES))]
    api.create_many(map(bodies.namespace, [*namespaces, *_KEYS]))
    tomorrow = time.time() + 86400

    def timed(number):
        name, namespace = f"timed-{number}", namespaces[number // len(_KINDS) % len(namespaces)]
        own = {"annotations": dict.fromkeys(_KEYS.values(), format_time(tomorrow + number))}
        match number % len(_KINDS):
            case 0:
                return bodies.config_map(name, namespace, data={"text": objects.PAYLOAD}, **own)
            case 1:
                return bodies.secret(name, namespace, data={"key": objects.noise(1000)}, **own)
            case 2:
                return bodies.service(name, namespace, spec={"clusterIP": "None"}, **own)
        return workloads.controller("Deployment", name, namespace, name, 1, **own)

    api.create_many(map(timed, range(count)))


async def measure(plane, seconds, interval):
    """Each contender's figures. The idle time is rounded up to whole intervals."""
    user, rounds = plane.new_user(), math.ceil(seconds / interval)
    plane.api.create(bodies.binding(user.name, bodies.cluster_role("cluster-admin"), user.name))
    with Relay(plane) as ours, Relay(plane) as theirs:
        poller = Poller(Api(theirs.url, user.token, plane.certificate.path))
        kubeconfig = plane.write_kubeconfig(server=ours.url)
        with contenders.gcd(plane.folder, kubeconfig, lifted=False, policies=[_POLICY]):
            await asyncio.sleep(AFTER_START)
            mark, read, began = plane.audit.mark(), ours.bytes_read, time.monotonic()
            await poller.run(interval, rounds)
            hours, events = (time.monotonic() - began) / _HOUR, requests.since(plane, mark)
            progress("\n".join(requests.breakdown(events)))
            idle = {
                GCD: {"requests": len(events), "MiB read": (ours.bytes_read - read) / 2**20}
                | requests.totals(events),
                POLLER: {"requests": poller.requests, "MiB read": theirs.bytes_read / 2**20},
            }
            delays = await _delays(plane, poller, interval)
    return {
        name: {f"{unit} in an idle hour": value / hours for unit, value in idle[name].items()}
        | {"s from expiry to deletion": statistics.median(delays[name])}
        | {"s from expiry to deletion, longest": max(delays[name])}
        for name in _KEYS
    }


async def _delays(plane, poller, interval):
    """The expiries are spread evenly over one of the poller's intervals."""
    first = math.ceil(time.time()) + 3
    expiries = [first + int((n + 0.5) * interval / _SAMPLES) for n in range(_SAMPLES)]
    plane.api.create_many(
        bodies.config_map(f"due-{n}", name, annotations={key: format_time(moment)})
        for name, key in _KEYS.items()
        for n, moment in enumerate(expiries)
    )
    client, to_wall_clock = Client(plane), time.time() - time.perf_counter()

    async def delays_of(name):
        async with client.deletions(f"/api/v1/namespaces/{name}/configmaps") as deletions:
            await deletions.reach(_SAMPLES, 3 * interval + 60)
        return [at + to_wall_clock - due for at, due in zip(deletions.times, expiries, strict=True)]

    async def poll():
        await asyncio.sleep(first + interval - time.time())
        await asyncio.to_thread(poller.poll)

    try:
        *delays, _ = await asyncio.gather(*map(delays_of, _KEYS), poll())
    finally:
        await client.close()
    return dict(zip(_KEYS, delays, strict=True))
