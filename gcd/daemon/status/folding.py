"""A cascade of any size, as the few dependents that stand for it in a graph."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.daemon.status.slices import slices

MOST_DEPENDENTS = 8


@dataclass(frozen=True)
class Folded:
    size: int
    drawn: list[Verdict]
    alike: Counter[Ref]  # how many more each drawn one stands for


async def fold(verdicts: Sequence[Verdict]) -> Folded:
    """Those that differ only in name fold into one, unless another waits for them."""
    blocking = {ref async for some in slices(verdicts) for v in some for ref in v.blockers}
    drawn: dict[object, Verdict] = {}
    alike: Counter[Ref] = Counter()
    async for some in slices(verdicts):
        for verdict in some:
            subject = verdict.subject
            likeness = (subject.kind, verdict.policy, verdict.reason, verdict.blockers)
            key = subject if subject in blocking else likeness
            if key in drawn:
                alike[drawn[key].subject] += 1
            elif len(drawn) < MOST_DEPENDENTS:
                drawn[key] = verdict
    return Folded(len(verdicts), list(drawn.values()), alike)
