"""What gcd concluded about one dependent, and what it would do about it."""

from enum import StrEnum
from typing import Any, Literal

import msgspec

from gcd.core.objects import Ref
from gcd.core.references.needs import Usage

Outcome = Literal["keep", "wait", "hold", "collect"]


class Operation(StrEnum):
    DELETE = "delete"
    RELEASE = "release-finalizer"
    HOLD = "hold-queue"
    EVICT = "evict-queue"
    UNHOLD = "unhold-queue"
    ANNOTATE = "annotate"
    TAG = "tag-disk"
    SNAPSHOT = "snapshot-disk"
    DELETE_DISK = "delete-disk"
    DELETE_SNAPSHOT = "delete-snapshot"


# The journal records these first.
DESTRUCTIVE = frozenset(
    {Operation.DELETE, Operation.RELEASE, Operation.EVICT}
    | {Operation.DELETE_DISK, Operation.DELETE_SNAPSHOT}
)
# A tripped breaker stops these.
DISRUPTIVE = DESTRUCTIVE | {Operation.HOLD, Operation.SNAPSHOT}


class Action(msgspec.Struct, frozen=True, gc=False):
    operation: Operation
    patch: dict[str, Any] | list[dict[str, Any]] | None = None  # it carries its own preconditions
    protective: bool = False  # it only keeps something safe, so a pause lets it through
    along: tuple[tuple[Ref, str], ...] = ()  # what Kubernetes then deletes, with the UID of each


class Verdict(msgspec.Struct, gc=False):
    subject: Ref
    uid: str
    api_version: str
    policy: str
    owner: Ref | None
    outcome: Outcome
    reason: str  # a stable kebab-case code
    message: str
    stage: int = 0
    not_before: float | None = None
    orphaned_since: float | None = None
    blockers: tuple[Ref, ...] = ()
    uses: tuple[Usage, ...] = ()
    owner_uid: str = ""  # of the owner as gcd last saw it
    action: Action | None = None
    # Only its grace, its stage, its turn or the breaker stands between it and deletion.
    pending: bool = False
    approved: bool = False
    imminent: bool = False  # `--once` waits this out, as the next run would start it again
    details: dict[str, Any] | None = None  # more keys for `plan -o json`, such as a disk's cost
