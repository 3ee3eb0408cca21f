"""`gcd report` on the real API server, with moto for the cloud."""

import asyncio
import csv
import io
import json
import time

import pytest

from gcd.cli.gather import report as gathering
from gcd.cli.render.output import warn
from gcd.inspect.shell import Shell
from gcd.sandbox import bodies
from gcd.sandbox.processes import reserved_port
from gcd.sandbox.waiting import wait_until
from tests.support import ec2
from tests.support.doctor import in_process
from tests.support.ec2 import OWNED, aws, shim
from tests.support.provisioner import Provisioner
from tests.support.scene import GROUP

__all__ = ["aws", "shim"]


@pytest.fixture
def gcd(gcd, monkeypatch, capsys):
    return in_process(gcd, monkeypatch, capsys)


@pytest.fixture
def gp2(api, unique):
    fields = {"provisioner": "ebs.csi.aws.com", "parameters": {"type": "gp2"}}
    made = api.create(bodies.resource("storage.k8s.io/v1", "StorageClass", unique("gp2"), **fields))
    yield made["metadata"]["name"]
    api.delete(made)


def rows(report, *keys):
    return {(x["namespace"], x["policy"]): tuple(x[key] for key in keys) for x in report["items"]}


def claim_with_disk(api, aws, namespace, storage_class, gib, **extra):
    spec = {"storageClassName": storage_class}
    volume = aws.volume(None, spec=spec | {"capacity": {"storage": f"{gib}Gi"}})
    name = volume["metadata"]["name"]
    return aws.bound(api.create(bodies.pvc(name, namespace, name, spec=spec, **extra)))


def test_waste_is_priced_from_the_clusters_own_objects(
    plane, api, aws, scene, namespace, new_namespace, gp2, gcd
):
    scene.config_maps(2, "gone")
    scene.config_map("wanted", scene.tenant())
    scene.linked(bodies.config_map("kept", namespace, labels={"gcd/keep": "true"}), "gone")
    gone = {"labels": scene.link("gone")}
    claim_with_disk(api, aws, namespace, gp2, 100, **gone)
    claim_with_disk(api, aws, namespace, "no-such-class", 7, **gone)
    used = claim_with_disk(api, aws, namespace, gp2, 500, **gone)["metadata"]["name"]
    mount = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": used}}]}
    api.create(bodies.pod("user", namespace, spec=mount))
    preview = new_namespace(**gone)
    claim_with_disk(api, aws, preview, gp2, 20)
    driver = Provisioner(api, f"{namespace}.example.com", namespace)
    retained = driver.volume("retained")
    driver.backdate(retained, time.time() - 3600)
    aws.adopt(retained["metadata"]["name"])
    whole = {"kind": "Namespace", "contents": "delete"}
    csi = {"provider": "csi", "drivers": [driver.driver], "collect": {"retained": "30d"}}
    policies = [
        scene.policy("ConfigMap", "PersistentVolumeClaim"),
        scene.policy(whole, name="previews", unseenGrace="1h"),
        {"name": "retained", "volumes": csi},
        scene.policy("Service", name="mistyped"),
    ]
    config, mark = gcd.config(policies=policies), plane.audit.mark()

    report = gcd.json("report", config=config)
    assert rows(report, "objects", "waiting", "gib", "monthlyCost", "unpriced", "unpricedGib") == {
        (namespace, "tenants"): (4, 0, 107, 10.0, 3, 7),
        (preview, "previews"): (2, 2, 20, 2.0, 1, 0),
        (namespace, "retained"): (1, 1, 100, None, 1, 100),
    }
    assert (report["complete"], report["total"]["monthlyCosts"]) == (True, {"USD": 12.0})
    idle, left_out = report["clusters"][0]["notes"]
    assert idle.endswith("policies: mistyped") and "in use or in doubt: 1 object" in left_out

    table = gcd.run("report", "-n", preview, "--exit-code", config=config)
    assert table.returncode == 3
    assert f"Waste in the namespace {preview}: 2 objects, 20 GiB, about 2.00 USD" in table.stdout
    table = gcd.run("report", "-n", "no-such", "--exit-code", config=config)
    assert table.returncode == 0 and "there is no namespace no-such" in table.stdout
    assert plane.audit.writes(mark, user="admin") == []


