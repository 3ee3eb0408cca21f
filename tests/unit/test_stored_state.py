"""The state ConfigMap after a restore of etcd, and notes that a process knows to be void."""

import itertools
from random import Random

import msgspec
import pytest

from gcd.core.model.memos import Memo, Sighting, memo_key
from gcd.core.model.objects import Object
from gcd.core.model.refs import Ref
from gcd.core.model.state import STATE_KEY, Pause, State
from gcd.engine.controls import Controls, PretendedControls
from gcd.engine.gates.memo import MemoKeeper
from gcd.engine.limiter import RateLimiter
from gcd.engine.runtime import Runtime
from gcd.policy.schema import Instance
from gcd.ports.observer import Observer

HOME = Instance(namespace="gcd-system")


class Versions:
    """Each read gives the next of these states, with its resourceVersion."""

    def __init__(self, *states):
        self._states = iter(states)

    async def get(self, *_, **__):
        version, state = next(self._states)
        data = {STATE_KEY: msgspec.json.encode(state).decode()}
        return Object.of({"metadata": {"resourceVersion": version}, "data": data})


def runtime_on(cluster):
    now = itertools.count(100, 10).__next__
    return Runtime(cluster, now, Random(0), Observer(), RateLimiter(1000, now))


@pytest.mark.parametrize(("version", "rewinds"), [("1023", 1), ("51014", 0)])
async def test_a_pause_counts_even_if_etcd_has_gone_back(version, rewinds):
    paused, relists = State(pause=Pause(1)), []
    runtime = runtime_on(Versions(("51013", State()), (version, paused)))
    runtime.on_rewind[lambda: relists.append(None)] = None
    controls = Controls(runtime, HOME)
    await controls.load()
    await controls.refresh()
    assert (controls.state, len(relists)) == (paused, rewinds)


@pytest.mark.parametrize("exact", [False, True])
async def test_a_note_that_says_more_is_replaced_only_on_request(exact):
    owner, runtime = Ref("Tenant.example.com", "", "shop"), runtime_on(None)
    one, other = (Sighting(links, 5, {"ConfigMap": 7}) for links in "ab")
    controls = PretendedControls(runtime, HOME)
    controls.state = State(memos={memo_key(owner): Memo((one, other))})
    keeper = MemoKeeper(runtime, None, controls, lambda: True)
    keeper.note(owner, Memo((one,)), exact=exact)
    await keeper.save()
    assert controls.state.memos[memo_key(owner)].seen == ((one,) if exact else (one, other))
