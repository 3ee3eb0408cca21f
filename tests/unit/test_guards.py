"""The guards on what goes at second hand, on finalizers and on approvals."""

import pytest

from gcd.core import breaker
from gcd.core.model import keys
from gcd.core.model.catalog import Catalog
from gcd.core.model.marks import read_hold
from gcd.core.model.objects import format_time
from gcd.repair.approve import approve, held_wave
from gcd.sandbox import bodies
from tests.support.core import CATALOG, POLICY, Table, tenant

AT_ONCE = POLICY | {"grace": "0s", "unseenGrace": "0s"}
NAMESPACES = AT_ONCE | {
    "dependents": [{"kind": "Namespace", "contents": "delete"}, {"kind": "ConfigMap"}],
    "uses": [{"user": "Tenant", "kind": "ConfigMap", "name": "spec.map", "namespace": "spec.in"}],
}
FINALIZER = "example.com/cleanup"
GONE = {"tenant": "gone"}


def terminating(body, at="2020-01-01T00:00:00Z"):
    body["metadata"]["deletionTimestamp"] = at
    return body


def settled(table):
    table.judge()
    return table.judge()


CONTENTS = {
    "a live owner that it also refers to": lambda table: {
        "labels": {"tenant": "a"},
        "owners": [table.put(tenant("a"))],
    },
    "a Terminating owner": lambda table: {
        "labels": {"tenant": table.put(terminating(tenant("a")))["metadata"]["name"]}
    },
    "an owner that a restore has yet to bring": lambda _: {
        "labels": {"tenant": "a", keys.VELERO_RESTORE: "nightly"}
    },
    "an owner that was deleted with --cascade=orphan": lambda table: (
        table.delete(table.put(terminating(tenant("a", finalizers=["orphan"]))))
        or {"labels": {"tenant": "a"}}
    ),
    "a user outside": lambda table: table.put(tenant("a", spec={"map": "c", "in": "n"})) and {},
    "a controller of an unserved kind": lambda _: {
        "owners": [
            {"apiVersion": "x.io/v1", "kind": "X", "name": "x", "uid": "1", "controller": True}
        ]
    },
}


@pytest.mark.parametrize("case", [None, *CONTENTS])
def test_a_namespace_does_not_take_an_object_that_has(case):
    table = Table(NAMESPACES)
    table.put(bodies.namespace("n", labels=GONE))
    table.put(bodies.config_map("c", "n", **(CONTENTS[case](table) if case else {})))
    assert settled(table)["n"].reason == ("namespace-has-kept-contents" if case else "owner-gone")


def test_two_orphans_cannot_take_a_kept_grandchild_between_them():
    table = Table(AT_ONCE)
    roots = [table.put(bodies.config_map(f"root-{n}", "ns", labels=GONE)) for n in range(2)]
    parents = [table.put(bodies.config_map(f"p{n}", "ns", owners=[r])) for n, r in enumerate(roots)]
    table.put(bodies.config_map("kept", "ns", labels={keys.KEEP: "true"}, owners=parents))
    assert {verdict.reason for verdict in table.judge().values()} == {"cascade-reaches-kept"}


def releasing(**controller):
    return {"finalizers": [{"name": FINALIZER, "controller": {"kind": "Deployment", **controller}}]}


def stuck(at="2020-01-01T00:00:00Z"):
    return terminating(bodies.config_map("stuck", "app", labels=GONE, finalizers=[FINALIZER]), at)


def test_a_namesake_in_another_namespace_is_not_a_sighting_of_the_controller():
    table = Table(AT_ONCE | releasing(name="operator"))
    table.put(bodies.deployment("operator", "elsewhere"))
    table.put(stuck())
    assert table.judge()["stuck"].reason == "controller-never-seen"


def test_a_controller_that_is_being_reinstalled_gets_the_grace():
    table = Table(POLICY | releasing(name="operator", namespace="system"))
    operator = table.put(bodies.deployment("operator", "system"))
    table.put(stuck())
    table.now += 1000
    table.delete(operator)
    assert table.judge()["stuck"].not_before == table.now + 30
    table.now += 30
    assert table.judge()["stuck"].reason == "controller-gone"


def test_a_marked_object_keeps_its_finalizer_for_the_grace_after_a_restart():
    policy = POLICY | releasing(name="operator", namespace="system")
    earlier, table = Table(policy), Table(policy)
    earlier.put(bodies.config_map("stuck", "app", labels=GONE))
    marked = stuck()
    marked["metadata"] |= earlier.judge()["stuck"].action.patch["metadata"]
    table.now += 5000
    table.world.controls = breaker.State(
        controllers_seen=frozenset({"Deployment.apps/system/operator"})
    )
    table.put(marked, inherited=True)
    assert table.judge()["stuck"].not_before == table.now + 30
    table.now += 30
    assert table.judge()["stuck"].reason == "controller-gone"


