"""One seed of load balancers. Its storm and its calm are those of any other seed."""

import asyncio
from random import Random

from tests.simulator.balancers.bodies import CLUSTER, USERS
from tests.simulator.balancers.cloud import ACTIONS, Account, FaultyBalancers, MemoryBalancers
from tests.simulator.balancers.controller import Controller
from tests.simulator.balancers.oracle.leftovers import leftovers
from tests.simulator.balancers.oracle.writes import BalancerOracle
from tests.simulator.balancers.people import People
from tests.simulator.disks.scenario import OnePolicy
from tests.simulator.disks.wire import CloudWeather
from tests.simulator.oracle.writes import ViolationError
from tests.simulator.run import Run, played

PLOT = "balancers"
MOST_STEPS = 150_000
LONGEST_SWEEP = 600.0
LONGEST_NOTICE = 400.0  # a warning, and a closed window before each step
QUIET_SECONDS = 130.0  # longer than gcd's longest poll


def simulate_balancers(seed, *, trace=False, script=None):
    """A `script` that is given the run takes the place of the storm and the calm."""
    return played(BalancerRun(seed, trace), script or BalancerRun.play, PLOT, MOST_STEPS)


def _policy(random):
    pick = random.choice
    settings = {
        "clusterName": CLUSTER,
        "sweepEvery": pick(("45s", "120s", f"{LONGEST_SWEEP:g}s")),
        "requestsPerSecond": pick((4, 50)),
    }
    settings |= {"after": pick(("0s", "5s", "20s", "90s"))} if random.random() < 0.95 else {}
    return {"name": "balancers", "loadBalancers": settings}


class BalancerRun(Run):
    patience = Run.patience + LONGEST_SWEEP + LONGEST_NOTICE

    def _cast(self):
        users = USERS if self.random.random() < 0.8 else USERS[:2]
        self.server.kinds = ("ConfigMap", "Namespace", "Lease", *users)
        self.cloud_weather = CloudWeather.drawn(self.random)
        self.account = Account(self)
        self.oracle = BalancerOracle(self.store, self.cloud_weather.lag)
        self.scenario = OnePolicy(Random(self.random.getrandbits(64)), _policy, users)
        self.people = People(self)

    def _make_controllers(self):
        return Controller(self)

    def providers(self, process=None):
        return (FaultyBalancers(self, process) if process else MemoryBalancers(self)).providers

    def deny(self):
        self.cloud_weather.denied.add(action := self.random.choice(ACTIONS))
        self.later(self.random.uniform(1, 50), self.cloud_weather.denied.discard, action)

    async def _drill(self):
        """Once all is done, the writes must come to an end."""
        for _ in range(4):
            writes = self.tally["write to a cloud"]
            await asyncio.sleep(QUIET_SECONDS)
            if self.tally["write to a cloud"] == writes:
                return
        raise ViolationError("rest", "gcd keeps writing to the cloud, with nothing to do")

    def _settle_down(self):
        self.cloud_weather = CloudWeather()

    def _leftovers(self):
        return leftovers(self.config, self.store.objects, self.oracle)

    def _may_hold(self):
        return bool(self.config["breaker"])
