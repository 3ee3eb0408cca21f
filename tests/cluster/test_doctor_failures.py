"""The doctor on a clean cluster, and on one that is broken in the known ways."""

import pytest

from gcd.sandbox import bodies, kueue_bodies
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.kueue import Kueue
from gcd.sandbox.waiting import wait_until
from gcd.sandbox.webhook_server import add_endpoint, server_with_no_paths
from tests.support.doctor import examine, finding, paste
from tests.support.proxy import Proxy


@pytest.fixture(scope="module")
def plane():
    """Its own, since these tests break discovery and admission."""
    with ControlPlane(audit=True) as private:
        yield private


@pytest.fixture(scope="module")
def api(plane):
    return plane.api


def break_conversion(api, group, service_namespace):
    definition = api.install_crd(group, "NodePool", False, versions=["v1beta1", "v1"])
    api.create(bodies.resource(f"{group}/v1beta1", "NodePool", "default"))
    service = {"name": group.partition(".")[0], "namespace": service_namespace}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}}
    api.patch(definition, {"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})
    path = f"/apis/{group}/v1/nodepools"
    wait_until(lambda: api.request("GET", path, query={"limit": 1}, check=False).status == 500)
    return definition


async def test_an_old_cluster_from_clean_to_stalled(private_plane, offline_gcd):
    old = private_plane("1.31")
    api = old.api
    old.start_controller_manager(garbage_collector=True)
    offline_gcd.kubeconfig = old.kubeconfig
    clean = offline_gcd.json("doctor", "--exit-code")
    assert (clean["items"], clean["skipped"]) == ([], [])
    assert clean["scanned"]["objects"] > 100

    owner = api.create(bodies.config_map("runners", "default"))
    api.wait_gone(api.create(bodies.config_map("listener", "kube-public", owners=[owner])))
    wait_until(lambda: api.list("v1", "Event", field_selector="reason=OwnerRefInvalidNamespace"))
    old.stop_controller_manager()
    break_conversion(api, "karpenter.example.com", "kube-system")
    pod = api.create(bodies.pod("job", "default"))
    api.create(bodies.pvc("job-scratch", "default", owners=[pod]))
    api.delete(pod)

    report = await examine(old.kubeconfig)
    assert len(report.findings) == 3
    deleted = finding(report, "impossible-owner", "listener")
    assert deleted.reason == "deleted-for-cross-namespace-owner"
    assert "ConfigMap/default/runners was in another namespace" in deleted.message
    stall = finding(report, "conversion", "nodepools.karpenter.example.com").message
    assert "Service kube-system/karpenter does not exist" in stall
    assert "This stops the built-in collector for every kind" in stall
    assert "ephemeral-volumes" in finding(report, "orphan", "job-scratch").message


async def test_a_failing_conversion_and_its_fixes(plane, api, unique, tmp_path):
    group = f"{unique('pools')}.example.com"
    definition = break_conversion(api, group, "kube-system")
    name = definition["metadata"]["name"]
    found = finding(await examine(plane.kubeconfig), "conversion", name)
    assert "Listing NodePool fails at v1," in found.message
    assert "goes on with other kinds" in found.message

    assert paste(found.fix, tmp_path).returncode == 0
    assert [v["served"] for v in api.get(definition)["spec"]["versions"]] == [True, False]
    api.patch(definition, [{"op": "replace", "path": "/spec/conversion", "value": None}])


async def test_a_conversion_webhook_in_the_wrong_namespace(plane, api, unique, tmp_path):
    service = unique("empty")
    api.create(bodies.service(service, "default"))
    client = {"service": {"name": service, "namespace": "kube-system"}}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": client}
    spec = {"conversion": {"strategy": "Webhook", "webhook": webhook}}
    definition = api.install_crd(f"{service}.example.com", "Pool", versions=["v1", "v2"], spec=spec)
    report = await examine(plane.kubeconfig)
    found = finding(report, "conversion", definition["metadata"]["name"])
    assert (found.severity, found.reason) == ("warning", "conversion-webhook-down")

    assert paste(found.fix, tmp_path).returncode == 0
    client = api.get(definition)["spec"]["conversion"]["webhook"]["clientConfig"]
    assert client["service"]["namespace"] == "default"


async def test_a_dead_api_service_and_the_namespace_that_it_holds(plane, api, tmp_path):
    spec = {
        "group": "dead.example.com",
        "version": "v1",
        "groupPriorityMinimum": 100,
        "versionPriority": 1,
        "insecureSkipTLSVerify": True,
        "service": {"name": "gone", "namespace": "default"},
    }
    name = "v1.dead.example.com"
    dead = api.create(bodies.resource("apiregistration.k8s.io/v1", "APIService", name, spec=spec))
    wait_until(lambda: api.get(dead)["status"].get("conditions"))
    namespace = api.create(bodies.namespace("leaving"))
    api.delete(namespace)
    failure = {"type": "NamespaceDeletionDiscoveryFailure", "status": "True", "message": "stale"}
    api.patch_status(namespace, {"conditions": [failure]})

    report = await examine(plane.kubeconfig)
    stuck = finding(report, "terminating", "leaving")
    assert f"stale. APIService/{name} holds it" in stuck.message
    assert "finalize" not in stuck.fix
    found = finding(report, "api-service", name)
    assert "ServiceNotFound" in found.message
    alone = finding(await examine(plane.kubeconfig, namespace="leaving"), "terminating", "leaving")
    assert stuck.fix == alone.fix == found.fix
    assert paste(found.fix, tmp_path).returncode == 0
    assert not api.exists(dead)
    (backup,) = tmp_path.glob("apiservices-*.yaml")
    assert paste(found.fix, tmp_path).returncode != 0
    assert name in backup.read_text()


async def test_webhooks_with_no_server(plane, api):
    add_endpoint(api, api.create(bodies.service("healthy", "default")))
    api.create(bodies.service("idle", "default"))
    hooks = {
        "to-healthy": {"service": ("healthy", "default")},
        "to-idle": {"service": ("idle", "default"), "failurePolicy": "Fail"},
        "to-nothing": {"service": ("nothing", "default")},
        "to-nonsense": {"service": ("a/b; $(x)", "..")},
        "to-other-port": {"service": ("healthy", "default"), "port": 8443},
    }
    for name, options in hooks.items():
        api.create(bodies.webhook_configuration(name, bodies.webhook("a.example.com", **options)))

    report = await examine(plane.kubeconfig)
    assert {f.name: (f.severity, f.reason) for f in report.findings if f.name in hooks} == {
        "to-idle": ("error", "no-endpoints"),
        "to-nothing": ("warning", "service-missing"),
        "to-nonsense": ("warning", "service-missing"),
        "to-other-port": ("warning", "port-missing"),
    }


@pytest.mark.parametrize("policy", ["Ignore", "Fail"])
async def test_a_webhook_with_a_wrong_path(plane, api, unique, tmp_path, policy):
    name = unique("plugin")
    with server_with_no_paths(api, name, "default", tmp_path) as (port, ca, calls):
        hook = bodies.webhook(
            f"{name}.example.com",
            (name, "default"),
            path="/pods-sgx",
            port=port,
            ca=ca,
            resources=["pods"],
            failurePolicy=policy,
            objectSelector={"matchLabels": {"hook": name}},
            timeoutSeconds=30,
        )
        api.create(bodies.webhook_configuration(name, hook, mutating=policy == "Ignore"))

        def create_pod(*_):
            pod = bodies.pod(unique("pod"), "default", labels={"hook": name})
            api.request("POST", "/api/v1/namespaces/default/pods", pod, check=False)
            return calls

        wait_until(create_pod)
        before = len(calls)
        quiet = finding(await examine(plane.kubeconfig), "webhook-path", name)
        assert len(calls) == before
        with Proxy(plane) as proxy:
            proxy.on("GET", "^/metrics$").before(create_pod)
            rising = finding(await examine(proxy.kubeconfig), "webhook-path", name)

    assert (quiet.reason, rising.reason) == ("answered-404", "answers-404")
    assert "did not rise" in quiet.message
    assert "still rising, by 1 " in rising.message
    assert f"path /pods-sgx of Service default/{name}" in rising.message


async def test_a_cascade_into_a_busy_queue(plane, api, tmp_path):
    owner = api.create(bodies.cluster_role("queue-config"))
    with Kueue(api) as kueue:
        queues = {}
        for name in ("saved", "lost"):
            api.create(kueue_bodies.resource_flavor(name))
            queues[name] = api.create(kueue_bodies.cluster_queue(name, [name], owners=[owner]))
            api.create(kueue_bodies.local_queue(name, "default", name, owners=[queues[name]]))
            kueue.submit(name, "default", name)
        kueue.settle()
        api.delete(queues["lost"])

        report = await examine(plane.kubeconfig, stuck_after=3600)
        (cascade,) = [each for each in report.findings if each.check == "queue-cascade"]
        assert (cascade.kind, cascade.name, cascade.severity) == ("ClusterQueue", "saved", "error")
        assert "ClusterRole/queue-config" in cascade.message
        assert "1 Workload holding quota" in finding(report, "terminating", "lost").message

        assert paste(cascade.fix, tmp_path).returncode == 0
        metadata = api.get(queues["saved"])["metadata"]
        assert "ownerReferences" not in metadata
        assert metadata["labels"]["gcd/owner-name"] == "queue-config"


async def test_copied_argo_labels(plane, api, tmp_path):
    api.install_crd("argoproj.io", "Application", status=False)
    api.install_crd("actions.github.com", "AutoscalingListener")
    tracked = {"app.kubernetes.io/instance": "runners"}
    extra = [
        {"kind": "ConfigMap", "namespace": "default", "name": name, "requiresPruning": True}
        for name in ("copied", "left-git", "left-git-too")
    ]
    application = ("argoproj.io/v1", "Application", "runners", "default")
    api.create(bodies.resource(*application, status={"resources": extra}))
    listener = ("actions.github.com/v1", "AutoscalingListener")
    api.create(bodies.resource(*listener, "tracked", "default", labels=tracked))
    only_helm = {"app.kubernetes.io/instance": "a-release"}
    api.create(bodies.resource(*listener, "only-helm", "default", labels=only_helm))
    api.create(bodies.config_map("copied", "default", labels=tracked))
    api.create(bodies.config_map("in-git", "default", labels=tracked))
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
    api.create(bodies.config_map("left-git", "default", labels=tracked, annotations=applied))
    api.request(
        "POST",
        "/api/v1/namespaces/default/configmaps",
        bodies.config_map("left-git-too", "default", labels=tracked),
        query={"fieldManager": "argocd-controller"},
    )

    report = await examine(plane.kubeconfig)
    assert {f.name for f in report.findings if f.check == "copied-label"} == {"tracked", "copied"}
    assert "excludeLabelPropagationPrefixes" in finding(report, "copied-label", "tracked").message

    spec = {"source": {"helm": {"values": "token: s3cret"}}}
    arc = api.create(bodies.resource(*application[:2], "arc", "default", spec=spec))
    part = {"app.kubernetes.io/part-of": "gha-rs-controller", "app.kubernetes.io/instance": "arc"}
    api.create(bodies.deployment("arc", "default", labels=part))
    fix = finding(await examine(plane.kubeconfig), "copied-label", "tracked").fix
    assert "s3cret" not in fix and paste(fix, tmp_path).returncode == 0
    excluded = {"name": "flags.excludeLabelPropagationPrefixes[0]", "value": next(iter(tracked))}
    assert api.get(arc)["spec"]["source"]["helm"] == {
        "values": "token: s3cret",
        "parameters": [excluded],
    }
    assert "labels" not in api.get(*listener, "tracked", "default")["metadata"]

    method = {"application.resourceTrackingMethod": "annotation"}
    api.create(bodies.config_map("argocd-cm", "default", data=method))
    assert not [f for f in (await examine(plane.kubeconfig)).findings if f.check == "copied-label"]


async def test_released_volumes(plane, api, tmp_path):
    claim = {"claimRef": {"namespace": "default", "name": "data", "uid": "gone"}}
    for name, reclaim, phase in [
        ("retained", "Retain", "Released"),
        ("leaked", "Delete", "Released"),
        ("bound", "Delete", "Bound"),
    ]:
        api.patch_status(
            api.create(bodies.pv(name, f"vol-{name}", reclaim, spec=claim)), {"phase": phase}
        )

    report = await examine(plane.kubeconfig)
    found = {f.name: f.reason for f in report.findings if f.check == "released-volume"}
    assert found == {"retained": "retained", "leaked": "not-reclaimed"}
    assert "vol-leaked" in finding(report, "released-volume", "leaked").message
    patient = await examine(plane.kubeconfig, stuck_after=3600)
    assert [f.name for f in patient.findings if f.check == "released-volume"] == ["retained"]
    assert paste(finding(report, "released-volume", "leaked").fix, tmp_path).returncode == 0


async def test_hostile_names_stay_text(plane, api, offline_gcd, tmp_path):
    name = "-x '$(touch pwned)' `touch pwned` [red]\x1b[2J\n!é"
    pod = api.create(bodies.pod("webhook-abc", "default"))
    role = api.create(bodies.cluster_role(name, owners=[pod]))
    api.create(bodies.webhook_configuration("flyte-pod-webhook", owners=[pod]))
    api.delete(pod)
    offline_gcd.kubeconfig = plane.kubeconfig
    mark = plane.audit.mark()

    shown = offline_gcd.run("doctor", "--limit=0", "--interval=0").stdout
    assert "[red]\\x1b[2J\\n" in shown
    assert all(line.isprintable() for line in shown.split("\n"))
    assert plane.audit.writes(mark, user="admin") == []

    report = await examine(plane.kubeconfig)
    flyte = finding(report, "impossible-owner", "flyte-pod-webhook")
    assert (flyte.severity, flyte.reason) == ("error", "namespaced-owner")
    assert "flyte" in flyte.message
    fix = finding(report, "impossible-owner", name).fix
    assert f"fix: {fix}\n" in shown
    assert paste(fix, tmp_path).returncode == 0
    assert "ownerReferences" not in api.get(role)["metadata"]
    assert not (tmp_path / "pwned").exists()
