"""What every disk provider must do at the `Cloud` port, each against its stand-in."""

import time
from functools import partial
from typing import get_args

import msgspec
import pytest

from gcd.cloud.providers import PROVIDERS, open_cloud
from gcd.core.disks import tags
from gcd.core.disks.model import Disk, Remains
from gcd.core.model import keys, stamps
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import CloudError
from gcd.repair.restore import disk_drafts
from tests.support.stand_ins import STAND_INS, pages, stand_in

__all__ = ["stand_in"]

CLUSTER = "0b8f6a3e-5d1c-4e7a-9f20-3c4d5e6f7a8b"
VOLUME_UID = "7c1d2e3f-4a5b-4c6d-8e9f-0a1b2c3d4e5f"
WAIT = "0123456789abcdef"


@pytest.fixture
def settings(stand_in):
    return Volumes.model_validate(stand_in.settings)


@pytest.fixture
async def cloud(settings):
    return await open_cloud(settings)


async def disks(cloud, ids=None):
    return await pages(partial(cloud.list_disks, ids))


async def read(cloud, name):
    (disk,) = await disks(cloud, [name])
    return disk


async def snapshots(cloud, ids=None, tag=tags.SNAPSHOT):
    return await pages(partial(cloud.list_snapshots, tag, ids))


def snapshot_tags(disk):
    return tags.snapshot_tag(CLUSTER, disk.id, WAIT) | {tags.CLAIM: "shop/data"}


async def take_snapshot(cloud, disk):
    return await cloud.create_snapshot(disk.id, snapshot_tags(disk), disk.uid)


async def cause_of(call):
    with pytest.raises(CloudError) as caught:
        await call
    assert str(caught.value) and "\n" not in str(caught.value)
    return caught.value.cause


def test_every_disk_provider_has_a_stand_in():
    configurable = set(get_args(Volumes.model_fields["provider"].annotation))
    assert set(STAND_INS) == configurable - {"csi"}  # which calls no cloud


async def test_a_disk_is_read_with_its_origin_its_cost_and_its_volume(stand_in, cloud, settings):
    name = stand_in.disk(42, "pvc-7")
    disk = await read(cloud, name)
    assert (disk.id, disk.state, disk.gib, disk.tags["team"]) == (name, "available", 42, "data")
    assert (disk.made_for_volume, disk.made_for_claim) == ("pvc-7", "shop/data")
    assert abs(disk.created - time.time()) < 600
    assert bool(disk.uid) == stand_in.reuses_names
    assert not (disk.shared or disk.manager or set(disk.clusters) - {settings.cluster_name})
    assert cloud.monthly_cost(disk, settings) > 0
    assert len(cloud.region.split()) == len((await cloud.account()).split()) == 1

    read_disks = PROVIDERS[settings.provider].disk_reader(settings)
    for spec in (stand_in.source(name), cloud.volume_spec(disk, {})):
        own, mentioned = read_disks(spec, {})
        assert own == name and name in mentioned
    foreign = {"csi": stand_in.source(name)["csi"] | {"driver": "fork.example.com"}}
    own, mentioned = read_disks(foreign, {})
    assert not own and {name, name.partition("@")[0] + "@"} & set(mentioned)
    assert read_disks({"hostPath": {"path": "/data"}}, {}) == ("", ())


async def test_lists_come_in_pages_and_leave_out_what_is_gone(stand_in, cloud):
    gone, *names = (stand_in.disk() for _ in range(4))
    await cloud.delete_disk(gone)
    stand_in.page_by(2)
    assert (await cloud.list_disks(None, ""))[1]
    assert sorted(disk.id for disk in await disks(cloud)) == sorted(names)
    assert [disk.id for disk in await disks(cloud, [gone, names[-1]])] == names[-1:]
    assert await cause_of(cloud.tag_disk(gone, {tags.VOLUME: "pv"})) == "missing"
    assert await cause_of(cloud.delete_disk(gone)) == "missing"


async def test_every_tag_of_the_core_reads_back_exactly(stand_in, cloud):
    disk = await read(cloud, stand_in.disk())
    record = tags.Record(disk.identity, VOLUME_UID, "Retain", True, WAIT)
    warning = stamps.Stamp(1.8e9, WAIT, 1.9e9)
    own = {
        **tags.record_tag(record, CLUSTER),
        **tags.made_here_tag(disk, CLUSTER),
        **stamps.written(keys.WARNING_PROOF, warning, "gcd", disk.id),
        tags.VOLUME: "a.b-" * 63 + "c",
        tags.CLAIM: ("shop/" + "d.e" * 90)[: tags.LONGEST_VALUE],
        keys.ORPHANED_SINCE: "2027-02-25T09:30:00Z",
        keys.KEEP_UNTIL: "2027-03-01T00:00:00Z",
        keys.KEEP: tags.KEPT_BY + VOLUME_UID,
    }
    await cloud.tag_disk(disk.id, own, disk.uid)
    assert (await read(cloud, disk.id)).tags == disk.tags | own

    changes = {tags.VOLUME: "short", keys.ORPHANED_SINCE: "", keys.KEEP: "false"}
    await cloud.tag_disk(disk.id, changes, disk.uid)
    after, wanted = (await read(cloud, disk.id)).tags, disk.tags | own | changes
    assert after.keys() <= wanted.keys()
    assert {key: after.get(key, "") for key in wanted} == wanted


