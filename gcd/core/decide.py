"""The one decision. `run`, `plan`, `explain` and the status page all show its result."""

from collections import deque
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from msgspec.structs import replace

from gcd.core import wait
from gcd.core.causes.order import nominate
from gcd.core.contest import strongest
from gcd.core.cycles import with_cycles_held
from gcd.core.facts import Facts, Inquiry, Notes, World
from gcd.core.guards import stage
from gcd.core.guards.order import BLOCKS, HOLDS, KEEPS, objection
from gcd.core.model.candidate import Candidate, Cascade, Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.memos import Memo
from gcd.core.model.queries import Query
from gcd.core.model.refs import Owner, is_polled
from gcd.core.model.verdict import DISRUPTIVE, Verdict
from gcd.core.permission import permitted
from gcd.core.results import memo_of, verdict_on
from gcd.core.steps.choice import next_step, with_bookkeeping


def rule_on(entry: Entry, inquiry: Inquiry) -> Ruling:
    """Why is it garbage? For long enough? Does anything object? What is the next write?"""
    candidate = nominate(entry, inquiry)
    if not isinstance(candidate, Candidate):
        return Ruling(candidate)
    if kept := objection(KEEPS, candidate, inquiry):
        return Ruling(kept)
    if held := objection(HOLDS, candidate, inquiry) or wait.remaining(candidate, inquiry):
        return Ruling(held, candidate)
    step = next_step(candidate, objection(BLOCKS, candidate, inquiry), inquiry)
    return wait.within_windows(entry, step, inquiry)


def confirmed(entry: Entry, inquiry: Inquiry) -> Ruling:
    """Rule from the index. If that would do harm, rule again on what the server says."""
    first = with_bookkeeping(entry, rule_on(entry, inquiry), inquiry)
    if not (first.candidate and first.action and first.action.operation in DISRUPTIVE):
        return first
    if inquiry.cascade.whole and is_polled(inquiry.cascade.owner):
        return first  # a cloud allows few calls, so it is asked only when the write has its turn
    second = rule_on(entry, inquiry.on_server)
    if second.candidate is None:
        second = replace(second, candidate=first.candidate)  # only the index ends a wait
    return with_bookkeeping(entry, second, inquiry)


# A first round only gathers questions. It ends once so many members in a row have had no new one.
ALIKE = 32


@dataclass(frozen=True)
class Need:
    """The facts to read from the server before deciding again."""

    queries: list[Query]
    likely: list[Entry]  # what would be deleted if no answer objects, so worth reading meanwhile


@dataclass(frozen=True)
class Decision:
    verdicts: list[Verdict]
    notes: Notes
    memo: Memo | None = None  # what a restart should know; None leaves that as it is


def decide(
    owner: Owner,
    members: list[Entry],
    world: World,
    facts: Facts,
    now: float,
    *,
    whole: bool = True,
) -> Need | Decision:
    """Give each member of a cascade its verdict. It changes none of its arguments.

    Every fact in `facts` must have been read after `members` were taken from the index.
    """
    (outcome,) = in_slices(Cascade(owner, members, whole), world, facts, now, len(members))
    assert not isinstance(outcome, Notes)
    return outcome


def in_slices(
    cascade: Cascade, world: World, facts: Facts, now: float, size: int
) -> Generator[Notes | Need | Decision, None, None]:
    """`decide`, which gives its notes so far after each slice, and its outcome last.

    The caller must give it up if one of those topics changes, or a member, the rules or controls.
    """
    owner, members = cascade.owner, cascade.members
    with closing(Inquiry(world, facts, now, cascade)) as inquiry:
        # An object with several owners gets its verdict in the first one's cascade.
        own = [entry for entry in members if not entry.owners or entry.owners[0] == owner]
        own.sort(key=lambda entry: entry.stage)
        queues = [entry for entry in own if entry.traits.queue and not entry.terminating]
        cascade.leaving = {q.ref: q.enforced for q in queues if rule_on(q, inquiry).leaving}
        needs, asked = inquiry.notes.needs, deque([0], maxlen=ALIKE)
        twins = not facts and _are_twins(own)
        for done, member in enumerate(own):
            if done and not done % size:
                yield inquiry.notes
            entry = strongest(member, inquiry, rule_on) if member.terms else member
            cascade.ruled.append((entry, stage.placed(entry, confirmed(entry, inquiry), inquiry)))
            asked.append(len(needs))
            if not facts and needs and (twins or (asked[0] == asked[-1] and len(asked) == ALIKE)):
                break

        if needs:
            going = [e for e, ruling in cascade.ruled if ruling.finding.outcome == "collect"]
            yield Need(list(needs), [e for e in (own if twins and going else going) if e.enforced])
            return
        ruled, verdicts = [], []
        for done, (entry, ruling) in enumerate(with_cycles_held(inquiry)):
            if done and not done % size:
                yield inquiry.notes
            ruled.append((entry, permitted(entry, ruling, inquiry)))
            verdicts.append(verdict_on(*ruled[-1], world))
        memo = memo_of(owner, ruled, world) if cascade.whole else None
        yield Decision(verdicts, inquiry.notes, memo)


def _are_twins(members: list[Entry]) -> bool:
    """Whether they differ only by name, so that the first one's questions are likely all."""
    return all(
        not each.terms
        and (each.linkage is members[0].linkage and each.traits is members[0].traits)
        and each.ref.kind == members[0].ref.kind
        for each in members
    )
