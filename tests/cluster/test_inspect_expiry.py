"""`plan`, `explain` and `doctor` on expired and unused objects. One scene, and no daemon."""

import json
import re
from collections import Counter
from types import SimpleNamespace

import pytest

from gcd.core.model.objects import parse_time
from gcd.policy.loader import parse_config
from gcd.sandbox import bodies
from tests.support.doctor import examine, ghost, in_process
from tests.support.expiring import DAY, expiring, finished_job, held_volume, in_days

KYVERNO = "cleanup.kyverno.io/ttl"
INSTANCE = "inspected"
HASH = "-5c8g9f2h7k"


@pytest.fixture
def gcd(gcd, monkeypatch, capsys):
    gcd.name = INSTANCE
    return in_process(gcd, monkeypatch, capsys)


@pytest.fixture(scope="module")
def scene(api, unique):
    home = unique("expiry")
    api.create(bodies.namespace(home, labels={"gcd/ttl": "20d"}))
    marks = {
        "past": expiring(-3),
        "soon": {"labels": {"gcd/ttl": "2d"}},
        "never": {"labels": {"gcd/ttl": "never"}},
        "spared": {"annotations": {"gcd/expires": in_days(-3), "gcd/keep-until": in_days(5)}},
        "janitor": {"annotations": {"janitor/expires": "2020-01-01"}},
        "fraction": {"labels": {KYVERNO: "1.5d"}},
        f"old{HASH}": {},
        f"mounted{HASH}": {},
        f"marked{HASH}": {"labels": {"gcd/ttl": "90d"}},
    }
    api.create_many(bodies.config_map(name, home, **more) for name, more in marks.items())
    spec = bodies.pod_spec(config_maps=[f"mounted{HASH}"])
    api.create(bodies.deployment("web", home, spec, spec={"replicas": 0}))
    api.create(bodies.secret(f"token{HASH}", home))
    finished_job(api, "last-month", home, 30)
    finished_job(api, "yesterday", home, 1)
    volume = held_volume(api, home, home, INSTANCE, "ttl", until=in_days(4))
    scope = {"namespaces": [home]}
    ttl = {"preset": "gcd-ttl", "name": "ttl", "warn": "1d", **scope}
    stale = {
        "name": "stale",
        "objects": [{"kind": "ConfigMap", "namePattern": f".*{HASH}", **scope}],
        "unused": {"after": "30d"},
        "windows": [{"cron": "0 9 1 * *", "for": "1s"}],
    }
    yield SimpleNamespace(home=home, ttl=ttl, stale=stale)
    api.delete(volume)


def days_until(item, key):
    return round((parse_time(item[key]) - parse_time(in_days(0))) / DAY)


def by_name(items):
    return {item["name"]: item for item in items if item["kind"] != "PersistentVolume"}


def test_plan_gives_each_cause_and_when_each_goes(scene, gcd):
    config = gcd.config(policies=[scene.ttl, scene.stale])
    items = gcd.plan("-n", scene.home, config=config)
    found = by_name(items)
    assert {name: (item["cause"], item["reason"]) for name, item in found.items()} == {
        scene.home: ("expire", "not-due"),
        "past": ("expire", "grace"),
        "soon": ("expire", "not-due"),
        "spared": ("expire", "opted-out"),
        f"old{HASH}": ("unused", "not-due"),
        f"marked{HASH}": ("unused", "not-due"),
    }
    assert {item["owner"] for item in items} == {None}
    # What is past its time must still be warned. What is not is warned beforehand.
    assert [days_until(found["past"], key) for key in ("expiresAt", "goesAt")] == [-3, 1]
    assert [days_until(found["soon"], key) for key in ("expiresAt", "goesAt")] == [2, 2]
    assert days_until(found["spared"], "keepUntil") == 5
    old = found[f"old{HASH}"]
    assert (days_until(old, "unusedSince"), days_until(old, "notBefore")) == (0, 30)
    assert old["goesAt"].endswith("-01T09:00:00Z") and old["goesAt"] >= old["notBefore"]
    [volume] = [item for item in items if item["kind"] == "PersistentVolume"]
    assert (volume["cause"], volume["claim"]) == ("keepData", f"{scene.home}/data")
    assert days_until(volume, "goesAt") == 4

    table = gcd.run("plan", "-n", scene.home, "--exit-code", config=config)
    assert table.returncode == 3
    headings = [line.split("  ")[0] for line in table.stdout.splitlines() if re.match(r"\S", line)]
    assert headings == [
        "policy stale",
        "policy ttl",
        "kept data",
        "Policies, counted over the whole cluster",
        "1 waiting, 5 not due yet, 1 kept",
        "In all, enforcing would delete 1 object.",
    ]
    assert re.search(r"wait +ConfigMap/\S+/past +3d\w* ago +in 1d", table.stdout)


