"""The GCE adapter against its stand-in, beyond what test_cloud_contract.py asks of all."""

import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from google.auth.exceptions import DefaultCredentialsError, RefreshError
from google.oauth2.credentials import Credentials

from gcd.cloud import endpoints
from gcd.cloud.gcp import compute
from gcd.cloud.gcp.gce import Gce
from gcd.cloud.providers import open_cloud
from gcd.core.disks import tags
from gcd.core.model import keys
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import CloudError
from tests.support.gce import (
    HOME,
    REGION,
    TO_RESTORE,
    TOKEN,
    ZONE,
    Refusal,
    not_found,
    stand_in,
)

OWN = {tags.SNAPSHOT: "v1 cluster=here"}
KMS = "projects/p/locations/global/keyRings/r/cryptoKeys/k"


@pytest.fixture(autouse=True)
def default_chain(monkeypatch):
    """The library's own search for credentials never runs."""
    monkeypatch.setattr(compute, "FIRST_POLL", 0.001)
    monkeypatch.setattr("google.auth.default", chain := Mock(side_effect=AssertionError))
    return chain


@pytest.fixture
def gce(request):
    with stand_in(request) as running:
        yield running


@pytest.fixture
def server(gce):
    return gce.server


@pytest.fixture
def cloud(gce):
    return opened(gce)


def opened(gce, **changes):
    return Gce(Volumes.model_validate(gce.settings | changes))


async def read(cloud, name):
    ((disk,), _) = await cloud.list_disks([name], "")
    return disk


async def fails(call, cause, text):
    with pytest.raises(CloudError, match=text) as caught:
        await call
    assert caught.value.cause == cause and TOKEN not in str(caught.value)


async def test_the_role_is_enough_and_has_nothing_to_spare(gce, server, cloud):
    async def collect():
        for place in (ZONE, REGION):
            disk = await read(cloud, gce.disk(place=place))
            await cloud.tag_disk(disk.id, {tags.VOLUME: "pv"}, disk.uid)
            snapshot = await cloud.create_snapshot(disk.id, OWN, disk.uid)
            await cloud.list_snapshots(tags.SNAPSHOT, None, "")
            await cloud.delete_disk(disk.id, disk.uid)
            await cloud.delete_snapshot(snapshot.id)

    server.granted = role = server.granted - TO_RESTORE
    await collect()
    assert server.items == {}
    for permission in role:
        server.granted = role - {permission}
        with pytest.raises(CloudError, match=f"Google denies {permission}: add it"):
            await collect()


@pytest.mark.parametrize(
    ("page", "scopes"),
    [
        ({"unreachables": ["zones/us-east1-b"]}, {}),
        ({"warning": {"code": "PARTIAL_SUCCESS"}}, {}),
        ({}, {"zones/us-east1-b": {"warning": {"code": "UNREACHABLE"}}}),
    ],
)
async def test_a_partial_list_is_no_list(gce, server, cloud, page, scopes):
    server.list_extras, server.scope_extras = page, scopes
    for asked in (None, [gce.disk()]):
        await fails(cloud.list_disks(asked, ""), "unanswered", "incomplete")


async def test_any_odd_answer_is_unknown(server, cloud):
    disks = {"kind": "compute#diskAggregatedList"}
    odd = [b"", b"{}", b"[]", b"<html>Sign in</html>", b"\xff", b"[" * 100_000]
    odd += [json.dumps(disks | {"items": x}).encode() for x in ([1], {"z": {"disks": [{}]}})]
    for answer in [*((200, body) for body in odd), (302, b""), (502, b"<html>")]:
        server.on("disks.list", 1, answer=answer)
        await fails(cloud.list_disks(None, ""), "unanswered", "compute.disks.list")


async def test_only_a_404_for_the_disk_itself_means_missing(gce, server, cloud):
    disk, elsewhere = gce.disk(), opened(gce, project="other-project")
    await fails(elsewhere.list_disks([disk], ""), "rejected", "other-project")
    await fails(elsewhere.delete_disk(disk), "rejected", "other-project")
    for error in (not_found(f"{HOME}/zones/{ZONE}"), Refusal(404, "notFound", "Not Found")):
        server.on("disks.delete", 1, error=error)
        await fails(cloud.delete_disk(disk), "rejected", "notFound")
    await fails(cloud.delete_snapshot("none"), "missing", "none")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", "rejected"),
        ("QUOTA_EXCEEDED", "rejected"),
        ("RESOURCE_OPERATION_RATE_EXCEEDED", "throttled"),
        ("INTERNAL_ERROR", "unanswered"),
    ],
)
async def test_an_operation_may_fail_after_a_200(gce, server, cloud, code, cause):
    disk = await read(cloud, gce.disk())
    snapshot = await cloud.create_snapshot(disk.id, OWN)
    server.on(r".*\.(create|delete|setLabels)", fails_with=code)
    await fails(cloud.tag_disk(disk.id, {tags.VOLUME: "pv"}), cause, code)
    await fails(cloud.create_snapshot(disk.id, OWN), cause, code)
    await fails(cloud.delete_disk(disk.id), cause, code)
    await fails(cloud.delete_snapshot(snapshot.id), cause, code)
    await fails(cloud.restore_disk(snapshot.id, disk, {}), cause, code)


