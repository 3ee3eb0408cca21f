"""The state ConfigMap, which holds trips, approvals and pauses, and the daemon's bulletin."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec

from gcd.core.index.owners import Index
from gcd.core.model import keys, kinds
from gcd.core.model.bulletin import BULLETIN_KEY
from gcd.core.model.home import CONFIG_MAPS
from gcd.core.model.objects import Body, Object, dig, is_newer
from gcd.core.model.refs import Ref
from gcd.core.model.state import STATE_KEY, State, decode_state
from gcd.engine.runtime import Runtime
from gcd.engine.sources.revisions import revision_of
from gcd.engine.sources.stream import Stream
from gcd.policy.schema import Instance
from gcd.ports.cluster import ClusterError, Event, NotFoundError, NotSentError

CONFLICTS = 8
FRESH_FOR = 1.0
LONGEST_ALARM = 600.0  # alarms run on this host's clock, which may drift

Change = Callable[[State], State]


class _Commit:
    def __init__(self) -> None:
        self.changes: list[Change] = []
        self.checked = False
        self.done = False
        self.error: ClusterError | None = None


class Controls:
    def __init__(
        self,
        runtime: Runtime,
        instance: Instance,
        *,
        on_change: Callable[[State], None] = lambda state: None,
        may_write: Callable[[], bool] = lambda: True,
    ) -> None:
        assert instance.namespace is not None
        self.state = self.stored = State()
        self.settled = False
        self.title = f"the state ConfigMap {instance.namespace}/{instance.name}"
        self._runtime = runtime
        self._namespace, self._name = instance.namespace, instance.name
        self._on_change = on_change
        self._may_write = may_write
        self._object: Object | None = None
        self._listed: Object | None = None
        self._read_at = 0.0
        self._unreadable = ""
        self._unwatched = f"{self.title} has not been read yet"
        self._lock = asyncio.Lock()
        self._next = _Commit()
        self._resumption: asyncio.TimerHandle | None = None

    @property
    def unknown(self) -> str:
        """Why the state can't be trusted, or nothing."""
        return self._unreadable or self._unwatched

    @property
    def unwritable(self) -> bool:
        return bool(self.unknown)

    async def run(self) -> None:
        await Stream(self._runtime, CONFIG_MAPS, self, self._namespace, self._name, full=True).run()

    def stopped(self) -> None:
        """With no policy enforcing, the state is not followed, and no longer matters."""
        self._unwatched, self.settled = f"{self.title} has not been read yet", False
        self._runtime.observer.problem("state", None)

    async def load(self) -> None:
        self._adopt(await self._read())

    async def refresh(self) -> None:
        """Read it from the server, unless that was done within the last second."""
        if self._runtime.now() - self._read_at > FRESH_FOR:
            async with self._lock:
                if self._runtime.now() - self._read_at > FRESH_FOR:
                    known = self._object
                    found = await self._read()
                    if found and known and is_newer(_version(known), _version(found)):
                        # No consistent read is older than an earlier one, unless etcd went back.
                        self._adopt(found)
                        self._runtime.rewound()
                    elif found:
                        self._adopt_if_newer(found)
                    elif known is not None and known is self._object:
                        self._adopt(None)

    async def _read(self) -> Object | None:
        get = partial(
            self._runtime.cluster.get, CONFIG_MAPS, self._namespace, self._name, full=True
        )
        found = None
        with suppress(NotFoundError):
            found = await self._runtime.read("get state", get)
        self._read_at = self._runtime.now()
        return found

    def is_current(self, index: Index, since: float) -> bool:
        """Whether the watches have brought every write since its own, and none was to it."""
        version, revisions = self._object and _version(self._object), self._runtime.revisions
        entry = index.get(Ref(kinds.CONFIG_MAP, self._namespace, self._name))
        if entry is None or entry.version != version:
            return False
        return revisions.all_heard(revision_of(entry.version), revisions.newest, since=since)

    @property
    def exists(self) -> bool:
        return self._object is not None

    async def update(self, change: Change, *, checked: bool = False) -> None:
        """Apply a change, which may run several times. Concurrent callers share one write.

        With `checked` it is written even if it changes nothing, which shows a newer state.
        """
        commit = self._next
        commit.checked |= checked
        commit.changes.append(change)
        await asyncio.sleep(0)  # so that passes which began together share the first write too
        async with self._lock:
            if not commit.done:
                self._next = _Commit()
                commit.done = True
                commit.error = ClusterError("the write was interrupted")
                try:
                    await self._commit(commit)
                    commit.error = None
                except ClusterError as error:
                    commit.error = ClusterError(f"{self.title} can't be written: {error}")
        if commit.error is not None:
            raise commit.error

    @property
    def bulletin(self) -> str | None:
        """The published text, as last seen."""
        text = dig(self._object.body, "data", BULLETIN_KEY) if self._object else None
        return text if isinstance(text, str) else None

    async def publish(self, bulletin: str) -> None:
        """Write the bulletin, and leave the state as it is, even if that can't be understood."""
        data = {BULLETIN_KEY: bulletin}
        async with self._lock:
            try:
                written = await self._patch({"data": data})
            except NotFoundError:
                written = await self._create(data)
            self._adopt_if_newer(written)

    async def _commit(self, commit: _Commit) -> None:
        for _ in range(CONFLICTS):
            if self._unreadable:
                raise ClusterError(self._unreadable)
            state = self.state
            for change in commit.changes:
                state = change(state)
            if state == self.state and not commit.checked:
                return
            if not self._may_write():
                raise ClusterError("this process may not write now")
            try:
                self._adopt_if_newer(await self._write(state))
                return
            except NotSentError:
                pass
            except ClusterError as error:
                if error.status != 409 and not (isinstance(error, NotFoundError) and self.exists):
                    raise
            await self.load()
        raise ClusterError("it keeps changing")

    async def _write(self, state: State) -> Object:
        data = {STATE_KEY: msgspec.json.encode(state, order="deterministic").decode()}
        if self._object is None:
            return await self._create(data)
        version = {"resourceVersion": self._object.metadata.resource_version}
        return await self._patch({"metadata": version, "data": data})

    async def _patch(self, patch: Body) -> Object:
        self._runtime.limiter.charge()
        return await self._runtime.cluster.patch(CONFIG_MAPS, self._namespace, self._name, patch)

    async def _create(self, data: dict[str, str]) -> Object:
        self._runtime.limiter.charge()
        labels = {keys.APP_NAME: "gcd", "app.kubernetes.io/component": "state"}
        metadata = {"name": self._name, "namespace": self._namespace, "labels": labels}
        body = {"apiVersion": "v1", "kind": kinds.CONFIG_MAP, "metadata": metadata, "data": data}
        return await self._runtime.cluster.create(CONFIG_MAPS, body)

    def _adopt_if_newer(self, obj: Object) -> None:
        known = self._object.metadata.resource_version if self._object else ""
        if is_newer(obj.metadata.resource_version, known):
            self._adopt(obj)

    def _adopt(self, obj: Object | None) -> None:
        self._object, before = obj, self._unreadable
        try:
            self.state = decode_state(dig(obj.body, "data", STATE_KEY) if obj else None)
            self.stored, self._unreadable = self.state, ""
        except ValueError as error:
            self._unreadable = f"{self.title} can't be understood: {error}"
        if before != self._unreadable:
            self._report()
        self._lift_lapsed_pauses()

    def _lift_lapsed_pauses(self) -> None:
        """A timed pause ends with no write: the next one leaves it out."""
        if self._resumption is not None:
            self._resumption.cancel()
        if self.state.next_resumption < math.inf:
            now = self._runtime.now()
            self.state = self.state.at(now)
            delay = min(self.state.next_resumption - now, LONGEST_ALARM)
            self._resumption = self._runtime.alarm(delay, self._lift_lapsed_pauses)
        self._on_change(self.state)

    def _report(self) -> None:
        why = self.unknown
        self._runtime.observer.problem("state", f"writes are stopped: {why}" if why else None)

    def list_began(self) -> None:
        self._listed = None

    def listed(self, objects: list[Object]) -> None:
        self._listed = objects[0] if objects else self._listed

    async def list_ended(self) -> None:
        self._adopt(self._listed)

    def ready(self) -> None:
        if self._unwatched:
            self._unwatched, self.settled = "", True
            self._report()
            self._on_change(self.state)

    def changed(self, events: list[Event]) -> None:
        for event in events:
            if event.type in ("ADDED", "MODIFIED"):
                self._adopt_if_newer(event.object)
            elif event.type == "DELETED" and self._object is not None:
                if event.object.metadata.uid == self._object.metadata.uid:
                    self._adopt(None)

    def failed(self, error: ClusterError) -> None:
        self._unwatched, self.settled = f"{self.title} can't be read: {error}", True
        self._report()


def _version(obj: Object) -> str:
    return obj.metadata.resource_version


class PretendedControls(Controls):
    """Makes its changes in memory alone, to show what a daemon's breakers would do."""

    @property
    def unwritable(self) -> bool:
        return False

    async def update(self, change: Change, *, checked: bool = False) -> None:
        self.state = change(self.state)
        self._on_change(self.state)
