"""Logging, in report mode, all that enforcing would go on to delete.

Nothing is deleted in that mode, so the later stages never get a verdict of `collect` themselves.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Verdict
from gcd.engine.engine import Engine
from gcd.inspect.plan.outlook import Outlook

LOOK_EVERY = 1.0
# Something that no verdict shows may have changed, such as a user of a later stage.
AGAIN_AFTER = 600.0
# It rests this many times as long as it worked, so it takes 2% of a core at most.
REST = 50
LONGEST_STEP = 0.02

# In report mode nobody is warned, so these would never end.
_NOTICE = (Reason.WARNING_DUE, Reason.WARNED, Reason.OUTSIDE_WINDOW)


class Reporter:
    def __init__(self, engine: Engine, log: Callable[[Sequence[Verdict]], None]) -> None:
        self._engine = engine
        self._log = log
        self._logged: set[str] = set()  # UIDs

    async def run(self) -> None:
        counts, next_time = None, 0.0
        while True:
            await asyncio.sleep(LOOK_EVERY)
            latest = self._counts()
            if self._engine.ready.is_set() and (latest != counts or time.monotonic() > next_time):
                counts, began = latest, time.process_time()
                await self.report()
                await asyncio.sleep(REST * (time.process_time() - began))
                next_time = time.monotonic() + AGAIN_AFTER

    async def report(self) -> None:
        """Log each object once, for as long as it would go."""
        world, reported = self._engine.world, self._reported()
        if not any(outcome == "collect" or why in _NOTICE for _, outcome, why in self._counts()):
            self._logged.clear()
            return

        def stays(verdict: Verdict) -> bool:
            """What is in its grace is logged after that, and what is enforced when it goes."""
            enforced = verdict.policy not in reported and verdict.outcome != "keep"
            return enforced or verdict.reason is Reason.GRACE

        said = {v.uid for v in world.board if v.outcome == "collect"}
        outlook = Outlook(world, self._engine.runtime.now(), stays)
        rested = time.monotonic()
        for _ in outlook.works():
            if time.monotonic() - rested > LONGEST_STEP:
                await asyncio.sleep(0)
                rested = time.monotonic()
        going = [verdict for verdict in _would_go(outlook) if verdict.uid not in said]
        cascades = defaultdict(list)
        for verdict in going:
            if verdict.uid not in self._logged:
                cascades[verdict.owner].append(verdict)
        for verdicts in cascades.values():
            self._log(verdicts)
        self._logged = {verdict.uid for verdict in going}

    def _reported(self) -> set[str]:
        config = self._engine.world.rules.config
        return {policy.name for policy in config.policies if not config.enforces(policy)}

    def _counts(self) -> dict[tuple[str, str, Reason], int]:
        reported, counts = self._reported(), self._engine.world.board.counts
        return {key: count for key, count in counts.items() if count and key[0] in reported}


def _would_go(outlook: Outlook) -> Iterator[Verdict]:
    """What a controller made is left out, as the journal leaves it out: Pods come and go."""
    for verdict in outlook.deleted.values():
        yield replace(verdict, action=None)
    for each in outlook.second_hand.values():
        if not each.remade:
            message = f"Kubernetes would delete it with {each.root.subject}"
            yield replace(each.root, subject=each.ref, uid=each.uid, message=message, action=None)