async def test_a_write_is_sent_once_and_is_unknown_until_its_end_is_seen(
    gce, server, cloud, monkeypatch
):
    server.on("zoneOperations.get", 2, error=Refusal(403, "rateLimitExceeded"))
    await cloud.delete_disk(gce.disk())
    server.on("zoneOperations.get", 1, error=Refusal(404, "notFound"))
    await fails(cloud.delete_disk(gce.disk()), "unanswered", "can't be followed")
    server.on("disks.delete", 1, error=Refusal(503, "backendError"))
    await fails(cloud.delete_disk(gce.disk()), "unanswered", "backendError")
    server.stalled = True
    monkeypatch.setattr(compute, "OPERATION_TIMEOUT", 0.02)
    await fails(cloud.delete_disk(gce.disk()), "unanswered", "has not ended")
    assert server.calls.count("disks.delete") == 4


async def test_a_label_written_meanwhile_is_kept(gce, server, cloud):
    disk = gce.disk(labels={"team": "data", "goog-gke-volume": ""})
    server.on("disks.setLabels", 1, before=lambda: gce.keep(disk))
    await cloud.tag_disk(disk, {tags.VOLUME: "pv", keys.KEEP: "false"})
    labels = gce.item(disk)["labels"]
    assert labels == {"team": "data", "goog-gke-volume": "", "gcd-keep": "true", "gcd-volume": "pv"}
    await fails(cloud.delete_disk(disk), "rejected", "gcd/keep")

    rule = server.on("disks.setLabels", before=lambda: labels.update(n=str(len(server.calls))))
    await fails(cloud.tag_disk(disk, {tags.VOLUME: "new"}), "rejected", "conditionNotMet")
    assert rule.hits == 3


async def test_a_disk_with_no_room_for_labels_says_so(gce, cloud):
    disk = gce.disk(labels={f"l{n}": "" for n in range(64)})
    await fails(cloud.tag_disk(disk, {tags.VOLUME: "pv"}), "rejected", "65 labels")


@pytest.mark.parametrize(("last", "other"), [("Attach", "Detach"), ("Detach", "Attach")])
async def test_a_disks_last_attach_or_detach_is_its_last_use(gce, cloud, last, other):
    times = {
        f"last{last}Timestamp": "2027-01-15T00:00:00.000-08:00",
        f"last{other}Timestamp": "2027-01-14T00:00:00.000-08:00",
    }
    assert (await read(cloud, gce.disk(**times))).used_at == 1_800_000_000
    assert (await read(cloud, gce.disk())).used_at == 0


@pytest.mark.parametrize(
    ("name", "owned"),
    [("pvc-1", True), ("gke-prod-0f1e-pvc-1", True), ("restore-7", False), ("pvc-1-copy", False)],
)
async def test_a_copy_with_the_labels_and_the_description_has_no_owner(gce, cloud, name, owned):
    disk = await read(cloud, gce.disk(name=name, volume="pvc-1"))
    assert disk.owners == (f"prod@{REGION}",) * owned


@pytest.mark.parametrize("change", [{"status": "UNAVAILABLE"}, {"asyncSecondaryDisks": {"d": {}}}])
async def test_a_disk_that_has_just_become_unready_or_replicated_stays(gce, server, cloud, change):
    disk = await read(cloud, gce.disk())
    gce.item(disk.id).update(change)
    await fails(cloud.delete_disk(disk.id, disk.uid), "rejected", "now")
    assert "disks.delete" not in server.calls


async def test_unknown_states_let_nothing_go(gce, server, cloud):
    for status in ("CREATING", "RESTORING", "FAILED", "UNAVAILABLE", "NEW_IN_2030"):
        assert (await read(cloud, gce.disk(status=status))).state == "unready"
    server.snapshot_status = "NEW_IN_2030"
    snapshot = await cloud.create_snapshot(gce.disk(), OWN)
    assert snapshot.state == "pending"
    server.items[f"global/snapshots/{snapshot.id}"]["status"] = "DELETING"
    assert await cloud.list_snapshots(tags.SNAPSHOT, None, "") == ([], "")


async def test_a_snapshot_of_a_last_moment_namesake_does_not_count(gce, server, cloud):
    disk = await read(cloud, gce.disk())
    server.on("snapshots.create", before=lambda: gce.replace(disk.id))
    assert (await cloud.create_snapshot(disk.id, OWN, disk.uid)).state == "failed"


async def test_namesakes_in_other_places_are_other_disks(gce, cloud):
    name = "d" * 63
    zonal, regional = gce.disk(1, name=name), gce.disk(2, name=name, place=REGION)
    await cloud.create_snapshot(regional, OWN)
    assert await cloud.list_snapshots(tags.SNAPSHOT, [zonal], "") == ([], "")
    await cloud.delete_disk(zonal)
    assert await cloud.list_disks([zonal, '.*")@x'], "") == ([], "")
    assert (await read(cloud, regional)).gib == 2


