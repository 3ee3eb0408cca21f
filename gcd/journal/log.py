"""The journal over any store: grouped commits off the event loop, sealing and pruning."""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from gcd.journal.commits import Commit, EncodedIndex, Outcome, Store
from gcd.journal.room import Retention, Room
from gcd.journal.sealing import Key, is_secret, without_data
from gcd.journal.search import find
from gcd.ports.journal import JournalError, Record, Search, UnencodableError

MAX_COMMIT_BYTES = 16 << 20  # calls stop sharing a commit here; one call is never split
MAX_WAITING_OUTCOMES = 100_000
GATHERING = 0.005  # when calls come faster than commits, how long more may join the next
OUTCOME_DELAY = 0.25  # how long outcomes wait for a commit of records to join
RETRY_DELAY = 5.0
PRUNE_INTERVAL = 3600.0

_encode = msgspec.json.Encoder().encode
_log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Call:
    records: Sequence[Record]
    heads: list[msgspec.Raw]
    bodies: bytes
    size: int
    durable: asyncio.Future[None]

    def end(self, failure: str = "") -> None:
        if self.durable.done():  # its caller was cancelled
            return
        if failure:
            self.durable.set_exception(JournalError(failure))
        else:
            self.durable.set_result(None)


class Log:
    """Without a retention it is read-only. `key` is a Key, or else why there is none."""

    def __init__(self, store: Store, key: Key | str, retention: Retention | None) -> None:
        self._store = store
        self._key = key
        self._room = Room(store, retention) if retention else None
        self._loop = asyncio.get_running_loop()
        # Its own thread, so that slow cloud calls in the shared pool can't delay a commit.
        self._thread = ThreadPoolExecutor(1, "journal")
        self._calls: deque[_Call] = deque()
        self._outcomes: deque[tuple[float, Outcome]] = deque(maxlen=MAX_WAITING_OUTCOMES)
        self._newest = -math.inf
        self._committing: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._writable = retention is not None
        self._measured = asyncio.Event()  # the first pruning gives the store its size
        self._closing = asyncio.Event()
        self._pruning = self._loop.create_task(self._keep_pruning()) if retention else None

    async def record(self, records: Sequence[Record]) -> None:
        if not self._writable:
            raise JournalError("the journal is not open for writing")
        if records:
            call = self._call(records)
            self._calls.append(call)
            self._start_committing()
            await call.durable

    def finish(self, record: Record) -> None:
        if self._writable:
            outcome = Outcome(record.id, record.result, _encodable(record.detail))
            self._outcomes.append((record.time, outcome))
            if self._timer is None:
                self._timer = self._loop.call_later(OUTCOME_DELAY, self._start_committing)

    async def search(self, search: Search, ids: frozenset[str] | None = None) -> list[Record]:
        """A Secret that can't be decrypted is not `restorable`, and its `detail` says why."""
        return await asyncio.to_thread(self._search, search, ids)

    async def close(self) -> None:
        self._writable = False
        if self._committing:
            await self._committing
        if self._outcomes:
            await self._commit()
        if self._timer:
            self._timer.cancel()
        if self._pruning:
            self._closing.set()
            await self._pruning
        await asyncio.to_thread(self._store.close)
        self._thread.shutdown(wait=False)

    def _call(self, records: Sequence[Record]) -> _Call:
        heads, lines, causes = [], [], {}
        for record in records:
            try:
                head, line = self._split(record)
                heads.append(msgspec.Raw(head))
                lines.append(line)
            except (TypeError, ValueError, OverflowError, RecursionError) as error:
                cause = f"can't encode {record.subject} for the journal: {type(error).__name__}"
                causes[record.id] = _encodable(cause)
        if causes:
            raise UnencodableError(causes)
        bodies = b"\n".join(lines)
        size = len(bodies) + sum(map(len, heads))
        return _Call(records, heads, bodies, size, self._loop.create_future())

    def _split(self, record: Record) -> tuple[bytes, bytes]:
        """The record without its body, and the body, each as JSON."""
        head, body = replace(record, body=None), record.body
        head.message = _encodable(record.message)
        head.with_contents = record.subject.kind == "Namespace"
        if body is not None and is_secret(record.subject.kind, body):
            if isinstance(self._key, Key):
                body = self._key.seal(record.id, body)
            else:
                body, head.restorable = without_data(body), False
        return _encode(head), _encode(body)

    def _search(self, search: Search, ids: frozenset[str] | None) -> list[Record]:
        records = find(self._store, search, ids)
        for record in records:
            if record.body and record.restorable and is_secret(record.subject.kind, record.body):
                try:
                    if not isinstance(self._key, Key):
                        raise JournalError(self._key)
                    record.body = self._key.unseal(record.id, record.body)
                except JournalError as error:
                    record.body, record.restorable = without_data(record.body), False
                    record.detail = f"its data is encrypted, and {error}"
            elif record.body and not record.restorable and record.subject.kind == "Secret":
                record.detail = "its data was not kept, because journal.keyFile was not set"
        return records

    def _start_committing(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._committing is None:
            self._committing = self._loop.create_task(self._commit_all())

    async def _commit_all(self) -> None:
        stored = True
        try:
            while self._calls or self._outcomes:
                stored = await self._commit()
                if not self._calls:
                    break
                await asyncio.sleep(GATHERING)
        finally:
            self._committing = None
        if self._outcomes and self._timer is None and self._writable:
            delay = OUTCOME_DELAY if stored else RETRY_DELAY
            self._timer = self._loop.call_later(delay, self._start_committing)

    async def _commit(self) -> bool:
        await self._measured.wait()
        calls: list[_Call] = []
        size = 0
        while self._calls and size < MAX_COMMIT_BYTES:
            calls.append(self._calls.popleft())
            size += calls[-1].size
        try:
            await self._append_what_fits(calls)
        except Exception as error:
            # Whatever went wrong, no caller may be left waiting.
            known = isinstance(error, JournalError)
            failure = str(error) if known else f"can't write the journal: {type(error).__name__}"
            if not calls:
                _log.warning("outcomes are not in the journal yet: %s", failure)
            for call in calls:
                call.end(failure)
            return False
        return True

    async def _append_what_fits(self, calls: list[_Call]) -> None:
        assert self._room
        fitting = self._fitting(calls)
        if len(fitting) < len(calls):
            await self._append([])  # the outcomes tell which records can go
            await self._loop.run_in_executor(self._thread, self._room.make)
            fitting = self._fitting(calls)
        await self._append(fitting)
        for call in fitting:
            call.end()
        for call in calls:
            if not call.durable.done():
                call.end(self._room.refusal(call.size))

    def _fitting(self, calls: list[_Call]) -> list[_Call]:
        assert self._room
        fitting, ahead = [], 0
        for call in calls:
            if self._room.fits(call.records, call.size, ahead):
                fitting.append(call)
                ahead += call.size
        return fitting

    async def _append(self, calls: list[_Call]) -> None:
        """Store these calls and all waiting outcomes, which a full journal takes too."""
        assert self._room
        outcomes = list(self._outcomes)
        self._outcomes.clear()
        if not calls and not outcomes:
            return
        try:
            commit = self._assemble(calls, outcomes)
            await self._loop.run_in_executor(self._thread, self._store.append, commit)
        except Exception:
            self._outcomes = deque([*outcomes, *self._outcomes], MAX_WAITING_OUTCOMES)
            raise
        self._room.needs_sweep = True

    def _assemble(self, calls: list[_Call], outcomes: list[tuple[float, Outcome]]) -> Commit:
        times = [record.time for call in calls for record in call.records]
        times += [moment for moment, _ in outcomes]
        self._newest = max(self._newest, max(times))
        # An outcome must sort no older than its record's commit, or it would be pruned first.
        newest = self._newest if outcomes else max(times)
        heads = [head for call in calls for head in call.heads]
        index = _encode(EncodedIndex(heads, [outcome for _, outcome in outcomes]))
        return Commit(min(times), newest, index, b"\n".join(call.bodies for call in calls))

    async def _keep_pruning(self) -> None:
        assert self._room
        while True:
            try:
                await asyncio.to_thread(self._room.prune)
            except JournalError as error:
                _log.warning("the journal was not pruned: %s", error)
            finally:
                self._measured.set()
            self._room.needs_sweep = True
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), PRUNE_INTERVAL)
                return


def _encodable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
