"""The guarded release of finalizers."""

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.scene import FINALIZER, GROUP, verdicts


def releasing(scene, controller="operator", after="0s"):
    controller = {"kind": "Deployment", "namespace": scene.namespace, "name": controller}
    finalizers = [{"name": FINALIZER, "controller": controller, "after": after}]
    return scene.config(f"Widget.{GROUP}", "ConfigMap", finalizers=finalizers)


def finalizers_of(api, body):
    return api.get(body)["metadata"].get("finalizers")


def test_only_an_uninstalled_controller_frees_its_finalizer(api, scene, gcd):
    operator = api.create(bodies.deployment("operator", scene.namespace, spec={"replicas": 0}))
    widget = scene.linked(scene.widget("widget", finalizers=["example.com/a", FINALIZER]), "nobody")
    daemon = gcd.start(releasing(scene))
    daemon.wait_log("wait", name="widget", reason="controller-present")
    wait_until(lambda: api.exists("v1", "ConfigMap", gcd.name, gcd.namespace))
    daemon.kill()

    api.delete(operator)
    assert verdicts(gcd.plan(releasing(scene, after="1h"))) == {"widget": ("wait", "terminating")}
    assert gcd.run("run", "--once", releasing(scene)).returncode == 0
    assert finalizers_of(api, widget) == ["example.com/a"]
    operations = [record["operation"] for record in gcd.json("history")["items"]]
    assert operations == ["release-finalizer", "delete"]


def test_a_controller_that_was_never_seen_needs_approval(api, scene, gcd):
    widget = scene.linked(scene.widget("widget", finalizers=[FINALIZER]), "nobody")
    daemon = gcd.start(releasing(scene, controller="misnamed"))
    held = daemon.wait_log("hold", name="widget", reason="controller-never-seen")
    assert "needs an approval" in held["message"]
    assert finalizers_of(api, widget) == [FINALIZER]
    assert gcd.run("approve", "tenants", "--yes").returncode == 0
    api.wait_gone(widget)


def test_a_change_during_the_patch_leaves_the_others_intact(api, scene, proxy, gcd):
    operator = api.create(bodies.deployment("operator", scene.namespace))
    names = ["example.com/first", FINALIZER, "example.com/last"]
    widget = scene.linked(scene.widget("widget", finalizers=names), "nobody")
    shift = {"metadata": {"finalizers": names[1:]}}
    proxy.on("PATCH", "/widgets/widget$", times=1).before(lambda _: api.patch(widget, shift))
    daemon = gcd.start(releasing(scene), kubeconfig=proxy.kubeconfig)
    api.delete(operator)
    daemon.wait_log("removed finalizer", name="widget")
    assert finalizers_of(api, widget) == ["example.com/last"]
    assert [request.status for request in proxy.seen("PATCH", "/widgets/")] == [422, 200]


def test_an_object_in_use_or_with_a_live_owner_keeps_its_finalizer(api, scene, gcd):
    operator = api.create(bodies.deployment("operator", scene.namespace))
    used = scene.config_map("used", "nobody", finalizers=[FINALIZER])
    owned = scene.config_map("owned", scene.tenant(), finalizers=[FINALIZER])
    pod = api.create(
        bodies.pod("user", scene.namespace, spec=bodies.pod_spec(config_maps=["used"]))
    )
    for body in (used, owned):
        api.delete(body)
    daemon = gcd.start(releasing(scene))
    api.delete(operator)
    daemon.wait_log("wait", name="used", reason="in-use")
    assert api.exists(used)
    api.delete(pod)
    api.wait_gone(used)
    assert finalizers_of(api, owned) == [FINALIZER]


def test_a_release_that_is_sent_again_is_that_of_the_last_decision(api, scene, proxy, gcd):
    def finalizer(name):
        controller = {"kind": "Deployment", "namespace": scene.namespace, "name": name}
        return {"name": f"example.com/{name}", "controller": controller, "after": "0s"}

    def swap_controllers(_):
        api.create(bodies.deployment("one", scene.namespace))
        api.delete(two)

    one, two = (api.create(bodies.deployment(name, scene.namespace)) for name in ("one", "two"))
    names = ["example.com/one", "example.com/two"]
    widget = scene.linked(scene.widget("widget", finalizers=names), "nobody")
    config = scene.config(f"Widget.{GROUP}", finalizers=[finalizer("one"), finalizer("two")])
    daemon = gcd.start(config, kubeconfig=proxy.kubeconfig)
    daemon.wait_log("wait", name="widget", reason="controller-present")
    proxy.on("PATCH", "/widgets/widget$", times=1).before(swap_controllers)
    proxy.on("PATCH", "/widgets/widget$", times=1).fail(429, retry_after=2)
    api.delete(one)
    wait_until(lambda: len(finalizers_of(api, widget)) == 1, what="a release")
    assert finalizers_of(api, widget) == ["example.com/one"]
