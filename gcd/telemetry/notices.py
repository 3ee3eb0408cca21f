"""What Events and messages say, before it is put in any format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gcd.core.model.refs import Owner, Ref
from gcd.core.model.text import plural

ItemTopic = Literal["warning", "collected", "reclaimed"]
Topic = Literal[
    "cascade",
    "digest",
    "breaker-tripped",
    "held",
    "write-failed",
    "queue-changed",
    "missing-rights",
    ItemTopic,
]
Command = tuple[str, ...]  # its words, unquoted

EVERYONE = ""  # in place of a team: the receivers that have no name


@dataclass(frozen=True, slots=True)
class Item:
    """One object that gcd warned of, or removed on its own account."""

    ref: Ref
    uid: str
    policy: str
    cause: str  # the code of a reason, such as expired
    why: str
    trace_id: str = ""
    delete_after: float = 0.0
    keep: Command = ()  # what keeps it


@dataclass(slots=True)
class Notice:
    topic: Topic
    text: str
    subject: Owner | None = None
    uid: str = ""
    policies: tuple[str, ...] = ()
    trace_id: str = ""
    deleted: dict[str, int] = field(default_factory=dict)  # by kind
    finished: bool = True
    cascades: int = 0
    command: Command = ()  # it follows the text
    team: str = EVERYONE  # a team's notice is a copy, with only what that team may hear
    items: tuple[Item, ...] = ()
    omitted: int = 0  # objects beyond the items


def deletions(by_kind: Mapping[str, int]) -> str:
    return f"deleted {objects(by_kind)}"


def objects(by_kind: Mapping[str, int], most_kinds: int = 8) -> str:
    ranked = sorted(by_kind.items(), key=lambda item: -item[1])
    parts = [f"{count:,} {kind.partition('.')[0]}" for kind, count in ranked[:most_kinds]]
    if others := len(ranked[most_kinds:]):
        parts.append(plural(others, "other kind"))
    return f"{plural(sum(by_kind.values()), 'object')} ({', '.join(parts)})"
