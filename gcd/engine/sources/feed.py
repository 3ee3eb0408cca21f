"""Keeping one kind's part of the index current."""

import asyncio
import math
from collections.abc import Callable

from gcd.core.facts import World
from gcd.core.index.owners import KindState
from gcd.core.model.objects import Object
from gcd.core.model.refs import Ref
from gcd.core.reading.projection import Projector
from gcd.engine.runtime import Runtime
from gcd.engine.sources.stream import Stream
from gcd.ports.cluster import ClusterError, Event, UnwatchableError

# A kind whose list gives no answer for this long no longer delays the start.
PATIENCE = 5.0
# Deletions wait this long for a kind that fails or hangs, as it may hold a user or a child.
DELETIONS_WAIT = 20.0


class Feed:
    def __init__(
        self,
        runtime: Runtime,
        world: World,
        projector: Projector,
        on_change: Callable[["Feed"], None],
    ) -> None:
        self.projector = projector
        self.kind = projector.kind
        self.stream = Stream(
            runtime, self.kind, self, full=projector.full, on_gap=self._fell_behind
        )
        self.error: ClusterError | None = None
        self.removed: set[Ref] | None = None  # noted while a proof compares a list with the index
        self._runtime = runtime
        self._world = world
        self._index = index = world.index
        self._kind = projector.kind.id
        self._on_change = on_change
        self._unlisted: dict[Ref, object] = {}
        self._first_list = True
        self._heard_at = math.inf  # until its turn to be listed comes

        earlier = index.kinds.get(self._kind)
        index.set_kind(self._kind, KindState("syncing", earlier.known_since if earlier else 0.0))
        index.set_unsynced(self._kind, math.inf)

    @property
    def state(self) -> KindState:
        return self._index.kinds[self._kind]

    @property
    def unwatchable(self) -> bool:
        return isinstance(self.error, UnwatchableError)

    def silent_for(self, seconds: float) -> bool:
        return self._runtime.now() - self._heard_at > seconds

    def retry_now(self) -> None:
        """The server is back. If this kind failed with it, deletions wait for it once more."""
        if self.error is not None and not self.error.lasting:
            self._made_progress()
            self.stream.hurry()

    def list_began(self) -> None:
        self._unlisted = dict(self._index.objects[self._kind])
        if self._heard_at == math.inf:
            self._made_progress()

    def listed(self, objects: list[Object]) -> None:
        now = self._runtime.now()
        self._runtime.revisions.interrupt(now)
        if now < self._index.unsynced.get(self._kind, 0):
            self._made_progress()
        project, put, good_until = self.projector.entry, self._index.put, self.stream.good_until
        unlisted, first = self._unlisted, self._first_list
        indexed = self._index.objects[self._kind]
        for obj in objects:
            if not first and obj.metadata.resource_version:
                meta = obj.metadata
                known = indexed.get(Ref(self._kind, meta.namespace, meta.name))
                if known and known.version == meta.resource_version and known.uid == meta.uid:
                    unlisted.pop(known.ref, None)
                    continue
            entry = project(obj, now)
            entry.inherited = first
            if unlisted:
                unlisted.pop(entry.ref, None)
            put(entry, now, good_until)
        self._on_change(self)

    async def list_ended(self) -> None:
        unlisted, self._unlisted = self._unlisted, {}
        for count, ref in enumerate(unlisted, 1):
            self._index.remove(ref, self._runtime.now(), self.stream.good_until)
            if not count % 2000:
                await asyncio.sleep(0)
        self._first_list = False
        self._runtime.revisions.interrupt(self._runtime.now())
        self._on_change(self)

    def ready(self) -> None:
        if self._kind in self._index.unsynced:
            self.error = None
            known_since = self.state.known_since or self._runtime.now()
            self._index.set_kind(
                self._kind, KindState("ready", known_since, followed=self._runtime.follows)
            )
            self._index.set_unsynced(self._kind, None)
            self._on_change(self)

    def changed(self, events: list[Event]) -> None:
        now = self._runtime.now()
        project, index = self.projector.entry, self._index
        sole_cause = not index.wakeups.due
        for event in events:
            meta = event.object.metadata
            # An owner's last version may be the only one that shows --cascade=orphan.
            if event.type in ("ADDED", "MODIFIED") or (event.type == "DELETED" and meta.finalizers):
                index.put(project(event.object, now), now)
            if event.type == "DELETED":
                ref = Ref(self._kind, meta.namespace, meta.name)
                index.remove(ref, now)
                if self.removed is not None:
                    self.removed.add(ref)
        if any(event.type != "BOOKMARK" for event in events):
            if index.is_stored(self.kind):
                revision = self._runtime.revisions.note(events, now)
                index.wakeups.revision = revision if sole_cause else 0
            else:
                self._runtime.revisions.interrupt(now)
            self._on_change(self)

    def failed(self, error: ClusterError) -> None:
        self._unlisted, self.error = {}, error
        forbidden = error.status == 403
        if self.state.status != "failing" or self.state.forbidden != forbidden:
            self._index.set_kind(self._kind, KindState("failing", 0.0, str(error), forbidden))
        if error.lasting or not self._runtime.follows:
            self._index.set_unsynced(self._kind, None)
            self._index.set_unsynced(self._kind, 0.0)
        else:
            self._fell_behind()
        self._on_change(self)

    def _fell_behind(self) -> None:
        if self._kind not in self._index.unsynced:
            self._made_progress()

    def _made_progress(self) -> None:
        self._heard_at = self._runtime.now()
        self._index.set_unsynced(self._kind, self._heard_at + DELETIONS_WAIT)
