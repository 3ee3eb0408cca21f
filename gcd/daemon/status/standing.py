"""The verdict on any one watched object, also where the board has none."""

from contextlib import closing

from gcd.core.contest import strongest
from gcd.core.decide import rule_on
from gcd.core.facts import Inquiry, World
from gcd.core.index.ownership import Ownership
from gcd.core.model.candidate import Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Finding, Verdict
from gcd.core.results import verdict_on


def verdict_of(ref: Ref, world: World, now: float) -> Verdict | None:
    """None if it is not watched, or if only the engine, which may ask the server, could tell."""
    entry, verdict = world.index.get(ref), world.board.get(ref)
    if entry is None or (verdict is not None and verdict.uid == entry.uid):
        return verdict
    with closing(Inquiry(world, {}, now)) as inquiry:
        view, finding = _ruled(entry, inquiry)
        wanted = finding.outcome == "keep" or finding.reason is Reason.NOT_DUE
        sure = wanted and not inquiry.notes.needs
    return verdict_on(view, Ruling(finding), world) if sure else None


def _ruled(entry: Entry, inquiry: Inquiry) -> tuple[Entry, Finding]:
    if entry.terms:
        view = strongest(entry, inquiry, rule_on)
        return view, rule_on(view, inquiry).finding
    if entry.linkage:
        return entry, Ownership(inquiry).state(entry.linkage).finding
    return entry, Finding(Reason.NO_POLICY, "no policy covers it")
