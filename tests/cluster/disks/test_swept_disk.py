"""A disk that `gcd sweep` took comes back in another cluster."""

import shlex

from gcd.sandbox.aws import REGION
from tests.support.sweep import SweepShim, owned, run


def test_the_printed_command_restores_a_swept_disk(api, gcd, moto, monkeypatch, unique):
    volume, made_for = unique("pvc"), "kubernetes.io/created-for/"
    names = {"pv/name": volume, "pvc/namespace": "shop", "pvc/name": "data"}
    with SweepShim(moto) as aws:
        monkeypatch.setenv("AWS_ENDPOINT_URL", aws.url)
        disk = aws.disk(owned("old") | {made_for + key: name for key, name in names.items()}, 20)
        flags = "--region", REGION, "--cluster-name", "old", "--journal", gcd.journal
        swept = gcd.run("sweep", *flags, "--apply", kubeconfig=False, input="y\n")
        assert (swept.returncode, aws.disks()) == (0, set())
        history, restore = (
            shlex.split(line.partition(": gcd ")[2])
            for line in swept.stdout.splitlines()
            if ": gcd " in line
        )
        assert f"Disk/{disk}" in run(*history).out

        restored = run(*restore, "--kubeconfig", gcd.kubeconfig)
        assert restored.status == 0, restored.out + restored.err
        body = api.get("v1", "PersistentVolume", volume)
        api.delete(body)
        (again,) = aws.ec2.describe_volumes()["Volumes"]
        assert (again["Size"], [again["SnapshotId"]]) == (20, aws.snapshots(disk))
        assert body["spec"]["csi"]["volumeHandle"] == again["VolumeId"]
        assert body["spec"]["claimRef"].items() >= {"namespace": "shop", "name": "data"}.items()

        # It has the old cluster's tags, and no later sweep may take it for that.
        items = run("sweep", *flags, "-o", "json").items("old")
        assert items[again["VolumeId"]]["message"] == "it has the tag gcd/keep"
