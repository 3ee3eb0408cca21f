"""What objects with a TTL cost while none is due."""

import time

from bench.rig import contenders, objects
from gcd.core.model.objects import format_time
from gcd.sandbox import bodies

DAY = 86400
# Durations are shared between objects. Times that all differ are the dearest case.
EXPIRE = {
    "gcd/ttl": {"after": {"annotation": "gcd/ttl"}},
    "gcd/expires": {"at": {"annotation": "gcd/expires"}},
}
WITHOUT = "no TTL policy"


def create(api, count):
    tomorrow = time.time() + DAY
    api.create_many(
        bodies.config_map(
            f"timed-{n}",
            objects.NAMESPACE,
            annotations={"gcd/ttl": f"{1 + n % 30}d", "gcd/expires": format_time(tomorrow + 6 * n)},
            data={"payload": objects.PAYLOAD},
        )
        for n in range(count)
    )


def settings(key):
    timed = {"name": "ttl", "objects": [{"kind": "ConfigMap"}], "expire": EXPIRE[key]}
    return {"policies": [objects.POLICY, timed]}


def start(plane, key, contender):
    own = {} if contender == WITHOUT else settings(key)
    checkout = contenders.checkout_of(contender)
    with contenders.gcd(plane.folder, plane.kubeconfig, checkout=checkout, **own) as process:
        process.settle()
        return {"MiB": process.mebibytes(), "s": process.ready_after}
