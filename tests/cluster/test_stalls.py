"""One object, kind or request must not stall the rest."""

import json

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.scene import GROUP, name_of, verdicts

ADMISSION = "admissionregistration.k8s.io/v1"


def test_a_binding_goes_before_the_parameter_without_which_it_denies(api, scene, unique, gcd):
    name, tenant = unique("guard"), scene.tenant()
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["DELETE"]}
    linked = {"matchExpressions": [{"key": scene.key, "operator": "Exists"}]}
    policy = {
        "paramKind": {"apiVersion": f"{GROUP}/v1", "kind": "Widget"},
        "matchConstraints": {"resourceRules": [rule], "objectSelector": linked},
        "validations": [{"expression": "true"}],
    }
    parameter = {"name": "limits", "namespace": scene.namespace, "parameterNotFoundAction": "Deny"}
    binding = {"policyName": name, "paramRef": parameter, "validationActions": ["Deny"]}
    kinds = {"ValidatingAdmissionPolicy": policy, "ValidatingAdmissionPolicyBinding": binding}
    members = [scene.linked(scene.widget("limits"), tenant), scene.config_map("last", tenant)]
    for kind, spec in kinds.items():
        members.append(scene.linked(bodies.resource(ADMISSION, kind, name, spec=spec), tenant))
    daemon = gcd.start(scene.config(f"Widget.{GROUP}", "ConfigMap", *kinds))
    api.delete(tenant)
    api.wait_gone(*members)
    assert daemon.logs("deleted")[0]["kind"].startswith("ValidatingAdmissionPolicyBinding")


def test_an_object_that_cannot_be_read_is_held_and_the_rest_goes(api, scene, gcd):
    here, key = scene.namespace, scene.key
    scene.config_map("infinite", "nobody", data={"n": "1e999"})
    api.create(bodies.secret("slow", here, annotations={key: "a" * 1000 + "!"}))
    deep = json.dumps(scene.widget("deep", labels=scene.link("nobody"), spec="DEEP"))
    deep = deep.replace('"DEEP"', '{"a":' * 3000 + '"named"' + "}" * 3000)
    path = api.path(f"{GROUP}/v1", "Widget", None, here)
    api.request("POST", path, deep.encode())
    named = scene.config_map("named", "somebody", data={"n": "1"})
    plain = [
        scene.config_map("plain", "nobody", data={"n": "1"}),
        api.create(bodies.secret("plain", here, annotations={key: "aaa"})),
        scene.linked(scene.widget("shallow"), "another"),
    ]
    by_pattern = {"kind": f"Tenant.{GROUP}", "name": {"annotation": key, "pattern": "^((a|aa)+)$"}}
    computed = {"kind": "ConfigMap", "where": "ceil(to_number(data.n))", "order": 1}
    policies = [
        scene.policy(computed, f"Widget.{GROUP}"),
        scene.policy("Secret", name="by-pattern", owner=by_pattern),
    ]
    try:
        daemon = gcd.start({"policies": policies})
        api.wait_gone(*plain)
        held = {entry["name"]: entry["reason"] for entry in daemon.logs("hold")}
        assert held == {"infinite": "where-failed", "slow": "malformed-link", "deep": "too-deep"}
        daemon.wait_log("wait", name=name_of(named), reason="mentioned")
    finally:
        api.request("DELETE", f"{path}/deep")


def test_a_get_that_hangs_delays_no_other_object_of_its_kind(api, scene, proxy, gcd):
    stuck, beside = scene.config_map("stuck", "one"), scene.config_map("beside", "one")
    with proxy.on("GET", "/configmaps/stuck$").hang() as hanging:
        gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
        hanging.wait_hit()
        api.wait_gone(scene.config_map("elsewhere", "two"), beside, timeout=25)
        assert scene.untouched(stuck)
    api.wait_gone(stuck)


def test_the_wildcard_skips_a_kind_that_lists_without_a_version(api, scene, proxy, gcd):
    listed = {"apiVersion": f"{GROUP}/v1", "kind": "WidgetList", "metadata": {}, "items": []}
    proxy.on("GET", f"/{GROUP}/v1/widgets$").fail(200, body=listed)
    orphan = scene.config_map("orphan", "nobody")
    done = gcd.run("run", "--once", scene.config("*"), kubeconfig=proxy.kubeconfig)
    assert (done.returncode, "Widget" in done.stderr) == (0, False), done.stderr
    assert not api.exists(orphan)


def test_an_object_reads_the_same_whether_its_stream_has_bodies_or_not(api, scene, gcd):
    parent = api.create(bodies.secret("parent", scene.namespace))
    blocking = bodies.owner_reference(parent, blockOwnerDeletion=True)
    scene.config_map("blocking", "nobody", owners=[blocking])
    link = {"gcd/owner-kind": "Secret", "gcd/owner-name": "nobody"}
    api.create(bodies.config_map("only-annotated", scene.namespace, annotations=link))
    here = {"kind": "ConfigMap", "namespaces": [scene.namespace]}
    where = "metadata.ownerReferences[0].blockOwnerDeletion"
    for reads_body in ("", " && !immutable"):
        by_labels = scene.policy(here, name="by-labels", owner="gcd-labels")
        policies = [scene.policy(here | {"where": where + reads_body}), by_labels]
        found = verdicts(gcd.plan({"policies": policies}))
        assert found == {"blocking": ("collect", "owner-gone")}


def test_a_user_of_a_large_kind_is_found_behind_a_silent_watch(api, scene, proxy, gcd):
    here, tenant = scene.namespace, scene.tenant()
    template = {"template": {"spec": bodies.pod_spec()}}
    api.create_many(
        bodies.resource("v1", "PodTemplate", f"t{n}", here, **template) for n in range(210)
    )
    used, twin = scene.config_map("used", tenant), scene.config_map("twin", tenant)
    daemon = gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
    proxy.silence_watches("/v1/podtemplates$")
    mounting = {"template": {"spec": bodies.pod_spec(config_maps=["used"])}}
    api.create(bodies.resource("v1", "PodTemplate", "late", here, **mounting))
    before = len(proxy.seen("GET", "/v1/podtemplates$", watch=False))
    api.delete(tenant)
    api.wait_gone(twin)
    daemon.wait_log("wait", name="used", reason="in-use")
    assert scene.untouched(used)
    lists = proxy.seen("GET", "/v1/podtemplates$", watch=False)[before:]
    assert {request.query["limit"] for request in lists} == {"1"}
    api.request("DELETE", api.path("v1", "PodTemplate", None, here))
    wait_until(lambda: not api.list("v1", "PodTemplate", here), what="the templates to go")
