"""What the tests of the daemon, the chart and the rights share."""

import json
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from gcd.sandbox import binaries, bodies
from gcd.sandbox.waiting import wait_until

ROOT = Path(__file__).parents[2]
CHART = ROOT / "config" / "chart"
ELECTED = {"instance": {"leaderElection": True}}


def documents(text):
    return [document for document in YAML(typ="safe", pure=True).load_all(text) if document]


def helm(*args, check=True):
    command = [binaries.tool("helm"), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert not (check and done.returncode), done.stderr
    return done


def caches(namespace, *kinds, **more):
    """A policy under which objects with the label `owner` follow the Service that it names."""
    return {
        "name": "caches",
        "dependents": [{"kind": k, "namespaces": [namespace]} for k in kinds or ["ConfigMap"]],
        "owner": {"kind": "Service", "name": {"label": "owner"}},
        "grace": "0s",
        "unseenGrace": "0s",
        **more,
    }


def cache(name, namespace, owner="app"):
    return bodies.config_map(name, namespace, labels={"owner": owner})


def lease(api, gcd):
    return api.get("coordination.k8s.io/v1", "Lease", gcd.name, gcd.namespace)


def another_admin(plane):
    """A name and a kubeconfig, so that the audit log tells one process from the others."""
    user = plane.new_user()
    role = bodies.cluster_role("cluster-admin")
    plane.api.create(bodies.binding(f"admin-{user.name}", role, user.name))
    wait_allowed(plane.api, user.name, "delete", "namespaces")
    return user.name, plane.write_kubeconfig(token=user.token)


def is_allowed(api, user, verb, resource, **attributes):
    review = {"spec": {"user": user, "resourceAttributes": {"verb": verb, "resource": resource}}}
    review["spec"]["resourceAttributes"] |= attributes
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return api.request("POST", path, review).json()["status"]["allowed"]


def wait_allowed(api, user, verb, resource, **attributes):
    """The authorizer learns of a new role a moment after it is stored."""
    wait_until(lambda: is_allowed(api, user, verb, resource, **attributes), what="RBAC")


def template(check=True, **values):
    flags = [f"--set-json={key}={json.dumps(value)}" for key, value in values.items()]
    return helm("template", "release", CHART, "-n", "home", *flags, check=check)


def rendered(**values):
    bodies = documents(template(**values).stdout)
    return {(body["kind"], body["metadata"]["name"]): body for body in bodies}
