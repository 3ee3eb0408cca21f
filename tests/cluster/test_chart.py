"""The chart, installed by the real helm. There is no kubelet, so the test plays its part."""

import json
import re

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.deploying import ROOT, documents
from tests.support.installing import released

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


@pytest.fixture
def release(plane, new_namespace, offline_gcd):
    with released(plane, new_namespace("gcd", labels=RESTRICTED), offline_gcd) as installed:
        yield installed


def test_the_default_install_only_reads_and_its_key_lasts(api, release):
    release.install()
    pod = {"apiVersion": "v1", "kind": "Pod", **release.pod()}
    pod["metadata"] |= {"name": "trial", "namespace": release.namespace}
    api.delete(api.create(pod))  # the restricted Pod Security Standard admits it
    assert not release.get("ConfigMap", "gcd")
    assert not release.get("Lease", "gcd", "coordination.k8s.io/v1")

    daemon = release.start()
    assert daemon.stop() == 0
    assert not daemon.logs("failing")
    assert {event.verb for event in release.requests()} == {"get", "list", "watch"}
    # No chart can name the cluster's own kinds, so gcd says that it has not checked them.
    refused = [event for event in release.requests() if event.code == 403]
    assert all(".example.com/" in event.uri for event in refused)
    assert bool(refused) == bool(daemon.logs("not checked"))

    key = release.get("Secret", "gcd-journal-key")["data"]
    unused = "config=policies: [{preset: hashed-config}]"
    notes = release.install(
        "--set",
        "replicas=2,journal.s3.bucket=journal,notify.existingSecret=urls",
        "--set-literal",
        unused,
    )
    assert "--any-kind" in notes.stdout
    assert release.get("PodDisruptionBudget", "gcd", "policy/v1")
    release.helm("uninstall", "gcd")
    assert release.get("PersistentVolumeClaim", "gcd-journal")
    release.install()
    assert release.get("Secret", "gcd-journal-key")["data"] == key


def test_a_full_cascade_needs_only_the_generated_rights(
    plane, api, namespace, release, offline_gcd, kueue, unique
):
    group, tenant = f"{unique()}.example.com", unique("tenant")
    api.install_crd(group, "Tenant", namespaced=False)
    api.install_crd(group, "Widget")
    labelled = {"labels": {group: tenant}}
    owner = api.create(bodies.resource(f"{group}/v1", "Tenant", tenant))
    uses = bodies.pod_spec(claims=["data"], config_maps=["settings"], serviceAccountName="app")
    account = bodies.service_account("app", namespace, **labelled)
    role = bodies.cluster_role(tenant, **labelled)
    queues = kueue.create_queues(tenant, namespace, cpu=1)
    workload = kueue.submit("train", namespace, tenant)
    kueue.settle()
    members = [
        api.patch(queue, {"metadata": labelled})
        for queue in (queues.local_queue, queues.cluster_queue, queues.flavor)
    ]
    members += api.create_many(
        [
            bodies.resource(f"{group}/v1", "Widget", "widget", namespace, **labelled),
            bodies.deployment("app", namespace, uses, **labelled),
            bodies.config_map("settings", namespace, **labelled),
            bodies.pvc("data", namespace, **labelled),
            bodies.secret("password", namespace, stringData={"a": "b"}, **labelled),
            account,
            role,
            bodies.binding(tenant, role, account, **labelled),
        ]
    )
    user = api.create(bodies.pod("user", namespace, spec=uses))
    config = offline_gcd.folder / "gcd.yaml"
    config.write_text(
        "mode: enforce\npolicies:\n  - name: tenants\n    grace: 0s\n"
        f"    owner: {{kind: Tenant.{group}, name: {{label: {group}}}}}\n    dependents:\n"
        + "".join(f"      - kind: {kind_of(member)}\n" for member in members)
    )
    values = offline_gcd.folder / "values.yaml"
    values.write_text(
        offline_gcd.run("rbac", "-c", config, "-o", "values", kubeconfig=plane.kubeconfig).stdout
    )
    responder = plane.new_user()
    subjects = [{"kind": "User", "name": responder.name, "apiGroup": "rbac.authorization.k8s.io"}]
    release.install("-f", values, "--set-json", f"responders={json.dumps(subjects)}")
    daemon = release.start()

    api.delete(owner)
    wait_until(lambda: api.get(queues.cluster_queue)["spec"].get("stopPolicy") == "Hold")
    daemon.wait_log("wait", name="settings", reason="in-use")
    kueue.finish(workload)
    api.delete(user)
    api.wait_gone(*members)
    assert daemon.stop() == 0

    assert not [event for event in release.requests() if event.code == 403]
    assert not daemon.logs("failing")
    deleted = [event for event in release.requests() if event.verb == "delete"]
    # Kueue may change a queue just before its delete, which is then refused and sent again.
    assert len([event for event in deleted if event.code != 409]) == len(members)
    assert release.get("Lease", "gcd", "coordination.k8s.io/v1")
    records = offline_gcd.json("history", "-c", release.config, kubeconfig=False)["items"]
    assert [record["restorable"] for record in records if record["kind"] == "Secret"] == [True]

    access = plane.write_kubeconfig(token=responder.token, namespace=release.namespace)
    assert offline_gcd.run("pause", kubeconfig=access).returncode == 0
    state = release.get("ConfigMap", "gcd")["data"]
    release.install("-f", values)
    assert release.get("ConfigMap", "gcd")["data"] == state


def test_the_upgrade_in_the_notes_keeps_the_values(release):
    any_kind = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]}
    notes = release.install(
        *("--set", "image.repository=registry.example.com/gcd"),
        *("--set-json", f"rbac.clusterRules={json.dumps([any_kind])}"),
    ).stdout
    text = "mode: enforce\npolicies: [{preset: webhooks}]\n"
    (release.gcd.folder / "gcd.yaml").write_text(text)
    commands = re.findall(r"^  ((?:gcd rbac|helm) .*)", notes, re.MULTILINE)
    done = release.paste(" && ".join(commands))
    assert done.returncode == 0, done.stderr
    assert release.get("ConfigMap", "gcd-config")["data"]["config.yaml"].startswith(text)
    assert release.pod()["spec"]["containers"][0]["image"].startswith("registry.example.com/gcd:")
    values = json.loads(release.helm("get", "values", "gcd", "-o", "json").stdout)
    assert any_kind in values["rbac"]["clusterRules"]


def kind_of(body):
    return f"{body['kind']}.{body['apiVersion'].rpartition('/')[0]}".rstrip(".")


def test_the_server_accepts_the_plain_manifests(api, namespace):
    texts = [(ROOT / "config/manifests" / name).read_text() for name in ("rbac.yaml", "gcd.yaml")]
    for body in documents("\n".join(texts).replace("gcd-system", namespace)):
        path = api.path(body["apiVersion"], body["kind"], None, namespace)
        query = {"dryRun": "All", "fieldValidation": "Strict"}
        assert api.request("POST", path, body, query=query).status == 201
