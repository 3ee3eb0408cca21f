"""The `csi` provider on a real API server, with only the rights that `gcd rbac` prints."""

import asyncio
import time

import pytest

from gcd.core.model import keys
from gcd.core.model.marks import digest
from gcd.core.model.stamps import Stamp, written
from gcd.sandbox.waiting import wait_until
from tests.support.deploying import documents, wait_allowed
from tests.support.doctor import examine, finding, in_process
from tests.support.expiring import DAY
from tests.support.provisioner import Provisioner
from tests.support.receivers import Scrape
from tests.support.scene import name_of

HOLD = "example.com/hold"


@pytest.fixture
def driver(api, namespace):
    yield Provisioner(api, f"{namespace}.example.com", namespace)
    for name in api.names("v1", "PersistentVolume"):
        if name.startswith(namespace):
            api.patch("v1", "PersistentVolume", name, {"metadata": {"finalizers": None}})
            api.delete("v1", "PersistentVolume", name)


def skip_grace(api, gcd, volume, due_at):
    """Leave what a gcd would have that found the volume due a while ago."""
    stamp = Stamp(due_at, digest(["csi", "volume-retained", str(due_at)]))
    proof = written(keys.DUE_PROOF, stamp, gcd.name, volume["metadata"]["uid"])
    api.patch(volume, {"metadata": {"annotations": proof}})


def test_only_due_volumes_go_back_to_their_driver(
    plane, api, namespace, driver, gcd, monkeypatch, capsys
):
    long_ago = int(time.time()) - 40 * DAY
    volumes = {name: driver.volume(name) for name in ("due", "also", "young", "twin", "failed")}
    volumes["static"] = driver.volume("static", static=True)
    volumes["leaving"] = driver.volume("leaving", finalizers=[HOLD])
    driver.volume("other", f"{namespace}-twin", claimed=False)
    for name, volume in volumes.items():
        driver.backdate(volume, long_ago + 39 * DAY * (name == "young"))
    api.patch_status(volumes["failed"], {"phase": "Failed"})
    driver_of = {"provider": "csi", "drivers": [driver.driver], "collect": {"retained": "30d"}}
    api.delete(volumes["leaving"])
    config = gcd.config({"policies": [{"name": "csi", "volumes": driver_of}]})
    user = plane.new_user()
    for body in documents(gcd.run("rbac", "--user", user.name, "--any-kind").stdout):
        api.create(body)
    in_process(gcd, monkeypatch, capsys)
    going = [volumes["due"], volumes["also"]]
    due = f"PersistentVolume/{name_of(going[0])}"

    skip_grace(api, gcd, going[0], long_ago + 30 * DAY)
    items = {item["claim"].partition("/")[2]: item for item in gcd.plan(config=config)}
    assert {name: item["reason"] for name, item in items.items()} == {
        "due": "volume-retained",
        "also": "grace",
        "young": "not-due",
        "static": "not-provisioned",
        "twin": "several-volumes",
        "leaving": "terminating",
    }
    assert (items["young"]["gib"], items["young"]["driver"]) == (100, driver.driver)
    table = gcd.run("plan", "-n", namespace, config=config).stdout
    assert "Total: 6 volumes, 600 GiB" in table
    young = gcd.json("explain", f"pv/{name_of(volumes['young'])}", config=config)
    assert [fact["name"] for fact in young["facts"]] == ["data of", "retained since", "goes"]
    assert young["next"]["command"].startswith(f"gcd keep PersistentVolume/{namespace}-young --for")

    for volume in volumes.values():
        skip_grace(api, gcd, volume, long_ago + 30 * DAY)
    config.update({"breaker": {"maxDeletes": 1}})
    wait_allowed(api, user.name, "patch", "persistentvolumes")
    wait_allowed(api, user.name, "create", "configmaps", namespace=gcd.namespace)
    daemon = gcd.start(config=config, kubeconfig=plane.write_kubeconfig(token=user.token))
    daemon.wait_log("breaker tripped", policy="csi")
    early = len(daemon.logs("handed volume to its driver"))
    assert early <= 1
    approval = gcd.run("approve", "csi", "--yes", config=config).stdout
    assert "can't be undone" in approval and f"Approved {2 - early} deletion" in approval
    wait_until(lambda: len(daemon.logs("handed volume to its driver")) == 2, what="both to go back")
    wait_until(
        lambda: Scrape(daemon.get("/metrics").data).value("gcd_leaked_gibibytes") == 400,
        what="the metrics to count the four that stay",
    )
    assert Scrape(daemon.get("/metrics").data).value("gcd_reclaimed_volumes_total") == 2
    assert daemon.stop() == 0

    report = asyncio.run(examine(plane.kubeconfig))
    assert finding(report, "released-volume", name_of(going[0])).reason == "not-taken"
    offer = f"provider: csi, drivers: [{driver.driver}]"
    for name in ("young", "static", "failed"):
        message = finding(report, "released-volume", name_of(volumes[name])).message
        assert (offer in message) == (name == "young")

    before = set(driver.storage)
    driver.sync()
    api.wait_gone(*going)
    assert before - driver.storage == set(map(name_of, going))
    assert not plane.audit.events(user=user.name, code=403)
    assert not plane.audit.events(user=user.name, verb="delete")
    records = gcd.json("history", config=config)["items"]
    assert sorted((r["name"], r["operation"], r["result"], r["restorable"]) for r in records) == [
        (name, "reclaim-volume", "done", False) for name in sorted(map(name_of, going))
    ]
    restored = gcd.run("restore", due, config=config)
    said = " ".join((restored.stdout + restored.stderr).split())
    assert restored.returncode == 1 and "a csi policy takes no snapshot" in said
