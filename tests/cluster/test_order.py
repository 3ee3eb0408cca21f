"""Stages, use, and what a delete would do at second hand."""

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.scene import FINALIZER, GROUP, Scene, name_of, verdicts

WIDGET = f"Widget.{GROUP}"


def deletions(plane, since):
    return [e.name for e in plane.audit.writes(since, user="admin", verb="delete") if e.code < 300]


def test_stages_go_in_order_and_wait_for_finalizers(api, plane, scene, unique, gcd):
    here, tenant = scene.namespace, scene.tenant()
    hook = bodies.webhook("a.example.com", ("operator", here))
    role = bodies.role("role", here)
    stages = [
        [bodies.webhook_configuration(unique(), hook)],
        [scene.widget("widget", finalizers=[FINALIZER])],
        [bodies.deployment("operator", here)],
        [bodies.service("service", here)],
        [bodies.secret("secret", here), bodies.binding("binding", role, "someone")],
        [bodies.config_map("last", here)],
    ]
    stages = [[scene.linked(body, tenant) for body in stage] for stage in stages]
    since = plane.audit.mark()
    daemon = gcd.start(scene.config("*", {"kind": "ConfigMap", "order": 6}))
    api.delete(tenant)
    daemon.wait_log("wait", name="widget", reason="terminating")
    assert scene.untouched(*(body for stage in stages[2:] for body in stage))
    scene.finalize(stages[1][0])
    api.wait_gone(stages[-1][0])
    stage_of = {name_of(body): n for n, stage in enumerate(stages) for body in stage}
    assert [stage_of[name] for name in deletions(plane, since)] == [0, 1, 2, 3, 4, 4, 5]


def test_a_stage_waits_for_its_members_pods_and_linked_descendants(api, scene, gcd):
    here, tenant = scene.namespace, scene.tenant()
    widget = scene.linked(scene.widget("widget"), tenant)
    part = api.create(
        bodies.service("part", here, labels={f"{scene.key}-part": "widget"}, finalizers=[FINALIZER])
    )
    deployment = scene.linked(bodies.deployment("web", here), tenant)
    replicas = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d9", "uid": "abc"}
    pod = api.create(bodies.pod("web-5d9-x", here, owners=[replicas]))
    settings = scene.config_map("settings", tenant)
    of_widgets = {"kind": WIDGET, "name": {"label": f"{scene.key}-part"}}
    parts = scene.policy("Service", name="parts", owner=of_widgets)
    daemon = gcd.start({"policies": [scene.policy(WIDGET, "Deployment", "ConfigMap"), parts]})

    api.delete(tenant)
    daemon.wait_log("wait", name="part", reason="terminating")
    assert not api.exists(widget)
    assert scene.untouched(deployment)
    scene.finalize(part)
    wait_until(lambda: any("web-5d9-x" in e["message"] for e in daemon.logs(name="settings")))
    assert not api.exists(deployment)
    assert scene.untouched(settings)
    api.delete(pod)
    api.wait_gone(settings)


def test_which_of_the_staying_block_later_stages(api, scene, gcd):
    keep = {"gcd/keep": "true"}
    scene.linked(scene.widget("plain", labels=keep), "kept")
    scene.linked(scene.widget("needs-operator", labels=keep, finalizers=[FINALIZER]), "finalized")
    scene.linked(scene.widget("restored", labels={"velero.io/restore-name": "x"}), "held")
    for owner in ("kept", "finalized", "held"):
        scene.config_map(f"after-{owner}", owner)
    items = {item["name"]: item for item in gcd.plan(scene.config(WIDGET, "ConfigMap"))}
    assert items["after-kept"]["verdict"] == "collect"
    assert items["after-finalized"]["blockers"][0]["name"] == "needs-operator"
    assert items["after-held"]["blockers"][0]["name"] == "restored"


