"""Which records a restore takes."""

import time

import pytest

from gcd.core.model.objects import format_time
from gcd.core.model.refs import Ref, Selection
from gcd.journal.queries import Query, answer
from gcd.journal.store import open_journal
from gcd.ports.journal import JournalError, Search
from gcd.sandbox import bodies
from tests.support.records import record_of, settings

START = int(time.time()) - 86400


def deleted(name, at, made=0, namespace="ns", kind=("v1", "ConfigMap"), labels=None, **fields):
    body = bodies.resource(*kind, name, namespace, labels=labels, data={"at": str(at)})
    body["metadata"]["creationTimestamp"] = format_time(START + made)
    return record_of(body, time=START + at, **fields)


@pytest.fixture
async def ask(tmp_path):
    journal = await open_journal(settings(tmp_path / "journal.db"))

    async def asking(records, purpose, **search):
        await journal.record(records)
        found = await answer(journal, Query(purpose, Search(**search), "ns"))
        return {r.subject.name: int(r.body["data"]["at"]) for r in found.records}, found.left_out

    yield asking
    await journal.close()


@pytest.mark.parametrize(
    ("later", "taken"),
    [
        *(({"result": result}, 2) for result in ("done", "gone", "pending", "unknown")),
        *(({"result": result}, 1) for result in ("refused", "conflict", "failed")),
        ({"operation": "release-finalizer"}, 1),
    ],
)
async def test_the_newest_record_that_may_have_deleted_is_taken(ask, later, taken):
    records = [deleted("a", 1), deleted("a", 2, **later), deleted("a", 3, namespace="other")]
    assert await ask(records, "object", kind="configmap", name="a") == ({"a": taken}, 0)


async def test_a_name_is_never_guessed(ask):
    records = [
        deleted("far", 1, namespace="other"),
        deleted("twin", 2, kind=("a.io/v1", "Queue")),
        deleted("twin", 3, kind=("b.io/v1", "Queue")),
    ]
    with pytest.raises(JournalError, match="in other, but not in ns"):
        await ask(records, "object", kind="ConfigMap", name="far")
    with pytest.raises(JournalError, match=r"Queue\.a\.io or Queue\.b\.io"):
        await ask([], "object", kind="queue", name="twin")
    assert await ask([], "object", kind="queues.a.io", name="twin") == ({"twin": 2}, 0)
    assert await ask([], "object", kind="ConfigMap", namespace="other", name="far") == (
        {"far": 1},
        0,
    )


async def test_the_latest_cascade_spans_pauses_and_repeats_but_not_the_one_before(ask):
    first = [deleted("a", 10), deleted("dropped", 11)]
    second = [
        deleted("a", 200, made=100),
        deleted("flaps", 201, made=100),
        deleted("flaps", 300, made=250),
        deleted("slow-queue", 50_000, made=100),
    ]
    latest = {"a": 200, "flaps": 300, "slow-queue": 50_000}
    owner = {"owner_kind": "tenant", "owner_name": "acme"}
    assert await ask(first + second, "cascade", **owner) == (latest, 1)
    assert await ask([], "cascade", since=START, **owner) == (latest | {"dropped": 11}, 0)
    assert await ask([], "cascade", until=START + 50, **owner) == ({"a": 10, "dropped": 11}, 0)


async def test_a_cascade_takes_its_descendants_by_name_and_by_selector(ask):
    records = [
        deleted("earlier-child", 5, owner=Ref("ConfigMap", "ns", "parent")),
        deleted("parent", 10),
        deleted("child", 11, owner=Ref("ConfigMap", "ns", "parent"), labels={"release": "x"}),
        deleted("grandchild", 12, owner=Selection("ConfigMap", "", "release=x")),
        deleted("other-release", 12, owner=Selection("ConfigMap", "", "release=y")),
        deleted("stranger", 12, owner=Ref("ConfigMap", "other", "parent")),
    ]
    found, _ = await ask(records, "cascade", owner_kind="Tenant", owner_name="acme")
    assert found.keys() == {"parent", "child", "grandchild"}


async def test_an_object_takes_what_went_with_it_in_the_try_that_deleted_it(ask):
    records = [
        deleted("left-meanwhile", 5, went_with="p", result="unknown"),
        deleted("child", 5, went_with="p", result="unknown"),
        deleted("parent", 6, uid="p", result="unknown"),
        deleted("child", 10, went_with="p"),
        deleted("stranger", 10, went_with="q", owner=None),
        deleted("parent", 12, uid="p"),
        deleted("dependent", 13, owner=Ref("ConfigMap", "ns", "child")),
    ]
    family = {"parent": 12, "child": 10}
    assert await ask(records, "object", name="parent") == (family, 0)
    assert await ask([], "object", name="parent", since=START + 11) == (family, 0)
    assert await ask([], "object", name="child") == ({"child": 10}, 0)
    found, _ = await ask([], "cascade", owner_kind="Tenant", owner_name="acme", since=START + 11)
    assert found == family | {"dependent": 13}


async def test_a_policys_period_has_each_objects_newest_deletion_and_what_went_along(ask):
    shop = {"namespace": None, "kind": ("v1", "Namespace"), "uid": "shop"}
    records = [
        deleted("before", 5),
        deleted("inside", 9, namespace="shop", went_with="shop"),  # recorded just before the period
        deleted("shop", 10, **shop),
        deleted("twice", 11),
        deleted("twice", 12),
        deleted("twice", 13, result="refused"),
        deleted("doubt", 14, result="unknown"),
        deleted("denied", 15, result="refused"),
        deleted("others", 16, policy="other"),
        deleted("early-child", 19, went_with="after"),
        deleted("after", 21, uid="after"),
    ]
    period = {"policy": "tenants", "since": START + 10, "until": START + 20}
    whole = {"shop": 10, "inside": 9}
    assert await ask(records, "policy", **period) == (whole | {"twice": 12, "doubt": 14}, 0)
    assert await ask([], "policy", namespace="shop", **period) == (whole, 0)
    with pytest.raises(JournalError, match=r"policy tenant in that time.*by other, tenants"):
        await ask([], "policy", **period | {"policy": "tenant"})
