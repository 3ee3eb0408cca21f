"""The gate that stops writes while gcd is paused, or can't tell."""

from collections.abc import Sequence
from contextlib import suppress

from gcd.core.model.verdict import DISRUPTIVE
from gcd.engine.controls import Controls
from gcd.engine.executor import Gate
from gcd.ports.cluster import ClusterError
from gcd.ports.writes import Write


class PauseGate(Gate):
    def __init__(self, controls: Controls) -> None:
        self._controls = controls

    async def expect_writes(self) -> None:
        with suppress(ClusterError):
            await self._controls.refresh()

    async def admit(self, writes: Sequence[Write]) -> None:
        """A silent watch must not hide a pause."""
        if disruptive := [write for write in writes if write.action.operation in DISRUPTIVE]:
            try:
                await self._controls.refresh()
                why = self.objection(disruptive[0])
            except ClusterError as error:
                why = f"{self._controls.title} can't be read: {error}"
            for write in disruptive if why else ():
                write.refuse(why)

    def objection(self, write: Write) -> str:
        if write.action.protective:
            return ""
        # Not knowing whether gcd is paused is as good as a pause.
        return self._controls.unknown or ("gcd is paused" if self._controls.state.pause else "")
