"""Counting what each policy covers: for the bulletin, `status` and `plan`."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import itemgetter

from gcd.core.facts import World
from gcd.core.model.bulletin import Cascade, FailingWrite, Figures, Tally
from gcd.core.model.reasons import APPROVABLE, Reason
from gcd.inspect.shell import spelled
from gcd.policy.schema import Policy

MOST_HELD_OWNERS = 5
# No garbage yet. A daemon has no verdict on most of these, so they count as kept everywhere.
_NOT_YET = (Reason.NOT_DUE, Reason.DATA_KEPT)


def figures_of(world: World, failing: Iterable[FailingWrite] = ()) -> tuple[Figures, ...]:
    tallies: dict[str, list[Tally]] = defaultdict(list)
    for (name, outcome, reason), count in sorted(world.board.counts.items()):
        if count and reason not in _NOT_YET:
            tallies[name].append(Tally(outcome, reason.value, count))
    failures = Counter(write.policy for write in failing)
    found = []
    for policy in world.rules.config.policies:
        own = tallies[policy.name]
        held = world.board.missing[policy.name] if any(t.reason in APPROVABLE for t in own) else {}
        largest = heapq.nlargest(MOST_HELD_OWNERS, held.items(), key=itemgetter(1))
        cascades = tuple(Cascade(spelled(owner), count) for owner, count in largest)
        matched = max(_matched(policy, world), sum(tally.count for tally in own))
        found.append(
            Figures(policy.name, matched, tuple(own), failures[policy.name], len(held), cascades)
        )
    return tuple(found)


def outcomes(figures: Figures) -> dict[str, int]:
    """How many are due, waiting, held and kept. They add up to those matched."""
    counts = dict.fromkeys(("collect", "wait", "hold"), 0)
    for tally in figures.tallies:
        if tally.outcome in counts:
            counts[tally.outcome] += tally.count
    return counts | {"keep": max(figures.matched - sum(counts.values()), 0)}


def _matched(policy: Policy, world: World) -> int:
    index = world.index
    return index.timetable.covered[policy.name] if policy.has_terms else index.linked[policy.name]
