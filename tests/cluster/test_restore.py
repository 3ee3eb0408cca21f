"""`gcd restore` against the real API server, from journals that the tests write."""

import time
from uuid import uuid4

import pytest

from gcd.cli.commands.restore import restore as restore_in_process
from gcd.core.model.refs import Ref, Selection
from gcd.inspect.shell import Shell
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.core import ref_of
from tests.support.records import record_of, write_journal
from tests.support.restoring import KEEP, restore, results


@pytest.fixture
def collect(api, gcd):
    """Journal and delete objects as the daemon would."""

    def run(*objects, **fields):
        write_journal(gcd.journal, [record_of(api.get(body), **fields) for body in objects])
        for body in objects:
            api.delete(body)
        api.wait_gone(*objects)

    gcd.config()
    return run


def test_objects_that_the_server_would_refuse_as_they_were_come_back(api, gcd, namespace, collect):
    def node_port(name, **port):
        return bodies.service(
            name, namespace, spec={"type": "NodePort", "ports": [{"port": 1, **port}]}
        )

    job, finished, headless, fixed, crowded, pod = made = [
        api.create(body)
        for body in (
            bodies.job("job", namespace),
            bodies.job("finished", namespace),
            bodies.service("headless", namespace, spec={"clusterIP": "None"}),
            node_port("fixed"),
            node_port("crowded"),
            bodies.pod("pod", namespace, spec={"nodeName": "gone"}),
        )
    ]
    failed = [{"type": name, "status": "True"} for name in ("FailureTarget", "Failed")]
    api.patch_status(finished, {"startTime": "2020-01-01T00:00:00Z", "conditions": failed})
    api.patch_status(pod, {"phase": "Succeeded"})
    collect(*made)
    squatter = node_port("squatter", nodePort=crowded["spec"]["ports"][0]["nodePort"])
    squatter["spec"]["clusterIP"] = fixed["spec"]["clusterIP"]
    api.create(squatter)

    items = restore(gcd, "--owner", "tenant/acme")
    assert list(results(items).values()) == ["restored"] * 6
    assert not api.get(job)["spec"]["suspend"] and api.get(finished)["spec"]["suspend"]
    assert api.get(job)["spec"]["selector"] != job["spec"]["selector"]
    assert api.get(headless)["spec"] == headless["spec"]
    assert api.get(fixed)["spec"]["ports"] == fixed["spec"]["ports"]
    assert "new node ports" in items["crowded"]["message"]
    assert api.get(pod)["spec"]["schedulingGates"] and "nodeName" not in api.get(pod)["spec"]


def test_a_claim_binds_to_its_restored_volume_or_says_that_its_data_is_gone(
    api, gcd, namespace, unique, collect
):
    def is_bound(claim):
        # A change wakes the binder, which would otherwise try again only after 15 s.
        api.patch(claim, {"metadata": {"labels": {"nudge": unique()}}})
        time.sleep(0.2)  # or each nudge would make the binder's own write conflict
        return api.get(claim)["status"]["phase"] == "Bound"

    def bound(name):
        volume = api.create(bodies.pv(unique("pv")))
        claim = api.create(bodies.pvc(name, namespace, volume["metadata"]["name"]))
        wait_until(lambda: is_bound(claim))
        return claim, volume

    (kept, kept_volume), (lost, lost_volume) = bound("kept"), bound("lost")
    collect(kept, lost)
    collect(kept_volume, stage=5)
    api.delete(lost_volume)
    api.wait_gone(lost_volume)

    items = restore(gcd, "--owner", "tenant/acme")
    assert "without its data" in items["lost"]["message"]
    assert "volumeName" not in api.get(lost)["spec"]
    wait_until(lambda: is_bound(kept))
    assert api.get(kept)["spec"]["volumeName"] == kept_volume["metadata"]["name"]
    api.delete(lost)  # or it could take another test's volume


