"""The journal's newest records. The journal may be absent, slow or failing."""

import asyncio
import time
from collections.abc import Callable

from gcd.core.model.objects import Body
from gcd.daemon.status.filters import Filter, label, paging
from gcd.daemon.status.selection import REST_FACTOR
from gcd.daemon.status.slices import slices
from gcd.daemon.status.undo import restore_command
from gcd.inspect.shell import Shell
from gcd.inspect.verdict_items import ref_item
from gcd.journal.items import record_item
from gcd.ports.journal import Journal, JournalError, Record, Search

NEWEST = 2000
PATIENCE = 1.0  # then the answer has the last records read, and the search goes on
LONGEST_REST = 30.0


class History:
    """However many people look, at most one search runs."""

    def __init__(self, journal: Callable[[], Journal | None], shell: Shell) -> None:
        self._journal = journal
        self._shell = shell
        self._records: list[Record] = []
        self._error = ""
        self._fresh_until = 0.0
        self._reading: asyncio.Task[None] | None = None

    async def page(self, wanted: Filter, offset: int, size: int) -> Body:
        state = await self._refresh()
        records = self._records
        found = [r async for some in slices(records[:NEWEST]) for r in some if _matches(r, wanted)]
        page = paging(len(found), offset, size)
        return page | {
            "state": state,
            "error": self._error,
            "limitedTo": NEWEST if len(records) > NEWEST else None,
            "items": [_item(record, self._shell) for record in found[page["offset"] :][:size]],
        }

    def close(self) -> None:
        if self._reading:
            self._reading.cancel()

    async def _refresh(self) -> str:
        journal = self._journal()
        if journal is None:
            return "absent"
        if self._reading is None and time.monotonic() >= self._fresh_until:
            self._reading = asyncio.create_task(self._read(journal))
        if reading := self._reading:
            await asyncio.wait([reading], timeout=PATIENCE)
            if not reading.done():
                return "reading"
            reading.result()
        return "failing" if self._error else "ready"

    async def _read(self, journal: Journal) -> None:
        began = time.monotonic()
        try:
            self._records, self._error = await journal.search(Search(limit=NEWEST + 1)), ""
        except JournalError as error:
            self._error = str(error)
        finally:
            now = time.monotonic()
            self._fresh_until = now + min((now - began) * REST_FACTOR, LONGEST_REST)
            self._reading = None


def _matches(record: Record, wanted: Filter) -> bool:
    what = (record.subject, record.owner, record.policy, record.operation, record.result)
    why = (record.reason, record.message, record.detail, record.trace_id)
    return wanted.covers(record.policy, record.owner) and wanted.finds(*what, *why)


def _item(record: Record, shell: Shell) -> Body:
    extra = {"ownerLabel": label(record.owner), "command": restore_command(shell, record)}
    return record_item(record) | ref_item(record.subject) | extra
