"""Waits, and the marks that carry them across restarts."""

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.scene import name_of, verdicts

SINCE = "gcd/orphaned-since"
LONG_AGO = "2020-01-01T00:00:00Z"


def wait_marked(scene, body):
    return wait_until(lambda: SINCE in scene.annotations(body) and scene.annotations(body))


def test_a_returning_owner_cancels_collection_and_its_mark(api, scene, gcd):
    tenant = scene.tenant()
    dependent = scene.config_map("dependent", tenant)
    gcd.start(scene.config(grace="1h"))
    api.delete(tenant)
    wait_marked(scene, dependent)
    scene.tenant(name_of(tenant))
    wait_until(lambda: scene.annotations(dependent) == {})
    assert gcd.plan() == []


def test_a_restore_under_way_loses_nothing(api, scene, gcd):
    owner = scene.policy()["owner"] | {"uid": {"annotation": "uid"}}
    daemon = gcd.start(scene.config(owner=owner, unseenGrace="1h"))
    name = scene.unique("restored")
    dependent = scene.config_map("dependent", name, annotations={"uid": "from-the-backup"})
    wait_marked(scene, dependent)
    scene.tenant(name)
    daemon.wait_log("hold", name="dependent", reason="owner-replaced")
    assert scene.untouched(dependent)


def test_an_owner_deleted_while_gcd_is_down_is_collected_after_the_long_wait(api, scene, gcd):
    dependent = scene.config_map("dependent", "nobody")
    assert gcd.run("run", "--once", scene.config(unseenGrace="1h", grace="1s")).returncode == 0
    first = scene.annotations(dependent)[SINCE]
    assert gcd.run("run", "--once").returncode == 0
    assert scene.annotations(dependent)[SINCE] == first
    [item] = gcd.plan()
    assert item["verdict"] == "wait"
    assert item["notBefore"] > first
    assert verdicts(gcd.plan("--after-grace")) == {"dependent": ("collect", "owner-gone")}

    api.patch(dependent, {"metadata": {"annotations": {SINCE: LONG_AGO}}})
    daemon = gcd.start(scene.config(unseenGrace="1h", grace="10m"))
    daemon.wait_log("wait", reason="grace")  # after a restart it waits `grace` once more
    daemon.stop()
    assert scene.annotations(dependent)[SINCE] == LONG_AGO
    assert gcd.run("run", "--once", scene.config(unseenGrace="1h", grace="1s")).returncode == 0
    assert not api.exists(dependent)


def test_a_relinked_or_copied_mark_is_void(api, scene, gcd):
    moved = scene.config_map("moved", "nobody")
    gcd.run("run", "--once", scene.config(unseenGrace="1h"))
    aged = scene.annotations(moved) | {SINCE: LONG_AGO}
    copy = scene.config_map("copy", "nobody", annotations=aged)
    api.patch(moved, {"metadata": {"annotations": aged, "labels": scene.link("not-yet")}})
    assert gcd.run("run", "--once").returncode == 0
    assert scene.annotations(moved)[SINCE] > LONG_AGO
    assert scene.annotations(copy)[SINCE] > LONG_AGO


def test_a_rejected_mark_does_not_hurry_or_stop_anything(api, scene, proxy, gcd):
    proxy.on("PATCH", "/configmaps/").fail(403)
    tenant = scene.tenant()
    seen, unseen = scene.config_map("seen", tenant), scene.config_map("unseen", "nobody")
    daemon = gcd.start(scene.config(unseenGrace="1h"), kubeconfig=proxy.kubeconfig)
    daemon.wait_log("write failed", name="unseen")
    api.delete(tenant)
    api.wait_gone(seen)
    assert scene.untouched(unseen)


def test_plan_draws_a_tree_and_keeps_cluster_text_as_text(api, scene, unique, gcd):
    scene.config_map("cache", "shop")
    hostile = scene.linked(bodies.cluster_role(f"[bold]{unique()}\x1b[2J"), "shop")
    done = gcd.run("plan", "--exit-code", scene.config("ConfigMap", "ClusterRole"))
    api.delete(hostile)
    assert done.returncode == 3
    title, first, second = done.stdout.splitlines()[:3]
    assert title.split() == ["Tenant/shop", "is", "gone", "policy", "tenants"]
    assert first.startswith(f"├── collect stage 4  ConfigMap/{scene.namespace}/cache")
    assert second.startswith("└── wait    stage 5  ClusterRole/[bold]")
    assert "\x1b" not in done.stdout


def test_plan_says_that_a_secret_cannot_be_restored_without_a_key(scene, tmp_path, gcd):
    scene.linked(bodies.secret("secret", scene.namespace), "nobody")
    config = gcd.config(scene.config("Secret"))
    [item] = gcd.plan()
    assert item["restorable"] is False
    assert item["message"].endswith("it can't be restored")
    config.update({"journal": {"keyFile": str(tmp_path / "key")}})
    assert "restorable" not in gcd.plan()[0]


def test_plan_warns_that_a_daemon_may_wait_less_than_it_shows(scene, gcd):
    scene.config_map("dependent", "nobody")
    config = scene.config(unseenGrace="1h")
    assert "may delete sooner" in gcd.run("plan", config).stdout
    assert "may delete sooner" not in gcd.run("plan", config | {"mode": "report"}).stdout
