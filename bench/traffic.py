"""`python -m bench.traffic [CHECKOUT…]` counts the API requests that one job costs each gcd."""

import argparse
from collections import Counter
from pathlib import Path

from bench.rig import contenders, objects, requests
from gcd.sandbox import bodies
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.waiting import wait_until

NAMESPACES = [f"team-{n}" for n in range(50)]
WAVE, SINGLES, PODS = 200, 10, 250
KINDS = {"ConfigMap": bodies.config_map, "Secret": bodies.secret}
SORTS = ("discovery", "list", "watch", "get", "delete", "other")


def populate(api):
    """Owners of a ConfigMap and a Secret each, among Pods that use neither. Return the owners."""
    objects.install(api)
    api.create_many(map(bodies.namespace, NAMESPACES))
    api.create_many(bodies.pod(f"pod-{n}", _namespace(n)) for n in range(PODS))
    names = [f"tenant-{n}" for n in range(WAVE + SINGLES)]
    api.create_many(
        make(name, _namespace(n), labels={objects.LABEL: name})
        for n, name in enumerate(names)
        for make in KINDS.values()
    )
    return api.create_many(map(objects.owner, names))


def _namespace(number):
    return NAMESPACES[number % len(NAMESPACES)]


def daemon(plane, checkout):
    """The gcd of that checkout, at its default rate limit, with no breaker and no Lease."""
    return contenders.gcd(
        plane.folder,
        plane.kubeconfig,
        checkout=checkout.resolve(),
        lifted=False,
        breaker=False,
        instance={"namespace": objects.NAMESPACE, "leaderElection": False},
        policies=[objects.POLICY | {"dependents": [{"kind": k} for k in KINDS], "grace": "2s"}],
    )


def requests_since(plane, mark):
    """gcd's requests by sort, once it has gone quiet."""
    requests.until_quiet(plane, mark)
    return Counter(map(_sort, requests.since(plane, mark)))


def _sort(event):
    if not event.resource:
        return "discovery"
    return event.verb if event.verb in SORTS else "other"


def collect(api, owners):
    """Delete owners, and wait until their dependents are gone."""
    names = {owner["metadata"]["name"] for owner in owners}
    for owner in owners:
        api.delete(owner)

    def gone():
        selector = f"{objects.LABEL} in ({','.join(names)})"
        return not any(api.list("v1", kind, selector=selector) for kind in KINDS)

    wait_until(gone, timeout=300, what="the dependents to go")


def measure(checkout):
    with ControlPlane(audit=True) as plane:
        owners = populate(plane.api)
        mark = plane.audit.mark()
        with daemon(plane, checkout):
            yield "start", requests_since(plane, mark)
            mark = plane.audit.mark()
            collect(plane.api, owners[:WAVE])
            yield f"{WAVE} owners at once", requests_since(plane, mark)
            mark = plane.audit.mark()
            for owner in owners[WAVE:]:
                collect(plane.api, [owner])
            yield f"{SINGLES} owners, one by one", requests_since(plane, mark)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.traffic", description=__doc__)
    parser.add_argument("checkouts", nargs="*", type=Path, default=[Path(__file__).parents[1]])
    checkouts = parser.parse_args().checkouts
    for checkout in checkouts:
        if not (checkout / "gcd/__main__.py").is_file():
            parser.error(f"{checkout} is not a checkout of gcd")
    print("checkout", "phase", "all", *SORTS, sep="\t")
    for checkout in checkouts:
        for phase, counts in measure(checkout):
            print(
                checkout, phase, counts.total(), *(counts[x] for x in SORTS), sep="\t", flush=True
            )


if __name__ == "__main__":
    main()
