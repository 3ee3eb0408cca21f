"""How Azure's ids, tags and prices translate. No calls are made."""

import random
import string
import uuid

import pytest

from gcd.cloud.azure import shapes, spelling
from gcd.cloud.azure.names import DRIVER, Scope
from gcd.core.disks import tags
from gcd.core.model import keys
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import CloudError
from tests.support.azure import OWNED, SUBSCRIPTION, made_for, resource_id

SCOPE = Scope(Volumes(provider="azure", subscription=SUBSCRIPTION, resourceGroups=["MC_a", "b"]))
HERE = resource_id("Pvc-1@mc_A")


def csi(handle, driver=DRIVER):
    return {"csi": {"driver": driver, "volumeHandle": handle}}


def item(name="pvc-1", collection="disks", top=None, **properties):
    usual = {
        "uniqueId": "u",
        "timeCreated": "2026-01-01T00:00:00.1234567+00:00",
        "provisioningState": "Succeeded",
        "diskState": "Unattached",
        "creationData": {"sourceResourceId": HERE},
    }
    body = {"id": resource_id(f"{name}@MC_A", collection), "location": "eastus"}
    return body | {"properties": usual | properties} | (top or {})


@pytest.mark.parametrize(
    ("spec", "own", "mentioned"),
    [
        (csi(HERE), "pvc-1@mc_a", ["pvc-1@mc_a"]),
        (csi(HERE.upper()), "pvc-1@mc_a", ["pvc-1@mc_a"]),
        ({"azureDisk": {"diskURI": HERE, "diskName": "PVC-1"}}, "pvc-1@mc_a", ["pvc-1@mc_a"]),
        ({"azureDisk": {"diskURI": HERE, "diskName": "x"}}, "pvc-1@mc_a", ["pvc-1@mc_a", "x@"]),
        (csi(HERE, "disk.example.com"), "", ["pvc-1@mc_a"]),
        (csi(resource_id("pvc-1@other")), "", ["pvc-1@"]),
        (csi(resource_id("pvc-1@mc_a", subscription=str(uuid.UUID(int=1)))), "", ["pvc-1@"]),
        (csi(resource_id("pvc-1@mc_a", "snapshots")), "", ["pvc-1@"]),
        (csi(HERE[1:]), "", ["pvc-1@"]),
        (csi(f"{HERE}/"), "", ["pvc-1@mc_a", "pvc-1@"]),
        (csi("PVC-1"), "", ["pvc-1@"]),
        ({"azureDisk": {"diskURI": "https://a.example/v/x.vhd"}}, "", ["x.vhd@"]),
        (csi("vol-1", "ebs.csi.aws.com") | {"claimRef": {"name": HERE}}, "", []),
    ],
)
def test_a_volume_stands_only_for_a_disk_that_it_names_in_full(spec, own, mentioned):
    assert SCOPE.disks_in(spec, {}) == (own, tuple(mentioned))


def test_tags_come_back_as_they_were_written():
    seeded = random.Random(1750)
    fixed = [tags.VOLUME, tags.CLAIM, tags.MADE_HERE, tags.SNAPSHOT, tags.RESTORED_FROM]
    fixed += [keys.ORPHANED_SINCE, keys.KEEP_UNTIL, keys.DELETE_AFTER, keys.WARNING_PROOF]
    for _ in range(300):
        names = [
            *fixed,
            *keys.OPT_OUT_KEYS,
            tags.RECORD + str(uuid.UUID(int=seeded.getrandbits(128))),
        ]
        written = {
            name: "".join(seeded.choices(string.printable, k=seeded.randint(1, 256)))
            for name in seeded.sample(sorted(names), seeded.randint(1, len(names)))
        }
        stored = spelling.to_azure(written)
        assert set("".join(stored)).isdisjoint("<>%&\\?/")
        assert spelling.from_azure({k.upper(): v for k, v in stored.items()}) == written
    with pytest.raises(CloudError, match="longer than Azure's 256"):
        spelling.to_azure({tags.CLAIM: "x" * 257})


def test_the_stored_spelling_is_v1_and_the_longest_names_fit():
    assert spelling.to_azure({"gcd/cluster/1-2": "v1 disk=u", "gcd/orphaned-since": ""}) == {
        "gcd-cluster-1-2": "v1 disk=u",
        "gcd-orphaned-since": "",
        "gcd-format": "v1",
    }
    longest = tags.snapshot_tag(SUBSCRIPTION, f"{'d' * 80}@{'g' * 90}", "w" * 16)
    assert spelling.from_azure(spelling.to_azure(longest)) == longest
    later = {"tags": {"gcd-format": "v2"}}
    assert "another release" in shapes.disk_of(item(top=later), SCOPE).manager
    assert shapes.snapshot_of(item("s", "snapshots", later), SCOPE) is None


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ({"GCD-Keep": "true"}, True),
        ({"gcd-keep": ""}, True),
        ({"gcd-keep": None}, True),
        ({"gcd_keep": "yes", "gcd-keep": "false"}, True),
        ({"gcd-keep": "false", "gcd.keep": "yes"}, True),
        ({"helm.sh_resource-policy": "keep"}, True),
        ({"gcd-keep": "false"}, False),
        ({"keep": "true"}, False),
    ],
)
def test_an_opt_out_counts_however_it_is_spelled(written, kept):
    assert bool(tags.opt_out(spelling.from_azure(written))) == kept


def test_of_two_spellings_a_persons_own_and_the_later_date_count():
    both = {"gcd-keep": "pv:1", "gcd_keep": "true"}
    both |= {"gcd_keep_until": "2031-01-01", "gcd-keep-until": "2030-01-01"}
    for ordered in (both, dict(reversed(both.items()))):
        assert spelling.from_azure(ordered) == {keys.KEEP: "true", keys.KEEP_UNTIL: "2031-01-01"}


