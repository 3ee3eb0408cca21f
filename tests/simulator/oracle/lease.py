"""Who may write, by the Lease as the server has it."""

from tests.simulator.objects import LEASE, time_of
from tests.simulator.oracle.timing import ROUNDING

# A leader stops so long after sending its last renewal, which is 5 s before another may take over.
DEADLINE = 10.0


def holder(objects):
    return objects[LEASE]["spec"].get("holderIdentity") if LEASE in objects else None


def may_write(identity, objects, now):
    if holder(objects) != identity:
        return False
    return now < time_of(objects[LEASE]["spec"]["renewTime"]) + DEADLINE + ROUNDING
