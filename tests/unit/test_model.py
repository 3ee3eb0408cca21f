"""The shape of a decision: any cause gets every guard, and names are of three types."""

from collections import Counter

import msgspec
import pytest

from gcd.core.causes import order
from gcd.core.decide import ALIKE
from gcd.core.model.candidate import Candidate, Wait
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Alone, Ref, Selection, Topic, verdict_topic
from gcd.core.model.verdict import Finding
from gcd.engine.workqueue import Line
from gcd.ports.journal import StoredOwner
from gcd.sandbox import bodies
from tests.support.core import POLICY, Table, ref_of, tenant


def cache(**more):
    return bodies.config_map("cache", "ns", **more)


def with_user(table):
    table.put(bodies.pod("web", "ns", spec=bodies.pod_spec(config_maps=["cache"])))
    return table.put(cache())


def with_controller(table):
    body = cache(owners=[table.put(tenant("a"))])
    body["metadata"]["ownerReferences"][0]["controller"] = True
    return table.put(body)


def with_kept_child(table):
    body = table.put(cache())
    table.put(bodies.secret("child", "ns", owners=[body], labels={"gcd/keep": "true"}))
    return body


@pytest.mark.parametrize(
    ("make", "wait", "reason"),
    [
        (lambda table: table.put(cache()), 0, "disk-stray"),
        (lambda table: table.put(cache()), 60, "grace"),
        (lambda table: table.put(cache(labels={"gcd/keep": "true"})), 0, "opted-out"),
        (with_controller, 0, "live-controller"),
        (with_user, 0, "in-use"),
        (with_kept_child, 0, "cascade-reaches-kept"),
    ],
)
def test_a_new_cause_gets_the_wait_and_the_guards_without_naming_them(
    monkeypatch, make, wait, reason
):
    def anything(entry, inquiry):
        return Candidate(entry, Finding(Reason.DISK_STRAY, "it is there"), Wait(inquiry.now, wait))

    monkeypatch.setattr(order, "CAUSES", [*order.CAUSES, anything])
    table = Table()
    ref = ref_of(make(table))
    (verdict,) = table.decide(Alone(ref), [table.index.get(ref)]).verdicts
    assert verdict.reason == reason
    with pytest.raises(AttributeError):
        verdict.outcome = "collect"


def test_names_of_different_types_never_meet():
    ref = Ref("Secret", "ns", "a=b")
    names = [ref, Selection("Secret", "ns", "a=b"), Alone(ref), Alone(ref, "disks")]
    assert len({*names, verdict_topic(ref), Topic("Secret", "ns")}) == 6


@pytest.mark.parametrize("owner", [Ref("Secret", "ns", "a"), Selection("Secret", "", "a=b")])
def test_an_owner_is_stored_with_four_keys_and_comes_back_as_it_was(owner):
    stored = msgspec.json.encode(StoredOwner(*owner.parts))
    assert list(msgspec.json.decode(stored)) == ["kind", "namespace", "name", "selector"]
    assert msgspec.json.decode(stored, type=StoredOwner).linked == owner


def test_one_disk_writes_at_a_time_and_the_most_urgent_is_next():
    first, late, urgent, gone = (Alone(Ref("Disk", "", name), "disks") for name in "abcd")
    woken = []
    line = Line(woken.append)
    assert [line.enter(*each) for each in ((first, 1), (late, 2), (gone, 0), (urgent, 0))] == [
        True,
        False,
        False,
        False,
    ]
    line.leave(gone)
    assert woken == []
    line.leave(first)
    assert woken == [urgent] and not line.enter(first, 1) and line.enter(urgent, 0)


def test_the_last_of_many_siblings_is_confirmed_too():
    table = Table(POLICY | {"unseenGrace": "0s"})
    gone = {"tenant": "gone"}
    for number in range(3 * ALIKE):
        table.put(bodies.config_map(f"plain-{number}", "ns", labels=gone))
    controller = table.put(tenant("missed"), watched=False)
    last = bodies.config_map("last", "ns", labels=gone, owners=[controller])
    last["metadata"]["ownerReferences"][0]["controller"] = True
    table.put(last)
    reasons = Counter(verdict.reason for verdict in table.judge().values())
    assert reasons == {"owner-gone": 3 * ALIKE, "live-controller": 1}
