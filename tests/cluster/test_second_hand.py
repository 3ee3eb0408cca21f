"""What Kubernetes would delete after an object keeps it, or is journaled with it."""

from gcd.sandbox import bodies
from tests.support.scene import name_of, verdicts

KEEP = {"gcd/keep": "true"}


def test_a_parent_waits_for_a_kept_or_mounted_child_and_the_rest_are_journaled(api, scene, gcd):
    here, tenant = scene.namespace, scene.tenant()
    of_kept, of_mounted, of_plain = (scene.config_map(f"of-{n}", tenant) for n in "abc")
    account = api.create(bodies.service_account("robot", here, labels=KEEP, owners=[of_kept]))
    api.create(bodies.secret("mounted", here, owners=[of_mounted]))
    pod = api.create(bodies.pod("other", here, spec=bodies.pod_spec(secrets=["mounted"])))
    role = api.create(bodies.role("child", here, owners=[of_plain]))
    web = api.create(bodies.deployment("grandchild", here, owners=[role]))
    api.create(bodies.pod("remade", here, owners=[bodies.owner_reference(web, controller=True)]))
    daemon = gcd.start(scene.config())

    api.delete(tenant)
    api.wait_gone(of_plain)
    for name, why in (("of-a", "gcd/keep"), ("of-b", "/other (spec.volumes[].secret.secretName)")):
        assert why in daemon.wait_log("wait", name=name, reason="cascade-reaches-kept")["message"]
    assert scene.untouched(of_kept, of_mounted)
    went_with = {item["name"]: item["wentWith"] for item in gcd.json("history")["items"]}
    parent = of_plain["metadata"]["uid"]
    assert {name for name, uid in went_with.items() if uid == parent} == {"child", "grandchild"}

    api.patch(account, {"metadata": {"labels": None}})
    api.delete(pod)
    api.wait_gone(of_kept, of_mounted)


def test_a_child_that_comes_while_the_journal_is_written_stops_the_delete(api, scene, proxy, gcd):
    parent = scene.config_map("parent", "nobody")
    api.create(bodies.role("first", scene.namespace, owners=[parent]))
    late = bodies.role("late", scene.namespace, labels=KEEP, owners=[parent])
    reading = proxy.on("GET", f"/namespaces/{scene.namespace}/roles$").hang()
    daemon = gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
    reading.wait_hit()
    api.create(late)
    scene.catch_up()
    reading.release()
    daemon.wait_log("wait", name="parent", reason="cascade-reaches-kept")
    assert scene.untouched(parent)


def test_a_namespace_as_a_child_is_guarded_like_one_that_is_linked(api, scene, new_namespace, gcd):
    role = scene.linked(bodies.cluster_role(scene.unique("parent")), "nobody")
    kept = api.create(bodies.config_map("precious", new_namespace(owners=[role]), labels=KEEP))
    daemon = gcd.start(scene.config("ClusterRole"))
    waiting = daemon.wait_log("wait", name=name_of(role), reason="cascade-reaches-kept")
    assert "precious" in waiting["message"]
    api.patch(kept, {"metadata": {"labels": None}})
    [item] = gcd.plan()
    assert "it still holds ConfigMap" in item["message"]
    api.delete(kept)
    api.wait_gone(role)


def test_a_namespace_with_only_openshifts_defaults_is_empty(api, scene, new_namespace, gcd):
    def project():
        name = new_namespace(labels=scene.link("nobody"))
        api.create(bodies.config_map("openshift-service-ca.crt", name))
        for account in ("builder", "deployer"):
            pull = f"{account}-dockercfg-x7k2p"
            api.create(bodies.service_account(account, name, imagePullSecrets=[{"name": pull}]))
            # OpenShift has named the account under either key.
            key = "openshift.io/internal-registry-auth-token.service-account"
            key = "kubernetes.io/service-account.name" if account == "builder" else key
            api.create(bodies.secret(pull, name, annotations={key: account}))
        for role in ("deployer", "image-builder", "image-puller"):
            granted = bodies.cluster_role(f"system:{role}")
            api.create(bodies.binding(f"system:{role}s", granted, "somebody", name))
        return name

    empty, used, elsewhere = project(), project(), new_namespace(labels=scene.link("nobody"))
    api.create(bodies.secret("builder-dockercfg-mine", used))
    api.create(bodies.service_account("builder", elsewhere))
    assert verdicts(gcd.plan(scene.config("Namespace"))) == {
        empty: ("collect", "owner-gone"),
        used: ("wait", "namespace-not-empty"),
        elsewhere: ("wait", "namespace-not-empty"),
    }
