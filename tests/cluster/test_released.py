"""Today's gcd on what each release left behind. docs/compatibility.md is the guide."""

import json
from base64 import b64decode
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from tests.released.backup import save_cloud
from tests.released.scenario import SHOP
from tests.released.surface import surface, texts_in_code
from tests.released.upgrade import RELEASES, read, upgraded
from tests.support.daemon import Gcd
from tests.support.deploying import ROOT

SINCE = "gcd/orphaned-since"


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def upgrade(request, shared_moto, tmp_path_factory):
    with (
        closing(Gcd(tmp_path_factory.mktemp("upgrade"), None, "gcd")) as gcd,
        upgraded(request.param, gcd, shared_moto) as done,
    ):
        yield done


def planned(upgrade, name):
    [item] = (each for each in upgrade.printed["plan"]["items"] if each["name"] == name)
    return item


def waited(since, item):
    return datetime.fromisoformat(item["notBefore"]) - datetime.fromisoformat(since)


def state_in(body):
    return json.loads(body["data"]["state.json"])


def now(upgrade, kind, name):
    return upgrade.api.get(upgrade.recorded(kind, name))


def test_all_that_was_released_is_still_there(upgrade):
    today = surface(upgrade, ROOT) | {"reasons": texts_in_code(ROOT)}
    released = read(upgrade.release, "surface")
    assert released.keys() == today.keys() and all(released.values())
    lost = [
        f"{section}: {line}"
        for section, lines in released.items()
        for line in sorted(set(lines).difference(today[section]))
    ]
    assert not lost, "\n".join(lost)


@pytest.mark.parametrize(("name", "days"), [("seen", 3000), ("unseen", 3650)])
def test_a_wait_goes_on_from_its_mark(upgrade, name, days):
    mark = upgrade.recorded("ConfigMap", name)["metadata"]["annotations"]
    assert waited(mark[SINCE], planned(upgrade, name)) == timedelta(days)
    assert upgrade.daemon.logs("wait", name=name, reason="grace")
    assert now(upgrade, "ConfigMap", name)["metadata"]["annotations"] == mark


@pytest.mark.parametrize("kind", ["ClusterQueue", "LocalQueue"])
def test_a_hold_is_given_back_only_where_the_owner_returned(upgrade, kind):
    assert upgrade.recorded(kind, "returning")["spec"]["stopPolicy"] == "Hold"
    returning, departed = now(upgrade, kind, "returning"), now(upgrade, kind, "departed")
    assert returning["spec"]["stopPolicy"] == "None"
    assert "gcd/queue-hold" not in returning["metadata"].get("annotations", {})
    hold = upgrade.recorded(kind, "departed")["metadata"]["annotations"]["gcd/queue-hold"]
    assert departed["spec"]["stopPolicy"] == "Hold"
    assert departed["metadata"]["annotations"]["gcd/queue-hold"] == hold


def test_a_pause_lasts_until_resume(upgrade):
    assert planned(upgrade, "approved")["reason"] == "paused"
    assert upgrade.served["/api/status"]["pause"]["why"] == "an upgrade"
    assert upgrade.resumed_status["pause"] is None


def test_a_trip_stays(upgrade):
    trip = state_in(upgrade.recorded("ConfigMap", "gcd"))["policies"]["tripped"]["trip"]
    assert state_in(now(upgrade, "ConfigMap", "gcd"))["policies"]["tripped"]["trip"] == trip
    assert upgrade.daemon.logs("hold", name="tripped-0", reason="breaker-tripped")
    assert now(upgrade, "ConfigMap", "tripped-0")


def test_earlier_deletions_still_count_towards_the_breaker(upgrade):
    [trip] = upgrade.daemon.logs("breaker tripped", policy="counted")
    assert "after 2 in the last" in trip["why"]
    assert upgrade.api.exists("v1", "ConfigMap", "one-more", SHOP)


def test_an_approval_still_matches_its_owner_and_no_other(upgrade):
    assert not now(upgrade, "ConfigMap", "approved")
    assert planned(upgrade, "unapproved")["reason"] == "needs-approval"
    assert now(upgrade, "ConfigMap", "unapproved")


def test_a_controller_that_the_release_saw_needs_no_approval(upgrade):
    assert upgrade.daemon.logs("removed finalizer", name="finalized")


@pytest.mark.parametrize(("name", "days"), [("retained", 3000), ("stray", 3650)])
def test_a_disks_wait_goes_on_from_its_tags(upgrade, name, days):
    disk = upgrade.disks[name]
    tags, item = upgrade.cloud["disks"][disk], planned(upgrade, disk)
    assert (item["class"], waited(tags[SINCE], item)) == (name, timedelta(days))
    assert save_cloud(upgrade.ec2)["disks"][disk] == tags


def test_a_disk_keeps_the_opt_out_of_its_last_volume(upgrade):
    assert planned(upgrade, upgrade.disks["kept"])["reason"] == "opted-out"
    assert upgrade.disks["kept"] in save_cloud(upgrade.ec2)["disks"]


def test_a_deletion_goes_on_with_the_snapshot_that_was_taken(upgrade):
    cloud = save_cloud(upgrade.ec2)
    assert upgrade.cloud["disks"].keys() - cloud["disks"].keys() == {upgrade.disks["snapshotted"]}
    assert cloud["snapshots"] == upgrade.cloud["snapshots"]
    volumes = [body for body in upgrade.objects if body["kind"] == "PersistentVolume"]
    assert len(volumes) == 2  # the other's disk was gone already
    assert all("deletionTimestamp" in upgrade.api.get(each)["metadata"] for each in volumes)


def test_the_journal_brings_back_what_the_release_deleted(upgrade):
    assert upgrade.gcd.run("restore", "--owner", "Tenant/gone").returncode == 0
    assert upgrade.api.get("v1", "ConfigMap", "settings", SHOP)["data"] == {"colour": "green"}
    secret = upgrade.api.get("v1", "Secret", "password", SHOP)
    assert b64decode(secret["data"]["password"]) == b"made up"
