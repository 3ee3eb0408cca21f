"""One project that several clusters share, and one run of gcd with only its role's rights."""

import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

from gcd.cloud.gcp.labels import with_tags
from gcd.core.disks import tags
from gcd.sandbox import bodies
from gcd.sandbox.api import ApiError
from gcd.sandbox.waiting import wait_until
from tests.support.daemon import Gcd
from tests.support.gce import (
    DRIVER,
    REGION,
    TOKEN,
    ZONE,
    ComputeServer,
    GceStandIn,
    gke_labels,
    stamp,
)

ZONE_LABEL = "topology.kubernetes.io/zone"


@pytest.fixture(scope="module")
def project(plane, api, unique, tmp_path_factory):
    folder, volumes = tmp_path_factory.mktemp("gce"), {}
    (folder / "token").write_text(TOKEN)
    gcd = Gcd(folder / "gcd", plane.kubeconfig, unique("gcd"))

    def volume(case, source, reclaim="Delete", *, released=True, **extra):
        body = bodies.pv(unique("pv"), reclaim=reclaim, **extra)
        del body["spec"]["csi"]
        body["spec"] |= {"storageClassName": unique("class"), **source}
        if released:
            body["spec"]["claimRef"] = {"namespace": "default", "name": unique(), "uid": unique()}
        volumes[case] = api.create(body)

    def handle(text):
        return {"csi": {"driver": DRIVER, "volumeHandle": text}}

    with ComputeServer() as server:
        gce = GceStandIn(server, folder / "token")
        record = tags.record_tag(tags.Record("1"), "another-cluster")
        cases = {
            "regional": {"place": REGION, "labels": {}},
            "retained": {},
            "in-tree": {"labels": {}},
            "in-tree-regional": {"place": REGION},
            "pvc-355fb484": {},
            "gke-prod-0f1e-pvc-695d6dd8": {"volume": "pvc-695d6dd8"},
            "restore-1": {"volume": "pvc-355fb484"},
            "somebodys": {"volume": "", "labels": {}},
            "unlabelled": {"labels": {"goog-gke-volume": ""}},
            "other-cluster": {"labels": gke_labels("test", cluster_id="b" * 52)},
            "same-name": {"labels": gke_labels(location="us-east1", cluster_id="c" * 52)},
            "same-name-shown": {"labels": gke_labels(location="us-east1", cluster_id="c" * 52)},
            "other-gcd": {"labels": with_tags(gke_labels(), record)},
            "boot": {"volume": "", "labels": gke_labels() | {"goog-gke-node": ""}},
            "boot-shown": {"volume": "", "labels": gke_labels() | {"goog-gke-node": ""}},
            "by-hand": {"volume": ""},
            "kept": {"labels": gke_labels() | {"gcd-keep": ""}},
            "attached": {"users": ["instances/node"]},
            "younger": {"creationTimestamp": stamp(time.time() + 7200)},
            "unplaced": {},
            "other-project": {},
        }
        ids = {
            case: gce.disk(name=case, **{"volume": case} | fields) for case, fields in cases.items()
        }
        for case in ("regional", "same-name-shown", "boot-shown", "attached", "younger"):
            volume(case, gce.source(ids[case]))
        volume("retained", gce.source(ids["retained"]), "Retain")
        for case, zones in (("in-tree", ZONE), ("in-tree-regional", f"{ZONE}__{REGION}-c")):
            volume(case, {"gcePersistentDisk": {"pdName": case}}, labels={ZONE_LABEL: zones})
        volume("other-project", handle(f"projects/elsewhere/zones/{ZONE}/disks/other-project"))
        open_handle = handle("projects/UNSPECIFIED/zones/UNSPECIFIED/disks/unplaced")
        volume("unplaced", open_handle, released=False)
        try:
            phases = ("Released", "Failed", "Available")
            wait_until(
                lambda: all(api.get(v)["status"]["phase"] in phases for v in volumes.values())
            )
            collect = dict.fromkeys(("released", "retained", "stray"), "0s")
            settings = gce.settings | {"collect": collect, "requestsPerSecond": 200}
            server.page_size = 7
            done = gcd.run("run", "--once", {"policies": [{"name": "d", "volumes": settings}]})
            assert done.returncode == 0, done.stderr
            reasons = {item["name"]: item["reason"] for item in gcd.plan()}
            yield SimpleNamespace(
                gce=gce,
                ids=ids,
                volumes=volumes,
                left={case: reasons.get(ids[case]) for case in cases if ids[case] in gce.disks()},
            )
        finally:
            gcd.close()
            for each in volumes.values():
                with suppress(ApiError):
                    api.delete(each)
                    api.patch(each, {"metadata": {"finalizers": None}})


def assert_collected(project, case):
    assert case not in project.left
    sources = [item.get("sourceDisk", "") for item in project.gce.server.items.values()]
    assert sum(source.endswith(f"/disks/{case}") for source in sources) == 1


@pytest.mark.parametrize("case", ["regional", "retained", "in-tree", "in-tree-regional"])
def test_each_sort_of_volume_goes_with_its_disk_after_a_snapshot(project, api, case):
    assert_collected(project, case)
    api.wait_gone(project.volumes[case])


def test_strays_are_found_whatever_their_names(project):
    """elastic/cloud-on-k8s#5935: a filter on names missed the CSI driver's disks."""
    assert_collected(project, "pvc-355fb484")
    assert_collected(project, "gke-prod-0f1e-pvc-695d6dd8")


@pytest.mark.parametrize("case", ["somebodys", "unlabelled", "other-cluster", "same-name"])
def test_an_unattached_disk_of_somebody_elses_is_not_touched(project, case):
    """elastic/cloud-on-k8s#1722: a cleaner took every unattached disk in the project."""
    assert project.left[case] is None
    assert not any("gcd" in key for key in project.gce.item(project.ids[case])["labels"])


def test_what_lacks_proof_or_is_needed_stays_with_its_volume(project, api):
    wanted = {
        "same-name-shown": "other-cluster",
        "other-gcd": "other-cluster",
        "boot": "no-proof",
        "boot-shown": "disk-managed",
        "by-hand": "no-proof",
        "restore-1": "no-proof",
        "kept": "opted-out",
        "attached": "disk-attached",
        "younger": "disk-replaced",
        "unplaced": None,
        "other-project": None,
    }
    assert {case: project.left.get(case, "deleted") for case in wanted} == wanted
    for case in wanted.keys() & project.volumes.keys():
        assert "deletionTimestamp" not in api.get(project.volumes[case])["metadata"]
