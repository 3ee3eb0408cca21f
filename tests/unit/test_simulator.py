"""A fixed set of seeds, and what makes the simulator's verdicts worth having."""

import ast
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.simulator.__main__ import main
from tests.simulator.guards import GUARDS
from tests.simulator.plots import PLOTS
from tests.simulator.run import SETUPS, simulate

ROOT = Path(__file__).parents[2]
SEEDS = range(150)
PLOT_SEEDS = {"user": 44, "cron": 6, "lost-lease": 3, "hand-over": 4}
MUST_HAPPEN = {
    *("delete", "annotate", "hold-queue", "evict-queue", "unhold-queue", "release-finalizer"),
    *("crash", "reload", "trip", "approval", "ambush", "journal failure"),
    *("restore", "drill", "overtaken answer", "record at second hand"),
    *(f"storm: {setup}" for setup in SETUPS),
    *("resize", "run that finished", "run that failed", "standing by", "no longer leading"),
    *("partition", "no renewals", "slow renewals"),
    *(f"replay of a {size} kind" for size in ("small", "large")),
    *(f"failure {status}" for status in (0, 403, 404, 429, 500)),
    *(f"watch {fault}" for fault in ("cut", "delay", "expiry", "loss", "repeat", "silence")),
}


@pytest.mark.timeout(900)  # a minute of work takes several on a busy machine
def test_the_fixed_seeds_pass_and_meet_every_fault_and_write():
    results = [simulate(seed) for seed in SEEDS]
    failures = [str(result) for result in results if result.broken]
    assert not failures, "\n".join(failures)
    assert MUST_HAPPEN - set(sum((result.tally for result in results), Counter())) == set()


@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_passes(plot):
    results = [simulate(seed, plot=plot) for seed in range(PLOT_SEEDS.get(plot, 12))]
    assert [str(result) for result in results if result.broken] == []


def test_seeds_replay_exactly_in_another_process_with_any_hash_seed():
    here = "".join(f"{simulate(seed, trace=True).trace}\n" for seed in range(10))
    script = (
        "from tests.simulator.run import simulate\n"
        "for seed in reversed(range(10)): print(simulate(seed, trace=True).trace)"
    )
    for hash_seed in ("1", "2"):
        there = subprocess.run(
            [sys.executable, "-c", script],
            cwd=ROOT,
            env=os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
            check=True,
        )
        assert there.stdout.splitlines()[::-1] == here.splitlines()


def test_tracing_changes_nothing():
    for seed in range(10):
        assert simulate(seed).tally == simulate(seed, trace=True).tally


@pytest.fixture
def no_journal():
    with GUARDS["journal-gate"].applied():
        yield


@pytest.mark.parametrize("plot", [[], ["--plot", "family"]])
def test_a_failure_prints_a_command_that_replays_it(no_journal, capsys, plot):
    assert main(["--seeds", "10", "--start", "5", *plot]) == 1
    failure, replay = capsys.readouterr().out.splitlines()[:2]
    assert "breaks 'journal'" in failure
    assert main(replay.removeprefix("  replay: python -m tests.simulator ").split()) == 1
    trace = capsys.readouterr().out.splitlines()
    assert trace[-2:] == [failure, replay]
    assert any("judges" in line for line in trace)


def test_jobs_share_the_seeds_out():
    command = [sys.executable, "-m", "tests.simulator", "--seeds", "25", "--jobs", "2"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "25 of 25 seeds pass" in done.stdout


@pytest.mark.parametrize("arguments", [["--seeds", "0"], ["--jobs", "x"], ["--trace"]])
def test_bad_usage_names_the_flag(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert arguments[0] in capsys.readouterr().err.splitlines()[-1]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def test_the_oracle_imports_nothing_from_gcd_even_indirectly():
    unread, read = list((ROOT / "tests/simulator/oracle").glob("*.py")), set()
    while unread:
        read.add(path := unread.pop())
        for module in imports_of(path):
            assert module.partition(".")[0] != "gcd", f"{path} imports {module}"
            source = ROOT / f"{module.replace('.', '/')}.py"
            if source.exists() and source not in read:
                unread.append(source)
    assert ROOT / "tests/simulator/objects.py" in read
