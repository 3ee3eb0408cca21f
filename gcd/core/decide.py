"""The one decision. `run`, `plan`, `explain` and the status page all show its result."""

from dataclasses import dataclass

from gcd.core.entry import Entry
from gcd.core.facts import Facts, Inquiry, Query, World
from gcd.core.grace import Orphan
from gcd.core.guards.use import USED
from gcd.core.judge import KIND_FAILING, Judge
from gcd.core.memos import MOST_MEMO_ITEMS, Member, Memo, memo_key, sightings
from gcd.core.objects import Ref
from gcd.core.order import Stages, report_cycles
from gcd.core.ownership import OWNER_UNKNOWN, SYNCING
from gcd.core.verdict import Verdict
from gcd.core.wakeups import Topic, verdict_topic

_UNDECIDED = (SYNCING, OWNER_UNKNOWN, KIND_FAILING)
# A smaller cascade with nothing to wait for is over before it could be noted.
_LONG_CASCADE = 50


@dataclass(frozen=True)
class Need:
    """The facts to read from the server before deciding again."""

    queries: list[Query]
    likely: list[Entry]  # what would be deleted if no answer objects, so worth reading meanwhile


@dataclass(frozen=True)
class Decision:
    verdicts: list[Verdict]
    topics: list[Topic]  # decide again when one of these changes,
    recheck_at: float | None  # or at this time,
    retry: bool  # or after a backoff
    memo: Memo | None = None  # what a restart should know; None leaves that as it is


def decide(
    owner: Ref,
    members: list[Entry],
    world: World,
    facts: Facts,
    now: float,
    *,
    staged: bool = True,
) -> Need | Decision:
    """Judge an owner's dependents. It changes none of its arguments.

    Every fact in `facts` must have been read after `members` were taken from the index.
    Without `staged`, the members are a batch whose turn has come, and is being confirmed again.
    """
    inquiry = Inquiry(world, facts, now)
    judge = Judge(inquiry, staged=staged)
    stages = Stages(inquiry, judge.use, owner, members)
    judged: list[tuple[Entry, Verdict, Orphan | None]] = []
    due: list[Orphan] = []

    for entry in members:
        if entry.cascades[0] != owner:
            continue
        verdict, orphan = judge.before_its_turn(entry)
        if verdict is not None:
            judged.append((entry, verdict, orphan))
            stages.note(entry, verdict)
        elif orphan is not None:
            due.append(orphan)

    due.sort(key=lambda orphan: orphan.ties.stage)
    queues = [orphan for orphan in due if orphan.entry.traits.queue]
    # What is only reported never goes, so nothing that is enforced may wait for it.
    leaving = {
        enforced: {queue.entry.ref for queue in queues if queue.enforced >= enforced}
        for enforced in (False, True)
    }
    moving = False
    for orphan in due:
        blocker = stages.blocker(orphan.entry, orphan.enforced) if staged else None
        verdict = (
            judge.behind(orphan, blocker)
            if blocker
            else judge.in_its_turn(orphan, leaving[orphan.enforced])
        )
        if verdict.reason in USED:
            verdict.stage = max([verdict.stage, *map(stages.stage_of_user, verdict.blockers)])
            last = world.board.get(verdict.subject)
            if verdict.stage > (last.stage if last else orphan.ties.stage):
                # What it uses may have to move too, and until then looks like a cycle.
                moving = True
                inquiry.wake_on(verdict_topic(verdict.subject))
        judged.append((orphan.entry, verdict, orphan))
        stages.note(orphan.entry, verdict)

    if inquiry.needs:
        likely = [o.entry for _, v, o in judged if o and o.enforced and v.outcome == "collect"]
        return Need(list(inquiry.needs), likely)
    verdicts = {entry.ref: verdict for entry, verdict, _ in judged}
    if not moving:
        report_cycles(verdicts, world.board.get)
    for entry, verdict, orphan in judged:
        judge.finish(entry, verdict, orphan)
    return Decision(
        list(verdicts.values()),
        list(inquiry.topics),
        inquiry.recheck_at,
        inquiry.retry,
        _memo(owner, judged, world) if staged else None,
    )


def _memo(
    owner: Ref, judged: list[tuple[Entry, Verdict, Orphan | None]], world: World
) -> Memo | None:
    if any(verdict.reason in _UNDECIDED for _, verdict, _ in judged):
        return None
    orphans = [orphan for _, _, orphan in judged if orphan is not None and orphan.enforced]
    waiting = any(verdict.outcome in ("wait", "hold") for _, verdict, orphan in judged if orphan)
    if not waiting and len(orphans) < _LONG_CASCADE:
        # An earlier note must outlast the deletions, or the wait turns into `unseenGrace`.
        return None if orphans else Memo()
    index, last = world.index, max((orphan.ties.stage for orphan in orphans), default=0)
    earlier = {
        Member(*_parts(orphan.entry.ref), orphan.ties.stage)
        for orphan in orphans
        if orphan.ties.stage < last
        if orphan.entry.uid in index.children or index.node(orphan.entry.ref)
    }
    known = world.controls.memos.get(memo_key(owner), Memo())
    earlier.update(member for member in known.earlier if member.stage < last)
    seen = sightings(
        (o.entry, o.ties, o.wait.since, o.wait.seen) for o in orphans if not o.wait.marked
    )
    return Memo(seen, tuple(sorted(earlier)[: MOST_MEMO_ITEMS // 10]))


def _parts(ref: Ref) -> tuple[str, str, str]:
    return ref.kind, ref.namespace, ref.name