def test_what_is_not_due_is_no_finding_and_a_ttl_is_no_wait(scene, gcd):
    later = {"objects": [{"kind": "ConfigMap", "selector": "gcd/ttl=2d"}], "warn": "3d"}
    config = gcd.config(policies=[scene.ttl | later, scene.stale])
    flags = ("plan", "-n", scene.home, "--exit-code", "-o", "json")
    today = gcd.run(*flags, config=config)
    reasons = {item["reason"] for item in json.loads(today.stdout)["items"]}
    assert (today.returncode, reasons) == (0, {"not-due", "warning-due", "data-kept"})

    forecast = gcd.run(*flags, "--after-grace", config=config)
    found = by_name(json.loads(forecast.stdout)["items"])
    assert forecast.returncode == 3
    assert (found["soon"]["verdict"], found[f"old{HASH}"]["verdict"]) == ("wait", "collect")
    assert days_until(found[f"old{HASH}"], "goesAt") >= 30


def test_with_no_config_marks_are_items_and_the_rest_is_counted(scene, gcd, proxy):
    printed = gcd.json("plan", "-n", scene.home, kubeconfig=proxy.kubeconfig)
    assert {name: (x["policy"], x["reason"]) for name, x in by_name(printed["items"]).items()} == {
        scene.home: ("gcd-ttl", "not-due"),
        "past": ("gcd-ttl", "grace"),
        "soon": ("gcd-ttl", "not-due"),
        "spared": ("gcd-ttl", "opted-out"),
        "janitor": ("kube-janitor", "grace"),
        "fraction": ("kyverno-ttl", "malformed-expiry"),
        f"marked{HASH}": ("gcd-ttl", "not-due"),
    }
    assert {x["preset"]: (x["kinds"], x["needsKey"]) for x in printed["suggestions"]} == {
        "finished-jobs": ({"Job": 1}, False),
        "hashed-config": ({"ConfigMap": 2, "Secret": 1}, True),
    }
    seen = proxy.seen("GET", "/v1/(configmaps|secrets|jobs)$", page=1)
    lists = Counter(x.path for x in seen if "labelSelector" not in x.query)  # that one finds gcd
    assert list(lists.values()) == [1, 1, 1]

    table = gcd.run("plan", "-n", scene.home).stdout
    assert re.search(r"hashed-config +2 ConfigMaps, 1 Secret", table)
    offered = parse_config(table[table.index("policies:") :])
    assert [policy.name for policy in offered.policies] == ["finished-jobs", "hashed-config"]
    assert {tuple(e.namespaces) for p in offered.policies for e in p.dependents} == {(scene.home,)}


def facts(holder):
    return {fact["name"]: fact for fact in holder["facts"]}


