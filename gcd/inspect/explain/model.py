"""What `explain` finds, and its form as a document."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Outcome, Reason
from gcd.core.model.refs import Linked, Ref
from gcd.core.model.verdict import Verdict
from gcd.core.references.needs import Usage
from gcd.inspect.installed.health import Concern
from gcd.inspect.timeline import Timeline
from gcd.inspect.verdict_items import ref_item, verdict_item
from gcd.policy.summary import Cause

Document = dict[str, Any]
Presence = Literal["present", "absent", "unknown"]
Remover = Literal[
    "gcd",
    "built-in collector",
    "namespace controller",
    "API server",
    "endpoints controller",
    "volume controller",
    "load balancer controller",
]

LINK = "link"
REFERENCE = "ownerReference"


@dataclass(frozen=True)
class Relative:
    """An owner or a dependent, tied by a policy's link or by an ownerReference."""

    ref: Linked
    via: str
    policy: str = ""
    state: Presence = "present"
    note: str = ""
    verdict: Verdict | None = None

    def document(self) -> Document:
        verdict = {"verdict": self.verdict.outcome} if self.verdict else {}
        tie = {"via": self.via, "policy": self.policy, "state": self.state, "note": self.note}
        return ref_item(self.ref) | tie | verdict


@dataclass(frozen=True)
class Fact:
    """One time or value that bears on when an object goes."""

    name: str
    note: str
    time: float | None = None

    def document(self) -> Document:
        time = None if self.time is None else format_time(self.time)
        return {"name": self.name, "time": time, "note": self.note}


@dataclass(frozen=True)
class Cover:
    """A policy that covers an object, and the verdict that it would give by itself."""

    policy: str
    cause: Cause
    enforced: bool
    when: str
    outcome: Outcome
    reason: Reason
    message: str
    facts: list[Fact]

    def document(self) -> Document:
        return {
            "policy": self.policy,
            "cause": self.cause,
            "enforced": self.enforced,
            "when": self.when,
            "verdict": self.outcome,
            "reason": self.reason,
            "message": self.message,
            "facts": [fact.document() for fact in self.facts],
        }


@dataclass(frozen=True)
class Advice:
    message: str
    command: str = ""


@dataclass
class Blocker:
    """One link of the chain. One with no blockers of its own is a root cause."""

    type: Literal["object", "finalizer", "cycle", "approval", "pause", "collector", "more"]
    message: str
    ref: Ref | None = None
    finalizer: str = ""
    via: str = ""  # the field through which it uses the object above
    verdict: Verdict | None = None
    blockers: list["Blocker"] = field(default_factory=list)
    advice: Advice | None = None

    def roots(self) -> Iterator["Blocker"]:
        if not self.blockers:
            yield self
        for blocker in self.blockers:
            yield from blocker.roots()

    def document(self) -> Document:
        return {
            "type": self.type,
            **(ref_item(self.ref) if self.ref else {}),
            **({"field": self.via} if self.via else {}),
            **({"finalizer": self.finalizer} if self.finalizer else {}),
            **({"verdict": self.verdict.outcome} if self.verdict else {}),
            **({"reason": self.verdict.reason} if self.verdict else {}),
            "message": self.message,
            "blockers": [blocker.document() for blocker in self.blockers],
        }


@dataclass(frozen=True)
class Fate:
    """What would become of one object."""

    ref: Ref
    reason: str  # a stable kebab-case code
    message: str
    outcome: Outcome

    def document(self) -> Document:
        fate = {"verdict": self.outcome, "reason": self.reason, "message": self.message}
        return ref_item(self.ref) | fate


@dataclass
class Step:
    by: Remover
    fates: list[Fate]
    policy: str = ""
    stage: int = 0
    enforced: bool = True

    def document(self) -> Document:
        policy = {"policy": self.policy, "stage": self.stage, "enforced": self.enforced}
        items = [fate.document() for fate in self.fates]
        return {"by": self.by, **(policy if self.policy else {}), "items": items}


@dataclass
class Aftermath:
    steps: list[Step] = field(default_factory=list)
    stays: list[Fate] = field(default_factory=list)
    trips: dict[str, str] = field(default_factory=dict)  # why, by policy

    def document(self) -> Document:
        return {
            "steps": [step.document() for step in self.steps],
            "stays": [fate.document() for fate in self.stays],
            "breakers": [{"policy": name, "message": why} for name, why in self.trips.items()],
        }


@dataclass
class Explanation:
    verdict: Verdict
    advice: Advice
    enforced: bool = False
    terminating_since: str | None = None
    owners: list[Relative] = field(default_factory=list)
    dependents: list[Relative] = field(default_factory=list)
    users: tuple[Usage, ...] = ()
    blockers: list[Blocker] = field(default_factory=list)
    disk: Verdict | None = None
    aftermath: Aftermath | None = None
    unseen: list[str] = field(default_factory=list)
    timeline: Timeline = field(default_factory=Timeline)
    covers: list[Cover] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    concerns: list[Concern] = field(default_factory=list)  # that stop its policy

    def document(self) -> Document:
        return {
            **verdict_item(self.verdict),
            **self.timeline.document(),
            "policies": [cover.document() for cover in self.covers],
            "facts": [fact.document() for fact in self.facts],
            "enforced": self.enforced,
            "terminatingSince": self.terminating_since,
            "owners": [owner.document() for owner in self.owners],
            "dependents": [dependent.document() for dependent in self.dependents],
            "users": [ref_item(use.user) | {"field": use.field} for use in self.users],
            "blockers": [blocker.document() for blocker in self.blockers],
            "concerns": [concern.document() for concern in self.concerns],
            "next": vars(self.advice),
            **({"disk": verdict_item(self.disk)} if self.disk else {}),
            **({"ifDeleted": self.aftermath.document()} if self.aftermath else {}),
            "unseen": self.unseen,
        }
