"""The one place that writes to the cluster or the cloud, apart from gcd's own records."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from gcd.core.facts import World
from gcd.core.model.kinds import POD
from gcd.core.model.verdict import Operation
from gcd.engine.concurrency import for_each
from gcd.engine.runtime import Runtime
from gcd.engine.side_notes import SideNotes
from gcd.engine.throttle import Throttle
from gcd.ports.cloud import Cause, CloudError
from gcd.ports.cluster import ClusterError, NotFoundError, NotSentError
from gcd.ports.writes import Refusal, Result, Write

Warrant = Callable[[Write], Awaitable[bool]]
_Call = Callable[[], Awaitable[object]]

# A stopping gcd waits this long for a cloud to answer a write.
LAST_WAIT = 2.0

_RESULTS: dict[Cause, Result] = {"unanswered": "unknown", "missing": "gone"}


class Gate:
    """Every write passes every gate. Override only what a gate needs."""

    def objection(self, write: Write) -> str:
        """Asked first, and again at the last instant before each attempt."""
        return ""

    async def expect_writes(self) -> None:
        """Writes are likely to follow: do now whatever `admit` would wait for."""

    async def admit(self, writes: Sequence[Write]) -> None:
        """Prepare for a batch, and refuse those that may not go."""

    async def settle(self, writes: Sequence[Write]) -> None:
        """The writes that `admit` let through, with their results."""


class _WithdrawnError(Exception):
    pass


class Executor:
    def __init__(
        self,
        runtime: Runtime,
        world: World,
        gates: Sequence[Gate],
        may_write: Callable[[], bool],
        side_notes: SideNotes,
    ) -> None:
        self.may_write = may_write
        self.gates = gates
        self.batches = 0  # under way
        self.wrote_at = 0.0
        self._runtime = runtime
        self._world = world
        self._side_notes = side_notes
        self._lanes = world.rules.config.limits.workers
        self._in_flight = asyncio.Semaphore(2 * self._lanes)
        # Not the reads' own: a write may read, to be confirmed, while it holds its place.
        self._throttle = Throttle(runtime.now)

    @property
    def senders(self) -> int:
        """How many writes one pass may have in flight, so that none takes every connection."""
        return max(1, int(min(self._lanes, self._runtime.limiter.per_second / 5)))

    async def expect_writes(self) -> None:
        for gate in self.gates:
            await gate.expect_writes()

    async def execute(
        self, writes: Sequence[Write], warrant: Warrant, senders: asyncio.Semaphore
    ) -> None:
        """Set each write's result. `warrant` is asked just before each attempt.

        A pass's batches share its `senders`, so the second starts as the first runs out of writes.
        """
        self.batches += 1
        try:
            await self._execute(writes, warrant, senders)
        finally:
            self.batches -= 1

    async def _execute(
        self, writes: Sequence[Write], warrant: Warrant, senders: asyncio.Semaphore
    ) -> None:
        trace_id = self._runtime.observer.trace_id()
        for write in writes:
            write.trace_id = trace_id
            if why := self._objection(write):
                write.refuse(why)
        admitted: list[tuple[Gate, list[Write]]] = []
        going = _pending(writes)
        for gate in self.gates:
            if going:
                await gate.admit(going)
                going = _pending(going)
                admitted.append((gate, going))

        async def send(write: Write) -> None:
            if write.call is None:
                await self._runtime.limiter.acquire()
            if not write.action.first or await self._send_first(write, warrant):
                await self._send(write, warrant)

        if going:
            await for_each(going, send, self.senders, senders)
        for gate, passed in reversed(admitted):
            await gate.settle(passed)

    def _objection(self, write: Write) -> str:
        if not self.may_write():
            return Refusal.NOT_NOW
        for gate in self.gates:
            if why := gate.objection(write):
                return why
        return ""

    async def _check(self, write: Write, warrant: Warrant) -> None:
        # The gates come last: no await may part them from the request.
        why = self._objection(write) or ("" if await warrant(write) else Refusal.OUTDATED)
        if why := why or self._objection(write):
            raise _WithdrawnError(why)

    async def _send_first(self, write: Write, warrant: Warrant) -> bool:
        """Make the writes that this one rests on, and say whether all of them were made."""
        for action in write.action.first:
            assert action.on is not None
            ref, uid, version = action.on
            verdict = replace(write.verdict, subject=ref, uid=uid, api_version="v1", action=action)
            first = Write(verdict, action, version, trace_id=write.trace_id)
            await self._send(first, lambda _: warrant(write))
            if first.result == "refused":
                write.refuse(first.detail)
            elif first.result != "done":
                write.result = "conflict" if first.result in ("conflict", "gone") else "failed"
                write.detail = f"{action.operation} of {ref} must come first: {first.detail}"
                write.denied = first.denied
            if write.result != "pending":
                return False
            await self._runtime.limiter.acquire()
        return True

    async def _send(self, write: Write, warrant: Warrant) -> None:
        unanswered = False

        async def request() -> None:
            nonlocal unanswered
            await self._check(write, warrant)
            try:
                await self._request(write)
            except NotSentError:
                raise
            except ClusterError as error:
                unanswered |= await self._may_have_acted(write, error)
                raise

        async def call(send: _Call) -> None:
            await self._check(write, warrant)
            await send()

        async def attempt() -> None:
            if write.call is not None:
                await self._unless_stopped(call(write.call))
            else:
                async with self._in_flight:
                    await self._throttle.run(request)

        with self._runtime.observer.writing(write):
            try:
                await self._runtime.retrying(write.action.operation, attempt)
            except _WithdrawnError as withdrawn:
                write.result, write.detail = (
                    "unknown" if unanswered else "refused",
                    withdrawn.args[0],
                )
            except CloudError as error:
                write.result = _RESULTS.get(error.cause, "failed")
                write.detail, write.cause = str(error), error.cause
                write.denied = error.cause == "denied"
            except NotFoundError:
                # After an attempt with no answer, it may well be gcd that removed it.
                ours = unanswered and write.action.operation is Operation.DELETE
                write.result, write.removed = "done" if ours else "gone", True
            except ClusterError as error:
                # A JSON patch reports a failed test as 422.
                tested = error.status == 422 and isinstance(write.action.patch, list)
                conflict = (error.status == 409 or tested) and not error.refused
                write.result = "unknown" if unanswered else "conflict" if conflict else "failed"
                write.detail, write.denied = str(error), error.refused and not unanswered
            else:
                write.result = "done"
                self.wrote_at = self._runtime.now()

    async def _may_have_acted(self, write: Write, error: ClusterError) -> bool:
        """Whether a request that ended in this error may have taken effect."""
        subject = write.verdict.subject
        if not (error.refused and subject.kind == POD and write.action.patch is None):
            return error.transient and error.status != 429 and not error.refused
        # The server asks a webhook twice about a Pod, and marks it as deleted in between.
        try:
            kind = self._world.rules.catalog.kinds[POD]
            live = (await self._runtime.cluster.get(kind, subject.namespace, subject.name)).metadata
        except ClusterError:
            return True
        return live.uid != write.verdict.uid or bool(live.deletion_timestamp)

    async def _unless_stopped(self, work: Coroutine[Any, Any, None]) -> None:
        """The engine waits for writes in flight, and a slow cloud must not hold up its end."""
        task = asyncio.create_task(work)
        try:
            while not task.done() and self.may_write():
                await asyncio.wait([task], timeout=0.1)
            await asyncio.wait([task], timeout=LAST_WAIT)
            if not task.done():
                raise CloudError("gcd stopped before the cloud answered", "unanswered")
            return task.result()
        finally:
            task.cancel()

    async def _request(self, write: Write) -> None:
        cluster, verdict = self._runtime.cluster, write.verdict
        subject = verdict.subject
        kind = self._world.rules.catalog.kinds.get(subject.kind)
        if kind is None:
            raise _WithdrawnError(f"the cluster no longer serves {subject.kind}")
        if write.action.patch is not None:
            patch = partial(
                cluster.patch, kind, subject.namespace, subject.name, write.action.patch
            )
            notes = self._side_notes
            await (notes.annotate(write, patch) if notes.may_take(write) else patch())
            return
        assert write.action.operation is Operation.DELETE
        write.removed = await cluster.delete(
            kind,
            subject.namespace,
            subject.name,
            uid=verdict.uid,
            resource_version=write.resource_version,
        )


def _pending(writes: Sequence[Write]) -> list[Write]:
    return [write for write in writes if write.result == "pending"]
