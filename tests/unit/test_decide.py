"""The decision, with no cluster."""

import random

import pytest

from gcd.core.cycles import cycles
from gcd.core.index.owners import KindState
from gcd.core.model import keys
from gcd.core.model.memos import Memo, memo_key, sightings
from gcd.core.model.refs import Ref
from gcd.core.model.state import State, Trip
from gcd.core.model.verdict import Operation
from gcd.repair.approve import approve
from gcd.sandbox import bodies
from tests.support.core import POLICY, Table, ref_of, tenant

TENANT = "Tenant.example.com"


def cache(name="cache", owner="a", **extra):
    labels = {"tenant": owner, **extra.pop("labels", {})}
    return bodies.config_map(name, "ns", labels=labels, **extra)


def orphaned(**policy):
    table = Table(POLICY | policy)
    owner, dependent = table.put(tenant("a")), table.put(cache())
    table.delete(owner)
    return table, dependent


def test_a_seen_orphan_waits_its_grace_without_a_request():
    table, _ = orphaned()
    verdict = table.judge()["cache"]
    assert (verdict.reason, verdict.not_before, verdict.action) == ("grace", table.now + 30, None)
    assert table.asked == []
    table.now += 30
    assert table.judge()["cache"].action.operation is Operation.DELETE


def test_a_dependent_that_came_after_its_owner_went_is_unseen():
    table, _ = orphaned()
    table.put(cache("late"))
    verdict = table.judge()["late"]
    assert verdict.not_before == table.now + 3600
    assert verdict.action.operation is Operation.ANNOTATE


def test_a_dependent_that_came_while_the_owners_watch_was_down_is_unseen():
    table = Table()
    table.put(tenant("a"))
    good_until = table.now
    table.put(cache())
    table.index.remove(Ref(TENANT, "", "a"), table.now + 5, good_until)
    assert table.judge()["cache"].not_before == table.now + 5 + 3600


def test_the_wait_starts_when_absence_becomes_known():
    table = Table()
    table.index.set_kind(TENANT, KindState("failing", error="403"))
    table.put(cache())
    table.now += 7200
    assert table.judge()["cache"].reason == "owner-unknown"
    table.index.set_kind(TENANT, KindState("ready", table.now))
    assert table.judge()["cache"].not_before == table.now + 3600


@pytest.mark.parametrize("inherited", [True, False])
def test_an_old_mark_counts_only_on_an_object_found_at_the_start(inherited):
    table = Table()
    body = table.put(cache())
    marks = table.judge()["cache"].action.patch["metadata"]["annotations"]
    later = Table()
    later.now += 7200
    body["metadata"]["annotations"] = marks
    later.put(body, inherited=inherited)
    assert later.judge()["cache"].not_before == later.now + (30 if inherited else 3600)


def test_a_mark_from_before_the_owner_last_lived_is_void():
    table = Table(POLICY | {"grace": "2h"})
    body = table.put(cache())
    body["metadata"]["annotations"] = table.judge()["cache"].action.patch["metadata"]["annotations"]
    table.put(body)
    table.now += 9000
    table.delete(table.put(tenant("a")))
    assert table.judge()["cache"].not_before == table.now + 7200


def test_another_instances_mark_is_neither_trusted_nor_overwritten():
    table = Table()
    marks = {keys.ORPHANED_SINCE: "2020-01-01T00:00:00Z", keys.ORPHANED_PROOF: "v1:other:seen:abc"}
    table.put(cache(annotations=marks), inherited=True)
    verdict = table.judge()["cache"]
    assert (verdict.not_before, verdict.action) == (table.now + 3600, None)


def test_the_longest_wait_of_all_policies_counts():
    table = Table(POLICY, POLICY | {"name": "cautious", "mode": "report", "unseenGrace": "3h"})
    table.put(cache())
    assert table.judge()["cache"].not_before == table.now + 3 * 3600


