"""The Azure adapter and Azure's libraries, against the stand-in."""

import os
import sys
import time
from functools import partial

import pytest

from gcd.cloud import endpoints
from gcd.cloud.azure import arm, disks
from gcd.cloud.providers import open_cloud
from gcd.core.disks.tags import RESTORED_FROM, SNAPSHOT
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import CloudError
from tests.support.azure import (
    DATA,
    EXPORTING,
    GROUP,
    READING_KEYS,
    RESTORING,
    ROLE,
    SUBSCRIPTION,
    TOKEN,
    Azure,
    Entra,
    resource_id,
)
from tests.support.stand_ins import pages

IDENTITY = ("AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE")
MINE = {SNAPSHOT: "v1"}


@pytest.fixture
def azure(tmp_path, monkeypatch):
    monkeypatch.setattr(arm, "FIRST_POLL", 0.001)
    with Azure(tmp_path) as running:
        yield running


@pytest.fixture
async def cloud(azure):
    return await opened(azure)


async def opened(azure, **changes):
    return await open_cloud(Volumes.model_validate(azure.settings(**changes)))


async def listed(cloud, ids=None):
    return {disk.id: disk for disk in await pages(partial(cloud.list_disks, ids))}


async def one(cloud, disk):
    return (await listed(cloud, [disk]))[disk]


async def failure(call):
    with pytest.raises(CloudError) as caught:
        await call
    assert TOKEN not in str(caught.value) and "\n" not in str(caught.value)
    return caught.value.cause, str(caught.value)


async def test_lists_cross_groups_and_empty_pages_and_leave_out_the_rest(azure, cloud):
    azure.page_size = 5
    ids = [azure.disk(f"D{n}", group=group) for n in range(7) for group in (GROUP, DATA)]
    foreign, absent = azure.disk("d0", group="elsewhere"), f"absent@{GROUP.lower()}"
    assert (await listed(cloud)).keys() == set(ids)
    assert (await listed(cloud, [*ids[2:], foreign, absent])).keys() == set(ids[2:])
    azure.calls.clear()
    assert (await listed(cloud, [*ids[:2], foreign, absent])).keys() == set(ids[:2])
    assert sorted(name for _, name in azure.calls) == sorted([absent, *ids[:2]])
    assert await listed(cloud, [foreign]) == {}


@pytest.mark.parametrize(
    ("effect", "cause", "words"),
    [
        ({"error": (404, "ResourceGroupNotFound")}, "rejected", "check resourceGroups"),
        ({"error": (404, "SubscriptionNotFound")}, "rejected", "check subscription"),
        ({"answer": (404, b"<html>")}, "rejected", "HTTP 404"),
        ({"answer": (200, b"<html>")}, "unanswered", "not Azure's"),
        ({"answer": (200, {})}, "unanswered", "Azure's"),
        ({"answer": (200, {"value": [{"id": 1}]})}, "unanswered", "can't be read"),
        ({"error": (503, "ServerBusy")}, "unanswered", "ServerBusy"),
        ({"lose_answer": True}, "unanswered", "no answer"),
        ({"error": (429, "SubscriptionRequestsThrottled")}, "throttled", "throttles"),
        ({"error": (401, "ExpiredAuthenticationToken")}, "denied", "ExpiredAuthenticationToken"),
        ({"error": (403, "AuthorizationFailed")}, "denied", "Microsoft.Compute/disks/read"),
        ({"error": (403, "DenyAssignmentAuthorizationFailed")}, "denied", "lockdown"),
    ],
)
async def test_no_failed_read_looks_like_a_missing_disk(azure, cloud, effect, cause, words):
    disk = azure.disk("d")
    azure.on("disks/read", times=None, **effect)
    for asked in (None, [disk]):
        found, message = await failure(listed(cloud, asked))
        assert found == cause and words in message
    assert len(azure.calls) == 2


