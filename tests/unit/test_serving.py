"""How long `whenServing: hold` holds a cascade."""

import pytest

from gcd.core.model.refs import Ref
from gcd.repair.approve import approve, held_wave
from gcd.sandbox import bodies
from tests.support.core import POLICY, Table, ref_of
from tests.support.fields import overlay

HOLDING = POLICY | {"grace": "0s", "unseenGrace": "0s", "whenServing": "hold"}
GONE = {"tenant": "gone"}


def workload(name, ready):
    body = bodies.deployment(name, "apps", labels=GONE, status={"readyReplicas": ready})
    return overlay(body, {"metadata": {"uid": name}})


def app(*workloads, policy=HOLDING, **options):
    table = Table(policy)
    for body in (*workloads, bodies.config_map("settings", "apps", labels=GONE)):
        table.put(body, **options)
    return table


def reasons(table):
    return {verdict.reason for verdict in table.judge().values()}


@pytest.mark.parametrize(("ready", "when"), [(0, "hold"), (1, "collect")])
def test_an_app_goes_if_it_is_not_serving_or_its_policy_collects(ready, when):
    table = app(workload("web", ready), policy=HOLDING | {"whenServing": when})
    assert table.judge()["web"].outcome == "collect"


def test_the_whole_cascade_is_held_until_it_is_approved():
    table = app(workload("web", 1))
    verdicts = table.judge()
    assert {verdict.reason for verdict in verdicts.values()} == {"still-serving"}
    assert [ref.name for ref in verdicts["settings"].blockers] == ["web"]
    wave = held_wave(verdicts.values(), "tenants")
    policy = table.world.rules.policies["tenants"]
    table.world.controls = approve(table.world.controls, policy, wave, table.now)
    assert table.judge()["web"].outcome == "collect"


@pytest.mark.parametrize("first_to_go", ["a", "b"])
def test_the_hold_outlasts_the_pods_of_every_workload_that_served(first_to_go):
    table = app(workload("a", 1), workload("b", 1))
    table.judge()
    idle = {name: table.put(workload(name, 0)) for name in "ab"}
    assert reasons(table) == {"still-serving"}
    table.delete(idle.pop(first_to_go))
    assert reasons(table) == {"still-serving"}
    table.delete(*idle.values())
    assert reasons(table) == {"owner-gone"}


def test_the_mark_carries_the_hold_over_a_restart_and_a_copy_of_it_does_not():
    marks = {"metadata": app(workload("web", 1)).judge()["web"].action.patch["metadata"]}
    marked = overlay(workload("web", 0), marks)
    assert reasons(app(marked, inherited=True)) == {"still-serving"}
    copy = overlay(marked, {"metadata": {"uid": "another"}})
    assert app(copy, inherited=True).judge()["web"].outcome == "collect"


def test_the_hold_for_a_workload_that_opts_out_wakes_on_its_ready_pod():
    kept = overlay(workload("web", 0), {"metadata": {"labels": {"gcd/keep": "true"}}})
    table = app(kept)
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    pod = table.put(bodies.pod("web-1", "apps", owners=[kept], status=ready))
    owner = Ref("Tenant.example.com", "", "gone")
    decision = table.decide(owner, table.world.members(owner))
    assert {verdict.reason for verdict in decision.verdicts} == {"opted-out", "still-serving"}
    assert ref_of(pod) in decision.notes.topics
