"""Storms in which people also pause one policy, or all of gcd for a time. Nobody resumes."""

from collections import Counter
from random import Random

import pytest

from gcd.core.model.state import State
from tests.simulator import process
from tests.simulator.run import simulate

SEEDS = range(16)


async def storm_with_pauses(run):
    random = Random(f"pauses {run.seed}")

    def pause():
        policy = random.choice(["", *(each["name"] for each in run.config["policies"])])
        run._spawn(process.pause_narrowly(run, policy, random.uniform(10, 120)))

    for _ in range(3):
        run.later(random.uniform(0, 60), pause)
    await run.play()


def test_they_hold_while_they_last_and_end_by_themselves():
    results = [simulate(seed, script=storm_with_pauses) for seed in SEEDS]
    assert [(each.seed, each.broken, each.message) for each in results if each.broken] == []
    tally = sum((each.tally for each in results), Counter())
    assert tally["pause of a policy"] and tally["timed pause"] and tally["delete"]


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        ("pause_of", lambda state, _: state.pause),
        ("at", lambda state, _: state.with_pauses(p for p in state.all_pauses if not p.until)),
    ],
    ids=["a policy's is overlooked", "a timed one ends at once"],
)
def test_the_oracle_notices_a_pause_that_is_not_kept(monkeypatch, method, fault):
    monkeypatch.setattr(State, method, fault)
    assert any(simulate(seed, script=storm_with_pauses).broken == "pause" for seed in SEEDS)
