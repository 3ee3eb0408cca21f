"""A fixed set of seeds about disks, and what makes their verdicts worth having."""

import asyncio
from collections import Counter

import pytest

from tests.simulator.__main__ import main
from tests.simulator.disks.bodies import NOTE, VOLUME, about, disk_key
from tests.simulator.disks.guards import GUARDS, seed_that_notices
from tests.simulator.disks.oracle.needs import settings_of
from tests.simulator.disks.run import simulate_disks
from tests.simulator.disks.wire import CloudWeather
from tests.simulator.faults import Weather
from tests.simulator.objects import annotations
from tests.support.fresh_python import printed_by

SEEDS = range(120)
MUST_HAPPEN = {
    *("tag", "snapshot", "annotate-volume", "delete-disk", "delete-volume", "delete-snapshot"),
    *("crash", "reload", "trip", "approval", "ambush", "journal failure", "drill"),
    *(
        "lagging read",
        "snapshot error",
        "wrong account",
        "warn of a disk",
        "replay of a large kind",
    ),
    *(f"cloud {cause}" for cause in ("denied", "throttled", "unanswered", "rejected")),
}
# Each is tried first, only for speed. `python -m tests.simulator.disks.guards` prints them.
KNOWN_SEEDS = {
    "disk-census": 2,
    "disk-class": 0,
    "disk-kept": 0,
    "disk-proof": 0,
    "disk-use": 2,
    "volume-owner": 3,
    "snapshot-proof": 261,
    "re-read": 77,
    "snapshot": 2,
    "snapshot-of-this-wait": 39,
    "snapshot-if-unseen": 2,
    "warning": 9,
    "warning-comes-off": 9,
    "windows": 16,
    "journal-gate": 2,
    "breaker": 14,
    "report-mode": 19,
    "pause": 7,
    "leadership": 5,
    "grace": 2,
    "wake-ups": 10,
}


@pytest.mark.timeout(600)
def test_the_fixed_seeds_pass_and_meet_every_fault_and_write():
    results = [simulate_disks(seed) for seed in SEEDS]
    failures = [str(result) for result in results if result.broken]
    assert not failures, "\n".join(failures)
    assert MUST_HAPPEN - set(sum((result.tally for result in results), Counter())) == set()


@pytest.mark.parametrize("name", GUARDS)
def test_the_simulator_notices_a_missing_guard(name):
    seed = seed_that_notices(name, first=[KNOWN_SEEDS[name]])
    assert seed is not None, f"no seed breaks {GUARDS[name].breaks!r} without {name}"


def test_seeds_replay_exactly_in_another_process():
    there = printed_by(
        "from tests.simulator.disks.run import simulate_disks\n"
        "for seed in reversed(range(8)): print(simulate_disks(seed, trace=True).trace)"
    )
    here = [str(simulate_disks(seed, trace=True).trace) for seed in range(8)]
    assert there.splitlines()[::-1] == here


def test_the_oracle_imports_nothing_from_gcd_even_indirectly():
    modules = printed_by(
        "import sys\n"
        "from tests.simulator.disks.oracle import leftovers, needs, witness, writes\n"
        "print(*sys.modules)"
    ).split()
    assert "tests.simulator.disks.oracle.writes" in modules
    assert [name for name in modules if name.partition(".")[0] == "gcd"] == []


@pytest.mark.parametrize(
    ("arguments", "about_disks"),
    [(["--seed", "19"], True), (["--seed", "18"], False), (["--seed=18", "--plot=disks"], True)],
)
def test_every_tenth_seed_is_about_disks(arguments, about_disks, capsys):
    assert main([*arguments, "--trace"]) == 0
    assert ("Disk/vol-" in capsys.readouterr().out) == about_disks


@pytest.mark.parametrize("deleted_by_a_person", [True, False])
def test_a_volume_follows_only_a_disk_that_gcd_found(deleted_by_a_person):
    async def script(run):
        run.weather, run.cloud_weather = Weather(), CloudWeather()
        run.config |= {"mode": "enforce", "breaker": False}
        waits = {"released": "60s", "retained": "60s"}
        settings_of(run.config).update(collect=waits, snapshot=False, sweepEvery="600s")
        run.start()
        disk = run.people.provision()
        run.people.release(disk)
        await asyncio.sleep(20)
        if deleted_by_a_person:
            run.people.delete_disk(disk)
        await asyncio.sleep(100)
        assert disk_key(disk) not in run.store.objects
        if deleted_by_a_person:
            (volume,) = about(disk, VOLUME, run.store.objects)
            assert NOTE not in annotations(volume)

    result = simulate_disks(0, script=script)
    assert not result.broken, str(result)
    assert result.tally["delete-volume"] == (not deleted_by_a_person)
