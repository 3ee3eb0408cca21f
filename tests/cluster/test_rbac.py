import json

from gcd.sandbox import bodies
from tests.support.deploying import CHART, ELECTED, caches, documents, helm, wait_allowed
from tests.support.ec2 import aws, policy, shim

__all__ = ["aws", "shim"]


def test_rights_from_the_cluster_cover_its_crds_and_a_namespaces_contents(
    private_plane, offline_gcd
):
    plane, gcd = private_plane(audit=True), offline_gcd
    api, user = plane.api, plane.new_user()
    plane.start_controller_manager(wait=False)
    definition = bodies.crd("example.com", "Goose")
    definition["metadata"]["name"], definition["spec"]["names"]["plural"] = (
        "geese.example.com",
        "geese",
    )
    api.serve_crd(definition)
    link = {"labels": {"gcd/owner-kind": "ClusterRole", "gcd/owner-name": "gone"}}
    home = api.create(bodies.namespace("tenant", **link))
    goose = api.create(bodies.resource("example.com/v1", "Goose", "goose", "tenant", **link))
    dependents = [{"kind": "*", "selector": "gcd/owner-kind"}, {"kind": "Namespace"}]
    linked = {"name": "all", "dependents": dependents, "owner": "gcd-labels", "unseenGrace": "0s"}
    gcd.config({**ELECTED, "policies": [linked | {"grace": "0s"}]})

    printed = gcd.run("rbac", "--user", user.name, kubeconfig=plane.kubeconfig)
    assert "GUESS" not in printed.stdout
    assert "'*'" not in printed.stdout
    for body in documents(printed.stdout):
        api.create(body)
    wait_allowed(api, user.name, "delete", "geese", group="example.com")
    wait_allowed(api, user.name, "create", "configmaps", namespace="default")
    daemon = gcd.start(kubeconfig=plane.write_kubeconfig(token=user.token))
    api.wait_gone(goose, home)

    assert daemon.stop() == 0
    assert not plane.audit.events(user=user.name, code=403)


def test_a_disk_is_collected_with_the_generated_rights(aws, plane, api, gcd):
    user, volume = plane.new_user(), aws.released(disk := aws.disk())
    gcd.config(policy())
    for body in documents(gcd.run("rbac", "--user", user.name, "--any-kind").stdout):
        api.create(body)
    wait_allowed(api, user.name, "delete", "persistentvolumes")
    wait_allowed(api, user.name, "create", "configmaps", namespace="default")
    daemon = gcd.start(kubeconfig=plane.write_kubeconfig(token=user.token))
    api.wait_gone(volume)

    assert daemon.stop() == 0
    assert disk not in aws.disks()
    assert not plane.audit.events(user=user.name, code=403)


def test_a_reserved_volume_is_collected_with_the_generated_rights(plane, api, namespace, gcd):
    user, body = plane.new_user(), bodies.pv(namespace)
    body["metadata"]["labels"] = {namespace: "gone"}
    body["spec"]["claimRef"] = {"namespace": namespace, "name": "data-0", "uid": "0-1"}
    volume = api.create(body)
    owner = {"kind": "Namespace", "name": {"label": namespace}}
    policies = [caches(namespace, dependents=[{"kind": "PersistentVolume"}], owner=owner)]
    gcd.config({"policies": policies})
    for body in documents(gcd.run("rbac", "--user", user.name, "--any-kind").stdout):
        api.create(body)
    wait_allowed(api, user.name, "delete", "persistentvolumes")
    wait_allowed(api, user.name, "create", "configmaps", namespace=gcd.namespace)
    daemon = gcd.start(kubeconfig=plane.write_kubeconfig(token=user.token))
    daemon.wait_log("deleted", name=volume["metadata"]["name"])
    assert not plane.audit.events(user=user.name, code=403)


def test_a_responder_can_pause_a_gcd_that_has_no_state_yet(plane, api, namespace, offline_gcd):
    user = plane.new_user()
    subjects = json.dumps([{"kind": "User", "name": user.name}])
    flags = ("-s", "templates/responders.yaml", "--set-json", f"responders={subjects}")
    for body in documents(helm("template", "gcd", CHART, "-n", namespace, *flags).stdout):
        api.create(body)
    api.create(bodies.resource("coordination.k8s.io/v1", "Lease", "gcd", namespace))
    wait_allowed(api, user.name, "create", "configmaps", namespace=namespace)

    offline_gcd.run("pause", "-n", namespace, kubeconfig=plane.write_kubeconfig(token=user.token))
    state = api.get("v1", "ConfigMap", "gcd", namespace)["data"]["state.json"]
    assert json.loads(state)["pause"]
