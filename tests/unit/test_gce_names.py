"""Which disk a PersistentVolume means on Compute Engine, and whose a disk is."""

import pytest

from gcd.cloud.gcp.names import DRIVER, disk_reader, volume_spec
from gcd.cloud.gcp.ownership import manager, ownership
from gcd.core.disks.model import Disk
from gcd.policy.volumes import Volumes
from tests.support.gce import CLUSTER_ID, HOME, LINKS, PROJECT, REGION, ZONE, gke_labels

read = disk_reader(Volumes(provider="gce", project=PROJECT))
BETA, GA = "failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"
IN_TREE = {"gcePersistentDisk": {"pdName": "d"}}
HERE, OTHER_ID = f"prod@{REGION}", "b" * 52


def meaning(place):
    return (f"d@{place}", (f"d@{place}",)) if place else ("", ("d@",))


@pytest.mark.parametrize(
    ("handle", "place"),
    [
        (f"{HOME}/zones/{ZONE}/disks/d", ZONE),
        (f"{HOME}/zones/us-central1-ai1a/disks/d", "us-central1-ai1a"),
        (f"{HOME}/regions/{REGION}/disks/d", REGION),
        (f"{LINKS}{HOME}/zones/{ZONE}/disks/d", ZONE),
        (f"projects/UNSPECIFIED/zones/{ZONE}/disks/d", ZONE),
        (f"{HOME}/zones/UNSPECIFIED/disks/d", None),
        (f"{HOME}/regions/UNSPECIFIED/disks/d", None),
        (f"{HOME}/zones/multi-zone/disks/d", None),
        (f"{HOME}/zones/{REGION}/disks/d", None),
        (f"{HOME}/regions/{ZONE}/disks/d", None),
        (f"projects/other-project/zones/{ZONE}/disks/d", None),
        (f"projects/123456789/zones/{ZONE}/disks/d", None),
        ("d", None),
    ],
)
def test_a_handle_is_a_disks_own_only_if_it_leaves_no_doubt(handle, place):
    assert read({"csi": {"driver": DRIVER, "volumeHandle": handle}}, {}) == meaning(place)


@pytest.mark.parametrize(
    ("labels", "place"),
    [
        ({GA: ZONE}, ZONE),
        ({GA: "us-east1-b", BETA: ZONE}, ZONE),
        ({GA: f"{ZONE}__{REGION}-c"}, REGION),
        ({GA: f"{ZONE}__us-east1-b"}, None),
        ({}, None),
    ],
)
def test_an_in_tree_volume_has_its_place_in_a_label(labels, place):
    assert read(IN_TREE, labels) == meaning(place)


def test_a_restored_volume_keeps_its_sort_and_gets_both_zones_of_a_regional_disk():
    replicas = [f"{LINKS}{HOME}/zones/{REGION}-{zone}" for zone in "bc"]
    disk = Disk(
        f"new@{REGION}", "available", 0, 1, zone=REGION, settings={"replicaZones": replicas}
    )
    spec = volume_spec(PROJECT, disk, IN_TREE)
    assert spec["gcePersistentDisk"] == {"pdName": "new"} and "csi" not in spec
    (term,) = spec["nodeAffinity"]["required"]["nodeSelectorTerms"]
    assert term["matchExpressions"][0]["values"] == [f"{REGION}-b", f"{REGION}-c"]


@pytest.mark.parametrize(
    ("labels", "name", "clusters", "owned"),
    [
        (gke_labels(), HERE, [HERE], True),
        (gke_labels(), CLUSTER_ID, [CLUSTER_ID], True),
        ({"cluster-id-gke-io": CLUSTER_ID}, CLUSTER_ID, [CLUSTER_ID], True),
        ({"kubernetes-io-cluster-prod": "owned"}, "prod", ["prod"], True),
        (gke_labels(), "prod", ["prod"], False),
        (gke_labels(), None, [CLUSTER_ID], False),
        (gke_labels(location="us-east1", cluster_id=OTHER_ID), HERE, [OTHER_ID], False),
        (gke_labels(cluster_id=OTHER_ID), CLUSTER_ID, [OTHER_ID], False),
        (gke_labels() | {"cluster-id-gke-io": OTHER_ID}, HERE, [CLUSTER_ID, OTHER_ID], False),
        ({"goog-k8s-cluster-name": "prod"}, HERE, ["prod"], False),
        ({"goog-gke-volume": ""}, HERE, [], False),
    ],
)
def test_a_name_alone_proves_no_ownership(labels, name, clusters, owned):
    assert ownership(labels, name, for_volume=True) == (tuple(clusters), (name,) * owned, False)
    assert ownership(labels, name, for_volume=False).owners == ()


def test_a_shared_a_boot_or_a_replicated_disk_says_so():
    assert ownership({"kubernetes-io-cluster-prod": "shared"}, "prod", for_volume=True).shared
    assert "boot" in manager({"labels": {"goog-gke-node": ""}}, for_volume=True)
    assert "boot" in manager({"sourceImage": "cos"}, for_volume=False)
    assert not manager({"sourceImage": "a-volume-snapshot"}, for_volume=True)
    assert "replication" in manager({"asyncPrimaryDisk": {"disk": "d"}}, for_volume=True)
