"""The plots about clouds other than EBS, and their share of the seeds."""

from tests.simulator.balancers import run as balancers
from tests.simulator.csi import run as csi
from tests.simulator.disks import namesakes

PLOTS = {
    balancers.PLOT: balancers.simulate_balancers,
    csi.PLOT: csi.simulate_csi,
    namesakes.PLOT: namesakes.simulate_namesakes,
}
_BY_REMAINDER = {5: csi.PLOT, 6: balancers.PLOT, 15: namesakes.PLOT, 16: balancers.PLOT}


def plot_of(seed):
    """Of twenty seeds, two are about load balancers, one about csi and one about namesakes."""
    return _BY_REMAINDER.get(seed % 20)
