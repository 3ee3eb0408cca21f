"""The server's clock, on virtual time."""

import asyncio
import random
from email.utils import formatdate
from itertools import pairwise
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest
from aiohttp import web

from gcd.daemon import lifecycle
from gcd.kube import clock as module
from gcd.kube.clock import ServerClock

HOURS = 5 * 3600


class World:
    """True time, and a host whose two clocks may be wrong."""

    def __init__(self, monkeypatch, *, host_error=0.0, now=2e9 + 0.3):
        self.now, self.uptime, self.host_error, self.drift = now, 50.0, host_error, 0.0
        monkeypatch.setattr(module, "uptime", lambda: self.uptime)
        monkeypatch.setattr(module, "time", SimpleNamespace(time=self.host_time))
        self.clock = ServerClock()

    def host_time(self):
        return self.now + self.host_error

    def wait(self, seconds):
        self.now += seconds
        self.uptime += seconds * (1 + self.drift)

    def answer(self, error=0.0):
        sent = self.uptime
        self.wait(0.005)
        date = formatdate(int(self.now + error), usegmt=True)
        self.wait(0.005)
        self.clock.hear(date, sent)

    def start(self, *errors):
        for error in errors or (0, 0, 0):
            self.answer(error)
        self.clock.set()
        return self

    @property
    def error(self):
        return self.clock() - self.now


def test_a_right_host_is_believed_and_no_other_is_off_by_over_a_second(monkeypatch):
    chance = random.Random(1)
    for _ in range(500):
        odd = chance.sample([0, 0, chance.choice([0, HOURS, -HOURS])], 3)
        host_error = chance.choice([0, HOURS, -HOURS, chance.uniform(-2, 2)])
        world = World(monkeypatch, host_error=host_error, now=2e9 + chance.random()).start(*odd)
        assert abs(world.error) < (1.02 if host_error else 1e-6)


def test_neither_the_host_nor_odd_answers_move_it(monkeypatch):
    world = World(monkeypatch).start()
    world.host_error = HOURS
    for number in range(1, 300):
        world.wait(1.3)
        world.answer([0, 20, 0, 0, HOURS, 0, -HOURS][number % 7])
        assert abs(world.error) < 1e-4


@pytest.mark.parametrize("jump", [HOURS, -HOURS])
def test_a_server_that_jumps_is_reported_and_not_followed(monkeypatch, jump):
    world = World(monkeypatch).start()
    for _ in range(100):
        world.wait(60)
        world.answer(jump)
    assert abs(world.error) < 1e-4 and world.clock.lag == pytest.approx(jump, abs=1)


@pytest.mark.parametrize("drift", [1e-4, -1e-4])
def test_drift_is_followed_without_a_step(monkeypatch, drift):
    world, chance, readings = World(monkeypatch).start(), random.Random(2), []
    world.drift = drift
    for _ in range(5000):  # over a day, in which the host gains or loses 10 s
        world.wait(chance.uniform(0, 40))
        world.answer()
        readings.append((world.now, world.clock()))
        assert abs(world.error) < 1
    for (then, before), (now, after) in pairwise(readings):
        assert after - before == pytest.approx(now - then, rel=0.001, abs=1e-5)


async def test_a_cluster_asks_only_for_the_answers_that_it_lacks(serve, open_cluster):
    asked = []

    async def handle(request):
        asked.append(request.path)
        status, date = (502, 0) if request.path == "/proxy" else (200, 3e9)
        return web.Response(status=status, headers={"Date": formatdate(date, usegmt=True)})

    cluster = await open_cluster(await serve(handle))
    for _ in range(3):
        with pytest.raises(Exception, match="502"):
            await cluster.request("GET", "/proxy")
    await cluster.request("GET", "/version")
    for _ in range(2):
        assert 3e9 <= (await cluster.clock())() < 3e9 + 60
    assert asked[4:] == ["/api", "/api"]


async def test_without_a_date_the_host_is_used_with_a_warning(serve, open_cluster, caplog):
    async def handle(request):
        return web.Response(headers={"Date": "soon"})

    clock = await (await open_cluster(await serve(handle))).clock()
    assert clock() == pytest.approx(module.time.time(), abs=1)
    assert "no Date header" in caplog.text


async def test_the_daemon_reports_a_clock_that_is_far_off_until_it_is_not(monkeypatch):
    monkeypatch.setattr(lifecycle, "CLOCK_CHECK", 0)
    clock, said, engine = ServerClock(), asyncio.Queue(), Mock()
    engine.runtime.observer.problem = lambda source, message: said.put_nowait(message)
    cluster = Mock(clock=AsyncMock(return_value=clock))
    clock.lag = HOURS
    checking = asyncio.create_task(
        lifecycle.Lifecycle(engine, None, None, None, None, None, cluster)._check_clock()
    )
    assert "behind the API server's" in await said.get()
    clock.lag = 1
    while await said.get():
        pass
    checking.cancel()
