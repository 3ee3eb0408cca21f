"""Each provider's whole path on a real API server: from a released volume to its restore."""

from contextlib import suppress

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.api import ApiError
from gcd.sandbox.waiting import wait_until
from tests.support.stand_ins import stand_in

__all__ = ["stand_in"]


@pytest.fixture
def volume_name(api, unique):
    name = unique("pv")
    yield name
    with suppress(ApiError):
        api.delete(bodies.pv(name))
        api.patch(bodies.pv(name), {"metadata": {"finalizers": None}})


def test_a_released_disk_goes_after_its_snapshot_and_comes_back(
    stand_in, api, gcd, unique, volume_name
):
    disk, kept = stand_in.disk(42, volume_name), stand_in.disk()
    claim = {"namespace": "default", "name": unique("data"), "uid": unique("uid")}
    spec = {"storageClassName": unique("class"), "claimRef": claim, **stand_in.source(disk)}
    volume = api.create(bodies.pv(volume_name, reclaim="Delete", spec=spec))
    wait_until(lambda: api.get(volume)["status"]["phase"] in ("Released", "Failed"))
    volumes = stand_in.settings | {"collect": {"released": "0s"}, "requestsPerSecond": 200}

    done = gcd.run("run", "--once", {"policies": [{"name": "disks", "volumes": volumes}]})
    assert done.returncode == 0
    api.wait_gone(volume)
    assert stand_in.disks() == {kept}

    (item,) = gcd.json("restore", f"Disk/{disk}")["items"]
    (new,) = stand_in.disks() - {kept}
    assert item["result"] == "restored"
    assert f"as {new}, from {stand_in.made_from(new)}," in item["message"]
    back = api.get("v1", "PersistentVolume", volume_name)["spec"]
    assert (
        back["csi"]["volumeHandle"].lower() == stand_in.source(new)["csi"]["volumeHandle"].lower()
    )
    assert back["persistentVolumeReclaimPolicy"] == "Retain"
    assert back["claimRef"] == {"namespace": "default", "name": claim["name"]}
