"""What gcd concluded about one candidate, and what it would do about it."""

import math
from enum import StrEnum
from typing import Any

import msgspec

from gcd.core.model.objects import Body
from gcd.core.model.reasons import Outcome, Reason
from gcd.core.model.refs import Linked, Ref
from gcd.core.references.needs import Usage


class Operation(StrEnum):
    DELETE = "delete"
    RELEASE = "release-finalizer"
    HOLD = "hold-queue"
    EVICT = "evict-queue"
    UNHOLD = "unhold-queue"
    ANNOTATE = "annotate"
    WARN = "warn"
    RETAIN = "retain-volume"
    UNRETAIN = "unretain-volume"
    RECLAIM = "reclaim-volume"
    TAG = "tag-disk"
    SNAPSHOT = "snapshot-disk"
    DELETE_DISK = "delete-disk"
    DELETE_SNAPSHOT = "delete-snapshot"
    TAG_BALANCER = "tag-load-balancer"
    DELETE_BALANCER = "delete-load-balancer"
    DELETE_PART = "delete-balancer-part"


# The journal records these first.
DESTRUCTIVE = frozenset(
    {Operation.DELETE, Operation.RELEASE, Operation.EVICT, Operation.RECLAIM}
    | {Operation.DELETE_DISK, Operation.DELETE_SNAPSHOT}
    | {Operation.DELETE_BALANCER, Operation.DELETE_PART}
)
# A tripped breaker stops these.
DISRUPTIVE = DESTRUCTIVE | {Operation.HOLD, Operation.SNAPSHOT, Operation.WARN}


# These are calls to a cloud.
IN_THE_CLOUD = frozenset(
    {Operation.TAG, Operation.SNAPSHOT, Operation.DELETE_DISK, Operation.DELETE_SNAPSHOT}
    | {Operation.TAG_BALANCER, Operation.DELETE_BALANCER, Operation.DELETE_PART}
)


class Finding(msgspec.Struct, frozen=True, gc=False):
    """A reason, in words for one object: why it is garbage, or why it can't go now."""

    reason: Reason
    message: str
    blockers: tuple[Ref, ...] = ()
    not_before: float | None = None
    uses: tuple[Usage, ...] = ()  # the fields through which the blockers use it
    more_users: int = 0  # beyond those that are named
    instead: Outcome | None = None  # in place of the reason's usual outcome
    # Only its grace, its stage, its turn or the breaker stands between it and deletion.
    pending: bool = False
    imminent: bool = False  # `--once` waits this out, as the next run would start it again

    @property
    def outcome(self) -> Outcome:
        return self.instead or self.reason.outcome


class UnresolvedKind(Finding, frozen=True, gc=False):
    """A link to a kind that the cluster lacks. `message` is its spelling, to be worded later."""


class Action(msgspec.Struct, frozen=True, gc=False):
    """One write."""

    operation: Operation
    patch: dict[str, Any] | list[dict[str, Any]] | None = None  # it carries its own preconditions
    protective: bool = False  # it only keeps something safe, so a pause lets it through
    along: tuple[tuple[Ref, str], ...] = ()  # what Kubernetes then deletes, with the UID of each
    tags: dict[str, str] | None = None  # for a disk, or for its new snapshot
    cloud_uid: str = ""  # of what was judged, where a cloud's names are reused
    on: tuple[Ref, str, str] | None = None  # a PV, with its UID and resourceVersion
    body: Body | None = None  # for the journal, where it needn't be read from the API server
    sequel: bool = False  # it finishes a deletion that the breaker has counted already
    ripe_at: float = 0.0  # no approval from before this time covers it
    # What a write with no precondition rests on. With another basis it is another write.
    basis: object = None
    first: "tuple[Action, ...]" = ()  # writes `on` other objects that must succeed before it
    valid_until: float = math.inf  # it is not sent after this time
    delete_after: float = 0.0  # it is a warning, which names this time


class Attempt(msgspec.Struct, frozen=True, gc=False):
    """The last write that gcd tried for an object."""

    operation: Operation
    retry_at: float
    error: str = ""
    count: int = 0  # of writes in quick succession
    about: object = None  # see `Entry.identity`
    version: str = ""  # the object's at the time, so that a newer one shows the write's effect
    failing_since: float = 0.0


class Verdict(msgspec.Struct, frozen=True, gc=False):
    subject: Ref
    uid: str
    api_version: str
    policy: str
    owner: Linked | None
    outcome: Outcome
    reason: Reason
    message: str
    stage: int = 0
    not_before: float | None = None
    orphaned_since: float | None = None
    blockers: tuple[Ref, ...] = ()
    uses: tuple[Usage, ...] = ()
    owner_uid: str = ""  # of the owner as gcd last saw it
    action: Action | None = None
    pending: bool = False
    approved: bool = False
    imminent: bool = False
    details: dict[str, Any] | None = None  # more keys for `plan -o json`, such as a disk's cost
    cause: Finding | None = None  # why it is garbage, whatever it now waits for
