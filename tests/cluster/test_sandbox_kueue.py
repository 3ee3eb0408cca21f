"""The stand-in for Kueue does what the real controller was seen or is documented to do."""

import pytest

from gcd.sandbox import kueue_bodies
from gcd.sandbox.api import ApiError
from gcd.sandbox.kueue import Kueue
from gcd.sandbox.kueue_bodies import IN_USE
from gcd.sandbox.kueue_rules import has_condition
from gcd.sandbox.waiting import wait_until


@pytest.fixture(scope="module")
def kueue(api):
    with Kueue(api) as stand_in:
        yield stand_in


@pytest.fixture
def busy(kueue, namespace):
    """Queues named after the namespace, with one admitted and one pending Workload."""
    queues = kueue.create_queues(namespace, namespace)
    admitted = kueue.submit("first", namespace, namespace)
    kueue.settle()
    pending = kueue.submit("second", namespace, namespace)
    kueue.settle()
    return queues, admitted, pending


def finalizers(api, body):
    return api.get(body)["metadata"].get("finalizers", [])


def counts(api, queue):
    status = api.get(queue)["status"]
    return [status[f"{state}Workloads"] for state in ("pending", "reserving", "admitted")]


def is_admitted(api, workload):
    return has_condition(api.get(workload), "Admitted")


def set_policy(api, kueue, queue, policy):
    api.patch(queue, {"spec": {"stopPolicy": policy}})
    kueue.settle()


def test_new_objects_get_finalizers_defaults_and_counts(api, busy):
    queues, admitted, pending = busy
    for protected in (queues.flavor, queues.cluster_queue, admitted, pending):
        assert finalizers(api, protected) == [IN_USE]
    assert finalizers(api, queues.local_queue) == []
    for queue in (queues.cluster_queue, queues.local_queue):
        assert queue["spec"]["stopPolicy"] == "None"
        assert counts(api, queue) == [1, 1, 1]


def test_a_busy_queue_stays_terminating_until_it_is_drained(api, kueue, busy, namespace):
    queues, admitted, _ = busy
    api.delete(queues.cluster_queue)
    api.delete(queues.flavor)
    kueue.settle()
    assert api.exists(queues.flavor)
    with pytest.raises(ApiError, match="object is being deleted"):
        api.create(kueue_bodies.cluster_queue(namespace, [namespace]))

    set_policy(api, kueue, queues.cluster_queue, "HoldAndDrain")
    evicted = api.get(admitted)
    assert has_condition(evicted, "Evicted") and "admission" not in evicted["status"]
    assert not api.exists(queues.cluster_queue) and not api.exists(queues.flavor)


@pytest.mark.parametrize(("held", "pending_count"), [("cluster_queue", 1), ("local_queue", 0)])
def test_hold_lets_work_finish_and_admits_no_more(api, kueue, busy, held, pending_count):
    queues, admitted, pending = busy
    set_policy(api, kueue, getattr(queues, held), "Hold")
    assert is_admitted(api, admitted)

    kueue.finish(admitted)
    kueue.settle()
    finished = api.get(admitted)
    assert finished["status"]["admission"] and has_condition(finished, "QuotaReserved")
    assert has_condition(finished, "Finished") and finalizers(api, admitted) == []
    assert not is_admitted(api, pending)
    for queue in (queues.cluster_queue, queues.local_queue):
        assert counts(api, queue) == [pending_count, 0, 0]

    set_policy(api, kueue, getattr(queues, held), "None")
    assert is_admitted(api, pending)


def test_an_idle_queue_goes_and_its_successor_admits_the_rest(api, kueue, busy, namespace):
    queues, admitted, pending = busy
    set_policy(api, kueue, queues.cluster_queue, "Hold")
    kueue.finish(admitted)
    api.delete(queues.cluster_queue)
    api.wait_gone(queues.cluster_queue)
    assert not is_admitted(api, pending)
    api.create(kueue_bodies.cluster_queue(namespace, [namespace]))
    wait_until(lambda: is_admitted(api, pending))


def test_nothing_moves_while_kueue_is_down(api, kueue, busy):
    queues, admitted, _ = busy
    kueue.stop()
    try:
        kueue.finish(admitted)
        api.delete(queues.cluster_queue)
        assert counts(api, queues.cluster_queue) == [1, 1, 1]
    finally:
        kueue.start()
    api.wait_gone(queues.cluster_queue)


def test_an_old_kueue_freezes_a_terminating_queues_counts(api, kueue, busy, monkeypatch):
    queues, _, pending = busy
    monkeypatch.setattr(kueue, "freeze_terminating", True)
    api.delete(queues.cluster_queue)
    api.delete(pending)
    kueue.settle()
    assert counts(api, queues.local_queue) == [0, 1, 1]
    assert counts(api, queues.cluster_queue) == [1, 1, 1]


def test_checks_and_topologies_last_as_long_as_their_users(api, kueue, namespace):
    name = namespace
    topology = api.create(kueue_bodies.topology(name))
    check = api.create(kueue_bodies.admission_check(name))
    flavor = api.create(kueue_bodies.resource_flavor(name, topology=name))
    api.create(kueue_bodies.cohort(name, flavors=[name]))
    queue = api.create(kueue_bodies.cluster_queue(name, [name], checks=[name], version="v1beta1"))
    api.create(kueue_bodies.local_queue(name, namespace, name))
    kueue.submit("checked", namespace, name)
    kueue.settle()
    assert counts(api, queue) == [0, 1, 0]
    set_policy(api, kueue, queue, "Hold")
    assert counts(api, queue) == [1, 0, 0]

    for used in (topology, check, flavor):
        api.delete(used)
    kueue.settle()
    assert all(map(api.exists, (topology, check, flavor)))
    api.delete(queue)
    api.wait_gone(queue, topology, check, flavor)