def test_every_built_in_kind_of_use(api, scene, unique, gcd):
    here, spec = scene.namespace, bodies.pod_spec
    cron = {"template": {"spec": spec(secrets=["by-cron"], restartPolicy="Never")}}
    env = [{"name": "main", "image": "x", "envFrom": [{"configMapRef": {"name": "by-env"}}]}]
    stateful = bodies.deployment("db", here)
    stateful["kind"] = "StatefulSet"
    stateful["spec"]["volumeClaimTemplates"] = [bodies.pvc("data", here)]
    volume = unique("volume")
    for user in (
        bodies.resource(
            "batch/v1", "CronJob", "cron", here,
            spec={"schedule": "0 0 * * *", "jobTemplate": {"spec": cron}},
        ),
        bodies.deployment("web", here, spec(containers=env, serviceAccountName="runner")),
        stateful,
        bodies.pvc("holder", here, volume),
    ):  # fmt: skip
        api.create(user)
    done = bodies.pod("done", here, spec=spec(claims=["by-finished"], config_maps=["was-used"]))
    api.patch_status(api.create(done), {"phase": "Succeeded"})
    account, role = bodies.service_account("runner", here), bodies.cluster_role(unique("role"))
    used = [
        *(bodies.secret("by-cron", here), bodies.config_map("by-env", here), bodies.pv(volume)),
        *(bodies.pvc("data-db-7", here), bodies.pvc("by-finished", here)),
        *(account, role, bodies.binding("binding", role, account, here)),
    ]
    free = [bodies.config_map("was-used", here), bodies.pvc("data-db-x", here)]
    free.append(bodies.binding("idle", role, bodies.service_account("idle", here), here))
    for n, body in enumerate(used + free):
        scene.linked(body, f"nobody-{n}")
    assert verdicts(gcd.plan(scene.config("*", "pvc", "pv"))) == {
        **{name_of(body): ("wait", "in-use") for body in used},
        **{name_of(body): ("collect", "owner-gone") for body in free},
    }


def test_use_outranks_the_stages(api, plane, scene, gcd):
    here = scene.namespace
    widget = scene.linked(scene.widget("widget"), "nobody")
    scene.config_map("names-widget", "nobody", data={"widget": "widget"})
    scene.linked(
        bodies.secret("names-map", here, stringData={"a": "b"}, type="names-widget"), "nobody"
    )
    uses = [
        {"user": "ConfigMap", "kind": WIDGET, "name": "data.widget"},
        {"user": "Secret", "kind": "ConfigMap", "name": "type"},
    ]
    since = plane.audit.mark()
    daemon = gcd.start(scene.config(WIDGET, "ConfigMap", "Secret", uses=uses))
    api.wait_gone(widget)
    assert deletions(plane, since) == ["names-map", "names-widget", "widget"]
    assert not daemon.logs(reason="wait-cycle")


def test_cycles_are_reported_once_and_cost_nothing(api, scene, proxy, gcd):
    pair = [
        scene.linked(scene.widget(name, spec={"needs": other}), f"owner-of-{name}")
        for name, other in (("a", "b"), ("b", "a"))
    ]
    mutual = [
        api.create(bodies.secret(name, scene.namespace, labels={f"{scene.key}-peer": other}))
        for name, other in (("x", "y"), ("y", "x"))
    ]
    uses = [{"user": WIDGET, "kind": WIDGET, "name": "spec.needs"}]
    peer = {"kind": "Secret", "name": {"label": f"{scene.key}-peer"}}
    policies = [
        scene.policy(WIDGET, "ConfigMap", uses=uses),
        scene.policy("Secret", name="p", owner=peer),
    ]
    daemon = gcd.start({"policies": policies}, kubeconfig=proxy.kubeconfig)
    for name in ("a", "b"):
        message = daemon.wait_log("hold", name=name, reason="wait-cycle")["message"]
        assert message.endswith(f"Widget/{scene.namespace}/a, Widget/{scene.namespace}/b")
    assert scene.untouched(*pair, *mutual)
    assert len(daemon.logs(reason="wait-cycle")) == 2
    api.patch(pair[0], {"spec": None})
    api.delete(mutual[0])
    api.wait_gone(*pair, *mutual)


def test_a_thousand_blocked_objects_block_nothing_and_stay_quiet(api, scene, proxy, gcd):
    names = [f"blocked-{n}" for n in range(1000)]
    pod = api.create(bodies.pod("user", scene.namespace, spec=bodies.pod_spec(config_maps=names)))
    blocked = api.create_many(
        bodies.config_map(name, scene.namespace, labels=scene.link(f"owner-of-{name}"))
        for name in names
    )
    # Few workers: on a busy machine, the proxy can't accept hundreds of connections in time.
    config = scene.config() | {"limits": {"requestsPerSecond": 2000, "workers": 4}}
    daemon = gcd.start(config, kubeconfig=proxy.kubeconfig)
    wait_until(lambda: len(daemon.logs("wait", reason="in-use")) == 1000, 120)
    proxy.wait_seen("GET", "/pods$", watch=True)
    scene.catch_up()

    before = len(proxy.requests)
    for n in range(5):
        api.patch(pod, {"metadata": {"annotations": {"beat": str(n)}}})
        scene.catch_up()
    assert not [r for r in proxy.requests[before:] if "owner-of-" in r.path]
    assert len(daemon.logs("wait", reason="in-use")) == 1000
    api.delete(pod)
    api.wait_gone(*blocked[::50])  # listing all of them over and over would starve the proxy
    scene.wait_empty()


