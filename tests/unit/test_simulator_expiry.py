"""A fixed set of seeds about expiry and disuse, and what makes their verdicts worth having."""

from collections import Counter

import pytest

from tests.simulator.__main__ import main
from tests.simulator.expiry.guards import GUARDS, seed_that_notices
from tests.simulator.expiry.plots import PLOTS
from tests.simulator.expiry.run import simulate_expiry
from tests.simulator.run import SETUPS
from tests.support.fresh_python import printed_by

SEEDS = range(50)
PLOT_SEEDS = {"newest": 6, "brief-use": 6, "kept-data": 7, "two-holds": 8, "timed-cron": 2}
MUST_HAPPEN = {
    *(f"delete under {cause}" for cause in ("expire", "unused", "owner")),
    *("warn", "stamp", "unstamp", "brief use", "rebind", "disk deleted"),
    *(f"{verb}-volume" for verb in ("retain", "unretain", "reclaim", "annotate")),
    *("crash", "reload", "trip", "approval", "ambush", "journal failure"),
    *(f"storm: {setup}" for setup in (*SETUPS, "fair")),
    *(f"watch {fault}" for fault in ("cut", "delay", "expiry", "loss", "repeat", "silence")),
}
# Each is tried first, only for speed. `python -m tests.simulator.expiry.guards` prints them.
KNOWN_SEEDS = {
    "deadline": 1,
    "grace": 5,
    "finished": 3,
    "unreadable-ttl": 48,
    "keep-newest": 0,
    "newest-on-the-server": 0,
    "keep-until": 6,
    "owner": 4,
    "controller": 2,
    "gitops": 1,
    "gitops-inside": 208,
    "unreadable-inside": 48,
    "restorable": 6,
    "user": 7,
    "disuse": 0,
    "brief-use": 2,
    "news-of-a-use": 3,
    "stamp-comes-off": 3,
    "copied-stamp": 0,
    "reset": 4,
    "child": 5,
    "blind-spot": 0,
    "warning": 0,
    "warning-of-this-time": 1,
    "warning-since-the-owner": 0,
    "moved-warning": 2,
    "warning-comes-off": 3,
    "one-warning": 1,
    "stopped-clock": 0,
    "windows": 4,
    "closing-window": 4,
    "retain": 0,
    "retain-comes-first": 6,
    "known-volumes": 3,
    "kept-for-its-time": 4,
    "same-disk": 1,
    "copied-hold": 4,
    "hold-lapses-late": 6,
    "claim-on-the-server": 37,
    "hold-comes-off": 0,
    "timers": 2,
    "news-of-a-group": 2,
    "stamped-disuse": 0,
    "stamped-grace": 1,
    "own-right": 0,
    "no-stamp-in-a-report": 0,
    "enforcing-first": 0,
    "journal-gate": 0,
    "breaker": 1,
    "report-mode": 2,
    "pause": 11,
    "leadership": 3,
    "opt-out": 15,
}


@pytest.mark.timeout(600)
def test_the_fixed_seeds_pass_and_meet_every_fault_and_write():
    results = [simulate_expiry(seed) for seed in SEEDS]
    failures = [str(result) for result in results if result.broken]
    assert not failures, "\n".join(failures)
    assert MUST_HAPPEN - set(sum((result.tally for result in results), Counter())) == set()


@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_passes(plot):
    results = [simulate_expiry(seed, plot=plot) for seed in range(PLOT_SEEDS.get(plot, 4))]
    assert [str(result) for result in results if result.broken] == []


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", GUARDS)
def test_the_simulator_notices_a_missing_guard(name):
    seed = seed_that_notices(name, first=[KNOWN_SEEDS[name]])
    assert seed is not None, f"no seed breaks {GUARDS[name].breaks!r} without {name}"


def test_seeds_replay_exactly_in_another_process():
    there = printed_by(
        "from tests.simulator.expiry.run import simulate_expiry\n"
        "for seed in reversed(range(6)): print(simulate_expiry(seed, trace=True).trace)"
    )
    here = [str(simulate_expiry(seed, trace=True).trace) for seed in range(6)]
    assert there.splitlines()[::-1] == here


def test_the_oracle_imports_nothing_from_gcd_even_indirectly():
    modules = printed_by(
        "import sys\n"
        "from tests.simulator.expiry.oracle import leftovers, writes\n"
        "print(*sys.modules)"
    ).split()
    assert "tests.simulator.expiry.oracle.data" in modules
    assert [name for name in modules if name.partition(".")[0] == "gcd"] == []


@pytest.mark.parametrize(
    ("arguments", "about_expiry"),
    [(["--seed", "14"], True), (["--seed", "18"], False), (["--seed=18", "--plot=newest"], True)],
)
def test_some_of_the_default_seeds_are_about_expiry(arguments, about_expiry, capsys):
    assert main([*arguments, "--trace"]) == 0
    assert ('"keepData"' in capsys.readouterr().out) == about_expiry
