"""A restart in the middle of one cascade, with no other fault.

gcd can note a wait or a stage only if its write succeeds, so the storm can't hold it to that.
"""

import asyncio

from tests.simulator.objects import Key, new
from tests.simulator.oracle.writes import ViolationError
from tests.simulator.scenario import reference_to

LONGEST_RESTART = 35.0
TIME_TO_NOTE = 2.0
SLACK = 15.0

_SLOW = "example.com/slow"
_OWNER = Key("Secret", "drill", "owner")
_FIRST = Key("Deployment", "drill", "first")
_LAST = Key("ConfigMap", "drill", "last")


async def restart_in_a_cascade(run):
    """The wait must stay `grace`, and the last stage must wait for what the first left behind."""
    random, store = run.random, run.store
    grace = random.choice((0, 10, 30))
    run.tally["drill"] += 1
    run.configure(run.config | _settings(grace))
    by_link = random.random() < 0.5
    straggler = _populate(store, by_link)
    run.kill()  # a watch that the storm silenced may still be open
    await asyncio.sleep(LONGEST_RESTART)

    store.delete(_OWNER)
    if grace and random.random() < 0.5:
        await asyncio.sleep(random.uniform(TIME_TO_NOTE, grace))
        run.kill()
    else:
        # The wait of the first stage's own dependent can be noted only once that has begun.
        pause = TIME_TO_NOTE if by_link else 0
        store.listeners.append(
            lambda change: change.key == _FIRST and run.loop.call_later(pause, run.kill)
        )
    await asyncio.sleep(LONGEST_RESTART + 3 * grace + SLACK)
    if _FIRST in store.objects:
        raise ViolationError("restart", f"{_FIRST} has outstayed its grace of {grace}s")
    if _LAST not in store.objects:
        raise ViolationError("order", f"{_LAST} went after a restart, while {straggler} was there")
    store.release(straggler, _SLOW)
    await asyncio.sleep(SLACK)
    if _LAST in store.objects:
        raise ViolationError("restart", f"{_LAST} has outstayed its grace of {grace}s")


def _settings(grace):
    def policy(name, owner, kinds):
        return {
            "name": name,
            "dependents": [{"kind": kind} for kind in kinds],
            "owner": {"kind": owner, "name": {"label": name}, "namespace": _OWNER.namespace},
            "grace": f"{grace}s",
            "unseenGrace": "3600s",
        }

    policies = [
        policy("drill", _OWNER.kind, (_FIRST.kind, _LAST.kind)),
        policy("drill-parts", _FIRST.kind, ("Service",)),
    ]
    return {"mode": "enforce", "breaker": False, "policies": policies}


def _populate(store, by_link):
    """Return what outlives the first stage: its Pod, or its own linked dependent."""
    store.create(new(_OWNER))
    first, _ = (store.create(new(key, labels={"drill": _OWNER.name})) for key in (_FIRST, _LAST))
    key = Key("Service" if by_link else "Pod", _OWNER.namespace, "straggler")
    tie = {"labels": {"drill-parts": _FIRST.name}}
    tie = tie if by_link else {"ownerReferences": [reference_to(first)]}
    store.create(new(key, finalizers=[_SLOW], **tie))
    return key
