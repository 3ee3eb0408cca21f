"""What changes between the slices of a large decision must not mislead gcd."""

import asyncio
from contextlib import nullcontext

import pytest

from gcd.core import decide
from gcd.core.model import keys
from gcd.core.model.catalog import Catalog
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.stamps import Stamp, removed, written
from gcd.core.model.state import Approval
from gcd.sandbox import bodies
from tests.simulator.guards import thin_slices
from tests.simulator.objects import Key, key_of
from tests.simulator.rig import Rig
from tests.simulator.run import simulate
from tests.unit.test_runs_of_deletions import Prompt, user_of

KEEP = {keys.KEEP: "true"}
CONFIG_MAPS = {"kind": "ConfigMap"}
SECRETS_FIRST = [{"kind": "Secret", "order": 1}, CONFIG_MAPS | {"order": 2}]
UNUSED = {
    "name": "idle",
    "dependents": [CONFIG_MAPS | {"namespaces": ["ns"]}],
    "unused": {"after": "10m"},
    "despite": ["owner"],
    "grace": "0s",
}

either_way = pytest.mark.parametrize("sliced", [False, True], ids=["at once", "sliced"])


def slices(sliced, seconds=0.2):
    return thin_slices(seconds=seconds) if sliced else nullcontext()


def rig_of(*others, **policy):
    """Tenant `a` has the ConfigMaps c0, c1 and c2."""
    owned = {
        "name": "tenants",
        "dependents": [CONFIG_MAPS],
        "owner": {"kind": "Tenant", "name": {"label": "tenant"}},
        "grace": "0s",
    }
    rig = Rig(CONFIG_MAPS, cluster=Prompt, breaker=False, policies=[owned | policy, *others])
    for name in ("c0", "c1", "c2"):
        rig.store.create(bodies.config_map(name, "ns", labels={"tenant": "a"}))
    return rig


def key(name):
    return Key("ConfigMap", "ns", name)


def annotations(rig, name):
    return rig.store.objects[key(name)]["metadata"].get("annotations") or {}


@pytest.fixture
def ruled(monkeypatch):
    """The name of each member that a whole pass has ruled on, with no fact lacking."""
    names, confirmed = [], decide.confirmed

    def noting(entry, inquiry):
        ruling = confirmed(entry, inquiry)
        if inquiry.cascade.whole and not inquiry.notes.needs:
            names.append(entry.ref.name)
        return ruling

    monkeypatch.setattr(decide, "confirmed", noting)
    return names


async def until(condition):
    while not condition():
        await asyncio.sleep(0.0005)


def test_the_rest_of_gcd_has_a_turn_after_each_slice(ruled):
    rig, counts = rig_of(), set()

    async def story():
        rig.store.delete(rig.tenant)
        await until(lambda: counts.add(len(ruled)) or rig.cluster.deleted_at)

    with thin_slices(members=2):
        rig.play(story)
    assert counts >= {0, 2, 3} and 1 not in counts


@pytest.mark.parametrize(("kinds_change", "order"), [(False, ["c0", "c1"]), (True, ["c0", "c0"])])
def test_a_decision_starts_again_if_the_clusters_kinds_change(ruled, kinds_change, order):
    rig = rig_of(grace="30s")

    async def story():
        rig.store.delete(rig.tenant)
        await until(lambda: ruled)
        rules = rig.engine.world.rules
        rules.update(Catalog(rules.catalog.kinds.values(), ["broken.example.com"] * kinds_change))
        await asyncio.sleep(5)

    with thin_slices():
        rig.play(story)
    assert ruled[:2] == order


def test_a_cascade_that_never_stops_changing_is_decided_all_the_same():
    rig = rig_of()

    async def story():
        rig.store.delete(rig.tenant)
        for tick in range(50):
            rig.store.merge(key("c2"), {"metadata": {"labels": KEEP | {"tick": str(tick)}}})
            await asyncio.sleep(0.1)
        assert rig.cluster.deleted_at.keys() == {"c0", "c1"}

    with thin_slices():
        rig.play(story)


