"""Short stories with no faults, for what storms meet only rarely. The usual oracle judges them."""

import asyncio

from tests.simulator.balancers.bodies import BALANCER, GROUP, USERS, Stack, resources
from tests.simulator.disks.bodies import STORAGE
from tests.simulator.disks.wire import CloudWeather
from tests.simulator.faults import Weather
from tests.simulator.objects import Key, key_of, new, truth

WAIT = 90.0
_WEB = Stack("Service", "apps", "web")
_ONE_AT_A_TIME = {"maxDeletes": 1, "window": "600s"}


def _start(run, policy, breaker):
    run.weather = Weather()
    run.config |= {"mode": "enforce", "breaker": breaker, "policies": [policy]}
    run.start()


async def _left_behind(run, *stacks, after=f"{WAIT:g}s", breaker=False):
    """Return the first load balancer, when two thirds of its wait are over."""
    run.cloud_weather = CloudWeather()
    run.store.create(new(Key("Namespace", "", "kube-system")))
    for stack in stacks:
        run.controllers.make(stack)
    await asyncio.sleep(30)  # until each is active
    settings = {"clusterName": "prod", "sweepEvery": "5s"} | ({"after": after} if after else {})
    _start(run, {"name": "balancers", "loadBalancers": settings}, breaker)
    await asyncio.sleep(WAIT * 2 / 3)
    return resources(run.store.objects, BALANCER)[0]


async def brief_return(run):
    await _left_behind(run, _WEB)
    run.people.make_owner(_WEB)
    run.store.erase(Key(*_WEB))
    await run.until_clean()


async def old_note(run):
    """The owner is back after the parts were noted. It goes again, and its balancer with it."""
    balancer = await _left_behind(run, _WEB)
    run.cloud_weather.denied.add("delete")
    await asyncio.sleep(WAIT)
    run.people.make_owner(_WEB)
    run.cloud_weather.denied.clear()
    run.kill()  # so that no backoff stands in for the wait
    await asyncio.sleep(40)
    run.store.erase(Key(*_WEB))
    run.people.delete(balancer)
    await asyncio.sleep(2 * WAIT)


async def copied_wait(run):
    run.people.copy(await _left_behind(run, _WEB))
    await run.until_clean()


async def late_address(run):
    balancer = await _left_behind(run, _WEB)
    run.lag(USERS, 2 * WAIT)
    run.people.point_at(balancer)
    await asyncio.sleep(WAIT)


async def new_member(run):
    """No controller has given it an address yet."""
    await _left_behind(run, group := Stack(GROUP, "", "web"))
    run.people.join(group)
    await asyncio.sleep(WAIT)


async def no_after(run):
    await _left_behind(run, _WEB, after=None)


async def wave_of_balancers(run):
    await _left_behind(run, _WEB, _WEB._replace(name="api"), breaker=_ONE_AT_A_TIME)
    await run.until_clean()


async def _released(run, count=1, breaker=False):
    """Return the first volume, when two thirds of its wait are over."""
    run.people.install_operator()
    volumes = []
    while len(volumes) < count:
        if not truth(volume := run.people.provision())["static"]:
            run.people.release(volume)
            volumes.append(volume)
    drivers = sorted({truth(each)["driver"] for each in volumes})
    settings = {"provider": "csi", "drivers": drivers, "collect": {"retained": f"{WAIT:g}s"}}
    _start(run, {"name": "csi", "volumes": settings}, breaker)
    await asyncio.sleep(WAIT * 2 / 3)
    return run.store.objects[key_of(volumes[0])]


def volume_meets(deed, *, unseen=False):
    async def story(run):
        volume = await _released(run)
        if unseen:
            run.lag(STORAGE, 3 * WAIT)
        getattr(run.people, deed)(volume)
        await asyncio.sleep(2 * WAIT)

    return story


async def saved(run):
    volume = await _released(run)
    run.people.set_policy(volume, "Delete")
    run.people.save(key_of(volume))
    await run.until_clean()


async def wave_of_volumes(run):
    await _released(run, 2, _ONE_AT_A_TIME)
    await run.until_clean()