async def test_retry_after_is_obeyed(azure, cloud):
    disk = await one(cloud, azure.disk("d"))
    azure.on("disks/delete", error=(429, "TooManyRequests"), headers={"Retry-After": 300})
    for _ in range(2):
        assert (await failure(cloud.delete_disk(disk.id, disk.uid)))[0] == "throttled"
    assert len(azure.writes()) == 1

    azure.on("disks/read", error=(429, "TooManyRequests"), headers={"Retry-After": 1})
    began = time.monotonic()
    assert (await failure(listed(cloud)))[0] == "throttled"
    assert disk.id in await listed(cloud) and time.monotonic() >= began + 1


async def test_no_link_takes_the_token_to_another_server(azure, cloud, tmp_path):
    azure.page_size = 1
    found = await listed(cloud, [azure.disk(f"d{n}") for n in range(4)])
    with Azure(tmp_path) as other:
        home, away = (each.url.removeprefix("http://") for each in (azure, other))
        links = [other.url, f"http://{home}@{away}", f"//{away}", f"https://{home}"]
        azure.disk("first-page"), azure.disk("second-page")
        for azure.links, disk in zip(links, found.values(), strict=True):
            assert "does not follow" in (await failure(listed(cloud)))[1]
            assert (await failure(cloud.delete_disk(disk.id, disk.uid)))[0] == "unanswered"
        # Parsers disagree on the host of this one.
        azure.links = f"http://{away}\\@{home}"
        assert len(await listed(cloud)) == 2
        azure.on("disks/read", answer=(307, b""), headers={"Location": other.url})
        assert "HTTP 307" in (await failure(listed(cloud)))[1]
        assert other.calls == []


def test_a_link_may_spell_out_the_port():
    assert endpoints.origin_of("https://Example.invalid:443/a") == ("https", "example.invalid", 443)
    assert endpoints.origin_of("https://example.invalid") == ("https", "example.invalid", 443)


async def test_a_write_is_done_only_when_its_operation_has_succeeded(azure, cloud, monkeypatch):
    azure.polls = 2
    disk = await one(cloud, azure.disk("d", {"Team": "shop"}))
    for action, write in {
        "tags/write": partial(cloud.tag_disk, disk.id, {"gcd/volume": "v"}),
        "snapshots/write": partial(cloud.create_snapshot, disk.id, MINE),
        "disks/delete": partial(cloud.delete_disk, disk.id),
    }.items():
        azure.on(action, fails_later="InternalDiskManagementError")
        cause, message = await failure(write(disk.uid))
        assert cause == "rejected" and "InternalDiskManagementError: it broke" in message
    await cloud.tag_disk(disk.id, {"gcd/volume": "v"}, disk.uid)
    assert (await one(cloud, disk.id)).tags == {"Team": "shop", "gcd/volume": "v"}
    azure.on("diskOperations/read", error=(503, "ServerBusy"))
    await cloud.delete_disk(disk.id, disk.uid)
    assert azure.disks == {}

    slow = await one(cloud, azure.disk("slow"))
    azure.polls = 10**6
    monkeypatch.setattr(disks, "PATIENCE", 0.05)
    assert (await failure(cloud.delete_disk(slow.id, slow.uid)))[0] == "unanswered"
    assert (await one(cloud, slow.id)).state == "deleting"


async def test_a_delete_is_sent_once_and_only_for_the_free_disk_that_was_judged(azure, cloud):
    disk = await one(cloud, azure.disk("d"))
    azure.on("disks/delete", error=(503, "ServerBusy"))
    assert (await failure(cloud.delete_disk(disk.id, disk.uid)))[0] == "unanswered"
    azure.on("disks/delete", answer=(204, b""))
    assert (await failure(cloud.delete_disk(disk.id, disk.uid)))[0] == "missing"
    azure.attach(disk.id, "Reserved")
    assert "attached now" in (await failure(cloud.delete_disk(disk.id, disk.uid)))[1]
    azure.disk("d")
    for write in (cloud.tag_disk, cloud.create_snapshot):
        assert "not the disk" in (await failure(write(disk.id, MINE, disk.uid)))[1]
    assert "not the disk" in (await failure(cloud.delete_disk(disk.id, disk.uid)))[1]
    foreign = azure.disk("d", group="elsewhere")
    uid = azure.disks[foreign]["properties"]["uniqueId"]
    assert "resourceGroups" in (await failure(cloud.delete_disk(foreign, uid)))[1]
    assert len(azure.writes()) == 2