@pytest.mark.parametrize(
    ("change", "deleted"),
    [
        (user_of("c0"), {"c1", "c2"}),
        (bodies.resource("example.com/v1", "Tenant", "a"), set()),
    ],
    ids=["a user", "the owner"],
)
def test_what_comes_between_slices_keeps_a_member_that_was_ruled_on(ruled, change, deleted):
    rig = rig_of()

    async def story():
        rig.store.delete(rig.tenant)
        await until(lambda: ruled)
        rig.store.create(change)
        await asyncio.sleep(30)

    with thin_slices(seconds=0.05):
        rig.play(story)
    assert rig.cluster.deleted_at.keys() == deleted


def test_a_user_that_goes_between_slices_wakes_the_cascade():
    rig = rig_of()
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


@either_way
def test_an_approval_that_another_cascade_uses_up_releases_no_more(sliced):
    rig = rig_of(unseenGrace="never")
    rig.store.delete(rig.tenant)
    rig.store.create(bodies.config_map("other", "ns", labels={"tenant": "b"}))

    async def story():
        assert not rig.cluster.deleted_at
        now = rig.engine.runtime.now()
        approval = Approval(cutoff=now, remaining=1, expires=now + 3600)
        await rig.engine.controls.update(lambda s: s.changing("tenants", approvals=(approval,)))
        await asyncio.sleep(30)

    with slices(sliced):
        rig.play(story)
    assert len(rig.cluster.deleted_at) == 1, list(rig.cluster.deleted_at)


@either_way
def test_taking_off_a_stamp_during_a_pass_starts_the_disuse_again(sliced, ruled):
    rig = rig_of(UNUSED)

    async def story():
        await asyncio.sleep(500)
        assert keys.UNUSED_SINCE in annotations(rig, "c0")
        ruled.clear()
        rig.store.merge(key("c2"), {"metadata": {"labels": {"wakes": "the-cascade"}}})
        await until(lambda: "c0" in ruled)
        rig.store.merge(key("c0"), {"metadata": {"annotations": removed(keys.UNUSED_PROOF)}})
        await asyncio.sleep(200)

    with slices(sliced, seconds=0.02):
        rig.play(story)
    assert rig.cluster.deleted_at.keys() == {"c1", "c2"}


@either_way
def test_a_cascade_that_takes_over_a_second_to_decide_gets_its_stamps(sliced):
    rig = rig_of(UNUSED)
    with slices(sliced, seconds=0.3):
        rig.play(lambda: asyncio.sleep(60))
    assert keys.UNUSED_SINCE in annotations(rig, "c0")


@either_way
def test_a_stale_stamp_in_a_later_stage_does_not_stop_the_cascade(sliced):
    rig = rig_of(dependents=SECRETS_FIRST)
    rig.store.create(bodies.secret("first", "ns", labels={"tenant": "a"}))

    async def story():
        uid = rig.store.objects[key("c0")]["metadata"]["uid"]
        now = rig.engine.runtime.now()
        warning = written(keys.WARNING_PROOF, Stamp(now, "old", now), "gcd", uid)
        rig.store.delete(rig.tenant)
        rig.store.merge(key("c0"), {"metadata": {"annotations": warning}})
        await asyncio.sleep(30)

    with slices(sliced, seconds=0.02):
        rig.play(story)
    assert rig.cluster.deleted_at.keys() == {"first", "c0", "c1", "c2"}


def test_a_member_of_an_earlier_stage_that_comes_between_slices_goes_first(ruled):
    rig = rig_of(dependents=SECRETS_FIRST, unseenGrace="5s")

    async def story():
        rig.store.delete(rig.tenant)
        await until(lambda: ruled)
        rig.store.create(bodies.secret("first", "ns", labels={"tenant": "a"}))
        await asyncio.sleep(30)

    with thin_slices():
        rig.play(story)
    assert list(rig.cluster.deleted_at) == ["first", "c0", "c1", "c2"]


@either_way
def test_a_member_that_changes_its_owner_during_a_pass_keeps_a_verdict(sliced, ruled):
    rig, reasons = rig_of(grace="10s", unseenGrace="never"), []

    async def story():
        rig.store.delete(rig.tenant)
        await until(lambda: ruled)
        rig.store.merge(key("c0"), {"metadata": {"labels": {"tenant": "b"}}})
        await asyncio.sleep(5)
        verdict = rig.engine.world.board.get(Ref("ConfigMap", "ns", "c0"))
        reasons.append(verdict and verdict.reason)

    with slices(sliced):
        rig.play(story)
    assert reasons == [Reason.NEEDS_APPROVAL]
