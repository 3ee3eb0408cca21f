"""`keepData`, step by step."""

import json

import pytest

from gcd.sandbox import bodies
from tests.support.core import POLICY
from tests.support.timed import DAY, TimedTable

HOLD = "gcd/data-hold"
TTL = {
    "name": "ttl",
    "objects": [{"kind": "PersistentVolumeClaim"}, {"kind": "Namespace", "contents": "delete"}],
    "expire": {"after": {"label": "ttl"}},
    "grace": "0s",
}
EXPIRED = {"labels": {"ttl": "1h"}}


def bound(table, name="data", reclaim="Delete", **extra):
    claim = table.create(bodies.pvc(name, "shop", f"pv-{name}", **extra), age=DAY)
    spec = {"claimRef": {key: claim["metadata"][key] for key in ("name", "namespace", "uid")}}
    volume = bodies.pv(f"pv-{name}", reclaim=reclaim, spec=spec, status={"phase": "Bound"})
    return claim, table.create(volume)


def reclaim(table, volume):
    return table.current(volume)["spec"]["persistentVolumeReclaimPolicy"]


def held_and_crashed(table, volume, root):
    """Make the write that comes first, and not the deletion."""
    [first] = table.judge()[root["metadata"]["name"]].action.first
    table.patch(volume, first.patch)
    table.restart()


def test_the_week_runs_from_the_claims_end_and_then_the_policy_is_back():
    table = TimedTable(TTL)
    claim, volume = bound(table, **EXPIRED)
    held_and_crashed(table, volume, claim)
    table.after(5 * DAY)
    assert list(table.deleted) == ["data"]
    table.restart()
    assert table.reasons(7 * DAY - 1) == {"pv-data": "data-kept"}
    assert reclaim(table, volume) == "Retain"
    table.after(3)
    assert table.writes[-1] == ("reclaim-volume", "pv-data")
    assert (reclaim(table, volume), table.annotations(volume)) == ("Delete", {})


def test_a_namespace_holds_each_volume_that_would_be_freed_but_scratch_space():
    table = TimedTable(TTL)
    table.create(bodies.namespace("shop", **EXPIRED), age=DAY)
    pod = table.create(bodies.pod("web", "shop", spec=bodies.pod_spec(ephemeral=["scratch"])))
    for name, policy in (("a", "Delete"), ("b", "Recycle"), ("c", "Retain")):
        bound(table, name, policy)
    for name in ("web-scratch", "home"):
        bound(table, name, owners=[bodies.owner_reference(pod, controller=True)])
    table.settle()
    assert table.writes == [
        ("retain-volume", "pv-a"),
        ("retain-volume", "pv-b"),
        ("retain-volume", "pv-home"),
        ("delete", "shop"),
    ]


def test_a_hold_stays_while_its_namespace_is_slow_to_empty():
    table = TimedTable(TTL)
    table.create(bodies.namespace("shop", **EXPIRED), age=DAY)
    _, volume = bound(table)
    table.settle()
    assert table.reasons(99 * DAY) == {"pv-data": "data-kept"}
    assert reclaim(table, volume) == "Retain"


def test_a_hold_comes_off_a_claim_that_stays_once_no_deletion_can_be_in_flight():
    table = TimedTable(TTL)
    claim, volume = bound(table, **EXPIRED)
    action = table.judge()["data"].action
    held_and_crashed(table, volume, claim)
    table.patch(claim, {"metadata": {"labels": {"ttl": "never"}}})
    table.after(action.valid_until + 59 - table.now)
    assert reclaim(table, volume) == "Retain"
    table.after(2)
    assert (reclaim(table, volume), table.annotations(volume)) == ("Delete", {})


def test_a_volume_that_is_claimed_again_gets_its_policy_back_only_once_bound():
    table = TimedTable(TTL)
    _, volume = bound(table, **EXPIRED)
    table.settle()
    table.patch(volume, {"status": {"phase": "Released"}})
    again = table.create(bodies.pvc("data", "shop", "pv-data"))
    assert table.reasons(8 * DAY) == {"pv-data": "in-use"}
    table.patch(volume, {"spec": {"claimRef": {"uid": again["metadata"]["uid"]}}})
    assert table.reasons(DAY) == {"pv-data": "data-kept"}
    table.patch(volume, {"status": {"phase": "Bound"}})
    table.settle()
    assert table.writes[-1] == ("unretain-volume", "pv-data")
    assert reclaim(table, volume) == "Delete"


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ({"metadata": {"labels": {"gcd/keep": "true"}}}, "opted-out"),
        ({"spec": {"claimRef": None}}, "data-adrift"),
        ({"metadata": {"annotations": {HOLD: None}}}, None),
        ({"metadata": {"uid": "a-copy"}}, None),
    ],
)
def test_what_a_person_does_to_the_volume_keeps_its_data(patch, reason):
    table = TimedTable(TTL)
    _, volume = bound(table, **EXPIRED)
    table.settle()
    table.patch(volume, patch)
    assert table.reasons(99 * DAY).get("pv-data") == reason
    assert reclaim(table, volume) == "Retain"


@pytest.mark.parametrize(
    ("successor", "policy"),
    [
        (TTL | {"name": "renamed"}, "Delete"),
        (TTL | {"mode": "report"}, "Retain"),
        (POLICY, "Retain"),
    ],
)
def test_only_an_enforcing_policy_that_keeps_data_releases_it(successor, policy):
    table = TimedTable(TTL)
    _, volume = bound(table, **EXPIRED)
    table.settle()
    table.restart(successor)
    table.after(8 * DAY)
    assert reclaim(table, volume) == policy


@pytest.mark.parametrize(("keep", "policy"), [({}, "Delete"), ({"keepData": "1d"}, "Retain")])
def test_it_is_off_under_owner_unless_asked_for(keep, policy):
    claims = {"dependents": [{"kind": "PersistentVolumeClaim"}], "unseenGrace": "0s", **keep}
    table = TimedTable(POLICY | claims)
    _, volume = bound(table, labels={"tenant": "gone"})
    table.settle()
    assert (list(table.deleted), reclaim(table, volume)) == (["data"], policy)


def test_a_claim_waits_while_volumes_cannot_be_read():
    table = TimedTable(TTL)
    bound(table, **EXPIRED)
    table.unreadable.add("PersistentVolume")
    assert table.reasons() == {"data": "use-unknown"}


def test_the_data_stays_while_another_volume_has_its_handle():
    table = TimedTable(TTL)
    _, volume = bound(table, **EXPIRED)
    table.settle()
    rescue = table.create(bodies.pv("rescue", "pv-data"))
    assert table.reasons(8 * DAY) == {"pv-data": "several-volumes"}
    table.delete(rescue)
    table.settle()
    assert reclaim(table, volume) == "Delete"


@pytest.mark.parametrize(("instance", "matched"), [("gcd", 1), ("other", 0)])
def test_a_held_volume_counts_only_under_a_policy_of_the_gcd_that_held_it(instance, matched):
    table = TimedTable(TTL)
    claim, volume = bound(table, **EXPIRED)
    held_and_crashed(table, volume, claim)
    hold = json.loads(table.annotations(volume)[HOLD]) | {"instance": instance}
    table.patch(volume, {"metadata": {"annotations": {HOLD: json.dumps(hold)}}})
    table.restart()
    verdict = table.judge()["pv-data"]
    assert table.world.index.linked["ttl"] == matched
    assert verdict.policy == "ttl" * matched
    assert verdict.reason.value == ("data-kept" if matched else "no-policy")
