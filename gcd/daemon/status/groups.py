"""Blocked objects that have no owner to draw a graph from, grouped by policy and reason."""

import bisect
from dataclasses import dataclass, field

from gcd.core.facts import World
from gcd.core.model.objects import Body
from gcd.core.model.verdict import Verdict
from gcd.daemon.status.rows import rows

MOST_SHOWN = 5


@dataclass
class Group:
    size: int = 0
    first: list[Verdict] = field(default_factory=list)  # by name

    def add(self, verdict: Verdict) -> None:
        self.size += 1
        bisect.insort(self.first, verdict, key=lambda each: each.subject)
        del self.first[MOST_SHOWN:]

    def document(self, world: World) -> Body:
        one = self.first[0]
        head = {"policy": one.policy, "verdict": one.outcome, "reason": one.reason.value}
        return head | {"blocked": self.size, "items": rows(self.first, world)}
