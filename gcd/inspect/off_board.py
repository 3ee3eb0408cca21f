"""The verdict on an object that the board leaves out: one that is plainly wanted, or uncovered."""

from gcd.core.contest import strongest
from gcd.core.decide import rule_on
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding, Verdict
from gcd.core.results import verdict_on

UNCOVERED = Finding(Reason.NO_POLICY, "no policy covers it")


def ruled_alone(entry: Entry, inquiry: Inquiry) -> Verdict:
    """Rule on a covered object apart from its cascade. The verdict carries no write."""
    view = strongest(entry, inquiry, rule_on) if entry.terms else entry
    return verdict_on(view, Ruling(rule_on(view, inquiry).finding), inquiry.world)
