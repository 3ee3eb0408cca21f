"""What deletions that follow each other closely may share, and what they must not."""

import asyncio
from collections import Counter
from random import Random

import msgspec
import pytest

from gcd.core.index.wakeups import Wakeups
from gcd.core.model.objects import Meta, Object
from gcd.core.model.queries import Current
from gcd.core.model.refs import Ref
from gcd.core.model.state import STATE_KEY, Pause, decode_state
from gcd.engine.sources.proofs import SILENCE
from gcd.engine.sources.revisions import LONGEST_RANGE, REMEMBERED, Revisions, Woken
from gcd.ports.cluster import ClusterError, Event
from gcd.sandbox import bodies
from tests.simulator.cluster import MemoryCluster
from tests.simulator.objects import DEFINITIONS, Key, key_of
from tests.simulator.rig import Cluster, Rig

APART = 0.05
STATE = Key("ConfigMap", "gcd-system", "gcd")


class Prompt(Cluster):
    """Its watches deliver at once, and it counts requests."""

    def __init__(self, server):
        super().__init__(server)
        self.requests = Counter()
        self.before_write = None

    async def _read(self, verb, key, answer):
        self.requests[verb, key and key.kind] += 1
        await asyncio.sleep(0.001)
        return await super()._read(verb, key, answer)

    async def _write(self, verb, key, apply):
        self.requests[verb, key.kind] += 1
        await asyncio.sleep(0.001)
        if self.before_write:
            self.before_write(verb, key)
        return await super()._write(verb, key, apply)

    async def _batches(self, key, selects, version, seconds):
        async for events in MemoryCluster._batches(self, key, selects, version, seconds):
            if key.kind not in self.silent or seconds == 1:
                yield events


class Run(Rig):
    """Tenants with a ConfigMap each, and no grace."""

    def __init__(self, count, most=100_000, **settings):
        breaker = {"maxDeletes": most, "maxOwnersPercent": 100}
        super().__init__(
            {"kind": "ConfigMap"}, cluster=Prompt, grace="0s", breaker=breaker, **settings
        )
        self.names = [f"t{number}" for number in range(count)]
        for name in self.names:
            self.store.create(tenant(name))
            self.store.create(bodies.config_map(name, "ns", labels={"tenant": name}))

    async def delete(self, names, apart=APART):
        for name in names:
            self.store.delete(key_of(tenant(name)))
            await asyncio.sleep(apart)

    def use(self, name):
        self.store.create(user_of(name))

    @property
    def counted(self):
        return sum(count for _, count in self.engine.controls.stored.of("tenants").deletions)


def tenant(name):
    return bodies.resource("example.com/v1", "Tenant", name)


class Lagging(Prompt):
    """The first watch of each kind in `held` delivers once its event is set."""

    def __init__(self, server):
        super().__init__(server)
        self.held = {}

    async def _batches(self, key, selects, version, seconds):
        async for events in super()._batches(key, selects, version, seconds):
            if key.kind in self.held and seconds != 1:
                await self.held[key.kind].wait()
            yield events


def lagging(*names):
    rig = Rig({"kind": "ConfigMap"}, cluster=Lagging, grace="0s")
    for name in names:
        rig.store.create(tenant(name))
        rig.store.create(bodies.config_map(name, "ns", labels={"tenant": name}))
    return rig


def user_of(config_map):
    return bodies.pod("user", "ns", spec=bodies.pod_spec(config_maps=[config_map]))


def test_a_run_shares_its_proofs_for_a_second_at_a_time():
    run = Run(60)

    async def story():
        run.cluster.requests.clear()
        await run.delete(run.names)

    run.play(story)
    assert run.cluster.deleted_at.keys() == set(run.names)
    assert 3 <= run.cluster.requests["list", "Pod"] <= 4
    assert run.cluster.requests["get", "Tenant"] >= 60  # an owner is read each time


@pytest.mark.parametrize("before", [1, 5])
@pytest.mark.parametrize("between", [0, 1, 2 * LONGEST_RANGE])
def test_a_user_made_just_before_its_owner_went_is_found_behind_a_silent_watch(before, between):
    run = Run(before + 2)
    *first, used, last = run.names

    async def story():
        run.cluster.silent.add("Pod")
        await run.delete(first)
        run.use(used)
        for number in range(between):
            run.store.create(bodies.secret(f"other-{number}", "ns"))
        await run.delete([used, last])
        await asyncio.sleep(5)

    run.play(story)
    assert run.cluster.deleted_at.keys() == {*first, last}


