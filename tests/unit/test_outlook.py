"""What enforcing would delete, worked out in memory; and what `excludeNamespaces` spares."""

import random
from collections import deque

import pytest

from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Operation
from gcd.inspect.plan.outlook import Outlook
from gcd.sandbox import bodies
from tests.support.core import POLICY, Table, ref_of, tenant

OF_WIDGETS = {
    "name": "widgets",
    "dependents": [{"kind": "*"}],
    "owner": {"kind": "Widget", "name": {"label": "widget"}},
}


def widget(name, **extra):
    return bodies.resource("example.com/v1", "Widget", name, "a", **extra)


def outlook_of(table):
    table.judge()
    outlook = Outlook(table.world, table.now)
    deque(outlook.works(), maxlen=0)
    return outlook


def scatter(table, seed):
    """Stages, chains of owners, users inside and outside a cascade, children and opt-outs."""
    chance, made = random.Random(seed), []
    table.put(tenant("alive"))
    for n in range(14):
        labels = chance.choice(
            [{}, {"tenant": "alive"}, *[{"tenant": "gone"}] * 3, *[{"widget": "w0"}] * 2]
        )
        extra = {"labels": labels | ({"gcd/keep": "true"} if chance.random() < 0.08 else {})}
        maps = [f"m{chance.randrange(14)}" for _ in range(3)]
        body = chance.choice(
            [
                *[bodies.config_map(f"m{n}", "a", **extra)] * 2,
                bodies.deployment(f"d{n}", "a", bodies.pod_spec(config_maps=maps), **extra),
                bodies.cluster_role(f"r{n}", labels={"tenant": "gone"}),
            ]
        )
        body = body if n else widget("w0", labels={"tenant": "gone"})
        parents = [each for each in made if each["kind"] == "Deployment"]
        if body["kind"] == "ConfigMap" and parents and chance.random() < 0.4:
            chosen = chance.sample(parents, min(len(parents), chance.choice([1, 2])))
            body["metadata"]["ownerReferences"] = list(map(bodies.owner_reference, chosen))
        made.append(table.put(body))
    return {ref_of(body): body for body in made}


def enforce(table, objects):
    """Delete what gcd says to, play the built-in collector, and let time pass."""
    for _ in (*range(22), 32, 72, 297):  # the last three pass through a cycle
        for verdict in table.judge().values():
            if verdict.action and verdict.action.operation is Operation.DELETE:
                table.delete(objects[verdict.subject])
        uids = {each.metadata.uid for each in table.server.values()}
        for ref, found in list(table.server.items()):
            owners = {each.uid for each in found.metadata.owner_references or ()}
            if owners and not owners & uids:
                table.delete(objects[ref])
        table.now += 1200
    return objects.keys() - table.server.keys()


def test_the_outlook_of_a_report_is_what_enforcing_then_deletes():
    chained = second_hand = left = 0
    for seed in (*range(22), 32, 72, 297):  # the last three pass through a cycle
        reporting, enforcing = Table(POLICY, OF_WIDGETS, mode="report"), Table(POLICY, OF_WIDGETS)
        scatter(reporting, seed)
        outlook = outlook_of(reporting)
        gone = enforce(enforcing, scatter(enforcing, seed))
        assert {*outlook.deleted, *outlook.second_hand} == gone, f"seed {seed}"
        chained += any(verdict.policy == "widgets" for verdict in outlook.deleted.values())
        second_hand += bool(outlook.second_hand)
        left += any(v.outcome == "wait" and v.subject not in gone for v in reporting.world.board)
    assert min(chained, second_hand, left) >= 5


def test_the_world_is_left_as_it_was():
    def state(table):
        index = table.index
        parts = (index, index.wakeups, index.timetable, index.graph, table.world.board)
        return repr([vars(part) for part in parts])

    table = Table(POLICY, OF_WIDGETS, mode="report")
    scatter(table, 1)
    table.judge()
    before = state(table)
    outlook = Outlook(table.world, table.now)
    deque(outlook.works(), maxlen=0)
    assert len(outlook.deleted) > 3 and state(table) == before


def test_a_ttl_does_not_run_out_while_a_grace_does():
    ttl = {"name": "ttl", "objects": [{"kind": "Secret"}], "expire": {"at": {"annotation": "end"}}}
    table = Table(POLICY, ttl | {"warn": "1d"})
    table.put(bodies.config_map("orphan", "a", labels={"tenant": "gone"}))
    table.put(bodies.secret("past", "a", annotations={"end": "2020-06-01T00:00:00Z"}))
    table.put(bodies.secret("soon", "a", annotations={"end": "2027-01-15T08:10:00Z"}))
    assert table.judge()["soon"].reason is Reason.WARNING_DUE
    assert {ref.name for ref in outlook_of(table).deleted} == {"orphan", "past"}


def of_services(*entries, namespace=None):
    owner = {"kind": "Service", "name": {"label": "of"}, "namespace": namespace or {"label": "in"}}
    return {"name": "p", "dependents": entries, "owner": owner, "unseenGrace": "0s", "grace": "0s"}


def reasons(table, *objects):
    for body in objects:
        table.put(body)
    return {name: verdict.reason for name, verdict in table.judge().items()}


def linked(place):
    return {"labels": {"of": "gone", "in": place}}


def test_an_excluded_namespace_spares_what_its_owners_left_anywhere():
    table = Table(of_services({"kind": "*", "excludeNamespaces": ["old*"]}))
    found = reasons(
        table,
        bodies.cluster_role("spared", **linked("oldapp")),
        bodies.config_map("elsewhere", "a", **linked("oldapp")),
        bodies.cluster_role("taken", **linked("newapp")),
    )
    assert found == {
        "spared": Reason.OWNER_EXCLUDED,
        "elsewhere": Reason.OWNER_EXCLUDED,
        "taken": Reason.OWNER_GONE,
    }


def test_an_excluded_namespace_that_is_itself_the_owner_spares_too():
    entry = {"kind": "ClusterRole", "excludeNamespaces": ["oldapp"]}
    table = Table(of_services(entry) | {"owner": {"kind": "Namespace", "name": {"label": "in"}}})
    assert reasons(table, bodies.cluster_role("x", **linked("oldapp"))) == {
        "x": Reason.OWNER_EXCLUDED
    }


def test_to_exclude_the_owners_fixed_namespace_does_not_turn_a_policy_off():
    table = Table(of_services({"kind": "*", "excludeNamespaces": ["ops"]}, namespace="ops"))
    copies = (bodies.config_map(place, place, **linked("ops")) for place in ("ops", "a"))
    assert reasons(table, *copies) == {"a": Reason.OWNER_GONE}


@pytest.mark.parametrize("through", ["a later stage", "its parent", "another policy"])
def test_what_is_spared_lets_nothing_else_go(through):
    spares = {"kind": "Deployment", "excludeNamespaces": ["oldapp"]}
    other = POLICY | {"grace": "0s", "unseenGrace": "0s"}
    table = Table(of_services(spares, {"kind": "ClusterRole"}), other)
    spared = bodies.deployment("spared", "a", **linked("oldapp"))
    if through == "a later stage":
        table.put(bodies.cluster_role("role", **linked("oldapp")))
    elif through == "its parent":
        parent = table.put(bodies.config_map("parent", "a", labels={"tenant": "gone"}))
        spared["metadata"]["ownerReferences"] = [bodies.owner_reference(parent)]
    else:
        spared["metadata"]["labels"]["tenant"] = "gone"
    table.put(spared)
    assert table.judge()["spared"].reason is Reason.OWNER_EXCLUDED
    assert outlook_of(table).deleted == {}
