"""`run --once`: do what is due, and no more."""

import asyncio

from gcd.core.model.reasons import BEHIND_A_CHILD, FOR_A_TIME, Reason
from gcd.core.model.verdict import Operation, Verdict
from gcd.engine.engine import Engine

# After a write, how long its consequences may take to show: a finalizer, a Pod, a queue's hold.
LINGER = 5.0
# Orphans that appear this long after the start are the next run's, or a busy cluster never ends.
LATECOMERS = 300.0


async def until_done(engine: Engine) -> list[str]:
    """Return what failed, if anything."""
    await engine.until_judged()
    now, rules = engine.runtime.now, engine.world.rules
    began = listed_at = now()
    while True:
        await engine.until_judged()
        verdicts = [
            verdict
            for verdict in engine.world.board
            if verdict.policy in rules.policies
            and rules.config.enforces(rules.policies[verdict.policy])
        ]
        recent = now() - max(engine.executor.wrote_at, listed_at) < LINGER
        waited_for = [v for v in verdicts if _is_waited_out(v, began, now())]
        sources = engine.clouds.sources.values()
        waits = waited_for or (engine.may_write() and any(each.under_way for each in sources))
        index = engine.world.index
        listing = any(until > now() for until in index.unsynced.values())
        listing |= any(index.kinds[kind].status == "syncing" for kind in rules.interests)
        if listing and now() < began + LATECOMERS:
            listed_at = now()
        elif not waits and not (recent and any(_may_move(v, engine) for v in verdicts)):
            return _failures(engine, verdicts)
        await asyncio.sleep(0.1)


def _is_waited_out(verdict: Verdict, began: float, now: float) -> bool:
    if verdict.reason in BEHIND_A_CHILD:
        return verdict.imminent and now < began + LATECOMERS  # new children may keep coming
    early = (verdict.orphaned_since or 0) < began + LATECOMERS
    return verdict.reason is Reason.GRACE and verdict.imminent and early


def _may_move(verdict: Verdict, engine: Engine) -> bool:
    blocked = verdict.outcome == "wait" and verdict.reason not in FOR_A_TIME
    return verdict.action is not None or (blocked and engine.executor.wrote_at > 0)


def _failures(engine: Engine, verdicts: list[Verdict]) -> list[str]:
    failures = [engine.journal_gate.error, engine.breakers.error]
    failures += engine.clouds.failures
    if engine.world.rules.writes:
        failures.append(engine.controls.unknown)
    for kind, interest in engine.world.rules.interests.items():
        state = engine.world.index.kinds[kind]
        named = interest.by_labels or any(rule.entry.kind != "*" for rule in interest.rules)
        if state.status != "ready" and (named or kind in engine.world.index.nodes):
            failures.append(f"{kind} could not be listed: {state.error or 'no answer came'}")
    rules = engine.world.rules
    # Where dependents name the kind, a wrong one is their author's fault and not this run's.
    literal = {name for name, policy in rules.policies.items() if rules.owner_kinds(policy)}
    failed = [
        verdict
        for verdict in verdicts
        if verdict.reason in (Reason.WRITE_FAILED, Reason.USE_UNKNOWN, Reason.UNREADABLE_CONTENTS)
        or (verdict.reason is Reason.OWNER_UNKNOWN and verdict.policy in literal)
    ]
    if failed:
        more = f" (and {len(failed) - 1:,} more)" if len(failed) > 1 else ""
        failures.append(f"{failed[0].subject}: {failed[0].message}{more}")
    for verdict in verdicts:
        attempt = (
            engine.world.attempts.get(verdict.subject) if verdict.reason in FOR_A_TIME else None
        )
        if attempt and attempt.error and attempt.operation is Operation.ANNOTATE:
            why = f"its wait can't be marked, so no later run will finish it: {attempt.error}"
            failures.append(f"{verdict.subject}: {why}")
            break
    return [failure for failure in failures if failure]
