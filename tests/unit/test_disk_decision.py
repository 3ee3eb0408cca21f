"""The decision about one disk, on a table top."""

from random import Random

import pytest

from gcd.cloud.prices import Prices
from gcd.core import breaker
from gcd.core.disks.storage import Storage
from gcd.core.model import kinds
from gcd.core.model.objects import format_time
from gcd.core.model.refs import Ref
from gcd.core.model.state import Approval, PolicyState
from gcd.core.model.verdict import Action, Operation
from gcd.policy.volumes import Volumes
from gcd.sandbox import bodies
from tests.support import core
from tests.support.disk_table import DAY, HOUR, ID, OWNED, Table, pointer


def test_the_order_of_the_steps():
    table = Table()
    table.put()
    assert table.settle() == table.settle(HOUR - 1) == "grace"
    table.now += 2
    steps = [table.step() for _ in range(5)]
    assert steps == ["snapshot-disk", "annotate", "delete-disk", "delete", None]


@pytest.mark.parametrize(
    ("disk_tags", "settings", "reason"),
    [
        ({"KubernetesCluster": "other"} | OWNED, {}, "other-cluster"),
        ({"ebs.csi.aws.com/cluster-name": "other"}, {}, "other-cluster"),
        ({"kubernetes.io/cluster/Prod": "owned"}, {}, "other-cluster"),
        ({"gcd/cluster/there": "v1"}, {}, "other-cluster"),
        (OWNED, {"clusterName": None}, "cluster-unnamed"),
        ({"gcd/cluster/here": "v2 anything"}, {}, "tag-unreadable"),
        ({"gcd/cluster/here": "v1 disk=vol-1 pv=a reclaim=Delete end= wait="}, {}, "tag-copied"),
        ({"GCD/Keep": ""}, {}, "opted-out"),
        ({"aws:cloudformation:stack-id": "a"}, {}, "disk-managed"),
    ],
)
def test_tags_that_outrank_a_released_volume(disk_tags, settings, reason):
    table = Table(disk_tags, **settings)
    table.put()
    assert table.settle() == table.settle(DAY) == reason
    table.remove()
    assert table.settle() == table.settle(DAY) == reason
    assert table.tags.items() >= disk_tags.items()


def test_a_strays_mark_is_no_proof():
    table = Table(collect={"stray": "1h"})
    assert table.settle() == "grace"
    del table.tags["kubernetes.io/cluster/prod"]
    assert table.settle(DAY) == "no-proof"
    assert Table({"KubernetesCluster": "prod"}, collect={"stray": "0s"}).settle() == "no-proof"


def test_a_wait_and_its_snapshot_are_void_once_the_disk_was_used():
    table = Table()
    table.put()
    table.settle(2 * HOUR, stop_at=Operation.DELETE_DISK)
    table.state = "in-use"
    assert table.settle(HOUR) == "disk-attached"
    table.restart()
    table.state = "available"
    assert table.settle(HOUR) == "grace"
    table.settle(2 * HOUR)
    assert table.state is None and len(table.snapshots) == 2


def test_a_volume_that_is_being_freed_or_has_another_driver_keeps_its_disk():
    freed = Table()
    freed.put(spec={"claimRef": {"namespace": "team", "name": "data"}})
    assert freed.settle(DAY) is None and freed.state

    moved = Table()
    moved.put()
    moved.remove()
    assert moved.settle() == "grace"
    moved.put("new", spec={"csi": {"driver": "other.example.com", "volumeHandle": f"x/{ID}"}})
    assert moved.settle(DAY) is None
    moved.remove("new")
    assert moved.settle() == moved.settle(DAY) == "class-not-collected"


def test_only_the_volume_that_opted_out_can_take_it_back():
    table = Table()
    table.put("first", labels={"gcd/keep": "true"})
    table.settle()
    table.remove("first")
    table.put("second")
    table.settle()
    table.restart()
    assert table.settle(DAY) == "opted-out"
    del table.tags["gcd/keep"]
    assert table.settle() == "grace"


