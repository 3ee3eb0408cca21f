"""The compact form in which the index holds one version of an object."""

from dataclasses import dataclass

import msgspec

from gcd.core.model.data_hold import Binding, DataHold
from gcd.core.model.marks import Mark, QueueHold
from gcd.core.model.objects import Meta, OwnerReference, parse_time
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Linked, Ref, Selection
from gcd.core.model.stamps import NO_STAMPS, Stamps
from gcd.core.model.verdict import Action, Finding
from gcd.core.references.needs import Bundle
from gcd.policy.duration import NEVER
from gcd.policy.schema import Dependents, Policy


@dataclass(frozen=True, eq=False)
class Rule:
    """One `dependents` entry of one policy."""

    policy: Policy
    entry: Dependents
    enforces: bool


class Link(msgspec.Struct, frozen=True, gc=False):
    owner: Linked
    uid: str = ""

    @property
    def parts(self) -> tuple[str, ...]:
        return *self.owner.parts, self.uid


class Reading(msgspec.Struct, frozen=True, gc=False):
    """What one rule reads from a dependent."""

    rule: Rule
    links: tuple[Link, ...]
    fault: Finding | None = None


class Linkage(msgspec.Struct, frozen=True, gc=False):
    """An object's links under every policy, enforcing ones first. Siblings share one."""

    readings: tuple[Reading, ...]
    links: tuple[Link, ...]
    owners: tuple[Linked, ...]  # the first one's cascade gives the verdict
    policies: tuple[str, ...]
    stage: int
    labels: tuple[tuple[str, str], ...]  # those that were read, by which a LIST finds it again

    @property
    def rules(self) -> list[Rule]:
        return [reading.rule for reading in self.readings]

    @property
    def faults(self) -> set[Reason]:
        return {reading.fault.reason for reading in self.readings if reading.fault}


class Term(msgspec.Struct, frozen=True, gc=False):
    """What one `expire` or `unused` rule reads from an object. Like objects share one."""

    linkage: Linkage  # of that rule alone, and with no links
    after: float = NEVER
    at: float = NEVER
    start: float | None = None  # of `after`, if not its creation; NEVER while it is unfinished
    group: str = ""  # for `keepNewest`

    @property
    def rule(self) -> Rule:
        return self.linkage.readings[0].rule

    @property
    def policy(self) -> Policy:
        return self.rule.policy

    @property
    def fault(self) -> Finding | None:
        return self.linkage.readings[0].fault

    def began(self, created: float) -> float:
        return (created or NEVER) if self.start is None else self.start

    def deadline(self, created: float) -> float:
        return NEVER if self.start == NEVER else min(self.at, self.began(created) + self.after)


class Manager(msgspec.Struct, frozen=True, gc=False):
    """The tool whose marks say that it would make an object again."""

    tool: str
    home: str = ""  # the namespace of the record that it works from, where the marks give that
    application: str = ""  # the marks count only if Argo CD has an Application of this name


HOLD = "Hold"
HOLD_AND_DRAIN = "HoldAndDrain"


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
    matches: tuple[Selection, ...] = ()  # the matchLabels owners that this object keeps alive
    controllers: tuple[str, ...] = ()  # the finalizer controllers that this object is
    ready: bool = False  # it is a Ready Pod, or a workload that counts one
    freed_with: str = ""  # the UID of the claim after which Kubernetes deletes this volume
    account: str = ""  # the ServiceAccount that a Secret was made for
    queue: Queue | None = None
    keep_until: float = 0.0  # while `keep` is that key: when it ends
    keep_after: str = ""  # and what `keep` is then
    keep_fault: str = ""  # a value of that key that can't be read
    stamps: Stamps = NO_STAMPS
    manager: Manager | None = None  # read only where some policy expires or looks for disuse
    binding: Binding | None = None  # of a PersistentVolume
    receiver: str = ""  # of a Namespace: whom its messages go to
    needs_care: bool = False  # there may be work to do even while its owner lives


PLAIN = Traits()
PROTECTED = "protected"
ANY_UID = ""


class Entry(msgspec.Struct, gc=False, eq=False):
    ref: Ref
    uid: str
    version: str
    created: float = 0.0  # read only where it may matter
    linkage: Linkage | None = None
    traits: Traits = PLAIN
    since: float = 0.0  # when this process first saw this UID with these links
    inherited: bool = False  # it was there before gcd began to watch its kind
    needs: tuple[Bundle, ...] = ()
    terms: tuple[Term, ...] = ()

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
    def owners(self) -> tuple[Linked, ...]:
        return self.linkage.owners if self.linkage else ()

    @property
    def names(self) -> tuple[Linked, ...]:
        """Every way in which a link can lead to it."""
        return self.ref, *self.traits.matches

    @property
    def term(self) -> Term | None:
        """The term that it is judged under, in a copy that `under` made."""
        for term in self.terms:
            if term.linkage is self.linkage:
                return term
        return None

    def under(self, term: Term) -> "Entry":
        """The object as one of its terms sees it: with that policy alone, and no owners."""
        return msgspec.structs.replace(self, linkage=term.linkage)

    @property
    def data_hold(self) -> DataHold | None:
        return self.traits.binding.hold if self.traits.binding else None

    @property
    def may_fall_unused(self) -> bool:
        return any(term.policy.unused for term in self.terms)

    def goes_despite(self, keeper: str) -> bool:
        term = self.term if self.terms else None
        return term is not None and keeper in term.policy.despite

    @property
    def is_alone(self) -> bool:
        """It has no owner to be filed under, yet needs a verdict: a bad link, a hold or a stamp."""
        if self.linkage is not None:
            return not self.linkage.owners
        traits = self.traits
        held = traits.queue is not None and traits.queue.hold is not None
        stamped = traits.stamps is not NO_STAMPS and traits.stamps.any_own
        return held or stamped or self.data_hold is not None

    @property
    def policy(self) -> str:
        """The one that it is charged to."""
        return self.linkage.policies[0] if self.linkage else ""

    @property
    def policies(self) -> tuple[str, ...]:
        return self.linkage.policies if self.linkage else (self.policy,)

    @property
    def rules(self) -> list[Rule]:
        return self.linkage.rules if self.linkage else []

    @property
    def enforcers(self) -> list[str]:
        """The enforcing policies that cover it. The breaker of each can stop it."""
        return [rule.policy.name for rule in self.rules if rule.enforces]

    @property
    def enforced(self) -> bool:
        return self.linkage is not None and self.linkage.readings[0].rule.enforces

    @property
    def stage(self) -> int:
        return self.linkage.stage if self.linkage else 0

    @property
    def appeared_at(self) -> float:
        """When it came to be as it is. No approval from before then covers it."""
        created = self.created or NEVER
        return created if self.inherited else max(created, self.since)

    @property
    def drains_gently(self) -> bool:
        """Whether a policy lets this queue go on admitting until it is idle."""
        return any(rule.policy.queues.drain == "idle" for rule in self.rules)

    def identity(self, action: Action) -> object:
        """What two writes share if the second is a retry of the first."""
        return self.uid, self.since, action.basis


def deletion_time(meta: Meta) -> float | None:
    return parse_time(meta.deletion_timestamp) if meta.deletion_timestamp else None
