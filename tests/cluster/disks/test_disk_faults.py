"""Crashes, races and a cloud that misbehaves."""

import json
import threading

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.ec2 import policy, verdicts
from tests.support.iam import denied

CSI_FINALIZER = "external-provisioner.volume.kubernetes.io/finalizer"


def test_a_kill_between_any_two_steps_leaves_one_snapshot(aws, shim, api, proxy, gcd):
    gcd.config(policy())
    cases = []

    def crash(arm):
        disk = aws.disk()
        volume = aws.released(disk)
        cases.append((disk, volume))
        name, killed = volume["metadata"]["name"], threading.Event()

        def kill(call):
            if not killed.is_set() and (disk in str(call) or name in str(call)):
                gcd.daemons[-1].kill()
                killed.set()

        rule = arm(kill, name)
        gcd.start(kubeconfig=proxy.kubeconfig, ready=False)
        assert killed.wait(90)
        shim.rules.clear()
        getattr(rule, "remove", str)()

    def before_request(method):
        def arm(kill, name):
            rule = proxy.on(method, f"persistentvolumes/{name}", times=1)
            rule.before(kill)
            proxy.on(method, f"persistentvolumes/{name}", times=1).cut()
            return rule

        return arm

    crash(lambda kill, _: shim.on("CreateTags", after=kill))
    crash(lambda kill, _: shim.on("CreateSnapshot", after=kill))
    crash(before_request("PATCH"))
    crash(lambda kill, _: shim.on("DeleteVolume", before=kill, error=(500, "InternalError")))
    crash(lambda kill, _: shim.on("DeleteVolume", after=kill))
    crash(before_request("DELETE"))

    assert gcd.run("run", "--once").returncode == 0
    api.wait_gone(*(volume for _, volume in cases))
    assert aws.disks() == {}
    assert [len(aws.snapshots(disk)) for disk, _ in cases] == [1] * len(cases)
    assert len(shim.seen("CreateSnapshot")) == len(cases)


def test_a_volume_removed_before_its_claim_with_a_kill_half_way(aws, shim, api, namespace, gcd):
    disk = aws.disk({})
    volume = aws.volume(disk, spec={"storageClassName": ""})
    claim = api.create(bodies.pvc("data", namespace, volume["metadata"]["name"]))
    aws.bound(claim)
    daemon = gcd.start(policy())
    wait_until(lambda: aws.record(disk))
    api.delete(volume)
    api.patch(volume, {"metadata": {"finalizers": None}})
    daemon.wait_log("wait", name=disk, reason="in-use")
    shim.on("CreateSnapshot", 1, after=lambda _: daemon.kill())
    api.delete(claim)
    wait_until(lambda: not daemon.running)

    assert disk in aws.disks()
    assert gcd.run("run", "--once").returncode == 0
    assert aws.disks() == {} and len(aws.snapshots(disk)) == 1


