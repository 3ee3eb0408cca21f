"""The stored format of the state ConfigMap: trips, approvals, pauses and notes on cascades."""

import math
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from gcd.core.model.memos import Memo
from gcd.core.model.side_notes import SideNote

STATE_KEY = "state.json"
FORMAT = 1
# Written only while one policy is paused. An earlier release would overlook that pause and
# delete; given this version, it stops all writes instead.
FORMAT_WITH_POLICY_PAUSE = 2
MOST_ACTS = 20


class Trip(msgspec.Struct, frozen=True):
    at: float
    why: str


class Pause(msgspec.Struct, frozen=True, omit_defaults=True):
    at: float
    why: str = ""
    by: str = ""
    until: float | None = None
    policy: str = ""  # empty for all of gcd

    @property
    def headline(self) -> str:
        return f"policy {self.policy} is paused" if self.policy else "gcd is paused"


class Act(msgspec.Struct, frozen=True, omit_defaults=True):
    """Something that a person did: who, when and why."""

    at: float
    by: str
    what: str
    why: str = ""


class Approval(msgspec.Struct, frozen=True, omit_defaults=True):
    cutoff: float
    remaining: int
    expires: float
    owners: frozenset[str] = frozenset()  # digests; empty for a wave with too many to name
    # The incarnations of those that were still there, and go with the wave.
    followed: frozenset[str] = frozenset()


class PolicyState(msgspec.Struct, frozen=True, omit_defaults=True):
    trip: Trip | None = None
    approvals: tuple[Approval, ...] = ()
    deletions: tuple[tuple[float, int], ...] = ()  # a time, and how many were made by then


class State(msgspec.Struct, frozen=True, rename="camel"):
    version: int = FORMAT
    pause: Pause | None = None  # the first of `pauses` that stops all of gcd
    policies: dict[str, PolicyState] = {}
    controllers_seen: frozenset[str] = frozenset()
    memos: dict[str, Memo] = {}
    pauses: tuple[Pause, ...] = ()  # an earlier release writes `pause` alone
    acts: tuple[Act, ...] = ()  # the latest, oldest first
    side_notes: dict[str, SideNote] = {}  # by UID

    def of(self, policy: str) -> PolicyState:
        return self.policies.get(policy, _UNTOUCHED)

    @property
    def all_pauses(self) -> tuple[Pause, ...]:
        if self.pause is None or self.pause in self.pauses:
            return self.pauses
        return (self.pause, *self.pauses)

    @property
    def next_resumption(self) -> float:
        return min((each.until or math.inf for each in self.all_pauses), default=math.inf)

    def pause_of(self, policies: Iterable[str]) -> Pause | None:
        """A pause that stops any of these policies."""
        if self.pause or not self.pauses:
            return self.pause
        names = {"", *policies}
        return next((each for each in self.pauses if each.policy in names), None)

    def gist(self) -> object:
        """All that a verdict depends on, which the running counts are no part of."""
        policies = {
            name: (each.trip, [(a.cutoff, a.remaining > 0) for a in each.approvals])
            for name, each in self.policies.items()
            if each.trip or each.approvals
        }
        return self.all_pauses, policies, self.controllers_seen

    def changing(self, policy: str, **changes: object) -> "State":
        return replace(
            self, policies={**self.policies, policy: replace(self.of(policy), **changes)}
        )

    def with_pauses(self, pauses: Iterable[Pause]) -> "State":
        kept = tuple(pauses)
        whole = next((each for each in kept if not each.policy), None)
        version = FORMAT_WITH_POLICY_PAUSE if any(each.policy for each in kept) else FORMAT
        return replace(self, version=version, pause=whole, pauses=kept)

    def at(self, now: float) -> "State":
        """Without the pauses that have run out."""
        if now < self.next_resumption:
            return self
        return self.with_pauses(p for p in self.all_pauses if now < (p.until or math.inf))

    def noting(self, act: Act) -> "State":
        return replace(self, acts=(*self.acts, act)[-MOST_ACTS:])


class _Version(msgspec.Struct):
    version: int


def decode_state(text: str | None) -> State:
    """Raises ValueError with the cause."""
    if text is None:
        return State()
    try:
        version = msgspec.json.decode(text, type=_Version).version
        if version not in (FORMAT, FORMAT_WITH_POLICY_PAUSE):
            raise ValueError("a later release of gcd wrote it")
        return msgspec.json.decode(text, type=State)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


_UNTOUCHED = PolicyState()