def test_a_kind_that_is_still_listing_blocks_only_later_stages_and_what_it_may_use():
    table, _ = orphaned(grace="0s")
    table.index.set_kind("LimitRange", KindState("syncing"))
    assert table.judge()["cache"].outcome == "collect"
    table.index.set_kind("Widget.example.com", KindState("syncing"))
    assert table.judge()["cache"].reason == "earlier-stage"
    table.index.set_kind("Widget.example.com", KindState("failing"))
    assert table.judge()["cache"].outcome == "collect"
    table.index.set_kind("Deployment.apps", KindState("failing"))
    assert table.judge()["cache"].reason == "use-unknown"


def test_an_object_with_two_owners_respects_the_stages_of_both():
    links = [{"kind": "Tenant", "name": {"label": key}} for key in ("tenant", "second")]
    table = Table(POLICY | {"owner": {"anyOf": links}, "unseenGrace": "0s"})
    table.put(cache(labels={"second": "b"}))
    web = table.put(bodies.deployment("web", "ns", labels={"tenant": "b"}))
    assert table.judge()["cache"].blockers == (Ref("Deployment.apps", "ns", "web"),)
    table.delete(web)
    assert table.judge()["cache"].outcome == "collect"


@pytest.mark.parametrize(
    ("end", "reason"), [("deleted", "earlier-stage"), ("unlinked", "owner-gone")]
)
def test_a_later_stage_waits_for_the_pods_of_a_workload_that_went(end, reason):
    """Here the owner was replaced, so its name is present all along."""
    owner = POLICY["owner"] | {"uid": "earlier"}
    table = Table(POLICY | {"owner": owner, "onReplaced": "collect", "unseenGrace": "0s"})
    table.put(tenant("a"))
    job = table.put(bodies.job("job", "ns", labels={"tenant": "a"}))
    table.put(bodies.pod("pod", "ns", owners=[job]), watched=False)
    table.put(cache())
    if end == "deleted":
        table.delete(job)
    else:
        table.put(job | {"metadata": job["metadata"] | {"labels": {}}})
    assert table.judge()["cache"].reason == reason


def test_a_void_mark_is_removed_where_approve_would_trust_it():
    table = Table(
        POLICY
        | {"grace": "2m", "unseenGrace": "never", "owner": POLICY["owner"] | {"uid": "first"}}
    )
    first = tenant("a")
    first["metadata"]["uid"] = "first"
    table.put(first)
    body = table.put(cache())
    table.delete(first)
    body["metadata"]["annotations"] = table.judge()["cache"].action.patch["metadata"]["annotations"]
    table.put(body)
    table.now += 5
    table.delete(table.put(tenant("a")))
    verdict = table.judge()["cache"]
    assert verdict.reason == "needs-approval"
    assert verdict.action.patch["metadata"]["annotations"][keys.ORPHANED_SINCE] is None


def test_endpoints_stay_while_their_service_does():
    table = Table(POLICY | {"unseenGrace": "0s"})
    service = table.put(bodies.service("web", "ns"))
    table.put(bodies.resource("v1", "Endpoints", "web", "ns", labels={"tenant": "a"}))
    assert table.judge()["web"].reason == "live-controller"
    table.delete(service)
    assert table.judge()["web"].outcome == "collect"


def test_an_approval_does_not_cover_an_owner_that_went_after_it():
    table, _ = orphaned(grace="0s")
    table.world.controls = State().changing("tenants", trip=Trip(0, "too many"))
    wave = list(table.judge().values())
    state = approve(table.world.controls, table.world.rules.config.policies[0], wave, table.now)
    table.world.controls = state.changing("tenants", trip=Trip(1, "again"))
    assert table.judge()["cache"].outcome == "collect"
    table.delete(table.put(tenant("a")))
    assert table.judge()["cache"].reason == "breaker-tripped"