def test_a_change_that_no_watch_showed_stops_the_deletion(aws, shim, api, namespace, proxy, gcd):
    rebound, turned, tagged, claimed, doomed = disks = [aws.disk() for _ in range(5)]
    volumes = {disk: aws.released(disk) for disk in disks}
    shim.states["snap"] = "pending"
    daemon = gcd.start(policy(), kubeconfig=proxy.kubeconfig)
    for disk in disks:
        daemon.wait_log("wait", name=disk, reason="snapshot-pending")

    # Events that tell of gcd's own annotation still pass, so each disk gets to its last check.
    proxy.on("GET", "persistentvolume", watch=True).drop(
        lambda event: "gcd/deleting-disk" not in json.dumps(event)
    )
    aws.volume(rebound)
    api.patch(volumes[turned], {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    api.create(bodies.pvc("late", namespace, volumes[claimed]["metadata"]["name"]))
    path = f"persistentvolumes/{volumes[tagged]['metadata']['name']}"
    proxy.on("PATCH", path).before(lambda _: aws.tag(tagged, {"gcd/keep": "yes"}))
    del shim.states["snap"]

    api.wait_gone(volumes[doomed])
    daemon.wait_log("keep", name=tagged, reason="opted-out")
    for disk in (rebound, claimed):
        daemon.wait_log("wait", name=disk, reason="watch-behind")
    path = f"persistentvolumes/{volumes[turned]['metadata']['name']}"
    wait_until(lambda: any(request.status == 409 for request in proxy.seen("PATCH", path)))
    assert [call["VolumeId"] for call in shim.seen("DeleteVolume")] == [doomed]


def test_slow_snapshots_late_reads_and_lingering_disks(aws, shim, api, gcd):
    disk, failing = aws.disk(), aws.disk()
    volume = aws.released(disk, finalizers=[CSI_FINALIZER])
    aws.released(failing)
    shim.page_size, shim.linger = 1, True
    shim.hidden.add("snap")
    shim.on("DescribeVolumes", 2, error=(503, "RequestLimitExceeded"))
    shim.on("CreateTags", 1, error=(503, "RequestLimitExceeded"))
    shim.on("DeleteVolume", 1, lose_answer=True)
    daemon = gcd.start(policy())
    for each in (disk, failing):
        daemon.wait_log("wait", name=each, reason="snapshot-pending")
    polls = len(shim.seen("DescribeSnapshots"))
    wait_until(lambda: len(shim.seen("DescribeSnapshots")) > polls + 1)
    assert not shim.seen("DeleteVolume")

    shim.states[aws.snapshots(failing)[0]] = "error"
    shim.hidden.clear()
    daemon.wait_log("hold", name=failing, reason="snapshot-failed")
    daemon.wait_log("wait", name=disk, reason="disk-deleting")
    assert "deletionTimestamp" not in api.get(volume)["metadata"]
    shim.linger = False
    wait_until(lambda: api.get(volume)["metadata"].get("deletionTimestamp"))
    assert CSI_FINALIZER in daemon.wait_log("wait", reason="volume-terminating")["message"]
    assert CSI_FINALIZER in api.get(volume)["metadata"]["finalizers"]
    assert set(aws.disks()) == {failing}
    assert len(shim.seen("CreateSnapshot")) == 2 and len(shim.seen("DeleteVolume")) == 1


def test_a_snapshot_whose_answer_was_lost_is_not_taken_twice(aws, shim, api, gcd):
    disk = aws.disk()
    volume = aws.released(disk)
    shim.on("CreateSnapshot", 1, lose_answer=True)
    assert gcd.run("run", "--once", policy()).returncode == 0
    api.wait_gone(volume)
    assert len(shim.seen("CreateSnapshot")) == len(aws.snapshots(disk)) == 1


def test_not_found_alone_never_removes_a_volume(aws, api, gcd):
    disk = aws.disk()
    volume = aws.released(disk)
    api.patch_status(volume, {"lastPhaseTransitionTime": "2020-01-01T00:00:00Z"})
    done = gcd.run("run", "--once", policy(region="us-west-2"))
    assert done.returncode == 0 and "disk-not-found" in done.stderr
    assert "deletionTimestamp" not in api.get(volume)["metadata"] and disk in aws.disks()


def test_a_volume_stays_when_gcd_is_given_another_account(aws, shim, moto, api, gcd):
    disk = aws.disk()
    volume = aws.released(disk)
    api.patch_status(volume, {"lastPhaseTransitionTime": "2020-01-01T00:00:00Z"})
    refusal = shim.on("DeleteVolume", error=(403, "UnauthorizedOperation"))
    assert gcd.run("run", "--once", policy(snapshot=False)).returncode == 1 and refusal.hits

    role = {"RoleArn": "arn:aws:iam::222222222222:role/other", "RoleSessionName": "other"}
    keys = moto.client("sts").assume_role(**role)["Credentials"]
    other = {"AWS_ACCESS_KEY_ID": keys["AccessKeyId"], "AWS_SESSION_TOKEN": keys["SessionToken"]}
    assert verdicts(gcd, env=other)[disk]["reason"] == "disk-not-found"
    aws.ec2.delete_volume(VolumeId=disk)
    assert verdicts(gcd)[disk]["reason"] == "disk-deleted"


@pytest.mark.parametrize("action", ["DescribeVolumes", "DeleteVolume"])
def test_a_missing_permission_is_named_once(aws, shim, gcd, action):
    disks = [aws.disk() for _ in range(3)]
    shim.on(action, error=(403, "UnauthorizedOperation"))
    done = gcd.run("run", "--once", policy({"stray": "0s"}))
    assert done.returncode == 1 and f"AWS denies ec2:{action}" in done.stderr.splitlines()[-1]
    assert done.stderr.count('"event":"failing"') == 1 and set(aws.disks()) == set(disks)
    assert denied(shim.calls) == []


def test_missing_credentials_are_one_warning(aws, gcd):
    none = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    done = gcd.run("plan", policy(), env=none)
    (line,) = done.stderr.splitlines()
    assert "no AWS credentials for ec2:DescribeVolumes" in line


def test_a_hung_cloud_holds_up_neither_the_cluster_nor_the_end(aws, shim, api, namespace, gcd):
    aws.disk()
    hung = shim.on("CreateSnapshot", before=lambda _: shim.closing.wait(), error=(500, "Late"))
    config = policy({"stray": "0s"})
    config["policies"].append(
        {
            "name": "caches",
            "dependents": [{"kind": "ConfigMap", "namespaces": [namespace]}],
            "owner": {"kind": "Secret", "name": {"label": "owner"}},
            "unseenGrace": "0s",
        }
    )
    daemon = gcd.start(config)
    wait_until(lambda: hung.hits)
    api.wait_gone(api.create(bodies.config_map("cache", namespace, labels={"owner": "gone"})))
    assert daemon.stop() == 0
    assert "gcd stopped before the cloud answered" in daemon.log() and hung.hits == 1


def test_a_failed_page_is_no_answer(aws, shim, api, gcd):
    disks = [aws.disk(), aws.disk()]
    shim.page_size = 1
    shim.on("DescribeVolumes", 1)
    shim.on("DescribeVolumes", error=(500, "InternalError"))
    assert verdicts(gcd, policy({"stray": "0s"})).keys().isdisjoint(disks)
    assert "ec2:DescribeVolumes failed: InternalError" in gcd.completed[-1].stderr
