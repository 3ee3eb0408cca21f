"""One seed of the `csi` provider. Its storm and its calm are those of any other seed."""

from random import Random

from tests.simulator.csi.controllers import Controllers
from tests.simulator.csi.oracle.needs import leftovers
from tests.simulator.csi.oracle.writes import CsiOracle
from tests.simulator.csi.people import DRIVER, OTHER_DRIVER, People
from tests.simulator.disks.bodies import STORAGE
from tests.simulator.disks.scenario import OnePolicy
from tests.simulator.run import Run, played

PLOT = "csi"
MOST_STEPS = 150_000
LONGEST_NOTICE = 300.0  # a grace, a warning and a closed window


def simulate_csi(seed, *, trace=False, script=None):
    return played(CsiRun(seed, trace), script or CsiRun.play, PLOT, MOST_STEPS)


def _policy(random):
    pick = random.choice
    collect = {"retained": pick(("0s", "5s", "20s", "90s"))} if random.random() < 0.95 else {}
    drivers = pick(([DRIVER], [DRIVER], [DRIVER, OTHER_DRIVER]))
    return {"name": "csi", "volumes": {"provider": "csi", "drivers": drivers, "collect": collect}}


class CsiRun(Run):
    patience = Run.patience + LONGEST_NOTICE

    def _cast(self):
        self.server.kinds = ("ConfigMap", "Namespace", "Lease", *STORAGE)
        self.oracle = CsiOracle(self.store)
        self.scenario = OnePolicy(Random(self.random.getrandbits(64)), _policy, STORAGE)
        self.people = People(self)

    def _make_controllers(self):
        return Controllers(self)

    async def _drill(self):
        """It has no stages, and its volumes date their own waits."""

    def _settle_down(self):
        """The provisioner never stops, so there is nothing to bring back."""

    def _leftovers(self):
        return leftovers(self.config, self.store.objects)

    def _may_hold(self):
        return bool(self.config["breaker"])