@pytest.mark.parametrize("fact", ["error", "snapshot_error"])
def test_unknown_facts_write_nothing(fact):
    table = Table()
    table.put()
    table.settle(DAY, stop_at=Operation.DELETE_DISK)
    setattr(table.inventory, fact, "why")
    operation, verdict = table.peek()
    assert (operation, verdict.outcome) == (None, "hold")


@pytest.mark.parametrize(
    ("change", "reason", "waits_again"),
    [
        ({"status": {"phase": "Bound"}}, "watch-behind", True),
        ({"metadata": {"name": "pv", "labels": {"gcd/keep": "true"}}}, "watch-behind", True),
        ({"metadata": {"name": "pv", "resourceVersion": "9"}}, "syncing", False),
    ],
)
def test_a_fresh_list_outranks_the_watch(change, reason, waits_again):
    table = Table()
    table.put()
    table.settle(DAY, stop_at=Operation.DELETE_DISK)
    table.fresh = Storage()
    table.fresh.put(pointer(table.volumes["pv"] | change))
    assert table.settle() == reason and table.state
    table.fresh = None
    assert table.settle(61) == ("grace" if waits_again else None)


def test_a_missing_disk_takes_its_volume_only_after_gcds_own_note():
    table = Table()
    table.put()
    table.settle(DAY, stop_at=Operation.DELETE_DISK)
    table.state = None
    table.site.region = "us-east-1"
    assert table.peek()[1].reason == "disk-not-found"
    table.site.region = "eu-west-1"
    assert table.peek()[0] is Operation.DELETE
    table.volumes["pv"]["status"]["lastPhaseTransitionTime"] = format_time(table.now)
    assert table.settle(DAY) == "disk-not-found"


def test_a_volume_stays_if_its_disk_is_missing_only_from_another_account():
    table = Table()
    table.put()
    table.settle(DAY, stop_at=Operation.DELETE_DISK)
    table.state, table.snapshots = None, []
    assert table.settle() == "disk-not-found"
    table.inventory.snapshot_error = "why"
    assert table.settle() == "snapshots-unknown" and table.volumes


@pytest.mark.parametrize("noted_in", ["111111111111", ""], ids=["now", "by-the-last-release"])
@pytest.mark.parametrize("seen_from", ["111111111111", "222222222222", ""])
def test_with_no_snapshot_a_volume_goes_only_in_the_account_of_its_note(noted_in, seen_from):
    table = Table(snapshot=False)
    table.site.account = noted_in
    table.put()
    table.settle(DAY, stop_at=Operation.DELETE_DISK)
    table.state, table.site.account = None, seen_from
    proven = noted_in == seen_from != ""
    assert table.settle(DAY) == (None if proven else "disk-not-found")
    assert bool(table.volumes) != proven


@pytest.mark.parametrize("status", ["failing", "syncing", None])
@pytest.mark.parametrize("kind", kinds.STORAGE)
@pytest.mark.parametrize("step", [Operation.SNAPSHOT, Operation.DELETE_DISK, Operation.DELETE])
def test_a_kind_that_is_not_watched_stops_each_step_but_not_the_wait(step, kind, status):
    table = Table()
    table.put()
    table.settle()
    table.settle(DAY, stop_at=step)
    table.index.set_kind(kind, status and core.KindState(status))
    assert table.settle() == "disk-unknown" and table.volumes
    table.index.set_kind(kind, core.KindState("ready"))
    assert table.step() is step


def test_a_volume_follows_its_disk_only_while_its_class_is_collected():
    table = Table()
    table.put()
    table.settle(DAY, stop_at=Operation.DELETE)
    table.volumes["pv"]["spec"]["persistentVolumeReclaimPolicy"] = "Retain"
    assert table.settle() == "class-not-collected" and table.volumes


MADE_FOR_PV = {"CSIVolumeName": "pv", "KubernetesCluster": "prod", **OWNED}


@pytest.mark.parametrize("volume_goes_first", [False, True])
def test_a_disk_made_for_a_volume_here_needs_no_cluster_name(volume_goes_first):
    table = Table(MADE_FOR_PV, clusterName=None)
    table.put()
    assert table.settle() == "grace"
    if volume_goes_first:
        table.remove()
        assert table.settle() == "grace"
    table.restart()
    table.settle(DAY)
    assert (table.state, table.volumes, len(table.snapshots)) == (None, {}, 1)


