"""The admission policy that keeps a label editor from deleting through gcd."""

import json

import pytest

from gcd.core.model.keys import APP_NAME, QUEUE_HOLD, VELERO_RESTORE
from gcd.core.model.stamps import PROOFS
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.deploying import CHART, documents, helm, wait_allowed

LINKED = {"gcd/owner-kind": "Secret", "gcd/owner-name": "app", "gcd/owner-namespace": "home"}
HELM_KEEP = "helm.sh/resource-policy"
EARLY, LATE = "2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"
MARKED = {"gcd/orphaned-since": EARLY}
REFRESHED = "k8s-ttl-controller.twin.sh/refreshed-at"


def annotation(key, was, now, *, guarded):
    before = {"annotations": {key: was}} if was else {}
    return before, {"annotations": {key: now}}, key if guarded else None


@pytest.fixture(scope="module")
def guarded(plane, api, unique):
    """A guarded namespace, and a way to patch metadata in it as an editor or as a deleter."""
    namespace = unique("guarded")
    home = api.create(bodies.namespace(namespace))
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    values = {
        "enabled": True,
        "linkKeys": ["example.com/tenant", REFRESHED],
        "namespaceSelector": selector,
    }
    flags = ("-s", "templates/admission.yaml", "--set-json", f"admission={json.dumps(values)}")
    policy = documents(helm("template", "gcd", CHART, "-n", f"{namespace}-home", *flags).stdout)
    for who, verbs in (("editor", ["patch"]), ("deleter", ["patch", "delete"])):
        rule = bodies.rule([""], ["configmaps", "namespaces", "pods/status"], verbs)
        role = api.create(bodies.role(who, namespace, rules=[rule]))
        api.create(bodies.binding(who, role, who))
        wait_allowed(api, who, "patch", "configmaps", namespace=namespace)

    def patch(who, body, metadata, subresource=""):
        headers = {"Impersonate-User": who, "Content-Type": "application/merge-patch+json"}
        path, query = api.path(body) + subresource, {"dryRun": "All"}
        change = {"metadata": metadata}
        return api.request("PATCH", path, change, query=query, headers=headers, check=False)

    installed = [api.create(body) for body in policy]
    trial = api.create(bodies.config_map("trial", namespace))
    wait_until(lambda: patch("editor", trial, {"labels": LINKED}).status == 403, what="the policy")
    yield home, patch
    for body in installed:
        api.delete(body)


