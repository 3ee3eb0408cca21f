"""With any one guard taken out of gcd, the simulator fails."""

import pytest

from tests.simulator.guards import GUARDS, seed_that_notices

# Each is tried first, only for speed. A change to gcd can shift what a seed does; then the search
# goes on from 0, and `python -m tests.simulator.guards` prints the seeds to put here.
KNOWN_SEEDS = {
    "live-owner-read": 51,
    "uid-precondition": 0,
    "version-precondition": 159,
    "use-check": 1,
    "unknown-is-not-absent": 3,
    "crd-removal": 3,
    "opt-out": 0,
    "live-controller": 27,
    "several-owners": 15,
    "cascade-orphan": 6,
    "second-hand": 7,
    "ingress": 5,
    "webhook": 10,
    "priority-class": 5,
    "bound-role": 9,
    "aggregated-role": 13,
    "binding-of-an-account": 11,
    "token": 1,
    "weak-user-stays": 7,
    "weak-user-goes-along": 0,
    "mention-by-a-resource": 14,
    "mention-by-a-pod": 17,
    "mention-by-annotation": 18,
    "status-is-no-mention": 19,
    "copied-marks": 14,
    "serving": 0,
    "was-serving": 0,
    "grandchildren": 0,
    "childs-users": 10,
    "childs-owner": 10,
    "namespace-contents": 4,
    "unlisted-kind": 9,
    "second-hand-records": 2,
    "proof": 36,
    "proof-by-replay": 1,
    "age-of-a-proof": 3,
    "restore-in-a-proof": 1,
    "restore-while-idle": 0,
    "crd-reinstall": 0,
    "noted-wait": 0,
    "noted-stage": 0,
    "finalizer-controller": 0,
    "journal-gate": 2,
    "breaker": 6,
    "breaker-memory": 0,
    "report-mode": 0,
    "pause": 12,
    "leadership": 16,
    "grace": 1,
    "stages": 11,
    "lingering-pods": 0,
    "unhold": 13,
    "wake-ups": 18,
    "backoff": 0,
    "where": 0,
    "failing-where": 0,
    "where-reads-bodies": 0,
    "once-waits": 0,
    "once-marks": 1,
    "once-ends": 2,
    "renew-deadline": 0,
    "lease-duration": 0,
    "last-instant": 0,
    "shared-count": 0,
}


@pytest.mark.parametrize("name", GUARDS)
def test_the_simulator_notices_a_missing_guard(name):
    seed = seed_that_notices(name, first=[KNOWN_SEEDS[name]])
    assert seed is not None, f"no seed breaks {GUARDS[name].breaks!r} without {name}"
