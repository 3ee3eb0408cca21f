"""The stored format. A journal is a log of commits, and only a sweep changes one.

A write's outcome comes later than its record, so it travels in a later commit.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Protocol

import msgspec

from gcd.ports.journal import JournalError, Record

FORMAT = 1


class Outcome(msgspec.Struct, array_like=True, gc=False):
    id: str
    result: str
    detail: str


class Index(msgspec.Struct, gc=False):
    """All that a search reads. Its records have no bodies."""

    records: list[Record]
    outcomes: list[Outcome]


decode_index = msgspec.json.Decoder(Index).decode


class EncodedIndex(msgspec.Struct, gc=False):
    """An Index whose records are JSON already."""

    records: list[msgspec.Raw]
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Commit:
    # The times span every record that it holds, or holds an outcome of.
    oldest: float
    newest: float
    index: bytes  # one line of JSON
    bodies: bytes  # one line of JSON for each record


@dataclass(frozen=True)
class StoredCommit:
    key: str  # for `rewrite`
    name: str
    newest: float
    index: bytes
    read_bodies: Callable[[], bytes]


# Given a commit's index and bodies: the new ones, or None to remove the commit.
Rewrite = Callable[[bytes, bytes], tuple[bytes, bytes] | None]


class Store(Protocol):
    """Its methods block, are called from several threads, and raise only JournalError."""

    size: int  # in bytes, as of the last write or pruning

    def append(self, commit: Commit) -> None:
        """Return once it is durable."""

    def scan(self, since: float, until: float) -> Generator[StoredCommit, None, None]:
        """The commits whose times overlap these, by `newest`, descending."""

    def prune(self, before: float) -> None:
        """Remove the commits whose `newest` is earlier."""

    def rewrite(self, key: str, change: Rewrite) -> None:
        """Change one commit at a stroke, if it is still there."""

    def close(self) -> None: ...


def check_format(found: int, where: str) -> None:
    if found != FORMAT:
        raise JournalError(
            f"the journal {where} has format {found}, and this gcd knows format {FORMAT}: "
            "use the gcd that wrote it, or a newer one"
        )
