"""One seed of expiry and disuse. Its storm and its calm are those of any other seed."""

import asyncio
from random import Random

from tests.simulator.expiry.controllers import StorageControllers
from tests.simulator.expiry.oracle.leftovers import leftovers
from tests.simulator.expiry.oracle.writes import ExpiryOracle
from tests.simulator.expiry.people import People
from tests.simulator.expiry.plots import PLOTS
from tests.simulator.expiry.scenario import Scenario
from tests.simulator.faults import Weather
from tests.simulator.run import Run, played

PLOT = "expiry"
FAIR = 0.25  # the share of the seeds with no faults
# A TTL, a grace, a warning and a closed window, one after the other. With nothing added for faults
# it is shorter than gcd's periodic sweep, which would hide a lost wake-up.
LONGEST_WAIT = 380.0
TIME_TO_NOTE = 20.0
LONGEST_RESTART = 35.0
_SERVED = (
    *("ConfigMap", "Secret", "PersistentVolumeClaim", "PersistentVolume", "Namespace", "Pod"),
    *("Job", "Deployment", "StatefulSet", "ServiceAccount", "RoleBinding", "Lease"),
    *("CustomResourceDefinition", "Tenant", "Gadget"),
)


def simulate_expiry(seed, *, trace=False, plot=PLOT):
    return played(ExpiryRun(seed, trace), PLOTS.get(plot, ExpiryRun.play), plot)


class ExpiryRun(Run):
    patience = Run.patience + LONGEST_WAIT

    def _cast(self):
        self.server.kinds = _SERVED
        self.oracle = ExpiryOracle(self.store)
        self.scenario = Scenario(Random(self.random.getrandbits(64)))
        self.people = People(self)
        self._fair = False

    def _make_controllers(self):
        return StorageControllers(self)

    def clear_up(self):
        """With no faults gcd sees every use, and has no reason to be late."""
        self.weather, self.patience = Weather(), LONGEST_WAIT
        self._fair = self.oracle.clocks.sees_all = True

    def lag(self, kinds, seconds=None):
        if not self._fair:
            super().lag(kinds, seconds)

    async def play(self):
        if self._variety.random() >= FAIR:
            await super().play()
            return
        self.tally["storm: fair"] += 1
        self.clear_up()
        self.start()
        self.people.populate()
        try:
            await self._fair_days()
            await self._calm()
        finally:
            self._tracing = False

    async def calm(self, after=0.0):
        await asyncio.sleep(after)
        await self._calm()

    async def _fair_days(self):
        """gcd is killed only once it has had time to note what it saw, and misses nothing."""
        random, deeds = self.random, self.people.deeds
        for deed in random.choices(list(deeds), list(deeds.values()), k=random.randint(6, 24)):
            await asyncio.sleep(random.expovariate(1 / 5))
            deed()
            if random.random() < 0.1:
                await asyncio.sleep(TIME_TO_NOTE)
                self.kill()
                await asyncio.sleep(LONGEST_RESTART)

    async def _drill(self):
        """The fair seeds stand in for it."""

    def _settle_down(self):
        self.oracle.calm = True

    def _leftovers(self):
        return leftovers(self.config, self.store, self.oracle)

    def _may_hold(self):
        return bool(self.config["breaker"])
