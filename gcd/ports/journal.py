"""What the engine, `history` and `restore` need of a journal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import msgspec

from gcd.core.model.objects import Body
from gcd.core.model.refs import Linked, Owner, Ref, Selection


class JournalError(Exception):
    """Its text is one line for a person, and never holds an object's data."""


class UnencodableError(JournalError):
    """Some records can never be stored. Nothing was, so call again without them."""

    def __init__(self, causes: Mapping[str, str]) -> None:
        super().__init__(next(iter(causes.values())))
        self.causes = causes  # by the record's id


class StoredOwner(msgspec.Struct, Owner, frozen=True, order=True, gc=False):
    """A record's owner: it has a name or a selector."""

    kind: str
    namespace: str
    name: str
    selector: str = ""

    @property
    def parts(self) -> tuple[str, str, str, str]:
        return self.kind, self.namespace, self.name, self.selector

    @property
    def linked(self) -> Linked:
        kind, namespace, name, selector = self.parts
        return Ref(kind, namespace, name) if name else Selection(kind, namespace, selector)


class Record(msgspec.Struct, omit_defaults=True, gc=False):
    id: str  # unique across replicas and restarts
    time: float
    operation: str
    policy: str
    subject: Ref
    api_version: str
    uid: str
    owner: StoredOwner | None
    stage: int
    reason: str
    message: str
    trace_id: str
    body: Body | None
    result: str = "pending"  # a write's Result; it stays pending if gcd died before the answer
    detail: str = ""
    restorable: bool = True  # false for a Secret whose data was not kept
    went_with: str = ""  # at second hand: the UID of the object whose deletion took it along
    with_contents: bool = False  # of a Namespace. The journal sets it; early records lack it


@dataclass(frozen=True)
class Search:
    """Empty fields match everything. A kind is Kind.group or Kind, in any letter case."""

    since: float | None = None
    until: float | None = None
    policy: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    owner_kind: str = ""
    owner_namespace: str = ""
    owner_name: str = ""
    limit: int | None = None
    bodies: bool = False
    went_with: str = ""
    results: tuple[str, ...] = ()


class Journal(Protocol):
    async def record(self, records: Sequence[Record]) -> None:
        """Return once all are durable, or raise JournalError and store none.

        Concurrent calls share a commit. A full journal refuses a call that doesn't fit whole.
        """

    def finish(self, record: Record) -> None:
        """Store `result` and `detail` with a later commit. It neither blocks nor raises."""

    async def search(self, search: Search) -> list[Record]:
        """Newest first."""

    async def close(self) -> None:
        """Flush what `finish` was given."""
