"""The index, and what goes into it."""

import random

import pytest

from gcd.core.index.groups import FEW, Groups
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import Object
from gcd.core.model.refs import Ref
from gcd.core.reading.projection import Projector
from gcd.sandbox import bodies
from tests.support.core import CATALOG, POLICY, Table, ref_of, rules_for, tenant


def projector(kind, *policies):
    return Projector(rules_for(*policies), CATALOG.kinds[kind])


def on(*dependents, name="tenants", **more):
    return POLICY | {"name": name, "dependents": list(dependents), **more}


@pytest.mark.parametrize(
    ("where", "full"), [(None, False), ("metadata.annotations.a", False), ("!immutable", True)]
)
def test_a_stream_carries_bodies_only_if_a_policy_reads_them(where, full):
    assert projector("ConfigMap", on({"kind": "cm", "where": where})).full is full


def test_the_wildcard_leaves_out_what_holds_data():
    watched = {kind for kind, interest in rules_for().interests.items() if interest.rules}
    assert {"ConfigMap", "Deployment.apps", "Tenant.example.com"} <= watched
    assert not watched & {"Event", "Namespace", "Node", "PersistentVolume", "PersistentVolumeClaim"}


def test_no_link_reads_or_quotes_a_secret():
    body = bodies.secret("s", "ns", data={"key": "hunter2"}, annotations={"a": "../hunter2"})
    from_data = on({"kind": "Secret"}, owner={"kind": "Tenant", "name": {"field": "data.key"}})
    assert projector("Secret", from_data).entry(Object.of(body), 0).linkage is None
    broken = on({"kind": "Secret"}, owner={"kind": "Tenant", "name": {"annotation": "a"}})
    [reading] = projector("Secret", broken).entry(Object.of(body), 0).linkage.readings
    assert reading.fault.reason == "malformed-link"
    assert "hunter2" not in reading.fault.message


def test_a_spelling_never_moves_to_a_namesake():
    rules, namesake = rules_for(), Kind("other.io", "v1", "Tenant", "tenants", namespaced=False)
    rules.update(Catalog([namesake]))
    assert rules.resolve("Tenant").group == "example.com"
    both = Catalog([namesake, CATALOG.kinds["Tenant.example.com"]])
    assert both.resolve("tenants") is None
    assert "ambiguous" in both.why_unresolved("tenants")
    assert both.resolve("Tenant.v1.other.io") == namesake


@pytest.mark.parametrize("seed", range(100))
def test_the_index_matches_its_objects_and_forgets_everything(seed):
    chance = random.Random(seed)
    table, live = Table(POLICY | {"when": "terminating"}), {}
    for _ in range(60):
        name, labels = f"n{chance.randrange(4)}", {"tenant": f"n{chance.randrange(4)}"}
        extra = {"labels": labels} if chance.random() < 0.8 else {}
        body = chance.choice([tenant(name, **extra), bodies.config_map(name, "ns", **extra)])
        if chance.random() < 0.2:
            body["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
        if ref_of(body) in live and chance.random() < 0.5:
            table.delete(live.pop(ref_of(body)))
        else:
            live[ref_of(body)] = table.put(body)
        expected = {
            (Ref("Tenant.example.com", "", body["metadata"]["labels"]["tenant"]), ref)
            for ref, body in live.items()
            if "labels" in body["metadata"]
        }
        nodes = [item for kind in table.index.nodes.values() for item in kind.items()]
        assert {(owner, ref) for owner, node in nodes for ref in node.members} == expected
        assert all((node.presence == "absent") == (owner not in live) for owner, node in nodes)
    for body in live.values():
        table.delete(body)
    table.index.tidy(table.now)
    assert not table.index.nodes
    assert not table.index.named_owners["tenants"]


@pytest.mark.parametrize("seed", range(5))
def test_groups_keep_their_members_in_order_as_they_grow_and_shrink(seed):
    chance, groups, model = random.Random(seed), Groups(), {}
    for step in range(3000):
        key, member = chance.randrange(3), chance.randrange(2 * FEW)
        if chance.random() < (0.7 if step // 500 % 2 else 0.02):
            groups.add(key, member)
            model.setdefault(key, {})[member] = None
        else:
            groups.discard(key, member)
            model.get(key, {}).pop(member, None)
        assert {k: list(v) for k, v in groups.items()} == {
            k: list(v) for k, v in model.items() if v
        }


@pytest.mark.parametrize("shared", [False, True])
def test_an_owners_end_reopens_decisions_only_if_its_child_has_another_owner(shared):
    table = Table(POLICY)
    owners = [table.put(bodies.config_map(name, "ns")) for name in "ab"]
    table.put(bodies.secret("child", "ns", owners=owners[: 1 + shared]))
    before = table.index.revision
    table.delete(owners[0])
    assert (table.index.revision > before) == shared