@pytest.mark.parametrize("silent", [set(), {"CustomResourceDefinition"}])
def test_an_owner_that_goes_with_its_crd_in_a_run_takes_nothing_along(silent):
    run = Run(4)

    async def story():
        run.cluster.silent |= silent
        await run.delete(run.names[:3])
        assert run.cluster.requests["get", "CustomResourceDefinition"] == 1
        run.store.merge(DEFINITIONS["Tenant"], {"metadata": {"finalizers": ["example.com/slow"]}})
        run.store.delete(DEFINITIONS["Tenant"])
        await run.delete(["t3"], 5)

    run.play(story)
    assert run.cluster.deleted_at.keys() == {"t0", "t1", "t2"}


def test_an_owner_whose_end_only_a_relist_shows_gets_a_new_proof():
    run = Run(2)

    async def story():
        run.cluster.silent.add("Pod")
        await run.delete(["t0"])
        run.cluster.silent.add("Tenant")
        run.use("t1")
        await run.delete(["t1"])
        run.engine.feeds.running["Tenant.example.com"].stream.relist()
        await asyncio.sleep(5)

    run.play(story)
    assert run.engine.world.board.counts["tenants", "wait", "in-use"] == 1
    assert run.cluster.deleted_at.keys() == {"t0"}


def test_a_late_event_does_not_vouch_for_what_other_watches_have_shown_since():
    """The ConfigMap has a user at every instant, and gcd has seen the first one go."""
    rig = lagging("first", "shared")
    store, cluster, shared = rig.store, rig.cluster, Key("ConfigMap", "ns", "shared")
    template = bodies.pod_spec(config_maps=["shared"])
    old_user = key_of(store.create(bodies.deployment("old", "ns", template)))
    store.merge(shared, {"metadata": {"annotations": {"gcd/keep": "true"}}})

    async def story():
        store.delete(key_of(tenant("shared")))
        await asyncio.sleep(5)
        cluster.silent.add("Pod")
        store.delete(key_of(tenant("first")))  # which leaves a fresh proof
        await asyncio.sleep(APART)
        cluster.held["ConfigMap"] = caught_up = asyncio.Event()
        store.merge(shared, {"metadata": {"annotations": {"gcd/keep": None}}})
        store.create(user_of("shared"))
        store.delete(old_user)
        await asyncio.sleep(0.01)
        caught_up.set()
        await asyncio.sleep(5)

    rig.play(story)
    assert cluster.deleted_at.keys() == {"first"}


def test_a_proof_does_not_take_the_revision_of_the_check_for_a_restore():
    """That check lists Pods while a proof's second watch is open, and compares nothing."""
    rig = lagging("first", "used")
    store, cluster = rig.store, rig.cluster

    async def story():
        store.create(bodies.pod("seen", "ns"))  # now the Pods' watch is the furthest on
        listed = asyncio.Event()

        async def note_list(verb, key):
            if (verb, key and key.kind) == ("list", "Pod"):
                listed.set()

        cluster.after_read = note_list
        await listed.wait()
        await asyncio.sleep(SILENCE - 0.2)
        cluster.silent.add("Pod")
        store.create(bodies.pod("missed", "ns"))
        batches = cluster._batches

        async def slow_replay(key, selects, version, seconds):
            async for events in batches(key, selects, version, seconds):
                await asyncio.sleep(0.3 if key.kind == "Pod" else 0)
                yield events

        cluster._batches = slow_replay
        store.delete(key_of(tenant("first")))
        await asyncio.sleep(0.1)
        store.create(user_of("used"))
        await asyncio.sleep(0.4)
        store.delete(key_of(tenant("used")))
        await asyncio.sleep(5)

    rig.play(story)
    assert cluster.deleted_at.keys() == {"first"}


def test_a_proof_serves_a_later_wake_up_only_if_watch_events_alone_caused_it():
    run, served = Run(1), {}

    async def story():
        await run.delete(["t0"])
        now, last = run.engine.runtime.now(), run.store.version
        causes = {
            "events": Woken(now, last),
            "something else": Woken(now),
            "something else, and then events": Woken(now, last, earlier=now - 0.001),
        }
        for cause, woken in causes.items():
            served[cause] = bool(run.engine.reader.known(Current("Pod"), woken, now))

    run.play(story)
    assert [cause for cause in served if served[cause]] == ["events"]


def test_any_other_wake_up_voids_the_revision():
    wakeups = Wakeups()
    wakeups.revision = 7
    wakeups.wake(Ref("Tenant", "", "a"))
    assert wakeups.revision == 0


def heard(*versions, at=10.0, what="MODIFIED"):
    revisions = Revisions()
    revisions.note([Event(what, Object(Meta(resource_version=str(v)))) for v in versions], at)
    return revisions