def test_an_instance_follows_its_crd_in_its_own_version_with_its_references(
    api, gcd, plane, namespace, unique, collect
):
    group = f"{unique()}.example.com"
    crd = api.install_crd(group, "Widget", versions=["v1", "v2"])
    alive, gone = (api.create(bodies.secret(name, namespace)) for name in ("alive", "gone"))
    widget = api.create(bodies.resource(f"{group}/v1", "Widget", "w", namespace, spec={"a": 1}))
    child = api.create(bodies.config_map("child", namespace, owners=[widget, alive, gone]))
    collect(widget, stage=2)
    collect(child, owner=ref_of(widget))
    collect(crd, stage=6)
    api.delete(gone)

    since = plane.audit.mark()
    planned = restore(gcd, "--owner", "tenant/acme", "--dry-run")
    assert list(results(planned).items()) == [
        (name, "would-restore") for name in (crd["metadata"]["name"], "w", "child")
    ]
    assert not plane.audit.writes(since, user="admin")

    assert list(restore(gcd, "--owner", "tenant/acme")) == list(planned)
    assert api.get(widget)["spec"] == {"a": 1}
    references = [bodies.owner_reference(owner) for owner in (api.get(widget), alive)]
    assert api.get(child)["metadata"]["ownerReferences"] == references


def test_a_live_object_is_never_overwritten_and_a_failure_stops_nothing(
    api, gcd, namespace, collect
):
    taken, free, leaving = (
        api.create(bodies.config_map(name, namespace, data={"k": "old"}))
        for name in ("taken", "free", "leaving")
    )
    collect(taken, free, leaving, api.create(bodies.secret("login", namespace)))
    survivor = api.create(bodies.config_map("survivor", namespace))
    write_journal(gcd.journal, [record_of(survivor, result="pending")])
    newer = api.create(bodies.config_map("taken", namespace, data={"k": "new"}))
    api.delete(api.create(bodies.config_map("leaving", namespace, finalizers=["x.io/y"])))

    arguments = ("--owner", "tenant/acme", "--since", "1h")
    items = restore(gcd, *arguments, status=1)
    failed = dict.fromkeys(["taken", "leaving", "login"], "failed")
    assert results(items) == failed | {"free": "restored", "survivor": "present"}
    assert "journal.keyFile" in items["login"]["message"]
    assert "terminating" in items["leaving"]["message"]
    assert api.get(taken) == newer and api.get(survivor) == survivor
    assert results(restore(gcd, *arguments, status=1))["free"] == "present"


def test_an_object_is_kept_unless_its_owner_is_known_to_be_back(
    api, gcd, plane, namespace, collect
):
    earlier = time.time() - 60
    owner = ref_of(api.create(bodies.secret("owner", namespace, labels={"a": "b"})))
    leaving = api.create(bodies.secret("leaving", namespace, finalizers=["x.io/y"]))
    api.delete(leaving)
    cases = [
        ("named", owner, {}, earlier, None),
        ("selected", Selection("Secret", namespace, "a=b"), {}, earlier, None),
        ("replaced", owner, {"gcd/owner-uid": "another"}, earlier, KEEP),
        ("replaced-by-own-key", owner, {"example.com/owner": str(uuid4())}, earlier, KEEP),
        ("deleted-in-spite-of-it", owner, {}, time.time() + 60, KEEP),
        ("terminating", ref_of(leaving), {}, earlier, KEEP),
        ("missing", Ref("Secret", namespace, "missing"), {}, earlier, KEEP),
        ("unknown", Ref("Unserved.example.com", "", "x"), {}, earlier, KEEP),
    ]
    shell, flags = Shell(str(plane.kubeconfig)), {"journal": str(gcd.journal)}
    for name, ref, labels, when, annotations in cases:
        cache = api.create(bodies.config_map(name, namespace, labels=labels))
        collect(cache, owner=ref, time=when)
        restore_in_process(shell, [f"cm/{name}"], namespace=namespace, **flags)
        assert api.get(cache)["metadata"].get("annotations") == annotations, name


