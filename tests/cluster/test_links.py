"""Every link form, and all that keeps a dependent."""

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.scene import GROUP, name_of, verdicts


def test_dependents_go_across_namespaces_and_scopes(api, scene, new_namespace, unique, gcd):
    owner = api.create(bodies.service("app", scene.namespace))
    neighbour = api.create(bodies.service("app", new_namespace()))
    home = f"{scene.key}-namespace"

    def linked(body, to):
        body["metadata"]["labels"] = {scene.key: "app", home: to["metadata"]["namespace"]}
        return api.create(body)

    elsewhere = new_namespace()
    going = [
        linked(bodies.cluster_role(unique()), owner),
        linked(bodies.secret("a", elsewhere), owner),
    ]
    staying = linked(bodies.secret("b", elsewhere), neighbour)
    link = {"kind": "svc", "name": {"label": scene.key}, "namespace": {"label": home}}
    daemon = gcd.start(scene.config("clusterroles", "secret", owner=link, unseenGrace="never"))
    assert scene.untouched(*going)
    api.delete(owner)
    api.wait_gone(*going)
    assert scene.untouched(staying)
    assert daemon.stop() == 0


def test_every_delete_is_conditional_and_in_the_background(api, plane, scene, gcd):
    orphan = scene.config_map("orphan", "nobody")
    since = plane.audit.mark()
    assert gcd.run("run", "--once", scene.config()).returncode == 0
    [delete] = plane.audit.writes(since, user="admin", verb="delete")
    assert delete.body["propagationPolicy"] == "Background"
    assert delete.body["preconditions"] == {
        key: orphan["metadata"][key] for key in ("uid", "resourceVersion")
    }


def test_a_label_owner_lives_while_any_object_matches(api, scene, new_namespace, gcd):
    labels = {"store": "release", scene.key: "shop"}
    first = api.create(bodies.secret("v1", new_namespace(), labels=labels))
    second = api.create(bodies.service("v2", new_namespace(), labels=labels))
    dependent = scene.config_map("dependent", "shop")
    match = {"store": "release", scene.key: {"label": scene.key}}
    owner = {"anyOf": [{"kind": kind, "matchLabels": match} for kind in ("Secret", "Service")]}
    gcd.start(scene.config(owner=owner))
    api.delete(first)
    scene.catch_up()
    assert scene.untouched(dependent)
    api.delete(second)
    api.wait_gone(dependent)


def test_an_object_stays_until_its_last_owner_goes(api, scene, unique, gcd):
    services = [api.create(bodies.service(name, scene.namespace)) for name in ("a", "b")]
    hooks = [bodies.webhook(f"{n}.example.com", (n, scene.namespace)) for n in ("a", "b")]
    outside = bodies.webhook("url.example.com", url="https://127.0.0.1:1/")
    both = scene.linked(bodies.webhook_configuration(unique(), *hooks), "x")
    only_a = scene.linked(bodies.webhook_configuration(unique(), hooks[0]), "x")
    with_url = scene.linked(bodies.webhook_configuration(unique(), hooks[0], outside), "x")
    owner = {
        "kind": "Service",
        "each": "webhooks[].clientConfig",
        "name": {"field": "service.name"},
        "namespace": {"field": "service.namespace"},
    }
    kind = {"kind": "MutatingWebhookConfiguration", "selector": scene.key}
    gcd.start(scene.config(kind, owner=owner))
    api.delete(services[0])
    api.wait_gone(only_a)
    assert scene.untouched(both)
    api.delete(services[1])
    api.wait_gone(both)
    assert verdicts(gcd.plan()) == {name_of(with_url): ("keep", "unlinked-element")}
    api.delete(with_url)


def test_a_live_owner_under_a_reporting_policy_keeps_it(api, scene, gcd):
    service = api.create(bodies.service("app", scene.namespace))
    shared = scene.config_map("shared", "nobody", annotations={"service": "app"})
    other = scene.policy(
        {"kind": "ConfigMap", "namespaces": [scene.namespace]},
        name="services",
        mode="report",
        owner={"kind": "Service", "name": {"annotation": "service"}},
    )
    gcd.start({"policies": [scene.policy(), other]})
    scene.catch_up()
    assert scene.untouched(shared)
    api.delete(service)
    api.wait_gone(shared)