@pytest.mark.parametrize("seed", range(300))
def test_exactly_what_nothing_needs_is_collected(seed):
    """The index may lack owners and users, and the server may refuse to say."""
    chance, table, garbage = random.Random(seed), Table(POLICY | {"unseenGrace": "0s"}), set()
    table.unreadable = {kind for kind in (TENANT, "Pod", "Service") if chance.random() < 0.15}
    for n in range(6):
        needs = {need for need in ("owner", "keep", "user", "controller") if chance.random() < 0.25}
        extra = {"labels": {"gcd/keep": "true"}} if "keep" in needs else {}
        if "owner" in needs:
            table.put(tenant(f"t{n}"), watched=chance.random() < 0.5)
        if "user" in needs:
            user = bodies.pod(f"p{n}", "ns", spec=bodies.pod_spec(config_maps=[f"c{n}"]))
            table.put(user, watched=False)
        if "controller" in needs:
            parent = table.put(bodies.service(f"s{n}", "ns"), watched=chance.random() < 0.5)
            extra["owners"] = [bodies.owner_reference(parent, controller=True)]
        table.put(cache(f"c{n}", f"t{n}", **extra))
        if not needs and table.unreadable.isdisjoint({TENANT, "Pod"}):
            garbage.add(f"c{n}")
    verdicts = table.judge().values()
    assert {v.subject.name for v in verdicts if v.outcome == "collect"} == garbage
    deleting = [v for v in verdicts if v.action and v.action.operation is Operation.DELETE]
    assert {v.subject.name for v in deleting} == garbage


@pytest.mark.parametrize("seed", range(100))
def test_a_cycle_is_found_exactly_where_there_is_one(seed):
    chance = random.Random(seed)
    refs = [Ref("Kind", "", str(n)) for n in range(7)]
    edges = {ref: chance.sample(refs, chance.choice([0, 1, 1, 2])) for ref in refs}

    def reaches_itself(start):
        reached = set(edges[start])
        for _ in refs:
            reached |= {step for ref in reached for step in edges[ref]}
        return start in reached

    found = cycles(refs, edges.__getitem__)
    assert all(map(reaches_itself, found))
    assert bool(found) == any(map(reaches_itself, refs))


def test_a_link_that_its_tool_wrote_only_in_part_is_held_and_says_so():
    owner = POLICY["owner"] | {"uid": {"annotation": "uid"}}
    table = Table(POLICY | {"owner": owner, "writtenBy": ["helm"]})
    body = bodies.config_map("cache", "ns", labels={"tenant": "gone"}, annotations={"uid": "a"})
    fields = {"f:metadata": {"f:labels": {"f:tenant": {}}}}
    body["metadata"]["managedFields"] = [{"manager": "helm", "fieldsV1": fields}]
    table.put(body)
    verdict = table.judge()["cache"]
    assert verdict.reason == "copied-marks" and "only a part" in verdict.message


@pytest.mark.parametrize(
    ("made_after", "reason"), [(-60, "owner-gone"), (1, "owner-gone"), (10, "grace")]
)
def test_an_owner_from_before_its_crd_was_made_counts_as_never_seen(made_after, reason):
    table = Table(POLICY | {"grace": "0s"})
    shop = table.put(tenant("shop"))
    table.put(bodies.config_map("cache", "ns", labels={"tenant": "shop"}))
    table.delete(shop)
    # The watch of CRDs missed the end of the earlier one.
    crd = table.put(
        bodies.resource(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", "tenants.example.com"
        )
    )
    table.index.get(ref_of(crd)).created = int(table.now + made_after)
    table.now += 20
    # Nor does a note help that was written before the watch caught up.
    entry = table.index.get(Ref("ConfigMap", "ns", "cache"))
    noted = Memo(sightings([(entry, entry.linkage, table.now - 5, True)]))
    for memos in ({}, {memo_key(ref_of(shop)): noted}):
        table.world.controls = State(memos=memos)
        assert table.judge()["cache"].reason == reason


@pytest.mark.parametrize(("gap", "reason"), [(0, "grace"), (30, "owner-unknown")])
def test_after_a_gap_a_wait_is_marked_as_seen_only_once_the_server_agrees(gap, reason):
    table = Table(POLICY | {"grace": "1h"})
    shop = table.put(tenant("shop"))
    table.put(bodies.config_map("cache", "ns", labels={"tenant": "shop"}))
    table.delete(shop)
    table.now += gap
    table.index.set_kind(TENANT, KindState("ready", table.now))
    table.unreadable.add(TENANT)  # as it is once its CRD has been made anew
    verdict = table.judge()["cache"]
    assert (verdict.reason, bool(verdict.action)) == (reason, not gap)