@pytest.mark.parametrize(
    ("disk_tags", "created", "name", "reason"),
    [
        ({"CSIVolumeName": "another"}, 0, None, "cluster-unnamed"),
        ({}, DAY, None, "cluster-unnamed"),  # the volume was copied here
        ({"kubernetes.io/cluster/other": "owned"}, 0, None, "cluster-unnamed"),
        ({"kubernetes.io/cluster/prod": "shared"}, 0, None, "disk-shared"),
        ({"gcd/cluster/there": "v1"}, 0, None, "other-cluster"),
        ({}, 0, "staging", "other-cluster"),
    ],
)
def test_a_cluster_tag_that_may_be_anothers_keeps_a_disk(disk_tags, created, name, reason):
    table = Table(MADE_FOR_PV | disk_tags, clusterName=name)
    table.put()
    table.volumes["pv"]["metadata"]["creationTimestamp"] = format_time(created)
    assert table.settle() == table.settle(DAY) == reason
    table.remove()
    table.settle()
    table.restart()
    assert table.settle(DAY) == reason


def test_a_disk_that_is_retagged_for_another_cluster_stays():
    table = Table({"CSIVolumeName": "pv", **OWNED}, clusterName=None)
    table.put()
    table.settle()
    table.tags["kubernetes.io/cluster/other"] = table.tags.pop("kubernetes.io/cluster/prod")
    assert table.settle() == table.settle(DAY) == "cluster-unnamed"


def test_a_standbys_memory_does_not_outrank_a_retain_volume_that_it_missed():
    table = Table(snapshot=False)
    table.put("first")
    table.remove("first")
    standby = dict(table.inventory.memories)
    table.settle()
    table.put("second", "Retain")
    table.remove("second")
    table.settle()
    table.inventory.memories = standby
    assert table.settle() == table.settle(DAY) == "class-not-collected"


def test_failed_snapshots_are_retried_twice():
    table = Table()
    table.put()
    for _ in range(3):
        table.snapshot(table.settle(2 * HOUR, stop_at=Operation.SNAPSHOT).tags, "failed")
        assert table.settle() == "snapshot-failed"
    assert table.settle(DAY) == "snapshot-failed" and table.state


def test_a_repeated_snapshot_goes_and_the_first_outlives_its_disk():
    table = Table(keepSnapshots="1h")
    table.put()
    wanted = table.settle(DAY, stop_at=Operation.SNAPSHOT).tags
    table.snapshot(wanted)
    table.snapshot(wanted)

    def going(after):
        table.now += after
        verdicts = table.verdicts()
        table.now -= after
        return [(name, v.reason) for name, v in verdicts.items() if name != ID and v.action]

    assert going(0) == going(2 * HOUR) == [("snap-1", "snapshot-repeated")]
    table.settle(stop_at=Operation.DELETE)
    assert going(2 * HOUR) == [("snap-1", "snapshot-repeated")]
    table.settle()
    assert going(2 * HOUR) == [("snap-0", "snapshot-expired"), ("snap-1", "snapshot-expired")]


@pytest.mark.parametrize(
    ("fields", "settings", "cost"),
    [
        ({"VolumeType": "gp3", "Iops": 4000, "Throughput": 150}, {}, 8 + 5 + 1),
        ({"VolumeType": "gp2", "Iops": 300}, {}, 10),
        ({"VolumeType": "gp3", "Iops": 4000}, {"prices": {"gp3": {"gib": 0.5}}}, 55),
        ({"VolumeType": "gp3"}, {"currency": "EUR"}, None),
        ({"VolumeType": "new"}, {}, None),
    ],
)
def test_monthly_cost(fields, settings, cost):
    prices = Prices.load("aws/ebs_prices.json")
    assert prices.monthly_cost(Table().disk(**fields), Volumes.model_validate(settings)) == cost