def test_an_object_waits_while_the_built_in_cascade_would_reach_a_kept_one(api, scene, gcd):
    parent = scene.config_map("parent", "nobody")
    middle = scene.config_map("middle", "nobody", owners=[parent])
    kept = scene.config_map("kept", "nobody", owners=[middle], annotations={"gcd/keep": "true"})
    daemon = gcd.start(scene.config())
    daemon.wait_log("wait", name="parent", reason="cascade-reaches-kept")
    assert scene.untouched(parent, middle)
    api.patch(kept, {"metadata": {"annotations": None}})
    api.wait_gone(parent, middle, kept)


def test_a_namespace_takes_nothing_with_it_that_gcd_would_keep(api, scene, new_namespace, gcd):
    def linked_namespace(prefix, contents):
        return new_namespace(prefix, labels=scene.link(prefix) | {"contents": contents})

    busy, empty = linked_namespace("busy", "wait"), linked_namespace("empty", "wait")
    full, kept, owned = (linked_namespace(name, "delete") for name in ("full", "kept", "owned"))
    api.create(bodies.service_account("default", empty))
    leftover = api.create(bodies.secret("leftover", busy))
    api.create(bodies.secret("leftover", full))
    claim = api.create(bodies.pvc("claim", kept, annotations={"gcd/keep": "true"}))
    scene.linked(bodies.config_map("wanted", owned), scene.tenant())
    entries = [
        {"kind": "Namespace", "selector": f"contents={choice}", "contents": choice}
        for choice in ("wait", "delete")
    ]
    daemon = gcd.start(scene.config(*entries, "ConfigMap"))
    daemon.wait_log("wait", name=busy, reason="namespace-not-empty")
    for name in (kept, owned):
        daemon.wait_log("hold", name=name, reason="namespace-has-kept-contents")
    for name in (empty, full):
        daemon.wait_log("deleted", name=name)
    assert scene.untouched(*map(bodies.namespace, (busy, kept, owned)))
    api.delete(leftover)
    api.patch(claim, {"metadata": {"annotations": None}})
    for name in (busy, kept):
        daemon.wait_log("deleted", name=name)


def test_a_namespace_with_an_unreadable_kind_is_held(scene, new_namespace, proxy, gcd):
    name = new_namespace(labels=scene.link("nobody"))
    proxy.on("GET", "/v1/limitranges$").fail(403)
    config = scene.config({"kind": "Namespace", "contents": "delete"})
    assert verdicts(gcd.plan(config, kubeconfig=proxy.kubeconfig)) == {
        name: ("hold", "namespace-unreadable")
    }


def test_a_crd_waits_for_its_instances(api, scene, unique, gcd):
    group = f"{unique()}.example.com"
    definition = api.install_crd(group, "Thing", labels=scene.link("nobody"))
    thing = api.create(bodies.resource(f"{group}/v1", "Thing", "thing", scene.namespace))
    gcd.start(scene.config("crd")).wait_log("wait", reason="has-instances")
    assert scene.untouched(definition)
    api.delete(thing)
    api.wait_gone(definition)


def test_an_uninstalled_operator_does_not_block_its_own_cascade(private_plane, unique, offline_gcd):
    plane = private_plane()
    api = plane.api
    plane.start_controller_manager()
    doomed = api.create(bodies.namespace("doomed"))
    api.create(bodies.secret("content", "doomed"))
    scene = Scene(api, "default", unique)
    tenant = scene.tenant()
    settings, probe = scene.config_map("settings", tenant), scene.config_map("probe", tenant)
    rules = [
        {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["DELETE"],
            "resources": ["configmaps"],
        }
    ]
    hook = bodies.webhook(
        "dead.example.com", ("gone", "default"), failurePolicy="Fail", rules=rules
    )
    scene.linked(bodies.webhook_configuration("dead", hook, mutating=False), tenant)
    service = {"service": {"name": "gone", "namespace": "default"}, "insecureSkipTLSVerify": True}
    spec = {
        "group": "dead.example.com",
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
    }
    dead = bodies.resource("apiregistration.k8s.io/v1", "APIService", "v1.dead.example.com")
    scene.linked(dead | {"spec": spec | service}, tenant)

    def refused():
        return api.request("DELETE", f"{api.path(probe)}?dryRun=All", check=False).status == 500

    def stuck():
        conditions = api.get(doomed)["status"].get("conditions", [])
        return any(c["reason"] == "DiscoveryFailed" for c in conditions)

    wait_until(refused, what="the dead webhook to refuse deletes")
    offline_gcd.start(scene.config("*"), kubeconfig=plane.kubeconfig)
    api.delete(doomed)
    wait_until(stuck, what="the dead APIService to hold the Namespace")
    api.delete(tenant)
    api.wait_gone(dead, settings, probe, doomed, timeout=120)