def test_gcd_labels_name_any_owner_and_chains_follow(api, scene, unique, gcd):
    tenant, long_name = scene.tenant(), "long-" * 20 + "name"
    labels = {"gcd/owner-kind": f"Tenant.{GROUP}", "gcd/owner-name": name_of(tenant)}
    widget = api.create(scene.widget(long_name, labels=labels))
    leaf = api.create(
        bodies.secret(
            "leaf",
            scene.namespace,
            labels={"gcd/owner-kind": f"Widget.{GROUP}"},
            annotations={"gcd/owner-name": long_name},
        )
    )
    claim = api.create(bodies.pvc("data", scene.namespace, labels=labels))
    everything = {"kind": "*", "namespaces": [scene.namespace]}
    daemon = gcd.start(scene.config(everything, owner="gcd-labels", unseenGrace="never"))
    api.delete(tenant)
    api.wait_gone(widget, leaf)
    assert scene.untouched(claim)

    group = f"{unique()}.example.com"
    api.install_crd(group, "Late")
    late = api.create(
        bodies.resource(f"{group}/v1", "Late", "late", scene.namespace, labels=labels)
    )
    daemon.wait_log("hold", name=name_of(late), reason="needs-approval")


def test_what_keeps_or_holds_an_orphan(api, plane, scene, unique, gcd):
    opt_outs = {
        "keep-label": {"labels": {"gcd/keep": "true"}},
        "keep-annotation": {"annotations": {"gcd/keep": "True"}},
        "helm": {"annotations": {"helm.sh/resource-policy": " Keep "}},
        "argo": {"annotations": {"argocd.argoproj.io/sync-options": "Replace=true, Delete=false"}},
        "flux": {"labels": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}},
    }
    for name, marks in opt_outs.items():
        scene.config_map(name, "nobody", **marks)
    parent = api.create(bodies.deployment("parent", scene.namespace))
    controlled = [bodies.owner_reference(parent, controller=True)]
    scene.config_map("child", "nobody", owners=controlled)
    scene.config_map("of-former-parent", "nobody", owners=[{**controlled[0], "uid": "0" * 8}])
    void = scene.linked(bodies.cluster_role(unique(), owners=controlled), "nobody")
    scene.config_map("restored", "nobody", labels={"velero.io/restore-name": "nightly"})
    scene.config_map("own", "nobody", labels={"app.kubernetes.io/name": "gcd"})
    system = scene.linked(bodies.config_map(unique(), "kube-system"), "nobody")
    scene.config_map("immutable", "nobody", immutable=True)
    config = scene.config({"kind": "ConfigMap", "where": "!immutable"}, "ClusterRole")

    assert verdicts(gcd.plan(config)) == {
        **dict.fromkeys(opt_outs, ("keep", "opted-out")),
        "child": ("keep", "live-controller"),
        "of-former-parent": ("collect", "owner-gone"),
        name_of(void): ("wait", "earlier-stage"),
        "restored": ("hold", "needs-approval"),
        "own": ("keep", "protected"),
        name_of(system): ("keep", "protected"),
    }
    api.delete("v1", "ConfigMap", "restored", scene.namespace)
    since = plane.audit.mark()
    assert gcd.run("run", "--once").returncode == 0
    deleted = [event.name for event in plane.audit.writes(since, user="admin", verb="delete")]
    assert deleted == ["of-former-parent", name_of(void)]


def test_a_child_goes_once_its_controller_does(api, scene, gcd):
    parent = api.create(bodies.service("parent", scene.namespace))
    child = scene.config_map("child", "x", owners=[bodies.owner_reference(parent, controller=True)])
    gcd.start(scene.config()).wait_log("keep", name="child", reason="live-controller")
    api.delete(parent)
    api.wait_gone(child)


def test_a_malformed_link_is_held_and_never_sent(api, scene, proxy, gcd):
    values = {"dots": "../x", "comma": "a,b", "empty": "", "query": "x?watch=1", "upper": "Big_One"}
    for name, value in values.items():
        api.create(bodies.config_map(name, scene.namespace, annotations={"owner": value}))
    kind = {"kind": "ConfigMap", "namespaces": [scene.namespace]}
    by_name = {"kind": f"Tenant.{GROUP}", "name": {"annotation": "owner"}}
    config = gcd.config(scene.config(kind, owner=by_name))
    assert verdicts(gcd.plan()) == dict.fromkeys(values, ("hold", "malformed-link"))
    assert gcd.run("run", "--once", kubeconfig=proxy.kubeconfig).returncode == 0

    api.delete("v1", "ConfigMap", "upper", scene.namespace)  # a legal label value
    by_labels = {"kind": "Secret", "matchLabels": {"name": {"annotation": "owner"}}}
    config.update(scene.config(kind, owner=by_labels))
    assert gcd.run("run", "--once", kubeconfig=proxy.kubeconfig).returncode == 0
    assert not [x for x in proxy.seen("DELETE|PATCH") if not x.path.endswith(f"/{gcd.name}")]
    assert not proxy.seen(path="/tenants/")
    assert not proxy.seen(query={"labelSelector": "name="})