async def test_a_persons_opt_out_is_seen_and_survives_gcds_tags(stand_in, cloud):
    disk = await read(cloud, stand_in.disk())
    assert not tags.opt_out(disk.tags)
    stand_in.keep(disk.id)
    await cloud.tag_disk(disk.id, {tags.VOLUME: "pv"}, disk.uid)
    assert tags.opt_out((await read(cloud, disk.id)).tags) == keys.KEEP


async def test_an_attached_disk_is_neither_detached_nor_deleted(stand_in, cloud):
    disk = await read(cloud, stand_in.disk())
    stand_in.attach(disk.id)
    assert await cause_of(cloud.delete_disk(disk.id, disk.uid)) == "rejected"
    assert (await read(cloud, disk.id)).state == "attached"


async def test_a_snapshot_is_completed_only_once_the_cloud_says_so(stand_in, cloud):
    one, other = [await read(cloud, stand_in.disk()) for _ in range(2)]
    stand_in.slow_snapshots()
    good, bad = await take_snapshot(cloud, one), await take_snapshot(cloud, other)
    stand_in.page_by(1)
    (listed,) = await snapshots(cloud, [one.id])
    assert (listed.id, listed.disk, listed.state) == (good.id, one.id, "pending")
    assert snapshot_tags(one).items() <= listed.tags.items()
    assert tags.wait_of(listed, CLUSTER) == WAIT and abs(listed.started - time.time()) < 600
    assert await snapshots(cloud, tag=tags.RESTORED_FROM) == []

    stand_in.end_snapshot(good.id, well=True)
    stand_in.end_snapshot(bad.id, well=False)
    states = {each.id: each.state for each in await snapshots(cloud)}
    assert states == {good.id: "completed", bad.id: "failed"}
    again = await take_snapshot(cloud, other)
    await cloud.delete_snapshot(bad.id)
    assert {each.id for each in await snapshots(cloud)} == {good.id, again.id}


async def test_no_write_reaches_a_namesake(stand_in, cloud):
    if not stand_in.reuses_names:
        assert stand_in.disk() != stand_in.disk()
        return
    old = await read(cloud, stand_in.disk())
    stand_in.replace(old.id)
    new = await read(cloud, old.id)
    assert new.uid != old.uid
    assert await cause_of(cloud.tag_disk(old.id, {tags.VOLUME: "pv"}, old.uid)) == "rejected"
    assert await cause_of(take_snapshot(cloud, old)) == "rejected"
    assert await cause_of(cloud.delete_disk(old.id, old.uid)) == "rejected"
    assert (await disks(cloud), await snapshots(cloud)) == ([new], [])


@pytest.mark.parametrize("cause", ["denied", "throttled", "unanswered"])
async def test_a_refusal_has_its_cause_and_is_never_an_empty_list(stand_in, cloud, cause):
    disk = await read(cloud, stand_in.disk())
    snapshot = await take_snapshot(cloud, disk)
    stand_in.refuse(cause)
    for call in (
        lambda: cloud.list_disks(None, ""),
        lambda: cloud.list_disks([disk.id], ""),
        lambda: cloud.list_snapshots(tags.SNAPSHOT, None, ""),
        lambda: cloud.tag_disk(disk.id, {tags.VOLUME: "pv"}, disk.uid),
        lambda: take_snapshot(cloud, disk),
        lambda: cloud.delete_disk(disk.id, disk.uid),
        lambda: cloud.delete_snapshot(snapshot.id),
        lambda: cloud.restore_disk(snapshot.id, disk, {tags.RESTORED_FROM: disk.id}),
    ):
        assert await cause_of(call()) == cause
    assert stand_in.disks() == {disk.id}


async def test_a_deleted_disk_is_restored_once_from_its_snapshot(stand_in, cloud, settings):
    old = await read(cloud, stand_in.disk(42))
    await take_snapshot(cloud, old)
    await cloud.delete_disk(old.id, old.uid)
    assert stand_in.disks() == set()
    (snapshot,) = await snapshots(cloud, [old.id])
    assert (snapshot.state, snapshot.disk) == ("completed", old.id)

    journaled = msgspec.json.decode(msgspec.json.encode(old), type=Disk)
    remains = Remains(settings.provider, cloud.region, CLUSTER, journaled, snapshot, "", "", None)
    restore = partial(cloud.restore_disk, snapshot.id, journaled, disk_drafts.disk_tags(remains))
    made, again = await restore(), await restore()
    assert stand_in.disks() == {made.id} == {again.id}
    assert stand_in.made_from(made.id) == snapshot.id
    new = await read(cloud, made.id)
    assert (new.state, new.gib, new.type, new.zone) == ("available", 42, old.type, old.zone)
    assert new.identity != old.identity and tags.opt_out(new.tags)
    assert (new.tags["team"], new.tags[tags.RESTORED_FROM]) == ("data", old.id)
    spec = cloud.volume_spec(new, stand_in.source(old.id) | {"volumeMode": "Block"})
    assert PROVIDERS[settings.provider].disk_reader(settings)(spec, {})[0] == new.id
    assert spec["volumeMode"] == "Block"