def live_a_random_life(seed):
    """What may be deleted is worked out from the events alone. gcd looks after each of them."""
    random = Random(seed)
    start = random.choice([OWNED, OWNED, {}, {"kubernetes.io/cluster/other": "owned"}])
    collect = dict.fromkeys(random.sample(["released", "retained", "stray"], 2), "1h")
    table = Table(start, collect=collect, snapshot=random.random() < 0.7)
    claim = bodies.pvc("user", "team", "pv-0")
    name, reclaim, kept_for_good, used_at = None, None, False, 0.0

    for turn in range(40):
        body = table.volumes.get(name)
        event = random.choice(["put", "put", "remove", "attach", "claim", "restart", *["wait"] * 3])
        if event == "put":
            name = name if body else f"pv-{turn if name else 0}"
            reclaim = random.choice(["Delete", "Delete", "Retain"])
            labels = {"gcd/keep": "true"} if random.random() < 0.1 else {}
            table.put(name, reclaim, random.choice(["Bound", "Released", "Failed"]), labels=labels)
        elif event == "remove" and body:
            kept_for_good |= "labels" in body["metadata"]
            table.remove(name, witnessed=random.random() < 0.5)
        elif event == "attach":
            table.state = random.choice(["in-use", "available", "available"])
        elif event == "claim":
            table.others = {} if table.others else {"claim": claim}
        elif event == "restart":
            table.restart()
        elif event == "wait":
            table.now += random.choice([60, HOUR / 2, 2 * HOUR])

        body = table.volumes.get(name)
        used = table.state == "in-use" or bool(table.others and name == "pv-0")
        used |= bool(body and (body["status"]["phase"] == "Bound" or "labels" in body["metadata"]))
        used_at = table.now if used else used_at
        table.settle()
        if table.state is None:
            disk_class = {None: "stray", "Delete": "released", "Retain": "retained"}[reclaim]
            assert disk_class in collect and not kept_for_good, seed
            assert start == OWNED or (name and not start), seed
            assert table.now >= used_at + HOUR, seed
            if table.site.settings.snapshot:
                assert table.snapshots[-1].started > used_at, seed
            return True
    return False


def test_no_random_life_ends_in_a_wrong_deletion():
    deleted = sum(map(live_a_random_life, range(400)))
    assert 100 < deleted < 350


def test_an_expired_snapshot_needs_what_is_left_of_an_approval():
    snapshot, action = Ref("DiskSnapshot", "", "s"), Action(Operation.DELETE_SNAPSHOT)
    for left in (1, 0):
        state = PolicyState(approvals=(Approval(1, left, 9),))
        assert breaker.is_approved(state, snapshot, action, 2, began=0) == bool(left)


@pytest.mark.parametrize(("until", "goes"), [("2099-01-01", False), ("2020-01-01", True)])
def test_keep_until_keeps_a_snapshot(until, goes):
    table = Table(keepSnapshots="1h")
    table.put()
    taken = table.settle(DAY, stop_at=Operation.SNAPSHOT)
    table.snapshot(taken.tags | {"gcd/keep-until": until})
    table.settle()
    table.now += 2 * HOUR
    assert any(verdict.action for verdict in table.verdicts().values()) == goes


@pytest.mark.parametrize("restarts", [False, True])
def test_a_use_between_two_reads_starts_the_wait_again_and_takes_a_new_snapshot(restarts):
    table = Table()
    table.put()
    table.settle(DAY, stop_at=Operation.DELETE_DISK)
    table.now += 60
    table.facts["used_at"] = used_at = table.now - 10
    if restarts:
        table.restart()
    assert table.settle(0, stop_at=Operation.DELETE_DISK) == "grace"
    table.settle(HOUR + 1, stop_at=Operation.DELETE_DISK)
    assert len(table.snapshots) == 2
    assert table.snapshots[-1].started >= used_at + HOUR


def test_a_disk_that_is_younger_than_its_volume_is_a_namesake():
    table = Table()
    table.facts = {"uid": "second", "created": table.now - HOUR}
    for phase in ("Bound", "Released"):
        table.put(phase=phase)
        table.volumes["pv"]["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
        table.settle(DAY)
    assert [verdict.reason for verdict in table.verdicts().values()] == ["disk-replaced"]
    table.remove()
    table.settle()
    table.settle(DAY)
    assert (table.state, table.snapshots) == ("available", [])