@pytest.mark.parametrize(
    ("place", "fields", "cost"),
    [
        (ZONE, {"type": "pd-ssd", "provisionedIops": "9000"}, 17),
        (REGION, {"type": "pd-balanced"}, 20),
        (ZONE, {"type": "hyperdisk-extreme", "provisionedIops": "1000"}, 44.5),
        (
            REGION,
            {
                "type": "hyperdisk-balanced-high-availability",
                "provisionedIops": "4000",
                "provisionedThroughput": "240",
                "accessMode": "READ_WRITE_MANY",
                "diskEncryptionKey": {"kmsKeyName": f"{KMS}/cryptoKeyVersions/3"},
            },
            34,
        ),
        (ZONE, {"type": "new-in-2030", "storagePool": "pool"}, None),
    ],
)
async def test_each_type_has_its_cost_and_comes_back_alike(gce, server, cloud, place, fields, cost):
    old = await read(cloud, gce.disk(100, name="d" * 63, place=place, **fields))
    assert cloud.monthly_cost(old, Volumes.model_validate(gce.settings)) == cost
    snapshot = await cloud.create_snapshot(old.id, OWN)
    assert server.items[f"global/snapshots/{snapshot.id}"]["storageLocations"] == [REGION]
    new = await cloud.restore_disk(snapshot.id, old, old.tags)
    for field in ("type", "zone", "gib", "throughput", "multi_attach", "tags", "made_for_claim"):
        assert getattr(new, field) == getattr(old, field)
    assert new.iops == (0 if old.type == "pd-ssd" else old.iops)
    for key in ("replicaZones", "storagePool"):
        assert gce.item(new.id).get(key) == gce.item(old.id).get(key)
    if "diskEncryptionKey" in fields:
        assert gce.item(new.id)["diskEncryptionKey"] == {"kmsKeyName": KMS}


async def test_a_restore_takes_over_no_other_disk(gce, cloud):
    old = await read(cloud, gce.disk())
    snapshot = await cloud.create_snapshot(old.id, OWN)
    new = await cloud.restore_disk(snapshot.id, old, {})
    gce.item(new.id)["status"] = "FAILED"
    await fails(cloud.restore_disk(snapshot.id, old, {}), "rejected", "FAILED")
    gce.replace(new.id)
    await fails(cloud.restore_disk(snapshot.id, old, {}), "rejected", "another disk")


async def test_the_token_file_is_read_for_each_call_and_never_quoted(
    gce, server, cloud, default_chain, monkeypatch, tmp_path
):
    (netrc := tmp_path / "netrc").write_text("default login me password other\n")
    monkeypatch.setenv("NETRC", str(netrc))
    path = Path(gce.settings["tokenFile"])
    await cloud.list_disks(None, "")
    server.token = "rotated"
    await fails(cloud.list_disks(None, ""), "denied", "refuses gcd's credentials")
    for text in (b"rotated", b"rotated\r\n", b"\xef\xbb\xbfrotated\n"):
        path.write_bytes(text)
        await cloud.list_disks(None, "")
    for text in ("", f"{TOKEN}\n{TOKEN}", f"Bearer {TOKEN}", TOKEN * 2000):
        path.write_text(text)
        await fails(cloud.list_disks(None, ""), "denied", "must hold one token")
    path.unlink()
    await fails(cloud.list_disks(None, ""), "denied", "No such file")
    default_chain.assert_not_called()


async def test_missing_credentials_are_named_and_looked_for_again(gce, default_chain):
    cloud = opened(gce, tokenFile=None)
    revoked = Mock(before_request=Mock(side_effect=RefreshError("invalid_grant")))
    found = [(revoked, None), (Credentials(TOKEN), None)]
    default_chain.side_effect = [DefaultCredentialsError("none"), *found]
    await fails(cloud.list_disks(None, ""), "denied", "no Google credentials: give gcd")
    await fails(cloud.list_disks(None, ""), "denied", "invalid_grant")
    for _ in range(2):
        assert await cloud.list_disks(None, "") == ([], "")


async def test_the_token_never_crosses_a_network_in_the_clear(gce, monkeypatch):
    monkeypatch.setattr(endpoints, "LOOPBACK", ())  # so that the stand-in passes for a remote host
    await fails(open_cloud(Volumes.model_validate(gce.settings)), "denied", "needs https")


async def test_a_missing_extra_is_named(gce, monkeypatch):
    for module in ("gcd.cloud.gcp.gce", "gcd.cloud.gcp.compute"):
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "google.auth", None)
    opening = open_cloud(Volumes.model_validate(gce.settings))
    await fails(opening, "denied", r"needs google.auth: install kube-gcd\[gcp\]")


def test_the_library_is_not_imported_until_a_policy_needs_it():
    code = "import sys, gcd.cloud.providers; sys.exit('google.auth' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
