"""`gcd explain` on the real API server."""

import pytest
from ruamel.yaml import YAML

from gcd.sandbox import bodies, kueue_bodies
from gcd.sandbox.waiting import wait_until
from tests.support.doctor import ghost, in_process

WAITLESS = {"grace": "0s", "unseenGrace": "0s"}


@pytest.fixture
def explain(gcd, monkeypatch, capsys):
    in_process(gcd, monkeypatch, capsys)
    return lambda *words, **options: gcd.json("explain", *words, **options)


def policy(namespace, *kinds, owner="Secret", name="linked", **more):
    return {
        "name": name,
        "dependents": [{"kind": kind, "namespaces": [namespace]} for kind in kinds],
        "owner": {"kind": owner, "name": {"label": name}},
        **WAITLESS,
        **more,
    }


def linked(owner):
    return {"linked": owner}


def chain(blockers):
    """The first branch, down to its root cause."""
    steps = []
    while blockers:
        steps.append(blockers[0].get("finalizer") or blockers[0].get("name") or blockers[0]["type"])
        blockers = blockers[0]["blockers"]
    return steps


def steps(document):
    found = document["ifDeleted"]["steps"]
    return [(step["by"], [item["name"] for item in step["items"]]) for step in found]


def stays(document):
    return {item["name"]: item["reason"] for item in document["ifDeleted"]["stays"]}


def test_owners_and_dependents_of_both_sorts(api, namespace, gcd, explain):
    owner = api.create(bodies.secret("app", namespace))
    references = [owner, ghost(), ghost("Widget", "w", "nowhere.example.com/v1")]
    api.create(bodies.config_map("cache", namespace, labels=linked("app"), owners=references))
    config = gcd.config(policies=[policy(namespace, "ConfigMap")])

    cache = explain("cm/cache", "-n", namespace, config=config)
    assert (cache["verdict"], cache["reason"]) == ("keep", "owner-present")
    assert [(each["via"], each["name"], each["state"]) for each in cache["owners"]] == [
        ("link", "app", "present"),
        ("ownerReference", "app", "present"),
        ("ownerReference", "ghost", "absent"),
        ("ownerReference", "w", "unknown"),
    ]
    app = YAML().load(
        gcd.run("explain", f"Secret/{namespace}/app", "-o", "yaml", config=config).stdout
    )
    assert app["reason"] == "no-policy"
    assert [(each["via"], each["name"]) for each in app["dependents"]] == [
        ("link", "cache"),
        ("ownerReference", "cache"),
    ]


def test_the_chain_ends_at_a_finalizer_and_the_verdict_is_that_of_plan(
    plane, api, namespace, gcd, explain
):
    api.create(bodies.service_account("robot", namespace, labels=linked("app")))
    api.create(bodies.config_map("settings", namespace, labels=linked("app")))
    spec = bodies.pod_spec(config_maps=["settings"])
    pod = api.create(bodies.pod("user", namespace, spec=spec, finalizers=["example.com/flush"]))
    api.delete(pod)
    config = gcd.config(policies=[policy(namespace, "ConfigMap", "ServiceAccount")])
    mark = plane.audit.mark()

    robot = explain(f"sa/{namespace}/robot", "--if-deleted", config=config)
    assert chain(robot["blockers"]) == ["settings", "user", "example.com/flush"]
    assert "example.com/flush" in robot["next"]["command"]
    (planned,) = [item for item in gcd.plan(config=config) if item["name"] == "robot"]
    for key in planned.keys() - {"blockers", "wouldGo"}:
        assert robot[key] == planned[key]
    shown = gcd.run("explain", f"sa/{namespace}/robot", config=config).stdout
    assert "finalizer example.com/flush  to be removed by the controller of example.com" in shown
    assert plane.audit.writes(mark, user="admin") == []
    api.patch(pod, {"metadata": {"finalizers": None}})