@pytest.mark.parametrize(
    ("name", "written", "owners", "clusters"),
    [
        ("pvc-1", made_for("pvc-1") | OWNED, ["prod"], ["prod"]),
        ("k-dynamic-pvc-1", made_for("pvc-1") | OWNED, ["prod"], ["prod"]),
        ("pvc-1", made_for("pvc-1") | {"kubernetes.io-cluster-a": "owned"}, ["a"], ["a"]),
        ("pvc-1", made_for("pvc-1"), [], []),
        ("pvc-1", made_for("pvc-1") | {"aks-managed-cluster-name": "prod"}, [], ["prod"]),
        ("pvc-1", made_for("pvc-1") | {"kubernetes.io_cluster.prod": "shared"}, [], ["prod"]),
        ("restore-7", made_for("pvc-1") | OWNED, [], ["prod"]),
        ("master-0_etcd", OWNED, [], ["prod"]),
    ],
)
def test_only_the_drivers_own_disk_with_an_owned_tag_has_an_owner(name, written, owners, clusters):
    disk = shapes.disk_of(item(name, top={"tags": written}), SCOPE)
    assert (disk.owners, disk.clusters) == (tuple(owners), tuple(clusters))
    assert disk.shared == ("shared" in written.values())


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({}, "available"),
        *(({"diskState": each}, "attached") for each in ("Attached", "Reserved", "Frozen")),
        ({"top": {"managedBy": "vm"}}, "attached"),
        ({"top": {"managedByExtended": ["vm"]}}, "attached"),
        *(({"diskState": each}, "unready") for each in ("ActiveSAS", "ActiveUpload", "New", None)),
        ({"provisioningState": "Updating"}, "unready"),
        ({"provisioningState": "Deleting"}, "deleting"),
        ({"uniqueId": None}, "unready"),
        ({"timeCreated": "soon"}, "unready"),
    ],
)
def test_a_disk_is_free_only_if_all_says_so(fields, state):
    assert shapes.disk_of(item(**fields), SCOPE).state == state


def test_a_disks_last_change_of_owner_is_its_last_use():
    used = item(LastOwnershipUpdateTime="2027-01-15T08:00:00.7096507+00:00")
    assert shapes.disk_of(used, SCOPE).used_at == pytest.approx(1_800_000_000.71, abs=0.01)
    assert shapes.disk_of(item(), SCOPE).used_at == 0


@pytest.mark.parametrize(("shares", "asked"), [(None, None), (1, None), (2, 100)])
def test_only_a_shared_disk_is_restored_with_read_only_performance(shares, asked):
    old = item(top={"sku": {"name": "UltraSSD_LRS"}}, maxShares=shares, diskIOPSReadOnly=100)
    request = shapes.disk_request(shapes.disk_of(old, SCOPE), "snapshot", {})
    assert request["properties"].get("diskIOPSReadOnly") == asked


def test_a_system_disk_and_a_replica_belong_to_others():
    assert "virtual machine" in shapes.disk_of(item(osType="Linux"), SCOPE).manager
    replica = item(top={"tags": {"ASR-ReplicaDisk": "x"}})
    assert shapes.disk_of(replica, SCOPE).manager == "Azure Site Recovery"


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({}, "completed"),
        ({"completionPercent": 100}, "completed"),
        ({"completionPercent": 0}, "pending"),
        ({"completionPercent": 99.9}, "pending"),
        ({"snapshotAccessState": "InstantAccess"}, "pending"),
        ({"snapshotAccessState": "Unknown"}, "pending"),
        ({"snapshotAccessState": "Unknown", "completionPercent": 100}, "completed"),
        ({"snapshotAccessState": "Available"}, "completed"),
        ({"provisioningState": "Novel"}, "pending"),
        ({"timeCreated": None}, "pending"),
        ({"provisioningState": "Failed"}, "failed"),
        ({"copyCompletionError": {"errorCode": "CopyStartSourceNotFound"}}, "failed"),
        ({"provisioningState": "Deleting"}, None),
        ({"creationData": {"sourceResourceId": resource_id("s@mc_a", "snapshots")}}, None),
        ({"creationData": {"sourceResourceId": resource_id("d@another-policys")}}, None),
    ],
)
def test_a_snapshot_is_completed_only_once_it_is_copied(fields, state):
    snapshot = shapes.snapshot_of(item("s", "snapshots", **fields), SCOPE)
    assert (snapshot and snapshot.state) == state


def test_a_volume_with_no_record_gets_its_disks_place():
    def spec(**top):
        return SCOPE.volume_spec(shapes.disk_of(item(top=top), SCOPE), {})

    def place(made):
        [term] = made["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"]
        return term["key"], *term["values"]

    zonal, redundant = spec(zones=["2"], sku={"name": "PremiumV2_LRS"}), spec()
    assert place(zonal) == ("topology.disk.csi.azure.com/zone", "eastus-2")
    assert place(redundant) == ("topology.kubernetes.io/region", "eastus")
    assert zonal["csi"]["volumeAttributes"] == {"cachingMode": "None"}
    assert SCOPE.disks_in(redundant, {})[0] == "pvc-1@mc_a"


def test_an_in_tree_volume_stays_in_tree():
    earlier = {"azureDisk": {"diskName": "pvc-1", "diskURI": HERE, "kind": "Managed"}}
    spec = SCOPE.volume_spec(shapes.disk_of(item("new"), SCOPE), earlier)
    assert "csi" not in spec and spec["azureDisk"]["kind"] == "Managed"
    assert SCOPE.disks_in(spec, {}) == ("new@mc_a", ("new@mc_a",))
