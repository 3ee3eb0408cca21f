"""The work queue and the rate limit."""

import asyncio
from random import Random

from gcd.engine.limiter import RateLimiter
from gcd.engine.workqueue import WorkQueue


async def test_duplicates_collapse_and_a_change_during_a_pass_earns_another():
    queue = WorkQueue(Random(0), asyncio.get_running_loop().call_later)
    for key in "aab":
        queue.add(key)
    assert await queue.get() == "a"
    for key in "aac":
        queue.add(key)
    assert [await queue.get(), await queue.get()] == ["b", "c"]
    for key in "abc":
        queue.done(key)
    assert await queue.get() == "a"
    queue.done("a")
    assert not queue.busy


async def test_the_latest_timer_replaces_the_one_before():
    queue = WorkQueue(Random(0), asyncio.get_running_loop().call_later)
    queue.add_after("cancelled", 0)
    queue.add_after("cancelled", None)
    queue.add_after("sooner", 3600)
    queue.add_after("sooner", 0.01)
    assert await queue.get() == "sooner"
    assert len(queue) == 0


async def test_backoff_grows_for_each_key_up_to_its_limit():
    queue = WorkQueue(Random(0), asyncio.get_running_loop().call_later)
    delays = [queue.failed("a", first=1, longest=60) for _ in range(2000)]
    assert all(2**n / 2 <= delays[n] <= 2**n for n in range(6))
    assert all(30 <= delay <= 60 for delay in delays[6:])
    assert len(set(delays)) == len(delays)
    assert queue.failed("b", first=1, longest=60) <= 1
    queue.succeeded("a")
    assert queue.failed("a", first=1, longest=60) <= 1


def test_the_limiter_allows_a_short_burst_and_then_its_rate():
    limiter = RateLimiter(100, lambda: 1000.0)
    delays = [limiter.charge() for _ in range(226)]
    assert sum(delay < -1e-6 for delay in delays) == 25
    assert round(delays[-1], 6) == 2
