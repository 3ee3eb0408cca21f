"""What the breaker and the journal make of a delete that the server refuses."""

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.api import ApiError
from gcd.sandbox.waiting import wait_until
from tests.support.doctor import in_process
from tests.support.stored import stored_policy


def counted(api, gcd):
    return sum(count for _, count in stored_policy(api, gcd).get("deletions", ()))


def refuses(api, body):
    try:
        api.request("DELETE", api.path(body) + "?dryRun=All")
    except ApiError:
        return True
    return False


@pytest.fixture
def admission(api, gcd, scene, unique):
    """A webhook that is down stops the `hooked` tenants' deletes, and a policy `denied`'s."""
    name, group = unique("freeze"), "admissionregistration.k8s.io/v1"
    rules = [
        {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["*"]}
    ]

    def of(*tenants):
        term = {"key": scene.key, "operator": "In", "values": tenants}
        return {"objectSelector": {"matchExpressions": [term]}}

    url = f"https://127.0.0.1:{gcd.free_port()}/"
    hook = bodies.webhook("down.example.com", url=url, rules=rules, failurePolicy="Fail")
    policy = {
        "matchConstraints": {"resourceRules": rules, **of("denied")},
        "validations": [{"expression": "false", "message": "not today"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    made = [
        api.create(
            bodies.webhook_configuration(name, hook | of("hooked", "hooked-pod"), mutating=False)
        ),
        api.create(bodies.resource(group, "ValidatingAdmissionPolicy", name, spec=policy)),
        api.create(bodies.resource(group, "ValidatingAdmissionPolicyBinding", name, spec=binding)),
    ]
    yield
    for body in made:
        api.delete(body)


def test_a_refused_delete_counts_for_nothing_and_one_in_doubt_counts(
    api, gcd, scene, proxy, admission, monkeypatch, capsys
):
    pod, marked = (
        scene.linked(bodies.pod(name, scene.namespace), owner)
        for name, owner in (("pod", "hooked-pod"), ("marked", "marked"))
    )
    stopped = [pod, scene.config_map("hooked", "hooked"), scene.config_map("denied", "denied")]
    wait_until(lambda: all(refuses(api, body) for body in stopped), what="admission to apply")
    scene.config_map("forbidden", "nobody")
    scene.config_map("doubt", "nobody")
    proxy.on("DELETE", "/forbidden$").fail(403)
    proxy.on("DELETE", "/doubt$").fail(504)
    # A webhook that fails only when it is asked the second time, once the Pod is marked.
    api.patch(marked, {"metadata": {"finalizers": ["example.com/hold"]}})
    late = {
        "kind": "Status",
        "message": 'Internal error occurred: failed calling webhook "a.b": EOF',
    }
    proxy.on("DELETE", "/marked$").fail(500, body=late, forward=True)

    config = scene.config("ConfigMap", "Pod") | {"breaker": {"maxDeletes": 100}}
    assert gcd.run("run", "--once", config, kubeconfig=proxy.kubeconfig).returncode == 1
    scene.finalize(marked)
    api.wait_gone(marked)
    in_process(gcd, monkeypatch, capsys)
    journal = f"--journal={gcd.journal}"
    items = gcd.json("history", journal)["items"]
    assert {(item["name"], item["result"], item["restorable"]) for item in items} == {
        *((name, "refused", False) for name in ("pod", "hooked", "denied", "forbidden")),
        *((name, "unknown", True) for name in ("doubt", "marked")),
    }
    assert counted(api, gcd) == sum(item["result"] == "unknown" for item in items)
    refused = gcd.json("history", journal, "--result", "refused")["items"]
    details = {item["name"]: item["detail"] for item in refused}
    assert len(details) == 4
    assert "down.example.com" in details["hooked"] and "not today" in details["denied"]
    undone = gcd.json("restore", journal, "--policy=tenants", "--since=1h", "--dry-run")
    assert {item["name"] for item in undone["items"]} == {"doubt", "marked"}