def test_users_are_named_with_their_fields(api, namespace, gcd, explain):
    api.create(bodies.secret("app", namespace))
    api.create(bodies.config_map("owned", namespace, labels=linked("app")))
    api.create(bodies.config_map("orphan", namespace, labels=linked("gone")))
    api.create(bodies.pod("p0", namespace, spec=bodies.pod_spec(config_maps=["owned", "orphan"])))
    config = gcd.config(policies=[policy(namespace, "ConfigMap")])
    field = "spec.volumes[].configMap.name"
    named = [("p0", field)]

    def users(found):
        return [(each["name"], each["field"]) for each in found if "name" in each]

    (planned,) = gcd.plan(config=config)
    assert users(planned["blockers"]) == named
    assert users(explain(f"cm/{namespace}/orphan", config=config)["blockers"]) == named
    assert users(explain(f"cm/{namespace}/owned", config=config)["users"]) == named
    for words in (["plan"], *(["explain", f"cm/{namespace}/{n}"] for n in ("orphan", "owned"))):
        shown = gcd.run(*words, config=config).stdout
        assert f"Pod/{namespace}/p0 ({field})" in " ".join(shown.split())


@pytest.mark.parametrize(("count", "rest"), [(5, []), (7, ["and 2 more"])])
def test_a_chain_counts_only_the_users_that_it_leaves_out(api, unique, kueue, explain, count, rest):
    kueue.stop()
    name = unique("flavor")
    flavor = api.create(kueue_bodies.resource_flavor(name, finalizers=[kueue_bodies.IN_USE]))
    queues = api.create_many(
        kueue_bodies.cluster_queue(f"{name}-{n}", [name]) for n in range(count)
    )
    api.delete(flavor)
    (finalizer,) = explain(f"resourceflavor/{name}")["blockers"]
    users = [each for each in finalizer["blockers"] if each["type"] == "object"]
    assert [each["name"] for each in users] == [f"{name}-{n}" for n in range(min(count, 5))]
    assert all("flavors" in each["field"] for each in users)
    assert [each["message"] for each in finalizer["blockers"] if each not in users] == rest
    for queue in queues:
        api.delete(queue)
    api.patch(flavor, {"metadata": {"finalizers": None}})


def test_plan_and_explain_name_a_kind_that_was_not_checked(scene, proxy, gcd, explain):
    scene.config_map("orphan", "nobody")
    proxy.on("GET", r"/scene\.example\.com/.*/widgets$").fail(403)
    config = gcd.config(scene.config())
    for words in (["plan"], ["explain", f"cm/{scene.namespace}/orphan"]):
        done = gcd.run(*words, config=config, kubeconfig=proxy.kubeconfig)
        assert "collect" in done.stdout
        assert "not checked: Widget.scene.example.com" in " ".join(done.stderr.split())


def test_a_cycle_is_named(api, namespace, gcd, explain):
    for name, other in ("ab", "ba"):
        api.create(bodies.config_map(name, namespace, labels=linked("app"), data={"needs": other}))
    uses = [{"user": "ConfigMap", "kind": "ConfigMap", "name": "data.needs"}]
    config = gcd.config(policies=[policy(namespace, "ConfigMap", uses=uses)])

    found = explain(f"cm/{namespace}/a", config=config)
    assert (found["verdict"], found["reason"]) == ("hold", "wait-cycle")
    assert chain(found["blockers"]) == ["b", "a"]
    assert "wait for each other" in found["next"]["message"]


def test_a_breaker_before_and_after_it_trips(api, namespace, gcd, explain):
    owner = api.create(bodies.secret("app", namespace))
    api.create_many(bodies.config_map(f"c{n}", namespace, labels=linked("app")) for n in range(3))
    config = gcd.config(policies=[policy(namespace, "ConfigMap")], breaker={"maxDeletes": 2})

    before = explain(f"secret/{namespace}/app", "--if-deleted", config=config)
    assert [each["policy"] for each in before["ifDeleted"]["breakers"]] == ["linked"]
    assert (steps(before), set(stays(before).values())) == ([], {"breaker-tripped"})

    api.delete(owner)
    after = explain(f"cm/{namespace}/c0", config=config)
    assert (after["verdict"], chain(after["blockers"])) == ("hold", ["approval"])
    assert after["next"]["command"].startswith("gcd approve linked")
    missing = gcd.run("explain", f"secret/{namespace}/app", config=config)
    assert missing.returncode == 1
    assert f"Secret/{namespace}/app does not exist" in missing.stderr
    assert "gcd history" in missing.stderr
    assert "3 dependents" in missing.stderr


