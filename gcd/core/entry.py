"""The compact form in which the index holds one version of an object."""

from dataclasses import dataclass

import msgspec

from gcd.core.marks import Mark, QueueHold
from gcd.core.objects import Meta, OwnerReference, Ref, parse_time
from gcd.core.references.needs import Bundle, Usage
from gcd.core.verdict import Operation, Outcome
from gcd.policy.schema import Dependents, Policy

COPIED_MARKS = "copied-marks"


@dataclass(frozen=True, eq=False)
class Rule:
    """One `dependents` entry of one policy."""

    policy: Policy
    entry: Dependents
    enforces: bool


class Link(msgspec.Struct, frozen=True, order=True, gc=False):
    owner: Ref
    uid: str = ""


class Finding(msgspec.Struct, frozen=True, gc=False):
    """A reason not to collect an object now."""

    outcome: Outcome
    reason: str
    message: str
    blockers: tuple[Ref, ...] = ()
    not_before: float | None = None
    uses: tuple[Usage, ...] = ()  # the fields through which the blockers use it
    more_users: int = 0  # beyond those that are named


class Tie(msgspec.Struct, frozen=True, gc=False):
    """What one rule reads from a dependent."""

    rule: Rule
    links: tuple[Link, ...]
    fault: Finding | None = None


class Ties(msgspec.Struct, frozen=True, gc=False):
    """All rules' readings, enforcing ones first. Objects that read alike share one."""

    each: tuple[Tie, ...]
    links: tuple[Link, ...]
    owners: tuple[Ref, ...]  # the first one's cascade gives the verdict
    policies: tuple[str, ...]
    stage: int
    labels: tuple[tuple[str, str], ...]  # those that were read, by which a LIST finds it again


class Queue(msgspec.Struct, frozen=True, gc=False):
    stop_policy: str | None
    hold: QueueHold | None  # only one that this instance set


class Traits(msgspec.Struct, frozen=True, gc=False):
    """What most objects lack, and so share one empty copy of."""

    keep: str = ""  # the key of an opt-out, UNTIL_OWNER or PROTECTED
    deleted_at: float | None = None
    finalizers: tuple[str, ...] = ()
    references: tuple[OwnerReference, ...] = ()
    mark: Mark | None = None
    restored: bool = False
    matches: tuple[Ref, ...] = ()  # the matchLabels owners that this object keeps alive
    controllers: tuple[str, ...] = ()  # the finalizer controllers that this object is
    ready: bool = False  # it is a Ready Pod, or a workload that counts one
    freed_with: str = ""  # the UID of the claim after which Kubernetes deletes this volume
    account: str = ""  # the ServiceAccount that a Secret was made for
    queue: Queue | None = None
    needs_care: bool = False  # there may be work to do even while its owner lives


PLAIN = Traits()
PROTECTED = "protected"
ANY_UID = ""


class Attempt(msgspec.Struct, frozen=True, gc=False):
    """The last write that gcd sent for an object."""

    operation: Operation
    retry_at: float
    error: str = ""
    count: int = 0  # of writes in quick succession
    awaited: bool = True  # false once the watch has shown a newer version


class Entry(msgspec.Struct, gc=False, eq=False):
    ref: Ref
    uid: str
    version: str
    created: str = ""
    ties: Ties | None = None
    traits: Traits = PLAIN
    since: float = 0.0  # when this process first saw this UID with these links
    inherited: bool = False  # it was there before gcd began to watch its kind
    attempt: Attempt | None = None
    needs: tuple[Bundle, ...] = ()

    @classmethod
    def bare(cls, kind: str, meta: Meta) -> "Entry":
        """Enough to tell whether an owner is present."""
        traits = Traits(deleted_at=deletion_time(meta), finalizers=meta.finalizers or ())
        ref = Ref(kind, meta.namespace, meta.name)
        return cls(ref, meta.uid, meta.resource_version, traits=traits)

    @property
    def terminating(self) -> bool:
        return self.traits.deleted_at is not None

    @property
    def orphaning(self) -> bool:
        """It is being deleted with --cascade=orphan."""
        return self.traits.deleted_at is not None and "orphan" in self.traits.finalizers

    @property
    def cascades(self) -> tuple[Ref, ...]:
        """The keys that it is filed under. One with work to do and no owner stands alone."""
        if self.ties is not None and self.ties.owners:
            return self.ties.owners
        if self.ties is not None or (self.traits.queue is not None and self.traits.queue.hold):
            return (Ref("", self.ref.namespace, self.ref.name, self.ref.kind),)
        return ()


def deletion_time(meta: Meta) -> float | None:
    return parse_time(meta.deletion_timestamp) if meta.deletion_timestamp else None
