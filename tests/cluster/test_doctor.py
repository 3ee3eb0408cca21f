"""The doctor within one namespace: what it may conclude, and what it shows."""

import json

import pytest

from gcd.inspect.doctor import reader
from gcd.ports.cluster import ClusterError
from gcd.sandbox import bodies
from tests.support.doctor import examine, finding, ghost, in_process, paste


@pytest.fixture
def gcd(gcd, monkeypatch, capsys):
    return in_process(gcd, monkeypatch, capsys)


def reasons(report):
    return {each.name: each.reason for each in report.findings}


async def test_only_an_object_with_no_owner_left_is_an_orphan(plane, api, namespace, new_namespace):
    alive = api.create(bodies.secret("alive", namespace))
    distant = api.create(bodies.secret("distant", new_namespace()))
    owners = {
        "owned": [alive],
        "half-owned": [alive, ghost()],
        "owned-by-namespace": [api.get("v1", "Namespace", namespace)],
        "orphan": [ghost()],
        "replaced": [ghost(name="alive")],
        "odd-name": [ghost(name="a/b%")],
        "across": [distant],
        "unserved": [ghost("Gadget", api_version="nowhere.example.com/v1")],
    }
    for name, references in owners.items():
        api.create(bodies.config_map(name, namespace, owners=references))

    assert reasons(await examine(plane.kubeconfig, namespace=namespace)) == {
        "orphan": "owner-gone",
        "replaced": "owner-gone",
        "odd-name": "owner-gone",
        "across": "cross-namespace-owner",
        "unserved": "unserved-owner-kind",
    }


async def test_an_owner_that_the_scan_missed_is_found(proxy, api, namespace):
    owner = api.create(bodies.secret("late", namespace))
    api.create(bodies.config_map("dependent", namespace, owners=[owner]))
    earlier = {
        "kind": "PartialObjectMetadataList",
        "metadata": {"resourceVersion": "1"},
        "items": [],
    }
    rule = proxy.on("GET", f"{namespace}/secrets$", times=1).fail(200, body=earlier)
    report = await examine(proxy.kubeconfig, namespace=namespace)
    assert rule.hits == 1
    assert report.findings == []
    assert not [each for each in report.skipped if each.kinds]


async def test_an_orphan_that_goes_meanwhile_is_not_reported(proxy, api, namespace):
    going = api.create(bodies.config_map("going", namespace, owners=[ghost()]))
    api.create(bodies.config_map("queued", namespace, owners=[ghost()]))
    proxy.on("GET", "^/version").before(lambda _: api.delete(going))
    report = await examine(proxy.kubeconfig, namespace=namespace)
    assert [(each.name, each.severity) for each in report.findings] == [("queued", "info")]


@pytest.mark.parametrize("fault", ["500", "404", "second-page", "hang"])
async def test_a_failing_kind_has_no_missing_owners(proxy, api, namespace, monkeypatch, fault):
    monkeypatch.setattr(reader, "PAGE", 2)
    api.create_many(bodies.secret(f"s{n}", namespace) for n in range(3))
    api.create(bodies.config_map("unknown", namespace, owners=[ghost()]))
    api.create(bodies.config_map("orphan", namespace, owners=[ghost("ConfigMap")]))
    rule = proxy.on("GET", "/secrets$", page=2 if fault == "second-page" else None)
    if fault == "hang":
        rule.hang()
    else:
        rule.fail(404 if fault == "404" else 500)

    report = await examine(proxy.kubeconfig, namespace=namespace, timeout=4)
    assert reasons(report) == {"orphan": "owner-gone"}
    assert ("orphan", ("Secret",)) in [(each.check, each.kinds) for each in report.skipped]


async def test_passing_failures_are_retried(proxy, api, namespace, monkeypatch):
    monkeypatch.setattr(reader, "PAGE", 2)
    api.create_many(bodies.config_map(f"c{n}", namespace, owners=[ghost()]) for n in range(3))
    proxy.on("GET", "/configmaps$", times=1).fail(503)
    proxy.on("GET", "/configmaps$", page=2, times=1).fail(410)
    report = await examine(proxy.kubeconfig, namespace=namespace)
    assert [each.name for each in report.findings] == ["c0", "c1", "c2"]


def test_a_user_with_few_rights_is_told_what_was_skipped(plane, api, namespace, unique, gcd):
    user = plane.new_user()
    role = bodies.cluster_role(unique(), rules=[bodies.rule([""], ["configmaps"], ["list"])])
    api.create(bodies.binding(unique(), api.create(role), user.name))
    api.create(bodies.config_map("unknown", namespace, owners=[ghost()]))
    api.create(bodies.config_map("orphan", namespace, owners=[ghost("ConfigMap")]))
    gcd.kubeconfig = plane.write_kubeconfig(token=user.token)

    report = gcd.json("doctor", "--interval=0", "--gcd-name", gcd.name)
    assert [each["name"] for each in report["items"] if each["namespace"] == namespace] == [
        "orphan"
    ]
    denied = [each for each in report["skipped"] if each["reason"].startswith("no permission")]
    assert {each["check"] for each in denied} >= {"orphan", "api-service", "webhook-path"}
    assert any("Secret" in each["kinds"] for each in denied)