def test_a_busy_queue_under_no_policy(api, namespace, unique, gcd, kueue, explain):
    name = unique("queue")
    owner = api.create(bodies.cluster_role(name))
    flavor = api.create(kueue_bodies.resource_flavor(name))
    queue = api.create(kueue_bodies.cluster_queue(name, [name], owners=[owner]))
    api.create(kueue_bodies.local_queue(name, namespace, name))
    kueue.submit("train", namespace, name)
    kueue.settle()
    kueue.stop()

    # With no policy on objects, as with one on disks alone, a daemon would watch no users.
    for config in (gcd.config(policies=[]), False):
        assert chain(explain(f"cq/{name}", config=config)["blockers"]) == ["train"]
        forecast = explain(f"clusterrole/{name}", "--if-deleted", config=config)
        assert stays(forecast) == {name: "stuck-terminating"}
    api.delete(queue)
    api.delete(flavor)
    found = explain(f"resourceflavor/{name}")
    in_use = kueue_bodies.IN_USE
    assert chain(found["blockers"]) == [in_use, name, in_use, "train"]
    assert "Let the Workloads finish" in found["next"]["message"]


def test_if_deleted_follows_both_collectors_and_leaves_out_old_leaks(
    api, namespace, unique, gcd, explain
):
    root = api.create(bodies.secret("root", namespace))
    other = api.create(bodies.secret("other", namespace))
    first = api.create(bodies.config_map("first", namespace, labels=linked("root")))
    api.create(bodies.service_account("robot", namespace, labels=linked("root")))
    between = api.create(bodies.role("between", namespace, owners=[first]))
    second = api.create(bodies.secret("second", namespace, owners=[between]))
    api.create(bodies.config_map("last", namespace, labels=linked("second")))
    api.create(bodies.config_map("kept", namespace, labels={**linked("root"), "gcd/keep": "true"}))
    api.create(bodies.role("shared", namespace, owners=[second, other]))
    void = api.create(bodies.cluster_role(unique("void"), owners=[root]))
    leak = api.create(bodies.config_map("old-leak", namespace, labels=linked("long-gone")))
    api.create(bodies.role("under-the-leak", namespace, owners=[leak]))
    config = gcd.config(policies=[policy(namespace, "ConfigMap", "ServiceAccount", grace="1h")])

    found = explain(f"secret/{namespace}/root", "--if-deleted", config=config)
    assert steps(found) == [
        ("gcd", ["first"]),
        ("built-in collector", ["between"]),
        ("built-in collector", ["second"]),
        ("gcd", ["last"]),
        ("gcd", ["robot"]),
    ]
    assert stays(found) == {
        "kept": "opted-out",
        "shared": "owner-present",
        void["metadata"]["name"]: "namespaced-owner",
    }
    shown = gcd.run("explain", f"secret/{namespace}/root", "--if-deleted", config=config).stdout
    assert "5 objects would follow it." in shown
    api.delete(void)


def test_if_deleted_follows_endpoints_and_a_volume_that_goes_with_its_claim(
    api, namespace, unique, gcd, explain
):
    root = api.create(bodies.secret("root", namespace))
    api.create(bodies.service("web", namespace, owners=[root, ghost()]))
    api.create(bodies.resource("v1", "Endpoints", "web", namespace))
    volumes = {}
    for reclaim in ("Delete", "Retain"):
        name = unique("pv")
        claim = api.create(bodies.pvc(reclaim.lower(), namespace, name, owners=[root]))
        bound = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
        volumes[reclaim] = api.create(bodies.pv(name, reclaim=reclaim, spec={"claimRef": bound}))

    config = gcd.config(policies=[])  # so that the survey watches neither kind
    found = explain(f"secret/{namespace}/root", "--if-deleted", config=config)
    assert steps(found) == [
        ("built-in collector", ["delete", "retain", "web"]),
        ("endpoints controller", ["web"]),
        ("volume controller", [volumes["Delete"]["metadata"]["name"]]),
    ]
    for volume in volumes.values():
        api.delete(volume)
        api.patch(volume, {"metadata": {"finalizers": None}})