@pytest.mark.parametrize(("depth", "locked"), [(9, 1), (5, 2), (3, 3)])
async def test_a_lock_on_a_disk_its_group_or_its_subscription_shows(azure, cloud, depth, locked):
    ids = [azure.disk("d"), azure.disk("d2"), azure.disk("d", group=DATA)]
    disk = (await listed(cloud))[ids[0]]
    azure.locks["/".join(resource_id(f"D@{GROUP}").split("/")[:depth])] = "Audit"
    cause, message = await failure(cloud.delete_disk(disk.id, disk.uid))
    assert cause == "rejected" and "a lock protects it" in message
    assert {d.id for d in (await listed(cloud)).values() if "Audit" in d.manager} == {*ids[:locked]}


async def test_snapshots_go_to_their_group_and_older_ones_are_still_found(azure, cloud):
    disk, other = [await one(cloud, azure.disk(name)) for name in ("d" * 80, "other")]
    beside = await opened(azure, snapshotResourceGroup=None)
    old = await beside.create_snapshot(disk.id, MINE, disk.uid)
    new = await cloud.create_snapshot(disk.id, MINE, disk.uid)
    await cloud.create_snapshot(disk.id, {}, disk.uid)
    await cloud.create_snapshot(other.id, MINE, other.uid)
    assert old.id.endswith(f"@{GROUP.lower()}") and new.id.endswith("@backups")
    found = await pages(partial(cloud.list_snapshots, SNAPSHOT, [disk.id]))
    assert {(each.id, each.state) for each in found} == {(s.id, "completed") for s in (old, new)}
    facts = azure.snapshots[new.id]["properties"]
    assert (facts["incremental"], facts["networkAccessPolicy"]) == (True, "DenyAll")
    await cloud.delete_snapshot(new.id)
    # The role has no right that goes unused. A snapshot needs the last without calling it.
    await cloud.tag_disk(disk.id, MINE, disk.uid)
    await cloud.delete_disk(disk.id, disk.uid)
    used = {action for action, _ in azure.calls}
    assert {*ROLE} - used == {EXPORTING}


KEY = {"type": "EncryptionAtRestWithCustomerKey", "diskEncryptionSetId": "/sets/own"}
SORTS = {
    "Premium_ZRS": {"tier": "P30", "maxShares": 2, "encryption": KEY, "burstingEnabled": True},
    "PremiumV2_LRS": {
        "diskIOPSReadWrite": 5000,
        "diskMBpsReadWrite": 200,
        "availabilityPolicy": {"actionOnDiskDelay": "AutomaticReattach"},
        "creationData": {"createOption": "Empty", "logicalSectorSize": 512},
    },
}


@pytest.mark.parametrize("sku", SORTS)
async def test_a_restored_disk_is_like_the_old_one_and_is_made_once(azure, cloud, sku):
    azure.rights.add(READING_KEYS)
    old = await one(cloud, azure.disk("d" * 80, sku=sku, zone="3", **SORTS[sku]))
    snapshot = await cloud.create_snapshot(old.id, MINE, old.uid)
    azure.snapshots[snapshot.id]["properties"]["completionPercent"] = 100
    restore = partial(cloud.restore_disk, snapshot.id, old, {RESTORED_FROM: old.id})
    assert RESTORING in (await failure(restore()))[1]
    azure.rights.add(RESTORING)
    azure.on("disks/write", lose_answer=True)
    assert (await failure(restore()))[0] == "unanswered"
    new = await restore()
    assert len(azure.disks) == 2 and len(azure.writes()) == 3
    assert (new.settings, new.type, new.gib, new.zone) == (old.settings, sku, 10, old.zone)
    facts = azure.disks[new.id]["properties"]
    assert all(facts[key] == value for key, value in SORTS[sku].items() if key != "creationData")
    assert facts["creationData"].get("logicalSectorSize") == (512 if "V2" in sku else None)
    azure.disks[new.id]["tags"] = {}
    assert "another disk is named" in (await failure(restore()))[1]


