"""A role that doesn't cover a policy is told of before any deletion is due, and can be mended."""

import json
import shlex
from signal import SIGHUP

import pytest
from ruamel.yaml import YAML

from gcd.core.model.rbac import Right
from gcd.core.rules import Rules
from gcd.daemon.own_rights import SOURCE, missing_rights
from gcd.kube.access import lacking
from gcd.kube.connect import connect
from gcd.policy.loader import parse_config
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.deploying import cache, caches, documents, wait_allowed
from tests.support.installing import released

MISSING = '{apiGroups: [""], resources: ["configmaps"], verbs: ["get", "patch", "delete"]}'
ANY_KIND = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]}]


def test_status_doctor_and_an_event_give_the_rule_and_the_remedy_works(
    plane, api, namespace, new_namespace, offline_gcd
):
    gcd, home = offline_gcd, new_namespace("gcd")
    gcd.kubeconfig, aim = plane.kubeconfig, ("--gcd-namespace", home)
    config = f"mode: enforce\npolicies: {json.dumps([caches(namespace)])}\n"
    values = {"config": config, "rbac": {"clusterRules": ANY_KIND}, "image": {"tag": "mine"}}
    YAML().dump(values, gcd.folder / "values.yaml")

    def events():
        listed = api.list("events.k8s.io/v1", "Event", home)
        return [each for each in listed if each.get("reason") == "MissingRights"]

    def concerns():
        listed = gcd.json("status", *aim)["concerns"]
        return [each for each in listed if each["code"] == "missing-rights"]

    with released(plane, home, gcd) as release:
        assert "has the rights" not in release.install("-f", gcd.folder / "values.yaml").stdout
        daemon = release.start()
        (event,) = wait_until(events, what="an Event")
        assert MISSING in event["note"]
        (concern,) = wait_until(concerns, what="the concern")
        assert MISSING in concern["detail"]
        findings = json.loads(gcd.run("doctor", "-n", home, *aim, "-o", "json").stdout)["items"]
        assert json.dumps(MISSING)[1:-1] in json.dumps(findings)
        manifests = gcd.run("rbac", *aim, env={"KUBECONFIG": plane.kubeconfig})
        assert "--reuse-values" in manifests.stderr

        mended = release.paste(concern["command"])
        assert mended.returncode == 0, mended.stderr
        daemon.wait_log("recovered", source=SOURCE)
        api.wait_gone(api.create(cache("orphan", namespace)))
        wait_until(lambda: not concerns(), what="the concern to clear")
        now = json.loads(release.helm("get", "values", "gcd", "-o", "json").stdout)
        assert (now["config"], now["image"]) == (config, values["image"])
        assert ANY_KIND[0] in now["rbac"]["clusterRules"]


def test_a_reload_is_checked_and_the_printed_manifests_keep_their_user(plane, api, namespace, gcd):
    user = plane.new_user()
    config = gcd.config({"policies": [caches(namespace)]})
    for body in documents(gcd.run("rbac", "--user", user.name, "--any-kind").stdout):
        api.create(body)
    wait_allowed(api, user.name, "create", "configmaps", namespace=gcd.namespace)
    wait_allowed(api, user.name, "delete", "configmaps")
    daemon = gcd.start(kubeconfig=plane.write_kubeconfig(token=user.token))
    config.update({"policies": [caches(namespace, "ConfigMap", "ServiceAccount")]})
    daemon.signal(SIGHUP)
    assert daemon.wait_log("failing", source=SOURCE)["error"].endswith(
        'the ClusterRole lacks {apiGroups: [""], resources: ["serviceaccounts"], '
        'verbs: ["get", "patch", "delete"]}'
    )

    # No flag names the cluster, the user or --any-kind.
    wait_until(
        lambda: "ServiceAccount" in str(api.get("v1", "ConfigMap", gcd.name, gcd.namespace)),
        what="the published config",
    )
    env = {"KUBECONFIG": plane.kubeconfig}
    printed = gcd.run("rbac", "--gcd-name", gcd.name, config=False, env=env).stdout
    role, binding, *_ = documents(printed)
    assert [subject["name"] for subject in binding["subjects"]] == [user.name]
    assert ANY_KIND[0] in role["rules"]
    assert "give --any-kind to keep it" in gcd.run("rbac", env=env).stderr
    (remedy,) = {c["command"] for c in gcd.json("status")["concerns"] if "rbac" in c["command"]}
    words = shlex.split(remedy.partition(" | ")[0])[1:]
    assert ANY_KIND[0] in documents(gcd.run(*words, config=False).stdout)[0]["rules"]
    api.patch(role, {"rules": role["rules"]})
    daemon.wait_log("recovered", source=SOURCE)


@pytest.fixture
def user(plane):
    return plane.new_user()


def grant(api, user, namespace, *verbs):
    role = bodies.role("-".join(verbs), namespace, rules=[bodies.rule([""], ["configmaps"], verbs)])
    api.create(bodies.binding("-".join(verbs), api.create(role), user.name))
    wait_allowed(api, user.name, verbs[0], "configmaps", namespace=namespace)


async def test_a_role_in_each_named_namespace_does_as_well(plane, api, namespace, user):
    grant(api, user, namespace, "get", "patch", "delete")

    async def lacks_config_maps(*namespaces):
        policy = caches("", dependents=[{"kind": "ConfigMap", "namespaces": namespaces}])
        settings = {"mode": "enforce", "instance": {"namespace": namespace}, "policies": [policy]}
        return MISSING in await missing_rights(
            cluster, Rules(parse_config(json.dumps(settings)), catalog)
        )

    async with connect(str(plane.write_kubeconfig(token=user.token))) as cluster:
        catalog = await cluster.discover()
        assert not await lacks_config_maps(namespace)
        assert await lacks_config_maps(namespace, "default")
        assert await lacks_config_maps(f"{namespace}*")


async def test_an_authorizer_that_lists_no_rules_is_asked_about_each_right(
    plane, api, namespace, user, monkeypatch
):
    grant(api, user, namespace, "get")
    get, delete = (Right("", "configmaps", verb) for verb in ("get", "delete"))
    async with connect(str(plane.write_kubeconfig(token=user.token))) as cluster:
        request = cluster.request

        async def as_with_a_webhook(method, path, **options):
            if path.endswith("rulesreviews"):
                return b'{"status": {"resourceRules": null, "incomplete": true}}'
            return await request(method, path, **options)

        monkeypatch.setattr(cluster, "request", as_with_a_webhook)
        assert await lacking(cluster, [get, delete], namespace) == [delete]


def test_rbac_takes_its_kinds_from_the_environments_cluster(plane, scene, gcd):
    gcd.config(scene.config("widget", "Goose.nowhere.example.com"))
    env = {"KUBECONFIG": plane.kubeconfig}
    online = gcd.run("rbac", "-o", "values", env=env)
    assert "GUESS: Goose" in online.stderr and "GUESS: Tenant" not in online.stderr
    assert "widgets" in str(documents(online.stdout)[0]["rbac"])
    assert "widget is not built in" in gcd.run("rbac", "--offline", env=env).stderr
