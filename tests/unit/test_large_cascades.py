"""A large cascade is decided in slices, and its proofs keep up with its deletions."""

import asyncio

import pytest

from gcd.core import decide
from gcd.core.model.queries import Current
from gcd.engine.sources.proofs import LARGEST_LISTED
from gcd.engine.sources.revisions import Woken
from gcd.sandbox import bodies
from tests.simulator.guards import thin_slices
from tests.simulator.objects import key_of
from tests.simulator.rig import Rig
from tests.simulator.run import simulate
from tests.unit.test_runs_of_deletions import Prompt, user_of


def cascade_of(count, **settings):
    rig = Rig({"kind": "ConfigMap"}, cluster=Prompt, grace="0s", breaker=False, **settings)
    for number in range(count):
        rig.store.create(bodies.config_map(f"c{number}", "ns", labels={"tenant": "a"}))
    return rig


@pytest.fixture
def ruled(monkeypatch):
    """The name of each entry that has been ruled on from live facts."""
    names, rule_on = [], decide.rule_on

    def noting(entry, inquiry):
        ruling = rule_on(entry, inquiry)
        if inquiry.cascade.whole and not inquiry.notes.needs and inquiry.live:
            names.append(entry.ref.name)
        return ruling

    monkeypatch.setattr(decide, "rule_on", noting)
    return names


async def until(condition):
    while not condition():
        await asyncio.sleep(0.0005)


def test_the_rest_of_gcd_has_a_turn_after_each_slice(ruled):
    rig, counts = cascade_of(2 * decide.SLICE + 1), set()

    async def story():
        rig.store.delete(rig.tenant)
        await until(lambda: counts.add(len(ruled)) or rig.cluster.deleted_at)

    rig.play(story)
    assert counts == {0, decide.SLICE, 2 * decide.SLICE, 2 * decide.SLICE + 1}


@pytest.mark.parametrize(
    ("change", "deleted"),
    [
        (user_of("c0"), {"c1", "c2"}),
        (bodies.resource("example.com/v1", "Tenant", "a"), set()),
    ],
    ids=["a user", "the owner"],
)
def test_what_comes_between_slices_keeps_a_member_that_was_ruled_on(ruled, change, deleted):
    rig = cascade_of(3)

    async def story():
        rig.store.delete(rig.tenant)
        await until(lambda: ruled)
        rig.store.create(change)
        await asyncio.sleep(30)

    with thin_slices(seconds=0.05):
        rig.play(story)
    assert rig.cluster.deleted_at.keys() == deleted


def test_a_user_that_goes_between_slices_wakes_the_cascade():
    rig = cascade_of(3)
    users = [
        rig.store.create(bodies.pod(name, "ns", spec=bodies.pod_spec(config_maps=[name])))
        for name in ("c0", "c1", "c2")
    ]

    async def story():
        rig.store.delete(rig.tenant)
        await asyncio.sleep(0.5)
        rig.store.delete(key_of(users[0]))
        await asyncio.sleep(30)

    with thin_slices(seconds=1):
        rig.play(story)
    assert rig.cluster.deleted_at.keys() == {"c0"}


def test_storms_in_which_every_cascade_is_sliced_break_no_promise():
    with thin_slices():
        results = [simulate(seed) for seed in range(16)]
    assert [str(each) for each in results if each.broken] == []
    assert any(each.tally["delete"] for each in results)


def proofs_of_many_pods(changes_at, rests):
    """Ask for a proof after each rest. Give how long each took, and how old it then was."""
    rig, found = cascade_of(1), []
    pods = [rig.store.create(bodies.pod(f"p{n}", "ns")) for n in range(LARGEST_LISTED + 1)]

    async def story():
        now = rig.engine.runtime.now
        woken = Woken(now())
        for delay in changes_at:
            patch = {"metadata": {"labels": {"at": str(delay)}}}
            rig.loop.call_later(delay, rig.store.merge, key_of(pods[0]), patch)
        for number, rest in enumerate(rests):
            await asyncio.sleep(rest)
            rig.store.create(bodies.secret(f"a-newer-write-{number}", "ns"))
            asked = now()
            doubt, as_of = await rig.engine.reader.answer(Current("Pod"), woken)
            assert not doubt
            found.append((now() - asked, now() - as_of))

    rig.play(story)
    return found


@pytest.mark.parametrize(
    ("changes_at", "takes", "age"), [([0.1], 0.1, 0.1), ([0.9], 1, 0), ([], 1, 0)]
)
def test_a_proof_ends_at_a_change_only_while_it_is_young(changes_at, takes, age):
    (proof,) = proofs_of_many_pods(changes_at, [0])
    assert proof == pytest.approx((takes, age), abs=0.05)


@pytest.mark.parametrize("apart", [0.7, 1.3, 1000])
def test_a_long_cascade_seldom_waits_for_a_proof(apart):
    proofs = proofs_of_many_pods([apart * n for n in range(1, 30)], [0.75] * 20)
    assert sum(took for took, _ in proofs[1:]) < 3  # of the virtual clock's seconds
    assert max(age for _, age in proofs) < 1.05
