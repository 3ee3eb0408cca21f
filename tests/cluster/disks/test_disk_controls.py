"""The breaker, the pause, reloads, standbys, the journal and old snapshots, for disks."""

import signal

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.ec2 import OWNED, policy, together, verdicts
from tests.support.iam import denied


def test_a_wave_waits_for_approval_and_a_disk_counts_once(aws, shim, api, gcd):
    gcd.config(policy(breaker={"maxDeletes": 2}))
    first = [aws.released(aws.disk()) for _ in range(2)]
    assert gcd.run("run", "--once").returncode == 0
    api.wait_gone(*first)

    wave = [aws.released(aws.disk()) for _ in range(3)]
    daemon = gcd.start()
    assert "after 2 in the last" in daemon.wait_log("breaker tripped")["why"]
    assert len(aws.disks()) == 3 and len(shim.seen("CreateSnapshot")) == 2
    shown = gcd.run("approve", "disks", "--yes").stdout
    assert "Total: 3 disks, 30 GiB, about 2.40 USD a month" in shown
    assert "Approved 3 deletions" in shown
    api.wait_gone(*wave)

    # The approval starts the count again, and covers no later disk.
    api.wait_gone(*[aws.released(aws.disk()) for _ in range(2)])
    late = aws.disk()
    aws.released(late)
    daemon.wait_log("hold", name=late, reason="breaker-tripped")
    assert set(aws.disks()) == {late} and aws.snapshots(late) == []


def test_reloads_and_the_pause(aws, shim, api, gcd):
    first, second = aws.disk(), aws.disk()
    released, retained = aws.released(first), aws.released(second, "Retain")
    config = gcd.config({"policies": []})
    assert gcd.run("pause").returncode == 0
    daemon = gcd.start()

    def reload(settings):
        config.update(settings)
        daemon.signal(signal.SIGHUP)

    reload(policy())
    daemon.wait_log("hold", name=first, reason="paused")
    assert shim.writes() == []
    assert gcd.run("resume").returncode == 0
    api.wait_gone(released)
    reload(policy({"retained": "0s"}))
    api.wait_gone(retained)

    third = aws.disk()
    reload(policy({"stray": "1h"}))
    daemon.wait_log("wait", name=third, reason="grace")
    assert 'policy="disks"' in waiting(daemon)
    reload({"policies": []})
    wait_until(lambda: not waiting(daemon))
    assert set(aws.disks()) == {third}


def waiting(daemon):
    lines = daemon.get("/metrics").data.decode().splitlines()
    return "".join(x for x in lines if 'reason="grace"' in x and not x.endswith((" 0", " 0.0")))


def test_a_standby_leaves_the_cloud_alone_until_it_leads(aws, shim, api, gcd):
    far = {"holderIdentity": "another", "leaseDurationSeconds": 3600}
    lease = api.create(
        bodies.resource("coordination.k8s.io/v1", "Lease", gcd.name, "default", spec=far)
    )
    volume = aws.released(aws.disk())
    gcd.start({"instance": {"leaderElection": True}, **policy()})
    assert verdicts(gcd)[volume["spec"]["csi"]["volumeHandle"]]["verdict"] == "collect"
    assert len(shim.calls) == 2  # those of the plan
    api.patch(lease, {"spec": {"holderIdentity": ""}})
    api.wait_gone(volume)


def test_a_disk_comes_back_from_its_snapshot(aws, api, shim, gcd):
    disk = aws.disk(OWNED | {"team": "data"}, size=42, Iops=4000)
    volume = aws.released(disk, labels={"tier": "gold"})
    name = volume["metadata"]["name"]
    assert gcd.run("run", "--once", policy()).returncode == 0
    api.wait_gone(volume)
    refusal, dry_run = together(
        lambda: gcd.run("restore", f"PersistentVolume/{name}"),
        lambda: gcd.run("restore", f"Disk/{disk}", "--dry-run"),
    )
    assert f"gcd restore Disk/{disk}" in refusal.stdout and "would-restore" in dry_run.stdout
    assert aws.disks() == {}

    def still_creating(call):
        looks.append(api.exists(volume))
        if len(looks) == 2:
            shim.states.clear()

    def created(call):
        shim.states["vol"] = "creating"
        shim.on("DescribeVolumes", times=2, before=still_creating)

    looks = []
    shim.on("CreateVolume", after=created)
    assert gcd.run("restore", f"Disk/{disk}").returncode == 0
    assert looks == [False, False]
    back = aws.adopt(name)
    assert gcd.run("restore", f"Disk/{disk}").stdout.startswith("present")
    (new,) = aws.ec2.describe_volumes()["Volumes"]
    assert (new["Size"], new["Iops"], [new["SnapshotId"]]) == (42, 4000, aws.snapshots(disk))
    assert aws.disks()[new["VolumeId"]]["team"] == "data" and not aws.record(new["VolumeId"])
    assert back["spec"]["csi"]["volumeHandle"] == new["VolumeId"]
    assert back["metadata"]["labels"] == {"tier": "gold"}
    wanted = {"storageClassName": back["spec"]["storageClassName"]}
    claim = api.create(bodies.pvc(volume["spec"]["claimRef"]["name"], "default", spec=wanted))
    assert aws.bound(claim)["spec"]["volumeName"] == name
    api.delete(claim)


def test_only_this_clusters_own_snapshots_expire(aws, shim, gcd):
    disk, other = aws.disk({}), aws.disk({})

    def snapshot(of=disk, cluster=aws.cluster, **more):
        made = aws.ec2.create_snapshot(VolumeId=of)["SnapshotId"]
        wait = made.removeprefix("snap-")
        aws.tag(made, {"gcd/snapshot": f"v1 cluster={cluster} disk={disk} wait={wait}", **more})
        return made

    own = snapshot()
    staying = {snapshot(cluster="another"), snapshot(of=other), snapshot(**{"gcd/keep": "true"})}
    staying.add(aws.ec2.create_snapshot(VolumeId=disk)["SnapshotId"])
    for each in (disk, other):
        aws.ec2.delete_volume(VolumeId=each)
    assert own not in verdicts(gcd, policy())
    assert gcd.run("run", "--once", policy(keepSnapshots="0s")).returncode == 0
    assert {*aws.snapshots(disk), *aws.snapshots(other)} == staying
    assert denied(shim.calls, {own: {"gcd/snapshot": "v1"}}) == []
    assert denied(shim.calls) == ["DeleteSnapshot"]


def test_many_snapshots_that_expire_at_once_wait_for_approval(aws, gcd):
    def snapshot():
        made = aws.ec2.create_snapshot(VolumeId=disk)["SnapshotId"]
        aws.tag(made, {"gcd/snapshot": f"v1 cluster={aws.cluster} disk={disk} wait={made}"})

    disk = aws.disk({})
    for _ in range(4):
        snapshot()
    aws.ec2.delete_volume(VolumeId=disk)
    daemon = gcd.start(policy(keepSnapshots="0s", breaker={"maxDeletes": 3}))
    daemon.wait_for(lambda: daemon.logs("breaker tripped") or not aws.snapshots(disk), "an end")
    assert len(aws.snapshots(disk)) == 4
    assert "Approved 4 deletions" in gcd.run("approve", "disks", "--yes").stdout
    wait_until(lambda: not aws.snapshots(disk))