async def test_a_right_that_a_snapshot_needs_on_something_else_is_named(azure, cloud):
    disk = await one(cloud, azure.disk(f"pvc-{SUBSCRIPTION}", encryption=KEY))
    for right, cause in ((READING_KEYS, "rejected"), (EXPORTING, "denied")):
        azure.rights.discard(right)
        first, again = [await failure(cloud.create_snapshot(disk.id, MINE)) for _ in range(2)]
        assert first == again and first[0] == cause and right in first[1]


async def test_a_snapshot_of_a_last_moment_namesake_does_not_count(azure, cloud):
    disk = await one(cloud, azure.disk("d"))
    azure.on("snapshots/write", before=lambda: azure.disk("d"))
    await cloud.create_snapshot(disk.id, MINE, disk.uid)
    [snapshot] = await pages(partial(cloud.list_snapshots, SNAPSHOT, None))
    assert (snapshot.state, snapshot.tags) == ("failed", MINE)


async def test_azures_own_client_reads_the_stand_in_and_knows_all_that_gcd_sends(azure, cloud):
    from azure.core.pipeline.policies import HeadersPolicy
    from azure.mgmt.compute import ComputeManagementClient, models

    azure.rights |= {RESTORING, READING_KEYS}
    azure.page_size = 1
    for sku, facts in SORTS.items():
        old = await one(cloud, azure.disk(sku, sku=sku, **facts))
        snapshot = await cloud.create_snapshot(old.id, MINE, old.uid)
        azure.snapshots[snapshot.id]["properties"]["completionPercent"] = 100
        await cloud.restore_disk(snapshot.id, old, {RESTORED_FROM: old.id})
    bearer = HeadersPolicy({"Authorization": f"Bearer {TOKEN}"})
    with ComputeManagementClient(
        object(), SUBSCRIPTION, base_url=azure.url, authentication_policy=bearer, retry_total=0
    ) as client:
        theirs = [(d.properties, d.sku.name) for d in client.disks.list_by_resource_group(GROUP)]
    assert {
        (p.unique_id, p.disk_size_gb, p.disk_iops_read_write, int(p.time_created.timestamp()), sku)
        for p, sku in theirs
    } == {(d.uid, d.gib, d.iops, int(d.created), d.type) for d in (await listed(cloud)).values()}

    def fields(model):
        return {each._rest_name for each in model({})._attr_to_rest_field.values()}

    assert len(azure.bodies) == 4
    for body in azure.bodies:
        kind = "Disk" if "sku" in body else "Snapshot"
        assert body.keys() <= fields(getattr(models, kind))
        assert body["properties"].keys() <= fields(getattr(models, f"{kind}Properties"))
        assert body["properties"]["creationData"].keys() <= fields(models.CreationData)