def test_explain_names_every_policy_and_the_value_that_counts(scene, gcd):
    config = gcd.config(policies=[scene.ttl, scene.stale])
    target = f"cm/{scene.home}/marked{HASH}"
    found = gcd.json("explain", target, config=config)
    assert [(x["policy"], x["reason"]) for x in found["policies"]] == [
        ("stale", "not-due"),
        ("ttl", "not-due"),
    ]
    expires = facts(found["policies"][1])["expires"]
    assert (days_until(expires, "time"), expires["note"]) == (90, "90d, from label gcd/ttl '90d'")
    assert list(facts(found)) == ["unused since", "window", "goes"]
    assert facts(found)["window"]["time"] == found["goesAt"]
    assert found["next"]["command"].startswith(
        f"gcd keep ConfigMap/{scene.home}/marked{HASH} --for"
    )
    text = gcd.run("explain", target, config=config).stdout
    assert re.search(r"expires +\S+Z \(in (89d23h|90d)\) +90d, from label gcd/ttl '90d'", text)


@pytest.mark.parametrize(
    ("target", "reason", "fact", "advice"),
    [
        ("cm/never", "no-deadline", None, "no time is running"),
        ("cm/spared", "opted-out", "kept until", "Remove gcd/keep-until"),
        ("cm/past", "grace", "warning", "gcd keep"),
        ("cm/janitor", "no-policy", None, "preset: kube-janitor"),
        (
            "pv/{home}",
            "data-kept",
            "data kept until",
            "gcd restore PersistentVolumeClaim/{home}/data",
        ),
    ],
)
def test_explain_says_what_to_do(scene, gcd, target, reason, fact, advice):
    config = gcd.config(policies=[scene.ttl, scene.stale])
    found = gcd.json("explain", target.format(home=scene.home), "-n", scene.home, config=config)
    assert found["reason"] == reason
    assert fact in facts(found) if fact else not found["facts"]
    assert advice.format(home=scene.home) in " ".join(found["next"].values())


def test_if_deleted_follows_disuse_kept_data_and_keep_until(api, namespace, gcd):
    spec = bodies.pod_spec(config_maps=["settings"], claims=["data"])
    user = api.create(bodies.job("user", namespace, spec, spec={"suspend": True}))
    for name, days in (("running", 1), ("over", -1)):
        until = {"gcd/keep-until": in_days(days)}
        api.create(bodies.secret(name, namespace, owners=[user], annotations=until))
    api.create_many(bodies.config_map(name, namespace) for name in ("settings", "unrelated"))
    claim = api.create(bodies.pvc("data", namespace, volume=namespace))
    bound = {"namespace": namespace, "name": "data", "uid": claim["metadata"]["uid"]}
    api.create(bodies.pv(namespace, reclaim="Delete", spec={"claimRef": bound}))
    objects = [{"kind": kind, "namespaces": [namespace]} for kind in ("cm", "pvc")]
    config = gcd.config(policies=[{"name": "idle", "objects": objects, "unused": {"after": "9d"}}])

    used = gcd.json("explain", f"cm/{namespace}/settings", config=config)
    assert (used["reason"], used["policy"], used["users"][0]["name"]) == (
        "still-used",
        "idle",
        "user",
    )
    after = gcd.json("explain", f"job/{namespace}/user", "--if-deleted", config=config)["ifDeleted"]
    fates = {item["name"]: item["message"] for step in after["steps"] for item in step["items"]}
    assert fates.keys() == {"running", "over", "settings", "data"}
    assert ["gcd/keep-until" in fates[name] for name in ("running", "over")] == [True, False]
    assert fates["settings"] == "once nothing has referred to it for 9d"
    assert [(item["name"], item["reason"]) for item in after["stays"]] == [(namespace, "data-kept")]


def reasons(report, check):
    return {each.name: each.reason for each in report.findings if each.check == check}


