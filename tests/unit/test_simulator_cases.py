"""Faults that seeds have found, as scripts that no change to gcd can shift, under the oracle."""

import asyncio

import pytest

from tests.simulator import process
from tests.simulator.objects import CRD, DEFINITIONS, Key, annotations, new
from tests.simulator.plots import DEPENDENT, LINK, TENANT, begin
from tests.simulator.run import simulate
from tests.simulator.scenario import HOME, reference_to

CASES = {}


def case(script):
    CASES[script.__name__] = script


@case
async def an_approval_releases_a_running_app(run):
    await begin(run, "Deployment", whenServing="hold")
    app = Key("Deployment", HOME, "app")
    run.store.erase(DEPENDENT)
    run.store.create(new(app, {"status": {"readyReplicas": 1}}, **LINK))
    await asyncio.sleep(1)
    run.store.delete(TENANT)
    await asyncio.sleep(30)
    assert app in run.store.objects
    await process.approve(run)
    await asyncio.sleep(30)
    assert app not in run.store.objects


@case
async def a_noted_wait_stays_short_until_the_delete_is_made(run):
    await begin(run)
    run.store.delete(TENANT)
    await asyncio.sleep(2)
    run.kill()
    run.weather.bad_journal = 1.0
    await asyncio.sleep(60)
    run.weather.bad_journal = 0.0
    await asyncio.sleep(60)
    assert DEPENDENT not in run.store.objects


@case
async def a_slow_list_of_users_is_as_old_as_its_request(run):
    await begin(run)
    run.weather.overtaking = 1.0
    run.store.delete(TENANT)
    await asyncio.sleep(60)
    assert run.tally["overtaken answer"] and DEPENDENT in run.store.objects


@case
async def a_slow_answer_that_the_owner_is_terminating_is_as_old_as_its_request(run):
    await begin(run, "PriorityClass", when="terminating", grace="0s")
    run.store.erase(DEPENDENT)
    dependent = Key("PriorityClass", "", "p1")
    run.store.create(new(dependent, **LINK))
    run.store.merge(TENANT, {"metadata": {"finalizers": ["example.com/slow"]}})
    await asyncio.sleep(1)
    run.weather.overtaking = 1.0
    run.store.delete(TENANT)
    await asyncio.sleep(60)
    assert run.tally["overtaken answer"] and dependent in run.store.objects


@case
async def a_reinstall_behind_a_lagging_watch_of_crds_gets_the_long_wait(run):
    await begin(run, grace="30s")
    run.store.delete(TENANT)
    await asyncio.sleep(0.5)  # a noted time is rounded up, to after the CRD's removal
    run.store.erase(DEFINITIONS["Tenant"])
    await asyncio.sleep(3)
    run.lag({CRD}, 100)
    run.people.install("Tenant")
    await asyncio.sleep(200)
    assert DEPENDENT in run.store.objects


@case
async def a_restore_is_noticed_while_another_watch_is_busy(run):
    await begin(run, unseenGrace="5s")
    run.back_up()
    run.store.merge(TENANT, {"metadata": {"labels": {"changed": "true"}}})
    await asyncio.sleep(1)
    run.restore()
    run.store.delete(TENANT)
    for number in range(20):
        run.store.create(new(Key("Service", HOME, f"busy{number}")))
        await asyncio.sleep(10)
    assert DEPENDENT not in run.store.objects


@case
async def the_replay_of_a_large_kind_fits_into_the_grace(run):
    await begin(run, large=("Pod",))
    run.store.delete(TENANT)
    await asyncio.sleep(5.5)
    assert run.tally["replay of a large kind"] and DEPENDENT not in run.store.objects


@pytest.mark.parametrize("own_policy", [False, True])
@pytest.mark.parametrize("controlled", [False, True])
@pytest.mark.parametrize("tenant", [TENANT.name, "ghost"])
def test_an_approval_releases_a_parent_whose_child_was_never_seen(tenant, controlled, own_policy):
    async def script(run):
        await begin(run, "Secret", unseenGrace="never")
        if own_policy:
            (policy,) = run.config["policies"]
            policies = [
                policy | {"name": kind.lower(), "dependents": [{"kind": kind}]}
                for kind in ("ConfigMap", "Secret")
            ]
            run.configure(run.config | {"policies": policies})
            await asyncio.sleep(5)
        run.store.delete(TENANT)
        await asyncio.sleep(1)
        child = Key("Secret", HOME, "child")
        parents = [reference_to(run.store.objects[DEPENDENT], controller=controlled)]
        run.store.create(new(child, labels={"tenant": tenant}, ownerReferences=parents))
        await asyncio.sleep(120)
        assert {DEPENDENT, child} <= run.store.objects.keys()
        await process.approve(run)
        await asyncio.sleep(60)
        assert {DEPENDENT, child}.isdisjoint(run.store.objects)

    result = simulate(0, script=script)
    assert not result.broken, result.message


