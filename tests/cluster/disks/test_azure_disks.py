"""Azure's disks, on a real API server and the stand-in."""

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.azure import DATA, GROUP, OWNED, Azure, made_for, resource_id
from tests.support.ec2 import Scene, verdicts


@pytest.fixture
def azure(tmp_path):
    with Azure(tmp_path) as running:
        yield running


class Volumes(Scene):
    """PersistentVolumes alone."""

    def __init__(self, api, unique):
        self.api, self._unique, self._volumes = api, unique, []


@pytest.fixture
def volumes(api, unique):
    scene = Volumes(api, unique)
    yield scene
    scene.close()


def csi(disk):
    return {"csi": {"driver": "disk.csi.azure.com", "volumeHandle": resource_id(disk)}}


def config(azure):
    collect = {"released": "0s", "retained": "0s", "stray": "0s"}
    volumes = azure.settings(clusterName="prod", collect=collect)
    return {"policies": [{"name": "disks", "volumes": volumes}]}


def test_each_class_goes_after_its_snapshot_and_the_rest_stay(azure, volumes, api, gcd):
    def released(disk, reclaim="Delete"):
        return volumes.released(disk, reclaim, spec=csi(disk))

    zonal = azure.disk("zonal", diskSizeGB=100)
    slow = azure.disk("slow", sku="PremiumV2_LRS")
    redundant = azure.disk("Redundant", group=DATA, sku="StandardSSD_ZRS")
    stray = azure.disk("pvc-stray", made_for("pvc-stray") | OWNED)
    in_tree = {"diskName": "Redundant", "diskURI": resource_id(f"Redundant@{DATA}")}
    spec = {"csi": None, "azureDisk": in_tree | {"kind": "Managed"}}
    going = [released(zonal), released(slow), volumes.released(redundant, "Retain", spec=spec)]

    stopped, locked = azure.disk("stopped"), azure.disk("locked")
    kept, younger = azure.disk("kept", {"GCD-Keep": ""}), azure.disk("younger")
    azure.disks[younger]["properties"]["timeCreated"] = "2999-01-01T00:00:00+00:00"
    azure.attach(stopped, "Reserved")
    azure.locks[resource_id(locked)] = "audit"
    unproven = azure.disk("pvc-unproven", made_for("pvc-unproven"))
    copy = azure.disk("restore-1", made_for("pvc-stray") | OWNED)
    moved = azure.disk("pvc-moved", made_for("pvc-moved") | OWNED)
    staying = [released(disk) for disk in (stopped, locked, kept, younger, "pvc-moved@elsewhere")]

    gcd.config(config(azure))
    items = verdicts(gcd)
    assert {name: item["reason"] for name, item in items.items()} == {
        zonal: "disk-released",
        slow: "disk-released",
        redundant: "disk-retained",
        stray: "disk-stray",
        stopped: "disk-attached",
        locked: "disk-managed",
        kept: "opted-out",
        younger: "disk-replaced",
        copy: "no-proof",
    }
    assert (items[zonal]["monthlyCost"], items[zonal]["zone"]) == (19.71, "eastus-1")
    assert azure.writes() == []

    daemon = gcd.start()
    wait_until(lambda: azure.disks.keys().isdisjoint({zonal, redundant, stray}))
    [snapshot] = wait_until(lambda: azure.snapshots_of(slow))
    reads = len(azure.calls)
    wait_until(lambda: [name for _, name in azure.calls[reads:]].count(slow) >= 2)
    assert slow in azure.disks
    azure.snapshots[snapshot]["properties"]["completionPercent"] = 100.0
    api.wait_gone(*going)
    daemon.stop()
    assert azure.disks.keys() == {stopped, locked, kept, younger, unproven, copy, moved}
    assert [len(azure.snapshots_of(disk)) for disk in (zonal, slow, redundant, stray)] == [1] * 4
    assert len(azure.snapshots) == 4 and all(s.endswith("@backups") for s in azure.snapshots)
    assert not any("deletionTimestamp" in api.get(volume)["metadata"] for volume in staying)
    assert not any(name in (unproven, copy) for _, name in azure.writes())
    assert daemon.logs("write failed") == []


def test_a_disk_goes_when_its_claim_and_volume_are_deleted_together(
    azure, volumes, api, namespace, gcd
):
    """kubernetes-sigs/azuredisk-csi-driver#1750: the volume goes before the driver has acted."""
    disk = azure.disk("pvc-1750", made_for("pvc-1750"))
    neighbour = azure.disk("pvc-of-another-cluster", made_for("pvc-of-another-cluster"))
    volume = volumes.volume(disk, spec=csi(f"pvc-1750@{GROUP}"))
    storage_class = {"storageClassName": volume["spec"]["storageClassName"]}
    claim = api.create(
        bodies.pvc("data", namespace, volume["metadata"]["name"], spec=storage_class)
    )
    volumes.bound(claim)
    daemon = gcd.start(config(azure))
    wait_until(lambda: "gcd-volume" in azure.disks[disk]["tags"])
    assert azure.snapshots == {}

    api.delete(volume)
    api.delete(claim)
    api.wait_gone(volume, claim)
    wait_until(lambda: disk not in azure.disks)
    daemon.stop()
    assert len(azure.snapshots_of(disk)) == 1
    assert azure.disks[neighbour]["tags"] == made_for("pvc-of-another-cluster")
