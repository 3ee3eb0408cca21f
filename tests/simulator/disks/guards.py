"""Ways to take one guard of disks out of gcd, to show that the simulator would notice.

`python -m tests.simulator.disks.guards [NAME…]` prints a seed that notices each.
"""

import sys

from msgspec.structs import replace

from gcd.core import wait
from gcd.core.disks.case import Case
from gcd.core.disks.history import History
from gcd.core.facts import Inquiry
from gcd.core.guards import (
    disk_census,
    disk_class,
    disk_kept,
    disk_proof,
    disk_use,
    snapshot_proof,
    volume_owner,
)
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.core.steps import snapshot_then_delete, stamp
from tests.simulator import guards
from tests.simulator.disks.run import simulate_disks
from tests.simulator.guards import Removal, _giving, _without

SEEDS_SEARCHED = 1000
_SHARED = ("journal-gate", "breaker", "report-mode", "pause", "leadership", "grace", "wake-ups")


def _pending_will_do(original, case, inquiry):
    found = original(case, inquiry)
    if isinstance(found, Finding) and found.reason is Reason.SNAPSHOT_PENDING:
        return case.snapshots_of(case.wait[1])[-1]
    return found


def _always_witnessed(original, history, *arguments):
    original(history, *arguments)
    history.record = replace(history.record, witnessed=bool(history.record.volume))


GUARDS = {
    "disk-census": _without(disk_census),
    "disk-class": _without(disk_class),
    "disk-kept": _without(disk_kept),
    "disk-proof": _without(disk_proof),
    "disk-use": _without(disk_use),
    "volume-owner": _without(volume_owner),
    "snapshot-proof": _without(snapshot_proof, "volume"),
    "re-read": Removal("needed", Inquiry, "reread", _giving("")),
    "snapshot": Removal("snapshot", snapshot_then_delete, "_safeguard", _pending_will_do),
    "snapshot-of-this-wait": Removal(
        "snapshot", Case, "snapshots_of", lambda original, case, wait=None: original(case)
    ),
    "snapshot-if-unseen": Removal("snapshot", History, "__init__", _always_witnessed),
    "warning": Removal("warned", wait, "notice_of", _giving(0.0)),
    "warning-comes-off": Removal("no-leak", stamp, "warning_is_void", _giving(False)),
    "windows": Removal("window", wait, "within_windows", lambda _, __, ruling, ___: ruling),
    **{name: guards.GUARDS[name] for name in _SHARED},
}


def seed_that_notices(name, first=()):
    return GUARDS[name].first_to_notice((*first, *range(SEEDS_SEARCHED)), simulate_disks)


if __name__ == "__main__":
    for name in sys.argv[1:] or GUARDS:
        print(f'    "{name}": {seed_that_notices(name)},', flush=True)
