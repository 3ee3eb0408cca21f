"""What each collector costs with many objects, at rest and under churn."""

import asyncio
import json
import re
import statistics
import time
from collections import Counter

import urllib3

from bench.rig import contenders
from gcd.sandbox import bodies

CHURN_PER_SECOND = 10


def audit_flags(folder, user):
    """Log one user's requests alone, so that the other measures don't pay for it."""
    rules = [{"level": "Metadata", "users": [user]}, {"level": "None"}]
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
    (folder / "audit.json").write_text(json.dumps(policy))
    return [
        f"--audit-policy-file={folder / 'audit.json'}",
        f"--audit-log-path={folder / 'audit.log'}",
    ]


async def start(plane, contender):
    with contenders.running(contender, plane) as process:
        process.settle()
        return {"MiB": process.mebibytes(), "s": process.ready_after}


async def idle(plane, folder, user, seconds, **settings):
    everything = bodies.cluster_role("cluster-admin")
    plane.api.create(bodies.binding(user.name, everything, user.name))
    with contenders.gcd(
        plane.folder, plane.write_kubeconfig(token=user.token), **settings
    ) as process:
        await asyncio.sleep(10)  # discovery is read a few more times after the start
        skip, before = (folder / "audit.log").stat().st_size, process.cpu_seconds()
        await asyncio.sleep(seconds)
        used = process.cpu_seconds() - before
        entries = map(json.loads, (folder / "audit.log").read_bytes()[skip:].splitlines())
    kinds = Counter(map(_request_kind, (e for e in entries if e["stage"] == "RequestReceived")))
    return {
        "% of a core": 100 * used / seconds,
        **{f"{kind} requests": kinds[kind] for kind in ("watch", "Lease", "other")},
    }


def _request_kind(entry):
    if entry["verb"] == "watch":
        return "watch"
    return "Lease" if entry.get("objectRef", {}).get("resource") == "leases" else "other"


async def churn(plane, client, seconds):
    """Owners of three dependents come and go. Compare the second quarter with the last."""
    samples, made = [], 0
    with contenders.gcd(plane.folder, plane.kubeconfig) as process:
        async with client.deletions("ConfigMap") as deletions:
            began, earlier = time.monotonic(), []
            while (elapsed := time.monotonic() - began) < seconds:
                heads, _ = await client.families("ConfigMap", CHURN_PER_SECOND, 3)
                await client.delete(earlier)
                made, earlier = made + len(earlier), heads
                await asyncio.sleep(1 - (time.monotonic() - began) % 1)
                if elapsed > len(samples) * seconds / 80:
                    samples.append((process.mebibytes("VmRSS"), _tasks(process), process.sockets()))
            await client.delete(earlier)
            made += len(earlier)
            await deletions.reach(3 * made)
    quarter = max(1, len(samples) // 4)
    figures = {"owners": made}
    for when, part in (("early", samples[quarter : 2 * quarter]), ("late", samples[-quarter:])):
        for name, values in zip(("MiB", "tasks", "sockets"), zip(*part, strict=True), strict=True):
            figures[f"{name}, {when}"] = statistics.median(values)
    return figures


def _tasks(process):
    metrics = urllib3.request("GET", f"{process.url}/metrics").data.decode()
    return float(re.search(r"^gcd_tasks\S* (\S+)$", metrics, re.MULTILINE)[1])