async def test_doctor_finds_the_marks_that_do_nothing(plane, api, namespace):
    marks = {
        "kyverno-annotation": {"annotations": {KYVERNO: "1d"}},
        "janitor-label": {"labels": {"janitor/ttl": "1d"}},
        "fraction": {"labels": {KYVERNO: "1.5d"}},
        "compound": {"annotations": {"janitor/ttl": "1h30m"}},
        "disagree": {"labels": {"gcd/ttl": "1d"}, "annotations": {"gcd/ttl": "2d"}},
        "keep-until": {"annotations": {"gcd/keep-until": "next\x1b[2Jweek"}},
        "no-tool": {"annotations": {"k8s-ttl-controller.twin.sh/ttl": "1d"}},
        "reported": {"labels": {KYVERNO: "1d"}},
        "passed-over": {"labels": {"gcd/ttl": "1d"}, "annotations": {"tier": "prod"}},
        # Nothing is wrong with these.
        "covered": {"labels": {"gcd/ttl": "1d"}, "annotations": {"gcd/ttl": "24h"}},
        "its-tool-runs": {"annotations": {"janitor/ttl": "1d"}},
        "forever": {"labels": {"gcd/ttl": "never"}, "annotations": {"tier": "prod"}},
    }
    made = {n: api.create(bodies.config_map(n, namespace, **more)) for n, more in marks.items()}
    api.create(bodies.config_map("copy", namespace, owners=[made["fraction"]], **marks["fraction"]))
    api.create(bodies.secret("private", namespace, annotations={"gcd/ttl": "hunter2" * 9}))
    for name, days in (("kept-orphan", 1), ("orphan", -1)):
        until = {"gcd/keep-until": in_days(days)}
        api.create(bodies.config_map(name, namespace, owners=[ghost()], annotations=until))
    image = {"containers": [{"name": "main", "image": "hjacobs/kube-janitor:23.7.0"}]}
    tools = [
        api.create(bodies.deployment("cleaner", namespace, image)),
        api.create(bodies.deployment("k8s-ttl-controller", namespace, spec={"replicas": 0})),
    ]
    objects = [{"kind": "ConfigMap", "where": "metadata.annotations.tier != 'prod'"}]
    policies = [
        {"preset": "gcd-ttl", "objects": objects},
        {"preset": "kyverno-ttl", "mode": "report"},
    ]
    config = parse_config(json.dumps({"mode": "enforce", "policies": policies}))

    report = await examine(plane.kubeconfig, namespace=namespace, config=config)
    for tool in tools:
        api.delete(tool)
    assert reasons(report, "ttl-mark") == {
        "kyverno-annotation": "misplaced-ttl",
        "janitor-label": "misplaced-ttl",
        "fraction": "unreadable-ttl",
        "compound": "unreadable-ttl",
        "disagree": "unreadable-ttl",
        "private": "unreadable-ttl",
        "keep-until": "unreadable-keep-until",
        "no-tool": "ttl-ignored",
        "reported": "ttl-only-reported",
        "passed-over": "ttl-ignored",
    }
    said = {each.name: each for each in report.findings}
    assert "'1.5d'" in said["fraction"].message
    assert "hunter2" not in said["private"].message and "\x1b" not in said["keep-until"].message
    assert ["kubectl delete" in said[name].fix for name in ("kept-orphan", "orphan")] == [
        False,
        True,
    ]


def test_doctor_finds_kept_data_that_nothing_will_release(api, namespace, gcd):
    cases = {
        "running": {"until": in_days(1)},
        "overdue": {"until": in_days(-1)},
        "stalled": {"until": ""},
        "unreadable": {"until": in_days(1), "volume_uid": "another"},
        "unclaimed": {"until": in_days(1), "claim_uid": ""},
        "abandoned": {"until": in_days(1), "policy": "reporting"},
    }
    volumes = [
        held_volume(api, f"{namespace}-{name}", namespace, INSTANCE, **{"policy": "ttl"} | case)
        for name, case in cases.items()
    ]
    scope = {"preset": "gcd-ttl", "namespaces": [namespace]}
    policies = [scope | {"name": "ttl"}, scope | {"name": "reporting", "mode": "report"}]
    items = gcd.json("doctor", "--interval=0", config=gcd.config(policies=policies))["items"]
    for volume in volumes:
        api.delete(volume)
    own = [(x["name"], x["reason"]) for x in items if x["name"].startswith(f"{namespace}-")]
    assert own == [
        (f"{namespace}-{name}", f"hold-{name}") for name in sorted(cases.keys() - {"running"})
    ]