@pytest.mark.parametrize(
    ("sku", "facts", "settings", "cost"),
    [
        ("Premium_LRS", {"diskSizeGB": 128}, {}, 19.71),
        ("Premium_LRS", {"diskSizeGB": 129}, {}, 38.02),
        ("Premium_LRS", {"tier": "P30"}, {}, 135.17),
        ("StandardSSD_ZRS", {}, {}, 1.8),
        ("Standard_LRS", {}, {}, 1.54),
        ("UltraSSD_LRS", {"diskSizeGB": 200}, {}, 256 * 0.12 + 120 * 0.05 + 25 * 0.35),
        ("UltraSSD_LRS", {"diskSizeGB": 2048}, {}, 2048 * 0.12 + 120 * 0.05 + 25 * 0.35),
        ("PremiumV2_LRS", {}, {}, 0.8),
        ("Premium_LRS", {}, {"currency": "EUR"}, None),
        ("Premium_LRS", {}, {"currency": "EUR", "prices": {"Premium_LRS": {"gib": 0.5}}}, 8),
        ("Novel_LRS", {}, {}, None),
    ],
)
async def test_a_disk_costs_what_its_tier_costs(azure, cloud, sku, facts, settings, cost):
    disk = await one(cloud, azure.disk("d", sku=sku, **facts))
    volumes = Volumes.model_validate(azure.settings(**settings))
    assert cloud.monthly_cost(disk, volumes) == pytest.approx(cost)


async def test_the_token_file_is_read_for_each_call_and_never_quoted(azure, cloud):
    azure.token = "renewed"
    azure.token_file.write_bytes(b"\xef\xbb\xbfrenewed\r\n")
    assert await listed(cloud) == {}
    azure.calls.clear()
    for wrong in (b"", TOKEN.encode("utf-16"), f"{TOKEN}\nX: 1".encode(), b"a" * 70_000):
        azure.token_file.write_bytes(wrong)
        assert "must hold one bearer token" in (await failure(listed(cloud)))[1]
    azure.token_file.unlink()
    assert "No such file" in (await failure(listed(cloud)))[1]
    azure.token_file.mkdir()
    assert "not a file" in (await failure(listed(cloud)))[1]
    assert azure.calls == []


async def test_without_a_token_file_only_workload_identity_is_tried(azure, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AZURE_")]:
        monkeypatch.delenv(name)
    with Entra(tmp_path) as entra:
        monkeypatch.setenv("AZURE_AUTHORITY_HOST", entra.url)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(entra.certificate.path))
        projected = tmp_path / "projected"
        for name, value in zip(IDENTITY, ("client", "tenant", str(projected)), strict=True):
            cause, message = await failure(opened(azure, tokenFile=None))
            assert cause == "denied" and f"{name} is not set" in message
            monkeypatch.setenv(name, value)
        cloud = await opened(azure, tokenFile=None)
        assert "No such file" in (await failure(listed(cloud)))[1]
        projected.write_text("made-up-assertion")

        entra.answer = None
        assert (await failure(listed(cloud)))[0] == "unanswered"
        why = "AADSTS70021: no match.\r\nTrace ID: 7"
        entra.answer = 400, {"error": "invalid_client", "error_description": why}
        cause, message = await failure(listed(cloud))
        assert cause == "denied" and message.endswith("AADSTS70021: no match.")
        assert azure.calls == []

        entra.answer = 200, {"access_token": TOKEN, "expires_in": 60}
        assert await listed(cloud) == {}
        azure.token = "renewed"
        entra.answer, entra.forms = (200, {"access_token": "renewed", "expires_in": 3600}), []
        assert await listed(cloud) == {} and len(azure.calls) > 1
        [form] = entra.forms
        assert form["scope"] == f"{azure.url}/.default"
        assert form["client_assertion"] == "made-up-assertion"


async def test_a_bad_endpoint_or_a_missing_extra_is_one_clear_error(azure, monkeypatch):
    assert "not an address" in (await failure(opened(azure, endpoint="http://127.0.0.1:x")))[1]
    monkeypatch.setattr(endpoints, "LOOPBACK", ())  # so that the stand-in passes for a remote host
    assert "needs https" in (await failure(opened(azure)))[1]
    for name in ("disks", "arm"):
        monkeypatch.delitem(sys.modules, f"gcd.cloud.azure.{name}")
    monkeypatch.setitem(sys.modules, "azure.core", None)
    assert "install kube-gcd[azure]" in (await failure(opened(azure)))[1]
