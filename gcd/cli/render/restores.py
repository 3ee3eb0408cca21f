"""Showing a restore as it goes, and what came of it."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from gcd.cli.arguments.options import Format
from gcd.cli.errors import CommandError
from gcd.cli.render.output import print_document, say
from gcd.core.model.objects import format_time
from gcd.core.model.text import plural, printable
from gcd.ports.journal import Record
from gcd.repair.restore.restoration import Restored

# From this many objects on, there is a heading, progress and a summary.
MANY = 10
PROGRESS_OBJECTS = 100
PROGRESS_SECONDS = 5.0
FAILURES_REPEATED = 5

_UNFINISHED = Restored("failed", "the restore stopped before it was done")


class RestoreReport:
    """Each object's line goes to standard output, and all else to standard error."""

    def __init__(self, records: Sequence[Record], output: Format, again: str) -> None:
        self._records = records
        self._output = output
        self._again = again
        self._done: dict[str, tuple[Record, Restored]] = {}
        self._told_at = time.monotonic()

    def begin(self, dry_run: bool) -> None:
        if len(self._records) >= MANY and not dry_run:
            _tell(f"restoring {plural(len(self._records), 'object')}")
            _tell(f"if this is cut short, go on with: {self._again}")

    def add(self, record: Record, done: Restored) -> None:
        self._done[record.id] = record, done
        if self._output is Format.TABLE:
            say(f"{done.result:<13}  {_line(record, done)}")
            sys.stdout.flush()
        count, now = len(self._done), time.monotonic()
        due = count % PROGRESS_OBJECTS == 0 or now - self._told_at > PROGRESS_SECONDS
        if due and count < len(self._records) >= MANY:
            self._told_at = now
            _tell(self._tally())

    def end(self, stopped_by: str) -> None:
        """Raises CommandError, unless every object is back."""
        rest = [(record, _UNFINISHED) for record in self._records if record.id not in self._done]
        every = [*self._done.values(), *rest]
        if self._output is not Format.TABLE:
            print_document({"items": [_item(*each) for each in every]}, self._output)
        failures = [_line(*each) for each in self._done.values() if each[1].result == "failed"]
        if len(every) >= MANY:
            _tell(self._tally())
            for line in failures[:FAILURES_REPEATED]:  # they may have scrolled out of sight
                _tell(f"failed: {line}")
        if not failures and not rest:
            return
        lines = [f"stopped with {plural(len(rest), 'object')} to go: {stopped_by}"] * bool(rest)
        count = len(failures) + len(rest)
        lines.append(f"{count:,} of {plural(len(every), 'object')} could not be restored")
        if not rest and len(every) < MANY:
            raise CommandError(lines[0])
        lines.append("to try those again, leaving the others as they are:")
        raise CommandError("\n".join(lines), command=self._again)

    def _tally(self) -> str:
        counts = Counter(done.result for _, done in self._done.values())
        parts = ", ".join(f"{count:,} {result}" for result, count in counts.items())
        return f"{len(self._done):,} of {len(self._records):,}: {parts or 'none is done'}"


def _line(record: Record, done: Restored) -> str:
    return f"{record.subject}: {done.message}" if done.message else str(record.subject)


def _item(record: Record, done: Restored) -> dict[str, Any]:
    return {
        "apiVersion": record.api_version,
        "kind": record.subject.kind.partition(".")[0],
        "namespace": record.subject.namespace,
        "name": record.subject.name,
        "deleted": format_time(record.time),
        "result": done.result,
        "message": done.message,
    }


def _tell(line: str) -> None:
    print(printable(line, len(line)), file=sys.stderr, flush=True)
