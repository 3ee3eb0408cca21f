"""An opt-out that a person sets between gcd's judgement of a disk and its write."""

import pytest

from gcd.cloud.providers import open_cloud
from gcd.core.disks import tags
from gcd.core.model import keys
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import CloudError
from tests.support.stand_ins import stand_in

__all__ = ["stand_in"]

# These read a disk just before each write.
pytestmark = pytest.mark.parametrize("stand_in", ["gce", "azure"], indirect=True)


@pytest.fixture
async def cloud(stand_in):
    return await open_cloud(Volumes.model_validate(stand_in.settings))


@pytest.mark.parametrize(
    ("until", "stays"), [("", True), ("2999-01-01", True), ("soon", True), ("2020-01-01", False)]
)
async def test_it_stops_a_deletion_while_it_lasts(stand_in, cloud, until, stays):
    stand_in.keep(disk := stand_in.disk(), until)
    if stays:
        with pytest.raises(CloudError, match="has just been given the tag gcd/keep"):
            await cloud.delete_disk(disk)
    else:
        await cloud.delete_disk(disk)
    assert (disk in stand_in.disks()) == stays


@pytest.mark.parametrize(
    ("until", "key", "written", "left"),
    [
        ("", keys.KEEP, "false", "true"),
        ("", keys.KEEP, f"{tags.KEPT_BY}1", "true"),
        ("2999-01-01", keys.KEEP_UNTIL, "2030-01-01T00:00:00Z", "2999-01-01"),
        ("2020-01-01", keys.KEEP_UNTIL, "2030-01-01T00:00:00Z", "2030-01-01T00:00:00Z"),
    ],
)
async def test_gcds_own_tags_never_weaken_it(stand_in, cloud, until, key, written, left):
    stand_in.keep(disk := stand_in.disk(), until)
    await cloud.tag_disk(disk, {key: written, tags.VOLUME: "pv"})
    [after], _ = await cloud.list_disks([disk], "")
    assert (after.tags[key], after.tags[tags.VOLUME]) == (left, "pv")