def test_a_replaced_owner_holds_unless_the_policy_chooses(api, scene, gcd):
    first = scene.tenant()
    scene.config_map("old", first, annotations={"uid": first["metadata"]["uid"]})
    scene.config_map("no-uid", first)
    api.delete(first)
    scene.tenant(name_of(first))
    owner = scene.policy()["owner"] | {"uid": {"annotation": "uid"}}
    assert verdicts(gcd.plan(scene.config(owner=owner)))["old"] == ("hold", "owner-replaced")
    for choice in ("keep", "collect"):
        planned = verdicts(gcd.plan(scene.config(owner=owner, onReplaced=choice)))
        assert planned["old"][0] == choice
        assert planned["no-uid"] == ("hold", "incomplete-link")


def test_a_terminating_owner_is_present_unless_the_policy_says(api, scene, gcd):
    tenant = scene.tenant(finalizers=["example.com/slow"])
    dependent = scene.config_map("dependent", tenant)
    api.delete(tenant)
    assert gcd.plan(scene.config()) == []
    assert gcd.run("run", "--once", scene.config(when="terminating")).returncode == 0
    assert not api.exists(dependent)


def test_cascade_orphan_keeps_dependents_until_the_owner_is_back(api, scene, gcd):
    tenant = scene.tenant()
    dependent = scene.config_map("dependent", tenant)
    daemon = gcd.start(scene.config())
    api.delete(tenant, propagation="Orphan")
    scene.finalize(tenant)  # as the built-in collector would
    wait_until(lambda: scene.annotations(dependent).get("gcd/keep") == "until-owner")
    daemon.kill()

    gcd.start()
    scene.catch_up()
    assert scene.untouched(dependent)
    tenant = scene.tenant(name_of(tenant))
    wait_until(lambda: "gcd/keep" not in scene.annotations(dependent))
    api.delete(tenant)
    api.wait_gone(dependent)


def test_a_removed_or_misspelled_owner_kind_holds(api, scene, unique, gcd):
    group = f"{unique()}.example.com"
    definition = api.install_crd(group, "Shop", namespaced=False)
    shop = api.create(bodies.resource(f"{group}/v1", "Shop", "shop", finalizers=["a.io/b"]))
    dependent = scene.config_map("dependent", "shop")
    link = {"name": {"label": scene.key}}
    [item] = gcd.plan(scene.config(owner={"kind": f"Shpo.{group}", **link}))
    assert (item["verdict"], item["reason"]) == ("hold", "owner-unknown")
    assert f"did you mean Shop.{group}" in item["message"]

    assert gcd.run("run", "--once").returncode == 1

    daemon = gcd.start(scene.config(owner={"kind": f"Shop.{group}", **link}, when="terminating"))
    api.delete(definition)
    daemon.wait_log("hold", name="dependent", reason="owner-unknown")
    scene.finalize(shop)
    daemon.wait_log("failing", source="policy tenants")
    assert scene.untouched(dependent)


def test_report_mode_makes_no_write(api, plane, scene, gcd):
    tenant = scene.tenant()
    dependent, old = scene.config_map("dependent", tenant), scene.config_map("old", "nobody")
    since = plane.audit.mark()
    settings = {"breaker": {}, "instance": {"leaderElection": True}}
    config = scene.config(unseenGrace="1h") | settings
    daemon = gcd.start(config | {"mode": None})
    api.delete(tenant)
    daemon.wait_log("would collect", name="dependent")
    daemon.wait_log("wait", name="old")
    assert daemon.stop() == 0
    assert gcd.run("run", "--once", "--dry-run", scene.config() | settings).returncode == 0
    assert verdicts(gcd.plan())["old"] == ("collect", "owner-gone")
    assert plane.audit.writes(since, user="admin") == []
    assert scene.untouched(dependent, old)
    assert not gcd.journal.exists()
