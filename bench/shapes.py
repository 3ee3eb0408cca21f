"""Small jobs in clusters where gcd's checks can cost more than its deletes.

Each shape fills an empty control plane, and returns the `Job` that gcd is then given.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from bench.large import workloads
from bench.report import progress
from bench.rig import contenders, objects, requests
from bench.rig.relay import UNCOMPRESSED, Relay
from gcd.sandbox import bodies
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.waiting import wait_until

_LINK = {objects.LABEL: "tenant"}


@dataclass
class Job:
    owners: list
    dependents: list
    link: dict = field(default_factory=lambda: {"label": objects.LABEL})
    seconds_apart: float = 0.0
    own_figures: Callable[[int], dict] = lambda bytes_read: {}


def _tenant(api):
    return [api.create(objects.owner("tenant"))]


def _pair(name, namespace, labels):
    yield bodies.config_map(name, namespace, labels=labels, data={"payload": objects.PAYLOAD})
    yield bodies.secret(name, namespace, labels=labels, data={"key": objects.noise(1000)})


def spread(api, scaled):
    """One owner, with a ConfigMap and a Secret in each of 500 namespaces."""
    names = [f"team-{n}" for n in range(scaled(500))]
    api.create_many(map(bodies.namespace, names))
    dependents = [body for name in names for body in _pair("settings", name, _LINK)]
    return Job(_tenant(api), dependents)


def namespaces(api, scaled):
    """20 empty Namespaces, with 300 CRDs installed."""
    definitions = [bodies.crd(f"g{n // 10}.example.com", f"Thing{n}") for n in range(scaled(300))]
    api.create_many(definitions)
    for definition in definitions:
        spec = definition["spec"]
        path = f"/apis/{spec['group']}/v1/{spec['names']['plural']}"
        wait_until(lambda path=path: api.request("GET", path, check=False).status == 200, 600, path)
    return Job(_tenant(api), [bodies.namespace(f"pr-{n}", labels=_LINK) for n in range(scaled(20))])


def trickle(api, scaled):
    """20 owners, one a second, beside 3,000 Pods of 10 kB."""
    count = scaled(3000)
    api.create_many(
        workloads.pod(f"web-{n}", objects.NAMESPACE, "web", settings=27) for n in range(count)
    )
    one_list = len(api.request("GET", "/api/v1/pods").data)
    progress(f"each Pod is {one_list // count:,} bytes")
    names = [f"tenant-{n}" for n in range(scaled(20))]
    return Job(
        api.create_many(map(objects.owner, names)),
        [body for name in names for body in _pair(name, objects.NAMESPACE, {objects.LABEL: name})],
        seconds_apart=1.0,
        own_figures=lambda bytes_read: {"lists of the Pods read": bytes_read / one_list},
    )


def fat_neighbours(api, scaled):
    """Six small Secrets linked by annotation, beside 600 of 500 kB."""
    fat, small = {"archive": objects.noise(500_000 * 4 // 3)}, {"key": objects.noise(100)}
    api.create_many(
        bodies.secret(f"archive-{n}", objects.NAMESPACE, data=fat) for n in range(scaled(600))
    )
    dependents = [
        bodies.secret(f"key-{n}", objects.NAMESPACE, annotations=_LINK, data=small)
        for n in range(6)
    ]
    return Job(_tenant(api), dependents, link={"annotation": objects.LABEL})


def fat_configmaps(api, scaled):
    """400 ConfigMaps of 900 kB."""
    return _fat_dependents(api, scaled, bodies.config_map, 900_000)


def fat_secrets(api, scaled):
    """400 Secrets of 900 kB."""
    return _fat_dependents(api, scaled, bodies.secret, 900_000 * 4 // 3)


def _fat_dependents(api, scaled, make, characters):
    fields = {"labels": _LINK, "data": {"archive": objects.noise(characters)}}
    dependents = [make(f"archive-{n}", objects.NAMESPACE, **fields) for n in range(scaled(400))]
    return Job(_tenant(api), dependents)


SHAPES = {
    shape.__name__.replace("_", "-"): shape
    for shape in (spread, namespaces, trickle, fat_neighbours, fat_configmaps, fat_secrets)
}


def measure(shape, contender, *, scaled, grace, patience):
    """One run, at the default rate limit."""
    with ControlPlane(audit=True, apiserver_flags=[UNCOMPRESSED]) as plane, Relay(plane) as relay:
        objects.install(plane.api)
        job = shape(plane.api, scaled)
        plane.api.create_many(job.dependents)
        kinds = sorted({body["kind"] for body in job.dependents})
        policy = objects.POLICY | {
            "dependents": [{"kind": kind} for kind in kinds],
            "owner": objects.POLICY["owner"] | {"name": job.link},
            "grace": grace,
        }
        with contenders.gcd(
            plane.folder,
            plane.write_kubeconfig(server=relay.url),
            checkout=contenders.checkout_of(contender),
            lifted=False,
            policies=[policy],
        ) as process:
            process.settle()
            requests.until_quiet(plane, plane.audit.mark())
            return _run(plane, relay, process, job, patience)


def _run(plane, relay, process, job, patience):
    at_rest, cpu, read = process.mebibytes(), process.cpu_seconds(), relay.bytes_read
    mark, began = plane.audit.mark(), time.perf_counter()
    for number, owner in enumerate(job.owners):
        time.sleep(max(0, began + number * job.seconds_apart - time.perf_counter()))
        plane.api.delete(owner)
    gone = _wait_for_deletes(plane, mark, job.dependents, began + patience)
    seconds, left = time.perf_counter() - began, len(job.dependents) - gone
    events = requests.since(plane, mark) if left else requests.until_quiet(plane, mark)
    progress("\n".join(requests.breakdown(events)))
    if left:
        progress(f"UNFINISHED: {left:,} of {len(job.dependents):,} are left after {patience:g} s")
    count, read = requests.besides_watches(events), relay.bytes_read - read
    return {
        "% deleted": 100 * gone / len(job.dependents),
        "requests": count,
        "requests/deletion": count / gone if gone else float("inf"),
        **job.own_figures(read),
        "MiB read": read / 2**20,
        "peak MiB": process.mebibytes(),
        "peak MiB before the job": at_rest,
        "s": seconds,
        "CPU s": process.cpu_seconds() - cpu,
    }


def _wait_for_deletes(plane, mark, dependents, deadline):
    """How many the server agreed to delete. Its audit log says so without a list of them."""
    wanted = {plane.api.path(body) for body in dependents}
    left = set(wanted)
    while left and time.perf_counter() < deadline:
        time.sleep(0.25)
        start, mark = mark, plane.audit.mark()
        left -= {
            event.uri.partition("?")[0]
            for event in requests.since(plane, start)
            if event.verb == "delete" and event.code < 300
        }
    return len(wanted) - len(left)
