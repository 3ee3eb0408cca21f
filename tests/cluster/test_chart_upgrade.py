"""The real helm upgrades the first release's chart, over the state and the marks that it left."""

import json
import re

from gcd.sandbox import bodies
from gcd.sandbox.kueue import Kueue
from tests.released import backup
from tests.released.scenario import SHOP
from tests.released.upgrade import read
from tests.support.deploying import ROOT, wait_allowed
from tests.support.installing import Release
from tests.support.scene import install_kinds

OLD = ROOT / "tests/released/10b4edf"
NEEDED = ("CustomResourceDefinition", "Namespace", "ConfigMap", "Tenant")


def test_an_upgrade_keeps_the_values_the_pause_the_trip_and_the_waits(private_plane, offline_gcd):
    plane, gcd, values = private_plane(), offline_gcd, OLD / "chart-values.yaml"
    api, release = plane.api, Release(plane, "default", gcd)
    gcd.kubeconfig = plane.kubeconfig
    install_kinds(api)
    release.install("-f", values, chart=OLD / "chart")
    left = {
        body["metadata"]["name"]: body for body in read(OLD, "objects") if body["kind"] in NEEDED
    }
    backup.load_objects(plane, left.values())
    key = release.get("Secret", "gcd-journal-key")["data"]

    def responder_may_exec():
        rules = release.get("Role", "gcd-responder", "rbac.authorization.k8s.io/v1")["rules"]
        return any("pods/exec" in rule["resources"] for rule in rules)

    for flags in (["--reuse-values"], ["-f", values]):
        notes = release.install(*flags).stdout
        assert 'gcd is still PAUSED, since 2026-12-27 11:26 UTC: "an upgrade"' in notes
        assert release.pod()["spec"]["containers"][0]["image"] == "registry.example.com/gcd:mine"
        assert release.get("Secret", "gcd-journal-key")["data"] == key
        assert release.get("ConfigMap", "gcd")["data"] == left["gcd"]["data"]
        assert responder_may_exec() and "responderRights.exec" in notes

    wait_allowed(api, release.user, "list", "ingresses", group="networking.k8s.io")
    labels = {"example.com/prompt": "nobody"}
    orphan = api.create(bodies.config_map("orphan", SHOP, labels=labels))
    daemon = release.start()
    daemon.wait_log("hold", name="orphan", reason="paused")
    assert gcd.run("resume").returncode == 0
    api.wait_gone(orphan)
    daemon.wait_log("hold", name="tripped-0", reason="breaker-tripped")
    assert daemon.logs("wait", name="seen", reason="grace")
    assert (
        api.get(left["seen"])["metadata"]["annotations"] == left["seen"]["metadata"]["annotations"]
    )
    before, after = (
        json.loads(body["data"]["state.json"])["policies"]["tripped"]["trip"]
        for body in (left["gcd"], release.get("ConfigMap", "gcd"))
    )
    assert before == after and api.exists(left["tripped-0"])
    assert not daemon.logs("failing")

    notes = release.install("-f", values, "--set", "responderRights.exec=false").stdout
    assert "PAUSED" not in notes
    release.install("-f", values)
    assert not responder_may_exec()

    assert gcd.run("pause", "--policy", "prompt", "--for", "1h").returncode == 0
    daemon.stop()
    release.helm("uninstall", "gcd")
    assert 'The policy "prompt" is still PAUSED' in release.install("-f", values).stdout
    release.helm("uninstall", "gcd")
    clear_as_the_manual_says(release, left["seen"])


def clear_as_the_manual_says(release, marked):
    api, manual = release.api, (ROOT / "docs/upgrade.md").read_text()
    blocks = re.findall(r"```sh\n(.*?)```", manual.partition("## Clear what stays")[2], re.DOTALL)
    Kueue(api).install()
    recorded = {body["kind"]: body for body in read(OLD, "objects")}
    queue, volume = recorded["ClusterQueue"], recorded["PersistentVolume"]
    backup.load_objects(release.plane, [queue, volume])
    api.patch(volume, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    api.patch(marked, {"metadata": {"annotations": {"gcd/keep": "until-owner"}}})
    script = "set -e\n" + "".join(blocks).replace("gcd-system", release.namespace)
    names = {"KIND/NAME": "configmap/seen", "-n NAMESPACE": f"-n {SHOP}"}
    names |= {"QUEUE": queue["metadata"]["name"], "VOLUME": volume["metadata"]["name"]}
    for placeholder, name in names.items():
        script = script.replace(placeholder, name)
    done = release.paste(script)
    assert done.returncode == 0, done.stderr
    assert re.search(r"seen +until-owner", done.stdout)
    assert not release.get("ConfigMap", "gcd") and not release.get("Secret", "gcd-journal-key")
    assert not any(api.get(b)["metadata"].get("annotations") for b in (marked, queue))
    assert api.get(queue)["spec"]["stopPolicy"] == "None"
    assert api.get(volume)["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
