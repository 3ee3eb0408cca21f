"""Commands that see less than the daemon does, or find the wrong gcd first."""

import json

import pytest

from gcd.inspect.explain import neighbourhood
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.deploying import wait_allowed
from tests.support.doctor import in_process
from tests.support.stored import published


@pytest.fixture
def quick(gcd, monkeypatch, capsys):
    return in_process(gcd, monkeypatch, capsys)


def test_nobody_approves_a_wave_of_which_they_see_only_a_part(api, scene, quick, unique):
    shown = scene.config_maps(2, "gone")
    hidden = [scene.linked(bodies.secret(name, scene.namespace), "gone") for name in "ab"]
    narrow = quick.config(scene.config("ConfigMap", breaker={"maxDeletes": 3}))
    config = quick.config(scene.config("ConfigMap", "Secret", breaker={"maxDeletes": 3}))
    quick.start()
    wait_until(lambda: '"count":4' in published(api, quick) and "tripped" in published(api, quick))

    user = unique("responder")
    rules = [
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]},
        {"apiGroups": ["scene.example.com"], "resources": ["*"], "verbs": ["*"]},
    ]
    rbac = "rbac.authorization.k8s.io"
    api.create(bodies.resource(f"{rbac}/v1", "ClusterRole", user) | {"rules": rules})
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": user},
        "subjects": [{"apiGroup": rbac, "kind": "User", "name": user}],
    }
    api.create(bodies.resource(f"{rbac}/v1", "ClusterRoleBinding", user) | binding)
    wait_allowed(api, user, "list", "configmaps")

    for part in ([], ["--owner=tenant/gone"]):
        blind = quick.run("approve", "tenants", "--yes", *part, f"--as={user}", config=config)
        assert (blind.returncode, "can't read Secret" in blind.stderr) == (1, True), blind.stderr
    stale = quick.run("approve", "tenants", "--yes", config=narrow)
    assert (stale.returncode, "holds 4 objects" in stale.stderr) == (1, True), stale.stderr
    assert scene.untouched(*shown, *hidden)
    assert quick.run("approve", "tenants", "--yes", config=config).returncode == 0
    api.wait_gone(*shown, *hidden)


def test_a_pause_is_not_left_where_no_gcd_reads_it(api, scene, quick):
    quick.namespace = scene.namespace
    config = quick.config(scene.config())
    daemon = quick.start()
    wait_until(lambda: published(api, quick))
    mistyped = quick.run("pause", "--gcd-namespace=default", config=config)
    assert (mistyped.returncode, mistyped.stdout) == (1, "")

    # The state of an earlier trial, in the namespace where the search begins.
    api.create(bodies.config_map(quick.name, "default"))
    name = f"--gcd-name={quick.name}"
    for command in ("pause", "status"):
        misled = quick.run(command, name)
        assert (misled.returncode, misled.stdout) == (1, "")
        assert f"{scene.namespace}/{quick.name} runs" in misled.stderr
    daemon.stop()
    assert "gcd is not running" in quick.run("pause", config=config).stderr


def test_explain_says_of_a_large_cluster_what_it_would_with_all_read(
    api, scene, quick, new_namespace, monkeypatch
):
    monkeypatch.setattr(neighbourhood, "LARGE", 1)
    here, far = scene.namespace, new_namespace()
    scene.config_map("owned", scene.tenant())
    scene.config_map("orphan", "gone")
    scene.config_map("mounted", "gone")
    volumes = [{"name": "a", "configMap": {"name": "mounted"}}]
    pod = bodies.pod("user", here)
    pod["spec"]["volumes"] = volumes
    api.create(pod)
    plain = api.create(bodies.config_map("plain", here))
    controller = bodies.owner_reference(plain) | {"controller": True}
    child = scene.config_map("controlled", "gone")
    api.patch(child, {"metadata": {"ownerReferences": [controller]}})
    scene.config_map("malformed", "Not_A_Name")
    for name in ("idle", "named-afar"):
        api.create(bodies.config_map(name, here, labels={"sweep": "yes"}))
    api.create(bodies.config_map("user", far, annotations={"source": f"{here}/named-afar"}))
    objects = [{"kind": "ConfigMap", "namespaces": [here], "selector": "sweep"}]
    unused = {"name": "idle", "objects": objects, "unused": {"after": "1h"}}
    config = quick.config(policies=[scene.policy(), unused])

    def answer(name, *flags):
        done = quick.run("explain", f"cm/{name}", "-n", here, "-o", "json", *flags, config=config)
        found = json.loads(done.stdout)
        nearby = "this cluster is large" in done.stderr
        assert ("now reading the whole cluster" in done.stderr) == (not nearby and not flags)
        return found["verdict"], found["reason"], nearby

    names = "owned", "mounted", "plain", "controlled", "malformed", "orphan", "idle"
    assert {name: answer(name) for name in names} == {
        "controlled": ("keep", "live-controller", True),
        "malformed": ("hold", "malformed-link", True),
        "owned": ("keep", "owner-present", True),
        "mounted": ("wait", "in-use", True),
        "plain": ("keep", "no-policy", True),
        "orphan": ("collect", "owner-gone", False),
        "idle": ("wait", "not-due", False),
    }
    assert answer("named-afar") == answer("named-afar", "--all") == ("keep", "still-used", False)
