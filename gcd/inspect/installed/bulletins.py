"""Putting what a daemon knows into a bulletin, within its bounds."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from gcd.core.facts import World
from gcd.core.model.bulletin import (
    MOST_BYTES,
    Bulletin,
    CloudVerdict,
    FailingKind,
    FailingWrite,
    Problem,
    encode_bulletin,
)
from gcd.core.model.memos import memo_key, owner_digest
from gcd.core.model.reasons import APPROVABLE, Reason
from gcd.core.model.refs import Alone, is_polled
from gcd.core.model.verdict import Attempt, Verdict
from gcd.inspect.installed.figures import figures_of

MOST_PROBLEMS = 50
MOST_KINDS = 500
MOST_WRITES = 100
MOST_WAITS = 2000
MOST_CLOUD_VERDICTS = 300
LONGEST_PROBLEM = 4000
LONGEST_ERROR = 500


def filled(bulletin: Bulletin, world: World, problems: Iterable[Problem]) -> Bulletin:
    """`bulletin` says who writes it. This adds what that process knows."""
    failing = sorted(_failing_writes(world), key=lambda write: (write.since, write.subject))
    clouds = sorted(_in_clouds(world), key=_urgency)
    kinds = (
        FailingKind(name, state.error[:LONGEST_ERROR], state.forbidden)
        for name, state in sorted(world.index.kinds.items())
        if state.status == "failing"
    )
    cut = (replace(each, message=each.message[:LONGEST_PROBLEM]) for each in problems)
    return replace(
        bulletin,
        problems=tuple(islice(cut, MOST_PROBLEMS)),
        failing_kinds=tuple(islice(kinds, MOST_KINDS)),
        failing_writes=_of_each_policy(failing),
        figures=figures_of(world, failing),
        waits=dict(islice(_unnoted_waits(world), MOST_WAITS)),
        cloud_verdicts=tuple(map(_cloud_verdict, clouds[:MOST_CLOUD_VERDICTS])),
        cloud_verdicts_left_out=max(len(clouds) - MOST_CLOUD_VERDICTS, 0),
    )


def within_bounds(bulletin: Bulletin) -> str:
    """Its text. It shares a ConfigMap with the state, which must never lack room."""
    while len((text := encode_bulletin(bulletin)).encode()) > MOST_BYTES:
        bulletin = _smaller(bulletin)
    return text


def _smaller(bulletin: Bulletin) -> Bulletin:
    if len(bulletin.config) > MOST_BYTES / 2:
        return replace(bulletin, config="")
    clouds = bulletin.cloud_verdicts[: len(bulletin.cloud_verdicts) // 2]
    dropped = len(bulletin.cloud_verdicts) - len(clouds)
    smaller = replace(
        bulletin,
        waits=dict(islice(bulletin.waits.items(), len(bulletin.waits) // 2)),
        failing_kinds=bulletin.failing_kinds[: len(bulletin.failing_kinds) // 2],
        failing_writes=bulletin.failing_writes[: len(bulletin.failing_writes) // 2],
        cloud_verdicts=clouds,
        cloud_verdicts_left_out=bulletin.cloud_verdicts_left_out + dropped,
    )
    if smaller != bulletin:
        return smaller
    problems, figures = bulletin.problems, bulletin.figures
    return replace(
        bulletin,
        config="",
        problems=problems[: len(problems) // 2],
        figures=figures[: len(figures) // 2],
    )


def _failing_writes(world: World) -> Iterator[FailingWrite]:
    for ref, attempt in world.attempts.items():
        if attempt.error and (verdict := world.board.get(ref)) and verdict.outcome != "keep":
            yield _failing(verdict, attempt)
    # A cloud's refusal of one call stands for all calls like it.
    for verdict in _in_clouds(world):
        inventory, own = world.polled(verdict.policy), world.attempts.get(verdict.subject)
        if verdict.reason is Reason.WRITE_FAILED and inventory and not (own and own.error):
            yield from (_failing(verdict, each) for each in islice(inventory.denied.values(), 1))


def _failing(verdict: Verdict, attempt: Attempt) -> FailingWrite:
    return FailingWrite(
        verdict.subject,
        verdict.uid,
        verdict.policy,
        attempt.operation.value,
        attempt.error[:LONGEST_ERROR],
        round(attempt.failing_since),
        round(attempt.retry_at),
    )


def _of_each_policy(failing: list[FailingWrite]) -> tuple[FailingWrite, ...]:
    """The oldest, led by each policy's first, so that no policy's trouble hides another's."""
    firsts = {write.policy: write for write in reversed(failing)}.values()
    return tuple(dict.fromkeys([*firsts, *failing[:MOST_WRITES]]))[:MOST_WRITES]


def _unnoted_waits(world: World) -> Iterator[tuple[str, float]]:
    """A command reads the other waits from the state's notes, or from the objects' marks."""
    memos = world.controls.memos
    for owner, verdicts in world.board.cascades.items():
        if not isinstance(owner, Alone) and memo_key(owner) not in memos:
            ends = [v.not_before or 0.0 for v in verdicts.values() if v.pending]
            if ends:
                yield owner_digest(owner), round(max(ends))


def _in_clouds(world: World) -> Iterator[Verdict]:
    for owner, verdicts in world.board.cascades.items() if world.rules.clouds else ():
        if is_polled(owner):
            yield from verdicts.values()


def _urgency(verdict: Verdict) -> tuple[object, ...]:
    return verdict.reason not in APPROVABLE, verdict.outcome == "keep", verdict.subject


def _cloud_verdict(verdict: Verdict) -> CloudVerdict:
    details = dict(verdict.details or {})
    if age := details.get("ageSeconds"):
        details["ageSeconds"] = age // 3600 * 3600  # or each bulletin would differ from the last
    return CloudVerdict(
        verdict.subject,
        verdict.uid,
        verdict.policy,
        verdict.outcome,
        verdict.reason.value,
        verdict.message[:LONGEST_ERROR],
        verdict.not_before,
        verdict.blockers[:5],
        verdict.approved,
        details or None,
    )
