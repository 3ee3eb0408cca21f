"""Deciding a large cascade in slices, so that the Lease is renewed meanwhile.

Verdicts of different moments could contradict each other. So a decision is given up as soon as
anything changes that it rests on, and in the end it is made at one go.
"""

import asyncio
from contextlib import closing
from itertools import islice

from gcd.core.decide import Decision, Need, in_slices
from gcd.core.facts import Facts, Notes, World
from gcd.core.model.candidate import Cascade
from gcd.core.model.entry import Entry
from gcd.core.model.refs import Owner, is_polled
from gcd.engine.runtime import Clock

SLICE = 2000  # members
INTERVAL = 0.001  # enough turns of the event loop for the rest of gcd to take a step
TRIES = 2


async def undisturbed(
    owner: Owner, members: list[Entry], world: World, facts: Facts, now: Clock
) -> Need | Decision | None:
    """None if the cascade is better decided at one go: it is small, or keeps changing."""
    for _ in range(TRIES if len(members) > SLICE and not is_polled(owner) else 0):
        world.index.wakeups.undisturbed.add(owner)
        try:
            if outcome := await _in_slices(Cascade(owner, members), world, facts, now()):
                return outcome
        finally:
            world.index.wakeups.undisturbed.discard(owner)
    return None


async def _in_slices(
    cascade: Cascade, world: World, facts: Facts, now: float
) -> Need | Decision | None:
    wakeups, setting, subscribed = world.index.wakeups, _setting_of(world), 0
    with closing(in_slices(cascade, world, facts, now, SLICE)) as slices:
        while isinstance(outcome := next(slices), Notes):
            wakeups.subscribe_also(cascade.owner, islice(outcome.topics, subscribed, None))
            subscribed = len(outcome.topics)
            await asyncio.sleep(INTERVAL)
            if cascade.owner not in wakeups.undisturbed or _setting_of(world) != setting:
                return None
    return outcome


def _setting_of(world: World) -> tuple[object, ...]:
    return world.rules, world.rules.catalog, world.controls.gist()
