"""The work queue and the rate limit."""

import asyncio
from random import Random

import pytest

from gcd.engine.limiter import RateLimiter
from gcd.engine.timers import Timers
from gcd.engine.workqueue import WorkQueue
from tests.simulator.loop import VirtualLoop


def new_queue():
    loop = asyncio.get_running_loop()
    return WorkQueue(Random(0), loop.time, loop.call_later)


async def test_duplicates_collapse_and_a_change_during_a_pass_earns_another():
    queue = new_queue()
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
    queue = new_queue()
    queue.add_after("cancelled", 0)
    queue.add_after("cancelled", None)
    queue.add_after("sooner", 3600)
    queue.add_after("sooner", 0.01)
    assert await queue.get() == "sooner"
    assert len(queue) == 0


async def test_backoff_grows_for_each_key_up_to_its_limit():
    queue = new_queue()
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


@pytest.mark.parametrize("seed", range(5))
def test_each_key_expires_once_at_its_latest_time(seed):
    chance, loop, due, errors = Random(seed), VirtualLoop(), {}, []

    def expire(key):
        errors.append(loop.time() - due.pop(key))

    async def play():
        timers = Timers(loop.time, loop.call_later, expire)
        for _ in range(2000):
            key, delay = chance.randrange(20), chance.choice([0, 0.3, 2, 7, 600])
            if chance.random() < 0.2:
                timers.cancel(key)
                due.pop(key, None)
            else:
                timers.set(key, delay)
                due[key] = loop.time() + delay
            await asyncio.sleep(chance.choice([0, 0.11]))
        assert len(timers._heap) <= 41
        await asyncio.sleep(601)

    loop.run(play(), 1_000_000)
    assert not due and len(errors) > 100
    assert errors == pytest.approx([0] * len(errors), abs=1e-6)
