"""Fixed seeds about load balancers, `csi` and reused names, and what makes them worth having."""

from collections import Counter

import pytest

from tests.simulator.__main__ import main
from tests.simulator.clouds import PLOTS
from tests.simulator.clouds.guards import GUARDS, STORIES, seed_that_notices, with_every_guard
from tests.support.fresh_python import printed_by

SEEDS = range(12)
MUST_HAPPEN = {
    "balancers": {
        *("delete LoadBalancer", "delete TargetGroup", "delete SecurityGroup", "busy part"),
        *("adoption", "namesake", "crash", "lagging read", "cloud unanswered", "cloud throttled"),
    },
    "csi": {"hand back", "volume that its driver deleted", "saved volume", "rebinding", "crash"},
    "namesakes": {"delete-disk", "reused name", "brief use", "crash"},
}
# Each is tried first, only for speed. `python -m tests.simulator.clouds.guards` prints them.
KNOWN_SEEDS = dict.fromkeys(STORIES, 0) | {
    "balancers/owner": 8,
    "balancers/kept": 2,
    "balancers/use": 6,
    "balancers/re-read": 24,
    "balancers/own-parts-only": 0,
    "balancers/parts-follow": 0,
    "balancers/warning": 3,
    "balancers/windows": 26,
    "balancers/journal-gate": 0,
    "balancers/report-mode": 1,
    "balancers/pause": 3,
    "balancers/leadership": 1,
    "balancers/grace": 2,
    "csi/twin": 3,
    "csi/use": 11,
    "csi/static": 0,
    "csi/version": 103,
    "csi/warning": 11,
    "csi/windows": 32,
    "csi/journal-gate": 0,
    "csi/pause": 4,
    "namesakes/record": 3,
    "namesakes/younger": 10,
    "namesakes/uid-of-a-write": 198,
    "namesakes/brief-use": 29,
    "namesakes/open-place": 7,
}


@pytest.mark.parametrize("seed", [4375, 6375])
def test_a_warning_that_was_copied_to_a_namesake_is_left_alone(seed):
    assert not with_every_guard("namesakes", seed, None).broken


@pytest.mark.parametrize("plot", PLOTS)
def test_the_fixed_seeds_pass_and_meet_each_write(plot):
    results = [with_every_guard(plot, seed, None) for seed in SEEDS]
    failures = [str(result) for result in results if result.broken]
    assert not failures, "\n".join(failures)
    assert MUST_HAPPEN[plot] - set(sum((result.tally for result in results), Counter())) == set()


@pytest.mark.parametrize("name", GUARDS)
def test_the_simulator_notices_a_missing_guard(name):
    seed = seed_that_notices(name, first=[KNOWN_SEEDS[name]])
    assert seed is not None, f"no seed breaks {GUARDS[name].breaks!r} without {name}"


def test_the_oracles_import_nothing_from_gcd_and_seeds_replay_in_another_process():
    modules, *traces = printed_by(
        "import sys\n"
        "from tests.simulator.balancers.oracle import leftovers, writes\n"
        "from tests.simulator.csi.oracle import needs, writes\n"
        "print(*sys.modules)\n"
        "from tests.simulator.clouds import PLOTS\n"
        "for play in PLOTS.values(): print(play(0, trace=True).trace)"
    ).splitlines()
    assert "tests.simulator.csi.oracle.writes" in modules.split()
    assert [name for name in modules.split() if name.partition(".")[0] == "gcd"] == []
    assert traces == [str(play(0, trace=True).trace) for play in PLOTS.values()]


@pytest.mark.parametrize(
    ("seed", "sign"), [(5, '"provider": "csi"'), (6, "loadBalancers"), (15, '"provider": "gce"')]
)
def test_each_has_a_share_of_the_default_seeds(seed, sign, capsys):
    assert main(["--seed", str(seed), "--trace"]) == 0
    assert sign in capsys.readouterr().out
