"""Each fix is pasted into a shell, and ends the cause that it was printed for."""

import json
import time

import pytest

from gcd.inspect.shell import Shell
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.doctor import examine, finding, ghost, in_process, paste
from tests.support.provisioner import Provisioner


@pytest.fixture
def aimed(plane, tmp_path):
    """Flags for a kubeconfig whose current context is no use, so a fix must carry --context."""
    config = json.loads(plane.kubeconfig.read_text()) | {"current-context": "nowhere"}
    path = tmp_path / "kube config"
    path.write_text(json.dumps(config))
    return Shell(str(path), "sandbox")


def run(found, folder):
    done = paste(found.fix, folder)
    assert done.returncode == 0, done.stderr


async def test_a_stuck_namespace_goes(plane, api, namespace, aimed, tmp_path):
    held = api.create(bodies.config_map("held", namespace, finalizers=["a.io/x", "b.io/y"]))
    pod = api.create(bodies.pod("stranded", namespace, spec={"nodeName": "no-such-node"}))
    claim = api.create(bodies.pvc("data", namespace, finalizers=["a.io/x"]))
    for body in (held, pod, claim, bodies.namespace(namespace)):
        api.request("DELETE", api.path(body), {"gracePeriodSeconds": 1})
    wait_until(lambda: api.get(claim)["metadata"]["finalizers"] == ["a.io/x"])

    report = await examine(plane.kubeconfig, namespace=namespace, shell=aimed, stuck_after=-5)
    stuck = finding(report, "terminating", namespace)
    assert "a.io/x, b.io/y" in stuck.message
    assert stuck.deletes == (
        f"ConfigMap/{namespace}/held",
        f"PersistentVolumeClaim/{namespace}/data",
        "the disk of each such claim, if its volume's reclaim policy is Delete",
        f"Pod/{namespace}/stranded",
        f"Namespace/{namespace}, with all that is left in it",
    )
    run(stuck, tmp_path)
    api.wait_gone(bodies.namespace(namespace))
    assert len(list(tmp_path.glob("*.yaml"))) == 3


async def test_a_retained_disk_goes_and_no_other(plane, api, namespace, unique, aimed, tmp_path):
    driver = Provisioner(api, f"{unique('csi')}.example.com", namespace)
    volumes = {
        "plain": driver.volume("plain"),
        "reused": driver.volume("reused"),
        "static": driver.volume("static", static=True),
        "kept": driver.volume("kept", labels={"gcd/keep": "true"}),
        "awaited": driver.volume("awaited"),
        "twin": driver.volume("twin", f"zone/{namespace}-shared"),
    }
    others = [driver.volume("shared", claimed=False, static=True)]
    others.append(api.create(bodies.pvc("recovery", namespace, f"{namespace}-awaited")))
    for volume in volumes.values():
        driver.backdate(volume, time.time() - 3600)

    async def findings():
        report = await examine(plane.kubeconfig, shell=aimed)
        own = [each for each in report.findings if each.name.startswith(f"{namespace}-")]
        return {each.name.rpartition("-")[2]: each for each in own}

    try:
        found = await findings()
        effects = {name: each.effect for name, each in found.items()}
        assert effects == dict.fromkeys(volumes, "look") | {"plain": "delete", "reused": "delete"}
        assert found["plain"].deletes == (
            f"PersistentVolume/{namespace}-plain",
            f"the 100Gi disk {namespace}-plain and its data, for good",
        )
        api.patch(volumes["reused"], [{"op": "remove", "path": "/spec/claimRef/uid"}])
        assert paste(found["reused"].fix, tmp_path).returncode != 0
        run(found["plain"], tmp_path)
        run(found["static"], tmp_path)

        found = await findings()  # both disks remain, and so both are still findings
        assert (found["plain"].reason, found["reused"].reason) == ("not-reclaimed", "unclaimed")
        before = set(driver.storage)
        driver.sync()
        assert before - driver.storage == {f"{namespace}-plain"}
        api.wait_gone(volumes["plain"])
    finally:
        for volume in filter(api.exists, [*volumes.values(), *others]):
            api.delete(volume)


async def test_other_fixes_end_their_findings(plane, api, namespace, unique, aimed, tmp_path):
    definition = bodies.crd("elbv2.k8s.aws", "TargetGroupBinding")
    if not api.exists(definition):
        api.serve_crd(definition)
    names = {case: f"{namespace}-{case}" for case in ("binding", "role", "hooks", "emptied")}
    binding = ("elbv2.k8s.aws/v1", "TargetGroupBinding", names["binding"], namespace)
    binding = api.create(bodies.resource(*binding, spec={"serviceRef": {"name": "gone"}}))
    role = api.create(bodies.cluster_role(names["role"], owners=[ghost()]))
    idle = {"objectSelector": {"matchLabels": {"case": unique()}}}
    dead = [bodies.webhook(f"{x}.example.com", (namespace, namespace), **idle) for x in "ac"]
    live = bodies.webhook("b.example.com", url="https://127.0.0.1/", **idle)
    hooks = api.create(bodies.webhook_configuration(names["hooks"], dead[0], live, dead[1]))
    emptied = api.create(bodies.namespace(names["emptied"]))
    only_foreign = api.get(emptied) | {"spec": {"finalizers": ["example.com/tenant"]}}
    api.request("PUT", f"{api.path(emptied)}/finalize", only_foreign)
    api.delete(emptied)

    async def findings():
        report = await examine(plane.kubeconfig, shell=aimed)
        return [each for each in report.findings if each.name in names.values()]

    found = await findings()
    assert {each.name: each.deletes for each in found} == {
        names["binding"]: (f"TargetGroupBinding/{namespace}/{names['binding']}",),
        names["role"]: (f"ClusterRole/{names['role']}",),
        names["hooks"]: (),
        names["emptied"]: (f"Namespace/{names['emptied']}",),
    }
    for each in found:
        run(each, tmp_path)
    assert await findings() == []
    assert not any(map(api.exists, (binding, role, emptied)))
    assert [hook["name"] for hook in api.get(hooks)["webhooks"]] == ["b.example.com"]
    api.delete(hooks)


def test_the_table_tells_a_fix_from_a_look(api, namespace, gcd, monkeypatch, capsys, tmp_path):
    api.create(bodies.config_map("plain", namespace, owners=[ghost()]))
    api.create(bodies.pvc("scratch", namespace, owners=[ghost("Pod")]))
    config = gcd.config(policies=[{"preset": "helm"}])
    monkeypatch.setenv("GCD_CONFIG", str(config))
    words = ("doctor", "-n", namespace, "--interval=0", "--gcd-name", gcd.name)
    table = in_process(gcd, monkeypatch, capsys).run(*words).stdout
    assert f"    deletes: ConfigMap/{namespace}/plain\n    fix: " in table
    # The config lacks the preset, so a plan with it would not show the claim.
    shown = paste(f"{table.partition('    look: ')[2].splitlines()[0]} -n {namespace}", tmp_path)
    assert f"{namespace}/scratch" in shown.stdout, shown.stderr