def test_a_parents_approval_does_not_shorten_its_childs_wait():
    async def script(run):
        await begin(run, "Secret", unseenGrace="never")
        (policy,) = run.config["policies"]
        parents = policy | {"name": "parents", "dependents": [{"kind": "ConfigMap"}]}
        children = policy | {"name": "children", "dependents": [{"kind": "Secret"}]}
        run.configure(run.config | {"policies": [parents, children | {"unseenGrace": "600s"}]})
        await asyncio.sleep(5)
        parent, child = Key("ConfigMap", HOME, "parent"), Key("Secret", HOME, "child")
        run.store.create(new(parent, labels={"tenant": "ghost"}))
        above = [reference_to(run.store.objects[parent])]
        run.store.create(new(child, labels={"tenant": "ghost"}, ownerReferences=above))
        await asyncio.sleep(30)
        await process.approve(run)
        await asyncio.sleep(300)
        assert {parent, child} <= run.store.objects.keys()
        await asyncio.sleep(400)
        assert {parent, child}.isdisjoint(run.store.objects)

    result = simulate(0, script=script)
    assert not result.broken, result.message


@pytest.mark.parametrize("tenant", [TENANT.name, "ghost"])
@pytest.mark.parametrize(("parents", "childs"), [(100, 100), (0, 100), (0, 30)])
def test_runs_of_once_get_through_the_wait_of_a_controlled_child(parents, childs, tenant):
    async def script(run):
        await begin(run, setup="once", unseenGrace=f"{parents}s")
        (policy,) = run.config["policies"]
        own = {"name": "children", "dependents": [{"kind": "Secret"}], "unseenGrace": f"{childs}s"}
        run.configure(run.config | {"policies": [policy, policy | own]})
        child, above = Key("Secret", HOME, "child"), [reference_to(run.store.objects[DEPENDENT])]
        run.store.create(new(child, labels={"tenant": tenant}, ownerReferences=above))
        run.store.delete(TENANT)
        await asyncio.sleep(childs)
        assert {DEPENDENT, child} <= run.store.objects.keys()
        await asyncio.sleep(400)
        assert {DEPENDENT, child}.isdisjoint(run.store.objects)

    result = simulate(0, script=script)
    assert not result.broken, result.message


def test_an_approval_between_runs_of_once_releases_a_parent_with_a_short_wait():
    async def script(run):
        await begin(run, setup="once", unseenGrace="5s")
        (policy,) = run.config["policies"]
        own = {"name": "children", "dependents": [{"kind": "Secret"}], "unseenGrace": "never"}
        run.configure(run.config | {"policies": [policy, policy | own]})
        child, above = Key("Secret", HOME, "child"), [reference_to(run.store.objects[DEPENDENT])]
        run.store.create(new(child, labels={"tenant": "ghost"}, ownerReferences=above))
        run.store.delete(TENANT)
        await asyncio.sleep(200)
        assert {DEPENDENT, child} <= run.store.objects.keys()
        await process.approve(run)
        await asyncio.sleep(200)
        assert {DEPENDENT, child}.isdisjoint(run.store.objects)

    result = simulate(0, script=script)
    assert not result.broken, result.message


def test_a_controlled_child_is_marked_only_while_it_holds_up_its_parent():
    async def script(run):
        await begin(run, "Secret", unseenGrace="300s")
        child, above = Key("Secret", HOME, "child"), [reference_to(run.store.objects[DEPENDENT])]
        run.store.create(new(child, labels={"tenant": "ghost"}, ownerReferences=above))
        marked = []
        for deed in (lambda: run.store.delete(TENANT), lambda: run.store.create(new(TENANT))) * 2:
            await asyncio.sleep(20)
            marked.append("gcd/orphaned-since" in annotations(run.store.objects[child]))
            deed()
        assert marked == [False, True, False, True]

    result = simulate(0, script=script)
    assert not result.broken, result.message


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    result = simulate(0, script=CASES[name])
    assert not result.broken, result.message
