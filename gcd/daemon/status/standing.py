"""The verdict on any one watched object, also where the board has none."""

from contextlib import closing

from gcd.core.facts import Inquiry, World
from gcd.core.index.ownership import Ownership
from gcd.core.model.candidate import Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.core.results import verdict_on
from gcd.inspect.off_board import UNCOVERED, ruled_alone


def verdict_of(ref: Ref, world: World, now: float) -> Verdict | None:
    """None if it is not watched, or if only the engine, which may ask the server, could tell."""
    entry, verdict = world.index.get(ref), world.board.get(ref)
    if entry is None or (verdict is not None and verdict.uid == entry.uid):
        return verdict
    with closing(Inquiry(world, {}, now)) as inquiry:
        verdict = _from_memory(entry, inquiry)
        wanted = verdict.outcome == "keep" or verdict.reason is Reason.NOT_DUE
        return verdict if wanted and not inquiry.notes.needs else None


def _from_memory(entry: Entry, inquiry: Inquiry) -> Verdict:
    if entry.terms:
        return ruled_alone(entry, inquiry)
    # Only its owners are asked: what becomes of an orphan is for the engine to say.
    finding = Ownership(inquiry).state(entry.linkage).finding if entry.linkage else UNCOVERED
    return verdict_on(entry, Ruling(finding), inquiry.world)
