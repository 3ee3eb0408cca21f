"""The gate that stops writes while gcd is paused, or can't tell."""

from collections.abc import Sequence
from contextlib import suppress

from gcd.core.facts import World
from gcd.core.model.state import State
from gcd.core.model.verdict import DISRUPTIVE
from gcd.engine.controls import Controls
from gcd.engine.executor import Gate
from gcd.ports.cluster import ClusterError
from gcd.ports.writes import Write


class PauseGate(Gate):
    def __init__(self, world: World, controls: Controls) -> None:
        self._world = world
        self._controls = controls

    async def expect_writes(self) -> None:
        with suppress(ClusterError):
            await self._controls.refresh()

    async def admit(self, writes: Sequence[Write]) -> None:
        """A silent watch must not hide a pause."""
        if disruptive := [write for write in writes if write.action.operation in DISRUPTIVE]:
            try:
                await self._controls.refresh()
                unread = ""
            except ClusterError as error:
                unread = f"{self._controls.title} can't be read: {error}"
            for write in disruptive:
                if why := unread or self.objection(write):
                    write.refuse(why)

    def objection(self, write: Write) -> str:
        if write.action.protective:
            return ""
        # Not knowing whether gcd is paused is as good as a pause.
        return self._controls.unknown or paused(write, self._controls.state, self._world)


def paused(write: Write, state: State, world: World) -> str:
    """The pause that stops a write: all of gcd's, or that of any policy that covers the object."""
    if not state.all_pauses:
        return ""
    entry = world.index.get(write.verdict.subject)
    pause = state.pause_of((write.verdict.policy, *(entry.enforcers if entry else ())))
    return pause.headline if pause else ""