def test_a_namespace_and_a_crd_take_what_they_hold(api, new_namespace, unique, gcd, explain):
    inside, outside = new_namespace(), new_namespace()
    group = f"{unique('explain')}.example.com"
    definition = api.install_crd(group, "Tenant")
    tenant = api.create(bodies.resource(f"{group}/v1", "Tenant", "acme", inside))
    api.create(bodies.config_map("far", outside, labels=linked("acme")))
    rule = policy(outside, "ConfigMap", owner=f"Tenant.{group}")
    rule["owner"]["namespace"] = inside
    config = gcd.config(policies=[rule])

    by_namespace = explain(f"ns/{inside}", "--if-deleted", config=config)
    assert steps(by_namespace) == [("namespace controller", ["acme"]), ("gcd", ["far"])]
    by_crd = explain(f"crd/tenants.{group}", "--if-deleted", config=config)
    assert steps(by_crd) == [("API server", ["acme"])]
    assert stays(by_crd) == {"far": "owner-unknown"}  # with its kind gone, absence proves nothing

    api.patch(tenant, {"metadata": {"finalizers": ["example.com/evict"]}})
    api.delete("v1", "Namespace", inside)
    api.delete(tenant)
    stuck = explain(f"ns/{inside}", config=config)
    assert chain(stuck["blockers"]) == ["kubernetes", "acme", "example.com/evict"]
    api.patch(tenant, {"metadata": {"finalizers": None}})
    api.delete(definition)
    api.wait_gone(definition)


def test_an_orphan_of_the_built_in_collector_and_a_hostile_name(api, unique, gcd, explain):
    name = unique("x [red]\x1b[2J")
    role = api.create(bodies.cluster_role(name, owners=[ghost("Namespace")]))
    shown = gcd.run("explain", f"clusterrole/{name}").stdout
    assert "the built-in collector should have deleted it" in shown
    assert "[red]\\x1b[2J" in shown
    assert all(line.isprintable() for line in shown.split("\n"))
    api.delete(role)


def test_a_leaked_disk_and_its_volume(api, unique, moto, gcd, explain):
    ec2 = moto.client("ec2")
    disk = ec2.create_volume(AvailabilityZone="eu-west-1a", Size=100, VolumeType="gp3")["VolumeId"]
    claim = {"claimRef": {"namespace": "default", "name": "data", "uid": "gone"}}
    volume = api.create(bodies.pv(unique("pv"), disk, spec=claim))
    wait_until(lambda: api.get(volume)["status"].get("phase") == "Released")
    config = gcd.config(policies=[{"name": "disks", "volumes": {"region": "eu-west-1"}}])

    found = explain(f"pv/{volume['metadata']['name']}", config=config)["disk"]
    assert (found["name"], found["class"], found["gib"]) == (disk, "retained", 100)
    shown = gcd.run("explain", f"Disk/{disk}", config=config).stdout
    assert found["message"] in shown
    assert "100 GiB" in shown
    assert f"{found['monthlyCost']:.2f} USD a month" in shown
    assert "default/data" in shown
    api.delete(volume)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["configmap"], "is not KIND/NAME"),
        (["configmap/../x"], "is not KIND/NAME"),
        (["configmup/x"], "did you mean ConfigMap?"),
        (["cm/x", "-n", "a/b"], "is not the name of a namespace"),
        (["tokenreview/x"], "stores no objects"),
        (["Disk/vol-1"], "volumes policy"),
    ],
)
def test_bad_usage(gcd, explain, words, cause):
    done = gcd.run("explain", *words)
    assert done.returncode == 2
    assert cause in done.stderr
