"""The doctor on what makes deletes fail: admission, and a Namespace that was forced away."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.certificates import self_signed
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.processes import reserved_port
from gcd.sandbox.waiting import wait_until
from tests.support.doctor import examine, finding, paste

ADMISSION = "admissionregistration.k8s.io/v1"
ON_DELETE = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"]}
ON_DELETE |= {"resources": ["configmaps"]}
SECRET = {"apiVersion": "v1", "kind": "Secret"}


@pytest.fixture(scope="module")
def plane():
    """Its own, since these tests break admission."""
    with ControlPlane() as private:
        yield private


@pytest.fixture(scope="module")
def api(plane):
    return plane.api


def is_refused(api, body):
    return api.request("DELETE", api.path(body), {"dryRun": ["All"]}, check=False).status >= 400


def policy(api, name, kind=SECRET, param=None, rule=ON_DELETE, allows="true", **spec):
    """A policy and its binding, for the objects with the label `case: name`."""
    made = api.create(bodies.config_map(name, "default", labels={"case": name}))
    selected = {"objectSelector": {"matchLabels": {"case": name}}}
    actions = spec.pop("actions", ["Deny"])
    spec |= {"matchConstraints": {"resourceRules": [rule], **selected}, "paramKind": kind}
    spec["validations"] = [{"expression": allows}]
    api.create(bodies.resource(ADMISSION, "ValidatingAdmissionPolicy", name, spec=spec))
    bound = {"policyName": name, "validationActions": actions}
    bound["paramRef"] = param and {"parameterNotFoundAction": "Deny"} | param
    api.create(bodies.resource(ADMISSION, "ValidatingAdmissionPolicyBinding", name, spec=bound))
    return made


def webhook(api, name, **options):
    made = api.create(bodies.config_map(name, "default", labels={"case": name}))
    selected = {"objectSelector": {"matchLabels": {"case": name}}}
    options = {"rules": [ON_DELETE], "failurePolicy": "Fail", **selected, **options}
    hooks = [
        bodies.webhook("idle.example.com", ("nothing", "default")),
        bodies.webhook(f"{name}.example.com", **options),
    ]
    api.create(bodies.webhook_configuration(name, *hooks, mutating=False))
    return made


@contextmanager
def server_that_denies(folder):
    class Deny(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            review["response"] = {"uid": review["request"]["uid"], "allowed": False}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

    certificate = self_signed(folder, "denies", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Deny) as server:
        server.socket = certificate.server_context().wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}/"
        try:
            yield {"url": url, "ca": certificate.path.read_bytes(), "timeoutSeconds": 30}
        finally:
            server.shutdown()


async def test_what_refuses_deletes_is_named_and_its_fix_lets_them_through(plane, api, tmp_path):
    api.create(bodies.secret("there", "default", labels={"a": "b"}))
    gone, there = ({"name": name, "namespace": "default"} for name in ("gone", "there"))
    unserved = {"apiVersion": "gone.example.com/v1", "kind": "Limit"}
    nowhere = ("nothing", "default")
    harmless = [
        policy(api, "has-it", param=there),
        policy(api, "has-it-nearby", param={"selector": {"matchLabels": {"a": "b"}}}),
        policy(api, "allows", param=gone | {"parameterNotFoundAction": "Allow"}),
        policy(api, "fails-open", param=gone, failurePolicy="Ignore"),
        policy(api, "on-create", param=gone, rule=ON_DELETE | {"operations": ["CREATE"]}),
        webhook(api, "open-hook", service=nowhere, failurePolicy="Ignore"),
        webhook(
            api, "create-hook", service=nowhere, rules=[ON_DELETE | {"operations": ["CREATE"]}]
        ),
    ]
    with reserved_port() as closed, server_that_denies(tmp_path) as denying:
        none = {"selector": {"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}}
        cluster_kind = {"apiVersion": "v1", "kind": "Namespace"}
        refused = [
            ("parameter-missing", policy(api, "named", param=gone)),
            ("parameter-missing", policy(api, "only-warns", param=gone, actions=["Warn"])),
            ("parameter-missing", policy(api, "nearby", param={"name": "gone"})),
            ("parameter-missing", policy(api, "selected", param=none)),
            ("parameter-unusable", policy(api, "unserved", unserved, gone)),
            ("parameter-unusable", policy(api, "misplaced", cluster_kind, there)),
            ("policy-denies", policy(api, "denies", None, allows="false")),
            ("webhook-denies", webhook(api, "says-no", **denying)),
            ("webhook-unreachable", webhook(api, "no-service", service=nowhere)),
            ("webhook-failed", webhook(api, "no-answer", url=f"https://127.0.0.1:{closed}/")),
        ]
        wait_until(lambda: all(is_refused(api, body) for _, body in refused))
    wait_until(lambda: not any(is_refused(api, body) for body in harmless))

    # No controller runs here, so each Namespace is given the server's error by hand.
    for name, body in {"by-policy": refused[0][1], "by-webhook": refused[-2][1]}.items():
        error = api.request("DELETE", api.path(body), {"dryRun": ["All"]}, check=False).json()
        failure = {"type": "NamespaceDeletionContentFailure", "status": "True"}
        api.delete(stuck := api.create(bodies.namespace(name)))
        api.patch_status(stuck, {"conditions": [failure | {"message": error["message"]}]})

    report = await examine(plane.kubeconfig)
    found = {each.name: each for each in report.findings if each.check == "admission"}
    assert finding(report, "terminating", "by-policy").fix == found["named"].fix
    assert finding(report, "terminating", "by-webhook").fix == found["no-service"].fix
    assert {name: each.reason for name, each in found.items()} == {
        body["metadata"]["name"]: reason for reason, body in refused
    }
    assert "Secret/default/gone" in found["named"].message
    for each in found.values():
        done = paste(each.fix, tmp_path)
        assert done.returncode == 0, done.stderr
    wait_until(lambda: not any(is_refused(api, body) for _, body in refused))
    assert not [f for f in (await examine(plane.kubeconfig)).findings if f.check == "admission"]


async def test_an_object_left_in_a_namespace_that_was_forced_away(plane, api, tmp_path):
    forced = api.create(bodies.namespace("forced"))
    left = api.create(bodies.config_map("left", "forced", finalizers=["example.com/x"]))
    api.delete(forced)
    api.request("PUT", f"{api.path(forced)}/finalize", api.get(forced) | {"spec": {}})
    api.wait_gone(forced)

    found = finding(await examine(plane.kubeconfig), "no-namespace", "left")
    assert finding(await examine(plane.kubeconfig, namespace="forced"), "no-namespace", "left")
    assert paste(found.fix, tmp_path).returncode == 0
    api.patch(left, {"metadata": {"finalizers": None}})
    assert not [f for f in (await examine(plane.kubeconfig)).findings if f.name == "left"]
