"""What must outlive a release of the real helm, beside the real collector and controllers."""

import json
from contextlib import closing

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.waiting import wait_until
from tests.support.daemon import Gcd
from tests.support.fields import at, overlay
from tests.support.helm import Helm, charted_deployment, kubectl, pods_of, set_ready
from tests.support.scene import GROUP, Scene, identity, install_kinds, listed

HERE, ELSEWHERE = "apps", "elsewhere"
PRESET = {"preset": "helm", "grace": "0s"}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as own:
        install_kinds(own.api)
        own.api.create_many(map(bodies.namespace, (HERE, ELSEWHERE)))
        controllers = ("deployment", "replicaset", "clusterrole-aggregation")
        own.start_controller_manager(garbage_collector=True, controllers=controllers)
        yield own


@pytest.fixture(scope="module")
def api(plane):
    return plane.api


@pytest.fixture(scope="module")
def helm(plane, tmp_path_factory):
    return Helm(plane, tmp_path_factory.mktemp("helm"))


@pytest.fixture(scope="module")
def running(plane, tmp_path_factory):
    """One daemon for all but the namespaces of tests that run their own."""
    with closing(Gcd(tmp_path_factory.mktemp("gcd"), plane.kubeconfig, "shared")) as gcd:
        gcd.start({"policies": [PRESET | {"unseenGrace": "0s", "excludeNamespaces": ["test-*"]}]})
        yield gcd


@pytest.fixture
def scene(api, unique):
    return Scene(api, HERE, unique)


def catch_up(api, helm, release):
    """Have gcd collect a lost release, which shows that it has judged what came before."""
    idle = bodies.deployment(release, HERE, spec={"replicas": 0}) | {"kind": "ReplicaSet"}
    marker = idle, bodies.config_map(release, HERE), bodies.secret(release, HERE)
    helm.install(release, HERE, *marker)
    helm.lose(release, HERE)
    api.wait_gone(*marker)


def ingress(name, field):
    backend = at("spec.defaultBackend.service", {"name": "none", "port": {"number": 80}})
    body = bodies.resource("networking.k8s.io/v1", "Ingress", name, HERE)
    return overlay(body, backend, at(field, name))


def widget(name, **extra):
    return bodies.resource(f"{GROUP}/v1", "Widget", name, HERE, **extra)


def bound_to_a_group(name):
    binding = bodies.binding(name, bodies.cluster_role(name), "developers")
    return overlay(binding, at("subjects[].kind", "Group"))


def aggregator(name):
    rule = {"clusterRoleSelectors": [{"matchLabels": {"part-of": name}}]}
    whole = bodies.cluster_role(f"{name}-all", aggregationRule=rule)
    return [whole, bound_to_a_group(f"{name}-all")]


def with_argument(name):
    spec = overlay(
        bodies.pod_spec(), at("containers[].args[]", f"--default-ssl-certificate={HERE}/{name}")
    )
    return bodies.deployment(name, ELSEWHERE, spec)


def secret(name):
    return bodies.secret(name, HERE)


def service(name):
    return bodies.service(name, HERE)


def priority_class(name):
    return bodies.resource("scheduling.k8s.io/v1", "PriorityClass", name, value=1)


def cluster_role(name):
    """The bootstrap role `view` aggregates it, and so its twin too."""
    labels = {"part-of": name, f"{bodies.RBAC}/aggregate-to-view": "true"}
    return bodies.cluster_role(name, labels=labels)


USES = {
    "an Ingress's certificate": (secret, lambda name: [ingress(name, "spec.tls[].secretName")]),
    "an Ingress's backend": (service, lambda n: [ingress(n, "spec.defaultBackend.service.name")]),
    "a webhook's Service": (
        service,
        lambda n: [bodies.webhook_configuration(n, bodies.webhook("a.example.com", (n, HERE)))],
    ),
    "a Deployment's PriorityClass": (
        priority_class,
        lambda name: [bodies.deployment(name, HERE, bodies.pod_spec(priorityClassName=name))],
    ),
    "a ClusterRole that is bound to a Group": (cluster_role, lambda n: [bound_to_a_group(n)]),
    "a ClusterRole that a bound one aggregates": (cluster_role, aggregator),
    "a custom resource's Secret": (
        secret,
        lambda n: [widget(f"{n}-user", **at("spec.tls.secretName", n))],
    ),
    "a Secret in an argument elsewhere": (secret, lambda name: [with_argument(name)]),
}


