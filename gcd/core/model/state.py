"""The stored format of the state ConfigMap: trips, approvals, the pause and notes on cascades."""

import msgspec
from msgspec.structs import replace

from gcd.core.model.memos import Memo

FORMAT = 1


class Trip(msgspec.Struct, frozen=True):
    at: float
    why: str


class Pause(msgspec.Struct, frozen=True):
    at: float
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
    pause: Pause | None = None
    policies: dict[str, PolicyState] = {}
    controllers_seen: frozenset[str] = frozenset()
    memos: dict[str, Memo] = {}

    def of(self, policy: str) -> PolicyState:
        return self.policies.get(policy, _UNTOUCHED)

    def gist(self) -> object:
        """All that a verdict depends on, which the running counts are no part of."""
        policies = {
            name: (each.trip, [(a.cutoff, a.remaining > 0) for a in each.approvals])
            for name, each in self.policies.items()
            if each.trip or each.approvals
        }
        return self.pause, policies, self.controllers_seen

    def changing(self, policy: str, **changes: object) -> "State":
        return replace(
            self, policies={**self.policies, policy: replace(self.of(policy), **changes)}
        )


_UNTOUCHED = PolicyState()