def test_only_an_unbroken_range_of_recent_events_counts():
    assert heard(7, 9, 8).all_heard(6, 9, since=10)
    assert not heard(7, 9).all_heard(6, 9, since=10)
    assert not heard(7, 8, 9).all_heard(6, 9, since=11)
    assert not heard(7, 8, 9, what="BOOKMARK").all_heard(6, 9, since=10)
    assert not heard("opaque", "9" * 5000, 1).all_heard(0, 1, since=10)


def test_a_list_interrupts_the_sequence():
    revisions = heard(7, 8, 9)
    revisions.interrupt(10)
    assert not revisions.all_heard(6, 9, since=10)


def test_numbers_of_another_etcd_prove_nothing():
    assert heard(5000).note([Event("ADDED", Object(Meta(resource_version="7")))], 10) == 0
    assert not heard(7, 8, 9).all_heard(500, 9, since=10)
    assert not heard(*range(1, 2 * LONGEST_RANGE)).all_heard(1, LONGEST_RANGE + 2, since=10)


def test_old_revisions_are_forgotten():
    revisions = heard(*range(1, REMEMBERED + 2))
    revisions.note([], 10)
    assert not revisions.all_heard(1, 2, since=10)


def test_a_run_stores_few_counts_and_ends_with_the_true_one():
    run = Run(200)

    async def story():
        run.cluster.requests.clear()
        await run.delete(run.names)
        assert 200 < run.counted <= 250
        await asyncio.sleep(40)

    run.play(story)
    assert run.cluster.requests["patch", "ConfigMap"] < 30
    assert run.counted == len(run.cluster.deleted_at) == 200


@pytest.mark.parametrize("seed", range(6))
def test_the_stored_count_is_never_behind(seed):
    chance = Random(seed)
    most, fails = chance.randint(150, 330), seed % 2
    run, behind = Run(340, most), []

    def check(verb, key):
        if verb == "patch" and fails and chance.random() < 0.1:
            raise ClusterError("etcd is busy", status=500)
        if verb == "delete" and run.counted <= len(run.cluster.deleted_at):
            behind.append(key)

    async def story():
        run.cluster.before_write = check
        for name in run.names:
            await run.delete([name], chance.choice([0, 0.01, APART] * 20 + [1.5]))
        await asyncio.sleep(40)

    run.play(story)
    made = len(run.cluster.deleted_at)
    assert not behind
    assert run.engine.controls.stored.of("tenants").trip
    assert most // 2 < made <= run.counted <= most
    assert fails or run.counted == made


def test_a_run_trips_the_breaker_at_its_limit_and_no_sooner():
    run = Run(340, most=333)
    run.play(lambda: run.delete(run.names))
    assert run.counted == len(run.cluster.deleted_at) == 333
    assert "1 deletion, after 333" in run.engine.controls.stored.of("tenants").trip.why


def test_a_wave_that_just_fits_after_a_run_trips_nothing():
    run = Run(30, most=430)
    for number in range(400):
        run.store.create(bodies.config_map(f"c{number}", "ns", labels={"tenant": "a"}))

    async def story():
        await run.delete(run.names)
        assert run.counted > 30
        await run.delete(["a"], 10)

    run.play(story)
    assert run.counted == len(run.cluster.deleted_at) == 430


@pytest.mark.parametrize("length", range(8, 100, 13))
def test_a_pause_behind_a_silent_watch_stops_a_run_at_once(length):
    run = Run(length + 30)
    before, after = run.names[:length], run.names[length:]

    async def story():
        await run.delete(before)
        run.cluster.silent.add("ConfigMap")
        state = decode_state(run.store.objects[STATE]["data"][STATE_KEY])
        paused = state.with_pauses([Pause(run.engine.runtime.now())])
        run.store.merge(STATE, {"data": {STATE_KEY: msgspec.json.encode(paused).decode()}})
        await run.delete(after, apart=0.01)
        await asyncio.sleep(5)

    run.play(story)
    assert run.cluster.deleted_at.keys() == set(before)


def test_a_clean_stop_leaves_the_true_count():
    run = Run(200)

    async def story():
        await run.delete(run.names)
        await asyncio.sleep(0.5)

    run.play(story)
    assert run.counted == len(run.cluster.deleted_at) == 200


def test_a_backlog_is_confirmed_in_groups():
    run = Run(600, limits={"requestsPerSecond": 5000})

    async def story():
        run.cluster.requests.clear()
        for name in run.names:
            run.store.delete(key_of(tenant(name)))
        await asyncio.sleep(10)

    run.play(story)
    requests = run.cluster.requests
    assert requests.pop(("delete", "ConfigMap")) == len(run.cluster.deleted_at) == 600
    assert requests.total() < 100