@pytest.mark.parametrize("use", USES)
def test_a_lost_release_leaves(api, helm, running, scene, unique, use):
    name, (build, users_of) = unique("app"), USES[use]
    users = api.create_many([*users_of(name), widget(f"{name}-observer")])
    api.patch_status(users[-1], {"secretName": f"{name}-twin"})
    used, twin = helm.install(name, HERE, build(name), build(f"{name}-twin"))
    helm.lose(name, HERE)
    api.wait_gone(twin)
    catch_up(api, helm, unique("marker"))
    assert scene.untouched(used)
    api.delete(users[0])
    api.wait_gone(used)


def test_an_app_survives_an_uninstall_that_orphans_it(api, helm, running, scene, unique):
    name = unique("app")
    [deployment] = helm.install(name, HERE, charted_deployment(name, HERE, name))
    pods = pods_of(api, deployment)  # none is Ready, so nothing but their marks' author saves them
    [replica_set] = api.list("apps/v1", "ReplicaSet", HERE, selector=f"app={name}")
    assert replica_set["metadata"]["annotations"]["meta.helm.sh/release-name"] == name
    helm.run(HERE, "uninstall", name, "--cascade", "orphan")
    api.wait_gone(deployment)
    catch_up(api, helm, unique("marker"))
    assert scene.untouched(replica_set, *pods)
    assert listed(running.plan())[identity(replica_set)]["reason"] == "copied-marks"


def test_copies_outlive_the_release_that_they_copied(plane, api, helm, running, scene, unique):
    def copied_by_hand(*flags):
        body = json.loads(kubectl(plane, HERE, "get", "configmap", name, "-o", "json", *flags))
        copy = overlay(body, {"metadata": {"name": unique("copy"), "resourceVersion": None}})
        kubectl(plane, HERE, "create", "--validate=false", "-f", "-", text=json.dumps(copy))
        return copy

    name = unique("app")
    helm.install(name, HERE, bodies.config_map(name, HERE, data={"a": "b"}))
    copies = [copied_by_hand(), copied_by_hand("--show-managed-fields")]
    marks = {key: copies[0]["metadata"][key] for key in ("labels", "annotations")}
    target = bodies.secret(unique("synced"), HERE, **marks)
    copies.append(api.create(target, manager="externalsecrets.external-secrets.io/app"))
    helm.run(HERE, "uninstall", name)
    catch_up(api, helm, unique("marker"))
    assert scene.untouched(*copies)
    plan = listed(running.plan())
    assert {plan[identity(copy)]["reason"] for copy in copies} == {"copied-marks"}


def serving_release(api, helm, name, namespace, *workloads):
    """Its Deployments come first, and nothing uses the rest."""
    deployments = [charted_deployment(f"{name}-{each}", namespace, name) for each in workloads]
    others = (make(name, namespace) for make in (bodies.service, bodies.config_map, bodies.secret))
    objects = helm.install(name, namespace, *deployments, *others)
    for deployment in deployments:
        set_ready(api, deployment)
    return objects


def test_a_release_with_a_ready_pod_is_held_whole(api, helm, running, scene, unique):
    name = unique("app")
    release = serving_release(api, helm, name, HERE, "web")
    helm.lose(name, HERE)
    catch_up(api, helm, unique("marker"))
    assert scene.untouched(*release)
    plan = listed(running.plan())
    assert {plan[identity(body)]["reason"] for body in release} == {"still-serving"}


def test_the_hold_lasts_until_approval_or_the_end_of_every_workload_that_served(
    api, helm, gcd, namespace, scene
):
    def held(daemon):
        lines = daemon.get("/metrics").data.decode().splitlines()
        holds = (x for x in lines if x.startswith("gcd_verdicts{") and "still-serving" in x)
        return sum(float(line.split()[-1]) for line in holds)

    approved = serving_release(api, helm, "approved", namespace, "web")
    first, second, *rest = ended = serving_release(api, helm, "ended", namespace, "a", "b")
    workloads = approved[0], first, second
    config = gcd.config({"policies": [PRESET | {"namespaces": [namespace]}]})
    daemon = gcd.start(config)
    for release in ("approved", "ended"):
        helm.lose(release, namespace)
    wait_until(lambda: all("gcd/was-serving" in scene.annotations(w) for w in workloads))
    # The other members' waits are noted in the state, a moment later.
    state = bodies.config_map(gcd.name, gcd.namespace)
    wait_until(
        lambda: (api.get(state) or {}).get("data", {}).get("state.json", "").count('"seen"') == 2
    )

    for workload in workloads:
        set_ready(api, workload, ready=False)
    daemon.kill()
    api.delete(first)
    daemon = gcd.start(config)
    wait_until(lambda: held(daemon) == len([*approved, second, *rest]), what="the hold")
    assert scene.untouched(*approved, second, *rest)

    api.delete(second)
    api.wait_gone(*ended)
    assert scene.untouched(*approved)
    done = gcd.run("approve", "helm", "--yes")
    assert done.returncode == 0, done.stderr
    api.wait_gone(*approved)
