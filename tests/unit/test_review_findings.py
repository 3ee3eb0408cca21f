"""What shared proofs and counting ahead must not cost: a user, a pause, or the true count."""

import asyncio

import msgspec

from gcd.core.model.state import STATE_KEY, Pause, decode_state
from gcd.engine.sources.proofs import SILENCE
from gcd.sandbox import bodies
from tests.simulator.objects import Key, key_of
from tests.simulator.rig import Rig
from tests.unit.test_runs_of_deletions import APART, Prompt, Run, tenant

STATE = Key("ConfigMap", "gcd-system", "gcd")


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


def test_a_pause_behind_a_silent_watch_stops_a_run_at_once():
    run = Run(120)
    before, after = run.names[:90], run.names[90:]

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
