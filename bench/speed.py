"""How fast each contender starts and deletes. Every function gives one run's figures."""

import asyncio
import statistics
import time
from contextlib import asynccontextmanager

from bench.rig import objects
from bench.rig.contenders import BARE, running

DEFAULT_LIMIT_WINDOW = 20.0


@asynccontextmanager
async def _contest(plane, client, contender, kind, *, lifted=True):
    with running(contender, plane, lifted=lifted) as process:
        if process:
            process.settle()
        async with client.deletions(objects.COLLECTIONS[kind]) as deletions:
            yield process, deletions


def start(plane, contender):
    with running(contender, plane) as process:
        process.settle()
        return {"MiB": process.mebibytes(), "s": process.ready_after}


async def cascade(plane, client, contender, kind, owners, each):
    heads, dependents = await client.families(kind, owners, each)
    async with _contest(plane, client, contender, kind) as (process, deletions):
        cpu = process.cpu_seconds() if process else 0
        served = await client.requests_served()
        began = time.perf_counter()
        await client.delete(heads)
        if contender == BARE:
            await client.delete(dependents)
        ended = await deletions.reach(len(dependents))
        own = (
            {"CPU ms/deletion": 1000 * (process.cpu_seconds() - cpu) / len(dependents)}
            if process
            else {}
        )
        requests = await client.requests_served() - served - len(heads)
    return {
        "deletes/s": len(dependents) / (ended - began),
        "requests/deletion": requests / len(dependents),
        **own,
    }


async def default_limits(plane, client, contender, size):
    """The built-in collector would need many minutes, so this times the first part."""
    heads, dependents = await client.families("ConfigMap", 1, size)
    async with _contest(plane, client, contender, "ConfigMap", lifted=False) as (_, deletions):
        began = time.perf_counter()
        await client.delete(heads)
        try:
            ended = await deletions.reach(len(dependents), DEFAULT_LIMIT_WINDOW)
        except TimeoutError:
            ended = time.perf_counter()
        rate = len(deletions.times) / (ended - began)
    await client.delete(await client.remaining("ConfigMap"))
    return {"deletes/s": rate}


async def latency(plane, client, contender, kind, samples, rest):
    families = [await client.families(kind, 1, 1) for _ in range(samples)]
    times = []
    async with _contest(plane, client, contender, kind) as (_, deletions):
        for count, (heads, dependents) in enumerate(families, 1):
            await asyncio.sleep(rest)  # each sample meets an idle collector
            began = time.perf_counter()
            await client.delete(heads)
            if contender == BARE:
                await client.delete(dependents)
            times.append(await deletions.reach(count) - began)
    return {"ms": statistics.median(times) * 1000}