@pytest.mark.parametrize(
    ("before", "change", "key"),
    [
        ({}, {"labels": LINKED}, "gcd/owner-kind"),
        ({}, {"labels": {"example.com/tenant": "gone"}}, "example.com/tenant"),
        ({}, {"annotations": MARKED}, "gcd/orphaned-since"),
        ({"labels": LINKED}, {"labels": {"gcd/owner-name": "gone"}}, "gcd/owner-name"),
        ({"labels": LINKED}, {"annotations": {"gcd/owner-name": "gone"}}, "gcd/owner-name"),
        ({"labels": LINKED}, {"labels": {"gcd/owner-namespace": None}}, "gcd/owner-namespace"),
        ({"labels": {"gcd/keep": "true"}}, {"labels": None}, "gcd/keep"),
        ({"annotations": {"gcd/keep": "true"}}, {"annotations": {"gcd/keep": "false"}}, "gcd/keep"),
        ({"annotations": {HELM_KEEP: "keep"}}, {"annotations": None}, HELM_KEEP),
        ({"labels": {VELERO_RESTORE: "monday"}}, {"labels": None}, VELERO_RESTORE),
        ({"labels": {APP_NAME: "gcd"}}, {"labels": {APP_NAME: "web"}}, APP_NAME),
        ({}, {"annotations": {QUEUE_HOLD: "{}"}}, QUEUE_HOLD),
        ({}, {"annotations": {"gcd/was-serving": "216f941d"}}, "gcd/was-serving"),
        ({"labels": {APP_NAME: "web"}}, {"labels": {APP_NAME: "shop"}}, None),
        ({"labels": LINKED}, {"labels": {"color": "blue"}}, None),
        ({}, {"annotations": {"note": "hello"}}, None),
        ({"labels": LINKED}, {"labels": {"gcd/keep": "true"}}, None),
        ({"annotations": MARKED}, {"annotations": None}, None),
        ({}, {"labels": {"gcd/ttl": "1s"}}, "gcd/ttl"),
        ({}, {"labels": {"cleanup.kyverno.io/ttl": "1s"}}, "cleanup.kyverno.io/ttl"),
        annotation("janitor/ttl", "7d", "1s", guarded=True),
        annotation("janitor/ttl", "7d", None, guarded=False),
        annotation("janitor/ttl", "Forever", None, guarded=True),
        annotation("gcd/expires", LATE, EARLY, guarded=True),
        annotation("gcd/expires", EARLY, LATE, guarded=False),
        annotation(REFRESHED, EARLY, None, guarded=True),
        annotation(REFRESHED, EARLY, LATE, guarded=False),
        annotation("gcd/keep-until", None, EARLY, guarded=False),
        annotation("gcd/keep-until", EARLY, LATE, guarded=False),
        annotation("gcd/keep-until", LATE, EARLY, guarded=True),
        annotation("gcd/keep-until", EARLY, "2026-01-01T01:00:00+12:00", guarded=True),
        annotation("gcd/keep-until", LATE, None, guarded=True),
        annotation("gcd/unused-since", LATE, EARLY, guarded=True),
        annotation("gcd/delete-after", LATE, EARLY, guarded=True),
        annotation("gcd/delete-after", LATE, None, guarded=False),
        *(annotation(key, None, "v1:gcd:a:b:1", guarded=True) for key in PROOFS),
    ],
)
def test_a_change_that_could_delete_needs_that_right(api, unique, guarded, before, change, key):
    home, patch = guarded
    body = api.create(bodies.config_map(unique(), home["metadata"]["name"], **before))
    answer = patch("editor", body, change)
    assert answer.status == (403 if key else 200), answer.data
    if key:
        assert f"this change to {key} could make gcd delete" in answer.json()["message"]
    assert patch("deleter", body, change).status == 200


def test_a_status_and_a_namespace_are_guarded_too(api, guarded):
    home, patch = guarded
    pod = api.create(bodies.pod("pod", home["metadata"]["name"]))
    for body, subresource in ((pod, "/status"), (home, "")):
        assert patch("editor", body, {"labels": {"color": "blue"}}, subresource).status == 200
        assert patch("editor", body, {"labels": LINKED}, subresource).status == 403
    assert patch("deleter", home, {"labels": LINKED}).status == 200


def test_a_cluster_scoped_object_is_guarded(api, unique, guarded):
    home, patch = guarded
    volume = api.create(bodies.pv(unique()))
    for who, verbs in (("editor", ["patch"]), ("deleter", ["patch", "delete"])):
        rule = bodies.rule([""], ["persistentvolumes"], verbs)
        role = api.create(bodies.cluster_role(unique(), rules=[rule]))
        api.create(bodies.binding(unique(), role, who))
        wait_allowed(api, who, "patch", "persistentvolumes")
    assert patch("editor", volume, {"labels": LINKED}).status == 403
    assert patch("deleter", volume, {"labels": LINKED}).status == 200

    hold = {"annotations": {"gcd/data-hold": "{}"}}
    assert patch("editor", volume, hold).status == 403
    # gcd may not delete a volume. It is known by its right to its own state.
    own = api.create(bodies.namespace(f"{home['metadata']['name']}-home"))["metadata"]["name"]
    role = api.create(
        bodies.role("state", own, rules=[bodies.rule([""], ["configmaps"], ["patch"])])
    )
    api.create(bodies.binding("state", role, "editor"))
    wait_until(lambda: patch("editor", volume, hold).status == 200, what="the right to hold data")
    assert patch("editor", volume, hold | {"labels": LINKED}).status == 403
    api.delete(volume)