def test_a_create_whose_answer_was_lost_is_not_a_failure(api, gcd, proxy, namespace, collect):
    cache = api.create(bodies.config_map("cache", namespace))
    collect(cache)
    proxy.on("POST", "configmaps", times=1).cut(forward=True)
    items = restore(gcd, f"ConfigMap/{namespace}/cache", kubeconfig=proxy.kubeconfig)
    assert results(items) == {"cache": "present"} and api.exists(cache)

    done = gcd.run("restore", "ConfigMap/other")
    assert done.returncode == 1 and "no deletion of ConfigMap/other" in done.stderr


def test_what_is_taken_or_gone_is_dropped_or_named(api, gcd, namespace, unique, collect):
    def balancer(name, **spec):
        ports = [{"name": "a", "port": 1}, {"name": "b", "port": 2}]
        local = {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": ports}
        return bodies.service(name, namespace, spec=local | spec)

    def ingress(name):
        backend = {"service": {"name": "balancer", "port": {"number": 1}}}
        path = {"path": "/", "pathType": "Prefix", "backend": backend}
        spec = {"rules": [{"host": host, "http": {"paths": [path]}}]}
        return bodies.resource("networking.k8s.io/v1", "Ingress", name, namespace, spec=spec)

    host, handle = f"{unique()}.example.com", unique("vol")
    urgent = api.create(bodies.resource("scheduling.k8s.io/v1", "PriorityClass", unique(), value=1))
    api.create(bodies.config_map("there", namespace))
    pod_spec = bodies.pod_spec(config_maps=["there", "too", "missing"])
    volume = api.create(bodies.pv(unique("pv"), handle, "Delete", spec={"storageClassName": host}))
    other = api.create(bodies.pv(unique("pv"), spec={"storageClassName": host}))
    service, _, pod, *_ = made = [
        api.create(body)
        for body in (
            balancer("balancer", loadBalancerIP="127.78.0.1"),
            ingress("ingress"),
            bodies.pod(
                "pod", namespace, spec=pod_spec | {"priorityClassName": ref_of(urgent).name}
            ),
            bodies.config_map("too", namespace),
            bodies.pvc("claim", namespace, ref_of(other).name),
        )
    ]
    collect(*made, volume)
    api.delete(urgent)
    check, (taken, free) = service["spec"]["healthCheckNodePort"], service["spec"]["ports"]
    squatter = {"healthCheckNodePort": check, "ports": [taken], "loadBalancerIP": "127.78.0.1"}
    api.create(balancer("squatter", **squatter))
    api.create(ingress("rival"))
    twin = api.create(bodies.pv(unique("pv"), handle, spec={"storageClassName": host}))
    api.patch(other, {"spec": {"claimRef": {"namespace": namespace, "name": "newer"}}})

    items = restore(gcd, "--owner", "tenant/acme")
    said = {name: item["message"] for name, item in items.items()}
    spec = api.get(service)["spec"]
    assert spec["healthCheckNodePort"] != check and "loadBalancerIP" not in spec
    assert spec["ports"][0] != taken and spec["ports"][1] == free
    for name in (check, taken["nodePort"], "127.78.0.1", f"Service/{namespace}/squatter"):
        assert str(name) in said["balancer"]
    assert service["spec"]["clusterIP"] in said["balancer"]
    assert host in said["ingress"] and f"Ingress/{namespace}/rival" in said["ingress"]
    assert "priorityClassName" not in api.get(pod)["spec"] and str(ref_of(urgent)) in said["pod"]
    assert said["pod"].count("ConfigMap/") == 1 and f"{namespace}/missing" in said["pod"]
    assert f"{namespace}/newer" in said["claim"]
    assert str(ref_of(twin)) in said[ref_of(volume).name]
    assert api.get(volume)["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    assert set(results(restore(gcd, "--owner", "tenant/acme")).values()) == {"present"}
    for body in (made[-1], volume, twin, other):
        api.delete(body)
