"""Annotating roles and bindings, through side notes where Kubernetes refuses the annotation."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from gcd.core.facts import World
from gcd.core.model import kinds
from gcd.core.model.objects import dig
from gcd.core.model.side_notes import MOST_SIDE_NOTES, SideNote, with_changes
from gcd.core.model.state import State
from gcd.core.model.verdict import Operation
from gcd.core.reading.side_notes import noted_traits
from gcd.engine.controls import Controls
from gcd.engine.runtime import Runtime
from gcd.ports.cluster import ClusterError, NotFoundError
from gcd.ports.writes import Write

_GUARDED = (kinds.ROLE, kinds.CLUSTER_ROLE, *kinds.BINDINGS)
_ESCALATION = ("attempting to grant RBAC permissions", "privileges to use the aggregationRule")


class SideNotes:
    def __init__(self, runtime: Runtime, world: World, controls: Controls) -> None:
        self._runtime = runtime
        self._world = world
        self._controls = controls
        self._applied: dict[str, SideNote] = {}

    def may_take(self, write: Write) -> bool:
        annotates = write.action.operation in (Operation.ANNOTATE, Operation.WARN)
        return annotates and write.verdict.subject.kind in _GUARDED

    async def annotate(self, write: Write, patch: Callable[[], Awaitable[object]]) -> None:
        """Raises ClusterError, as the patch would."""
        ref, uid = write.verdict.subject, write.verdict.uid
        if uid not in self._controls.state.side_notes:
            try:
                await patch()
                return
            except ClusterError as error:
                if not _is_escalation(error, ref.kind):
                    raise
        changes = dig(write.action.patch, "metadata", "annotations")

        def noted(state: State) -> State:
            notes = with_changes(state.side_notes, ref, uid, write.resource_version, changes)
            return replace(state, side_notes=notes)

        try:
            await self._controls.update(noted)
        except ClusterError as error:
            raise ClusterError(f"gcd may not annotate it, and {error}", status=403) from None
        if uid not in self._controls.state.side_notes:
            full = f"its state has notes on {MOST_SIDE_NOTES} such objects already"
            raise ClusterError(f"gcd may not annotate it, and {full}", status=403)

    def apply(self, state: State) -> bool:
        """Bring the index in line with the state. Return whether any note has changed."""
        if state.side_notes == self._applied:
            return False
        earlier, notes = self._applied, state.side_notes
        index, instance = self._world.index, self._world.rules.config.instance.name
        self._applied = notes
        index.amendments = {
            uid: partial(noted_traits, note=note, instance=instance) for uid, note in notes.items()
        }
        for uid, note in notes.items():
            entry = index.get(note.subject)
            if entry and entry.uid == uid and earlier.get(uid) != note:
                index.put(replace(entry), self._runtime.now())
        return True

    async def tidy(self) -> None:
        """Drop the notes on objects that are gone."""
        index = self._world.index
        gone = {
            uid
            for uid, note in self._controls.state.side_notes.items()
            if index.is_ready(note.kind) and getattr(index.get(note.subject), "uid", "") != uid
        }

        def without(state: State) -> State:
            notes = {uid: note for uid, note in state.side_notes.items() if uid not in gone}
            return replace(state, side_notes=notes)

        if gone:
            with suppress(ClusterError):
                await self._controls.update(without)


def _is_escalation(error: ClusterError, kind: str) -> bool:
    """Whether Kubernetes refused because the object grants more than gcd has.

    For a binding whose role is missing, the check of what it grants ends in a 404.
    """
    if error.status == 404:
        return kind in kinds.BINDINGS and not isinstance(error, NotFoundError)
    return error.status == 403 and any(phrase in str(error) for phrase in _ESCALATION)
