"""With too few rights, gcd deletes nothing wrongly, and says which rule it lacks."""

import json

import pytest
from ruamel.yaml import YAML

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.deploying import ROOT, cache, caches, documents, wait_allowed


@pytest.fixture
def limited(plane, api, gcd):
    """`limited(manifests)` gives their rights to a new user, and returns its kubeconfig."""
    user = plane.new_user()

    def grant(text):
        for body in documents(text):
            for subject in body.get("subjects", ()):
                subject["name"] = user.name
            api.create(body)
        wait_allowed(
            api, user.name, "list", "customresourcedefinitions", group="apiextensions.k8s.io"
        )
        wait_allowed(api, user.name, "create", "configmaps", namespace=gcd.namespace)
        return plane.write_kubeconfig(token=user.token)

    grant.user = user.name
    return grant


def printed_rules(message):
    return YAML(typ="safe", pure=True).load(f"[{message.partition('the ClusterRole lacks ')[2]}]")


def test_the_released_rights_stop_gcd_aloud_until_the_printed_rules_are_added(
    api, namespace, limited, gcd
):
    released = (ROOT / "tests/released/rbac-for-config-maps.yaml").read_text()
    access = limited(released.replace("INSTANCE", gcd.name))
    orphan = api.create(cache("orphan", namespace))
    daemon = gcd.start({"policies": [caches(namespace)]}, kubeconfig=access)
    # The rule grows as each kind's first list is refused.
    wait_until(lambda: "ingresses" in str(daemon.logs("failing", source="rights")), what="the rule")
    assert "ClusterRole lacks" in daemon.wait_log("wait", reason="use-unknown")["message"]
    once = gcd.run("run", "--once", kubeconfig=access)
    assert (once.returncode, "ClusterRole lacks" in once.stderr) == (1, True)
    assert '"ingresses"' in gcd.run("plan", kubeconfig=access).stderr
    assert "ClusterRole lacks" in str(
        json.loads(gcd.run("doctor", "-o", "json", kubeconfig=access).stdout)["skipped"]
    )
    assert api.exists(orphan)

    rules = printed_rules(daemon.logs("failing", source="rights")[-1]["error"])
    role = api.create(bodies.cluster_role(f"{gcd.name}-more", rules=rules))
    api.create(bodies.binding(f"{gcd.name}-more", role, limited.user))
    api.wait_gone(orphan)


@pytest.mark.parametrize("any_kind", [False, True])
def test_a_crd_that_is_newer_than_the_rights_holds_namespaces_with_its_rule_printed(
    plane, api, scene, new_namespace, unique, limited, gcd, any_kind
):
    gcd.config(scene.config("Namespace"))
    flags = ["--user", "USER", *["--any-kind"] * any_kind]
    access = limited(gcd.run("rbac", *flags, kubeconfig=plane.kubeconfig).stdout)
    definition = api.install_crd(f"{unique()}.example.com", "Gadget")
    name = new_namespace(labels=scene.link("nobody"))
    [item] = gcd.plan(kubeconfig=access)
    api.delete(definition)
    if any_kind:
        assert (item["name"], item["verdict"]) == (name, "collect")
    else:
        assert (item["verdict"], item["reason"]) == ("hold", "namespace-unreadable")
        assert [rule["resources"] for rule in printed_rules(item["message"])] == [["gadgets"]]


def test_once_fails_where_it_leaves_a_wait_that_it_could_not_mark(api, scene, limited, gcd):
    item = scene.linked(bodies.config_map("cache", scene.namespace), "nobody")
    gcd.config(scene.config("ConfigMap", unseenGrace="1h"))
    rights = documents(gcd.run("rbac", "--user", "USER", "--any-kind").stdout)
    for body in (each for each in rights if each["kind"] == "ClusterRole"):
        for rule in body["rules"]:
            rule["verbs"] = [verb for verb in rule["verbs"] if verb != "patch"]
    done = gcd.run("run", "--once", kubeconfig=limited("\n---\n".join(map(json.dumps, rights))))
    assert (done.returncode, "no later run will finish it" in done.stderr) == (1, True)
    assert scene.untouched(item)


def test_roles_and_bindings_are_collected_with_no_right_to_escalate(api, scene, limited, gcd):
    """Kubernetes refuses gcd's marks on each of these, so their waits are kept in its state."""
    rules = [bodies.rule([""], ["pods"], ["escalate-nothing"])]
    aggregating = bodies.cluster_role(f"{scene.namespace}-all", rules=[])
    aggregating["aggregationRule"] = {"clusterRoleSelectors": [{"matchLabels": {"no": "such"}}]}
    dangling = bodies.binding("dangling", bodies.role("missing", scene.namespace), "someone")
    made = [
        scene.linked(body, "nobody")
        for body in (bodies.role("powerful", scene.namespace, rules=rules), aggregating, dangling)
    ]
    kinds = ("Role", "ClusterRole", "RoleBinding")
    gcd.config(scene.config(*kinds, unseenGrace="1h"))
    access = limited(gcd.run("rbac", "--user", "USER", "--any-kind").stdout)
    first = gcd.run("run", "--once", kubeconfig=access)
    assert "failed" not in first.stderr
    assert first.returncode == 0
    assert all(map(scene.untouched, made))

    state = api.get("v1", "ConfigMap", gcd.name, gcd.namespace)
    stored = json.loads(state["data"]["state.json"])
    assert stored["sideNotes"].keys() == {each["metadata"]["uid"] for each in made}
    for note in stored["sideNotes"].values():
        note["annotations"]["gcd/orphaned-since"] = "2020-01-01T00:00:00Z"
    api.patch(state, {"data": {"state.json": json.dumps(stored)}})
    assert gcd.run("run", "--once", kubeconfig=access).returncode == 0
    assert not any(map(api.exists, made))
