"""What passes between the parts of a decision: a cause, the wait, the guards and a step."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from gcd.core.model.entry import Entry
from gcd.core.model.refs import Owner, Ref
from gcd.core.model.stamps import Stamp
from gcd.core.model.verdict import Action, Finding


class Wait(msgspec.Struct, frozen=True, gc=False):
    """Since when something has been garbage, and how long it must stay so."""

    since: float = 0.0
    length: float = 0.0  # NEVER: until a person approves
    seen: bool = True  # gcd saw it before it was garbage
    alive_at: float = 0.0  # when it was last known not to be garbage, or 0
    # How long this process must itself have watched, whatever is marked or approved.
    settling: float = 0.0
    settled_at: float = 0.0
    marked: bool = False
    due_at: float = 0.0  # when it turns into garbage, where that is known beforehand
    basis: str = ""  # a digest of what makes it garbage. With none, nobody is warned
    warning: Stamp | None = None  # the latest that it was given, for whatever basis


class Candidate(msgspec.Struct, frozen=True, gc=False):
    """Something that a cause holds to be garbage."""

    entry: Entry
    cause: Finding  # its outcome is `collect` only where the cause is sure
    wait: Wait = Wait()


class Ruling(msgspec.Struct, frozen=True, gc=False):
    """How far one entry got. The verdict is made from the last of these."""

    finding: Finding
    candidate: Candidate | None = None  # None for what is not garbage, or is kept: no wait runs
    action: Action | None = None
    leaving: bool = False  # it is a queue whose wait is over
    stage: int = 0  # where it has moved to, if later than its own
    policy: str = ""  # whose breaker it answers to, if not its first policy's
    approved: bool = False
    details: dict[str, Any] | None = None


@dataclass
class Cascade:
    """The entries that are decided together, because one owner's end orders them."""

    owner: Owner
    members: list[Entry]
    # Otherwise the members are a batch whose turn has come, and is being confirmed again.
    whole: bool = True
    ruled: list[tuple[Entry, Ruling]] = field(default_factory=list)  # so far, stage by stage
    moving: bool = False  # some member has just moved to a later stage
    # Its queues that are due, and whether each is enforced.
    leaving: dict[Ref, bool] = field(default_factory=dict)
