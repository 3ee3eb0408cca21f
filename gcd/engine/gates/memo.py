"""Keeping the notes on cascades in the state ConfigMap. Losing one only lengthens a wait."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from gcd.core.facts import World
from gcd.core.model.memos import MOST_MEMO_ITEMS, MOST_MEMOS, Memo, memo_key
from gcd.core.model.refs import Owner
from gcd.core.model.state import State
from gcd.core.model.verdict import Operation
from gcd.engine.controls import Controls
from gcd.engine.executor import Gate
from gcd.engine.runtime import Runtime
from gcd.ports.cluster import ClusterError
from gcd.ports.writes import Write

SPACING = 0.25
REST_AFTER_FAILURE = 30.0


class MemoKeeper(Gate):
    """As a gate, it stores a cascade's first note before the first deletion of that cascade."""

    def __init__(
        self, runtime: Runtime, world: World, controls: Controls, may_write: Callable[[], bool]
    ) -> None:
        self._runtime = runtime
        self._world = world
        self._controls = controls
        self._may_write = may_write
        self._unsaved: dict[str, Memo] = {}
        self._news = asyncio.Event()
        self._resting_until = 0.0

    def note(self, owner: Owner, memo: Memo, *, exact: bool = False) -> None:
        """Without `exact`, a stored note that says more is left as it is."""
        stored = self._controls.state.memos
        if not (memo.size or stored or self._unsaved):
            return
        key = memo_key(owner)
        earlier = stored.get(key, Memo())
        if earlier == memo if exact else _covers(earlier, memo):
            self._unsaved.pop(key, None)
        elif not memo.size or key in stored or len(stored) + len(self._unsaved) < MOST_MEMOS:
            self._unsaved[key] = memo
            self._news.set()

    def forget_finished(self) -> None:
        """Drop the notes on cascades that ended, or whose owners came back, with gcd away."""
        if stored := self._controls.state.memos:
            for key in sorted(stored.keys() - set(map(memo_key, self._world.board.cascades))):
                self._unsaved[key] = Memo()
                self._news.set()

    async def run(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            await self.save()
            await asyncio.sleep(max(SPACING, self._resting_until - self._runtime.now()))

    async def admit(self, writes: Sequence[Write]) -> None:
        if self._unsaved and self._runtime.now() >= self._resting_until:
            owners = {w.verdict.owner for w in writes if w.action.operation is Operation.DELETE}
            if any(self._unsaved.get(memo_key(o), Memo()).size for o in owners if o):
                await self.save()

    async def save(self) -> None:
        changes = dict(self._unsaved)
        if not self._may_write() or self._controls.state.pause:
            self._unsaved.clear()
        elif changes:
            try:
                await self._controls.update(lambda state: _with(state, changes))
            except ClusterError:
                self._resting_until = self._runtime.now() + REST_AFTER_FAILURE
                self._news.set()
                return
            self._unsaved = {k: v for k, v in self._unsaved.items() if changes.get(k) is not v}


def _covers(stored: Memo, memo: Memo) -> bool:
    """Whether a stored note still does, as it does while members only go."""
    if not memo.size:
        return not stored.size
    earlier = {(each.links, each.since): each.versions for each in stored.seen}
    return set(memo.earlier) <= set(stored.earlier) and all(
        version <= earlier.get((each.links, each.since), {}).get(kind, 0)
        for each in memo.seen
        for kind, version in each.versions.items()
    )


def _with(state: State, changes: dict[str, Memo]) -> State:
    memos = {key: memo for key, memo in state.memos.items() if key not in changes}
    room = MOST_MEMO_ITEMS - sum(memo.size for memo in memos.values())
    for key, memo in changes.items():
        if 0 < memo.size <= room and len(memos) < MOST_MEMOS:
            memos[key] = memo
            room -= memo.size
    return replace(state, memos=memos)