def test_an_approval_releases_only_what_it_showed():
    table = Table(AT_ONCE | releasing(name="misnamed") | {"unseenGrace": "never"})
    table.put(stuck(at=format_time(table.now)))
    table.put(bodies.config_map("shown", "app", labels=GONE))
    wave = held_wave(table.judge().values(), "tenants")
    policy = table.world.rules.policies["tenants"]
    table.world.controls = approve(table.world.controls, policy, wave, table.now)
    table.put(bodies.config_map("linked-later", "app", labels=GONE))
    table.now += 700
    assert {name: verdict.reason for name, verdict in table.judge().items()} == {
        "shown": "owner-gone",
        "stuck": "controller-never-seen",
        "linked-later": "needs-approval",
    }


def test_an_approval_counts_the_children_that_follow_their_controller():
    table = Table(AT_ONCE | {"unseenGrace": "never"})

    def controlled(name, parent):
        body = bodies.config_map(name, "app", labels=GONE, owners=[parent])
        body["metadata"]["ownerReferences"][0]["controller"] = True
        return table.put(body)

    parent = table.put(bodies.deployment("parent", "app", labels=GONE))
    controlled("grandchild", controlled("child", parent))
    controlled("stays", table.put(bodies.deployment("unlinked", "app")))
    wave = held_wave(table.judge().values(), "tenants")
    assert [verdict.subject.name for verdict in wave] == ["parent", "child", "grandchild"]


def test_an_object_is_charged_to_its_strictest_breaker():
    strict = AT_ONCE | {"name": "strict", "breaker": {"maxDeletes": 1}}
    table = Table(AT_ONCE | {"breaker": False}, strict)
    table.put(bodies.config_map("c", "ns", labels=GONE))
    assert table.judge()["c"].policy == "strict"


def test_an_optional_kind_whose_discovery_fails_is_unknown():
    optional = {"kind": "App.x.io", "ifServed": True, "name": {"label": "tenant"}}
    table = Table(AT_ONCE | {"owner": {"anyOf": [POLICY["owner"], optional]}})
    table.world.rules.update(Catalog(CATALOG.kinds.values(), ["x.io"]))
    table.put(bodies.config_map("c", "ns", labels=GONE))
    assert table.judge()["c"].reason == "owner-unknown"


def test_a_mark_that_a_controller_copied_to_its_child_is_left_alone():
    table = Table()
    parent = table.put(bodies.deployment("web", "ns", labels=GONE))
    marks = table.judge()["web"].action.patch["metadata"]["annotations"]
    owners = [bodies.owner_reference(parent, controller=True)]
    table.put(bodies.config_map("child", "ns", labels=GONE, annotations=marks, owners=owners))
    assert table.judge()["child"].action is None


def test_a_binding_to_a_namespaces_accounts_stays_while_any_runs():
    table = Table(AT_ONCE)
    binding = bodies.binding("binding", bodies.role("role", "ns"), "x", labels=GONE)
    binding["subjects"] = [{"kind": "Group", "name": "system:serviceaccounts:apps"}]
    table.put(binding)
    assert table.judge()["binding"].outcome == "collect"
    table.put(bodies.pod("pod", "apps"), watched=False)
    assert table.judge()["binding"].reason == "in-use"


@pytest.mark.parametrize(("uid", "reason"), [({}, "in-use"), ({"uid": "earlier"}, "owner-gone")])
def test_a_volume_stays_for_the_claim_that_it_is_reserved_for(uid, reason):
    table = Table(AT_ONCE | {"dependents": [{"kind": "pv"}]})
    table.put(bodies.pvc("data", "ns"), watched=False)
    reserved = {"claimRef": {"namespace": "ns", "name": "data", **uid}}
    table.put(bodies.pv("volume", labels=GONE, spec=reserved))
    assert table.judge()["volume"].reason == reason


def test_odd_annotations_crash_nothing():
    assert read_hold({keys.QUEUE_HOLD: '{"x":' + "[" * 100_000}, "gcd") is None
    assert format_time(1e18) == "9999-12-31T23:59:59Z"


def test_a_child_that_no_approval_can_release_is_not_offered_for_one():
    reports = POLICY | {"name": "reports", "mode": "report", "unseenGrace": "never"}
    table = Table(
        AT_ONCE | {"dependents": [{"kind": "ConfigMap"}]},
        reports | {"dependents": [{"kind": "Secret"}]},
    )
    parent = table.put(bodies.config_map("parent", "ns", labels=GONE))
    table.put(bodies.secret("child", "ns", labels=GONE, owners=[parent]))
    verdict = settled(table)["parent"]
    assert verdict.reason == "cascade-reaches-kept" and "reports only reports" in verdict.message