def test_the_installed_gcd_tells_of_its_cloud(api, aws, shim, gp2, namespace, gcd):
    notes = {"pvc/namespace": namespace, "pvc/name": "data", "pv/name": "pvc-1"}
    tags = {f"kubernetes.io/created-for/{key}": value for key, value in notes.items()}
    aws.disk(OWNED | tags, 50)
    spec = {"storageClassName": gp2, "capacity": {"storage": "30Gi"}}
    volume = aws.volume(aws.disk(size=30, VolumeType="gp2"), "Retain", spec=spec)
    claim = {"namespace": namespace, "name": "old", "uid": "gone"}
    api.patch(volume, {"spec": {"claimRef": claim}})
    wait_until(lambda: api.get(volume)["status"]["phase"] == "Released")
    config = gcd.config(ec2.policy({"stray": "7d"}))
    own = ("report", "-n", namespace, "--gcd-name", gcd.name)
    figures = ("objects", "reported", "gib", "monthlyCost")

    from_file = gcd.json(*own, config=config)
    assert rows(from_file, *figures) == {(namespace, "disks"): (2, 1, 80, 7.0)}
    daemon = gcd.start(config)
    wait_until(lambda: gcd.json(*own)["items"] == from_file["items"])
    assert daemon.stop() == 0

    calls = len(shim.seen("DescribeVolumes"))
    stopped = gcd.json(*own)
    assert len(shim.seen("DescribeVolumes")) == calls
    assert rows(stopped, *figures) == {(namespace, "disks"): (1, 1, 30, 3.0)}
    (cluster,) = stopped["clusters"]
    assert (cluster["status"], stopped["complete"]) == ("partial", False)
    assert gcd.name in cluster["config"] and "gcd is not running" in str(cluster["notes"])


def test_a_cluster_that_fails_is_named_and_stops_no_other(plane, scene, gcd, tmp_path):
    scene.config_maps(3, "gone")
    config = gcd.config(scene.config())
    with reserved_port() as closed:
        kubeconfig = json.loads(plane.kubeconfig.read_text())
        (sandbox,) = kubeconfig["clusters"]
        servers = {
            "=down": sandbox["cluster"] | {"server": f"https://127.0.0.1:{closed}"},
            "twin": sandbox["cluster"],
        }
        for name, cluster in servers.items():
            kubeconfig["clusters"].append({"name": name, "cluster": cluster})
            context = {"cluster": name, "user": "sandbox"}
            kubeconfig["contexts"].append({"name": name, "context": context})
        gcd.kubeconfig = tmp_path / "many"
        gcd.kubeconfig.write_text(json.dumps(kubeconfig))
        done = gcd.run("report", "--all-contexts", "-o", "json", config=config)

    report = json.loads(done.stdout)
    clusters = {each["name"]: each for each in report["clusters"]}
    assert {name: each["status"] for name, each in clusters.items()} == {
        "=down": "failed",
        "sandbox": "ok",
        "twin": "ok",
    }
    assert clusters["=down"]["total"] is None
    assert (clusters["twin"]["total"]["objects"], report["total"]["objects"]) == (3, 3)
    assert done.returncode == 1 and "could not read =down" in done.stderr

    chosen = ("report", "--context=sandbox", "--context=misspelled", "--exit-code")
    for output in ("table", "yaml", "html", "csv"):
        done = gcd.run(*chosen, "-o", output, config=config)
        assert done.returncode == 1
        assert "misspelled" in done.stdout and scene.namespace in done.stdout
    lines = csv.DictReader(io.StringIO(done.stdout))
    assert [(x["status"], x["objects"], x["monthlyCost"], x["unpriced"]) for x in lines] == [
        ("ok", "3", "", "3"),
        ("failed", "", "", ""),
    ]
    assert gcd.run(*chosen, "--all-contexts", config=config).returncode == 2


def test_a_kind_that_cant_be_read_makes_it_partial(proxy, scene, gcd):
    scene.config_maps(1, "gone")
    proxy.on("GET", "/widgets$").fail(403)
    config = gcd.config(policies=[scene.policy(), scene.policy(f"Widget.{GROUP}", name="other")])
    report = gcd.json("report", config=config, kubeconfig=proxy.kubeconfig)
    (cluster,) = report["clusters"]
    assert (cluster["status"], report["total"]["objects"]) == ("partial", 1)
    assert "widget" in str(cluster["notes"]).lower()


def test_a_cluster_that_hangs_is_given_up(proxy, scene, gcd):
    proxy.on("GET", "/configmaps$").hang()
    config = gcd.config(scene.config())
    done = gcd.run("report", "--timeout=1s", config=config, kubeconfig=proxy.kubeconfig)
    assert done.returncode == 1 and "no whole answer within 1s" in done.stdout


async def test_clusters_are_read_at_once_and_keep_their_own_warnings(plane, monkeypatch, tmp_path):
    kubeconfig = json.loads(plane.kubeconfig.read_text())
    kubeconfig["contexts"].append(kubeconfig["contexts"][0] | {"name": "twin"})
    (tmp_path / "two").write_text(json.dumps(kubeconfig))
    both = asyncio.Barrier(2)

    async def meet(session, *_):
        await both.wait()
        warn(session.shell.context)

    monkeypatch.setattr(gathering, "_read", meet)
    shell = Shell(str(tmp_path / "two"), gcd_name="none")
    report = await gathering.read_report(shell, ["sandbox", "twin"], "", 30, lambda _: None)
    assert [each.notes for each in report.clusters] == [["sandbox"], ["twin"]]
