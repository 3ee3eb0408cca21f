"""What the status page costs with 100,000 verdicts: `python -m bench.status_page`."""

import asyncio
import time
from random import Random

import uvloop
from aiohttp.test_utils import TestClient, TestServer

from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.daemon.status.app import status_app
from gcd.engine.engine import Engine
from gcd.policy.schema import Config

VERDICTS = 100_000
STEPS = {
    "count": "status",
    "first page": "blocked",
    "another page": "blocked?offset=50000",
    "graph": "graph",
    "search": "blocked?q=cache-ab",
    "refresh": "graph",
}


def filled_engine(owners):
    random = Random(0)
    config = Config.model_validate({"instance": {"namespace": "default"}})
    engine = Engine(config, None, clock=time.time, random=random)
    for n in range(owners):
        owner = Ref("Tenant.example.com", "", f"tenant-{random.getrandbits(64):x}")
        user = Ref("Pod", "shared", f"web-{n}")
        why = ("tenants", owner, "wait", Reason.IN_USE, f"it is in use by {user}")
        names = (f"cache-{random.getrandbits(64):x}" for _ in range(VERDICTS // owners))
        subjects = (Ref("ConfigMap", "shared", name) for name in names)
        verdicts = [Verdict(subject, "uid", "v1", *why, blockers=(user,)) for subject in subjects]
        engine.world.board.record(owner, verdicts)
    return engine


async def measure(owners):
    """CPU time, which other work on the machine doesn't stretch."""
    app = status_app(filled_engine(owners), "server", {}, "127.0.0.1:0")
    seconds = {"longest hold": 0.0}

    async def watch_the_loop():
        while True:
            began = time.thread_time()
            await asyncio.sleep(0)
            seconds["longest hold"] = max(seconds["longest hold"], time.thread_time() - began)

    async with TestClient(TestServer(app)) as client:
        watching = asyncio.create_task(watch_the_loop())
        for step, path in STEPS.items():
            began = time.thread_time()
            await (await client.get(f"/api/{path}", raise_for_status=True)).read()
            seconds[step] = time.thread_time() - began
        watching.cancel()
    return seconds


if __name__ == "__main__":
    for owners in (1, 1000, VERDICTS):
        figures = (f"{step} {s * 1000:.0f} ms" for step, s in uvloop.run(measure(owners)).items())
        print(f"{owners:>7,} owners:", ", ".join(figures))