async def test_finalizers_and_who_removes_them(plane, api, namespace, tmp_path):
    finalizers = ["example.com/first", "example.com/second"]
    held = bodies.config_map("held", namespace, finalizers=finalizers)
    path = api.path("v1", "ConfigMap", None, namespace)
    api.request("POST", path, held, query={"fieldManager": "widget-operator"})
    balancer = ["service.kubernetes.io/load-balancer-cleanup"]
    api.delete(held)
    api.delete(api.create(bodies.service("balanced", namespace, finalizers=balancer)))

    assert (await examine(plane.kubeconfig, namespace=namespace, stuck_after=3600)).findings == []
    report = await examine(plane.kubeconfig, namespace=namespace)
    assert "patch" not in finding(report, "terminating", "balanced").fix
    found = finding(report, "terminating", "held")
    assert "the controller of example.com (added by widget-operator)" in found.message
    assert paste(found.fix, tmp_path).returncode == 0
    assert api.get(held)["metadata"]["finalizers"] == ["example.com/second"]


async def test_no_fix_deletes_data_or_a_kept_object(plane, api, namespace):
    api.create(bodies.config_map("plain", namespace, owners=[ghost()]))
    api.create(bodies.config_map("kept", namespace, owners=[ghost()], labels={"gcd/keep": "true"}))
    api.create(bodies.pvc("data", namespace, owners=[ghost()]))
    parent = api.create(bodies.config_map("parent", namespace, owners=[ghost()]))
    api.create(bodies.pvc("child", namespace, owners=[parent]))
    report = await examine(plane.kubeconfig, namespace=namespace)
    deletes = {each.name: "kubectl delete" in each.fix for each in report.findings}
    assert deletes == {"plain": True, "kept": False, "data": False, "parent": False}


def test_the_table_is_capped_and_json_is_whole(api, namespace, gcd):
    api.create_many(bodies.config_map(f"c{n}", namespace, owners=[ghost()]) for n in range(40))
    words = ("doctor", "-n", namespace, "--interval=0", "--gcd-name", gcd.name)
    table = gcd.run(*words)
    assert (table.returncode, table.stderr) == (0, "")
    assert table.stdout.count("fix: ") == 5
    assert "and 35 more" in table.stdout

    whole = gcd.run(*words, "--exit-code", "-o", "json")
    items = json.loads(whole.stdout)["items"]
    assert (whole.returncode, len(items)) == (3, 40)
    assert items[0].keys() >= {"check", "severity", "kind", "namespace", "name", "message", "fix"}


async def test_a_misspelled_namespace_is_not_healthy(plane):
    with pytest.raises(ClusterError, match="namespace no-such-place does not exist"):
        await examine(plane.kubeconfig, namespace="no-such-place")


async def test_a_fix_that_is_pasted_late_spares_what_has_changed(plane, api, namespace, tmp_path):
    held = bodies.config_map("held", namespace, finalizers=["x.io/y"])
    adopted, lost = (bodies.config_map(n, namespace, owners=[ghost()]) for n in ("adopted", "lost"))
    api.create_many([held, adopted, lost])
    api.delete(held)
    report = await examine(plane.kubeconfig, namespace=namespace)
    api.patch(held, {"metadata": {"finalizers": None}})
    namesake = api.create(held)
    api.patch(adopted, {"metadata": {"ownerReferences": [bodies.owner_reference(namesake)]}})

    for check, name in (("terminating", "held"), ("orphan", "adopted"), ("orphan", "lost")):
        paste(finding(report, check, name).fix, tmp_path)
    assert (api.get(held), api.exists(adopted), api.exists(lost)) == (namesake, True, False)


async def test_no_fix_deletes_an_orphan_whose_dependents_may_be_hidden(proxy, api, namespace):
    parent = api.create(bodies.config_map("parent", namespace, owners=[ghost()]))
    api.create(bodies.pvc("data", namespace, owners=[parent]))
    proxy.on("GET", "persistentvolumeclaims").fail(403)
    report = await examine(proxy.kubeconfig, namespace=namespace)
    assert "delete" not in finding(report, "orphan", "parent").fix.split()


def test_it_leads_with_what_status_says_and_a_fix_ends_it(api, namespace, gcd, tmp_path):
    config = gcd.config(instance={"namespace": namespace}, policies=[{"preset": "helm"}])
    assert gcd.run("pause", "--reason=an upgrade", config=config).returncode == 0
    api.create(bodies.config_map("orphan", namespace, owners=[ghost()]))
    flags = ("-n", namespace, f"--gcd-name={gcd.name}", "--as=admin", "--as-group=system:masters")

    concerns = gcd.json("status", *flags)["concerns"]
    *own, orphan = gcd.json("doctor", "--interval=0", *flags)["items"]
    assert [(each["reason"], each["title"], each["fix"]) for each in own] == [
        (each["code"], each["title"], each["command"]) for each in concerns
    ]
    assert [each["reason"] for each in own] == ["not-running", "paused"]
    assert "--as=admin --as-group=system:masters" in orphan["fix"]
    table = gcd.run("doctor", "--interval=0", "--limit=1", "--exit-code", *flags)
    assert table.returncode == 3
    for each in concerns:
        assert table.stdout.index(each["title"]) < table.stdout.index("ConfigMap/")
        assert f"fix: {each['command']}\n" in table.stdout

    assert paste(own[1]["fix"], tmp_path).returncode == 0
    assert "paused" not in [each["code"] for each in gcd.json("status", *flags)["concerns"]]
