"""Holds an expired or unused object that a tool would make again. A Job would then run twice."""

from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Finding

APPLICATION = "Application.argoproj.io"


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    entry = candidate.entry
    if entry.traits.manager is None or entry.term is None or entry.goes_despite("gitops"):
        return None
    if tool := remaker(entry, inquiry):
        return Finding(Reason.MANAGED_BY_GITOPS, f"{tool} would make it again")
    return None


def remaker(entry: Entry, inquiry: Inquiry) -> str:
    """The tool that tracks an object. Its record may be in another cluster, so marks suffice."""
    manager = entry.traits.manager
    if manager is None or not manager.application:
        return manager.tool if manager else ""
    if APPLICATION not in inquiry.catalog.kinds:
        return ""
    if inquiry.in_index.unseen([APPLICATION]):
        return f"{manager.tool}, whose Applications can't be read,"
    application = inquiry.in_index.helper(_applications).get(manager.application)
    if application is not None:
        inquiry.wake_on(application)
    return manager.tool if application else ""


def _applications(inquiry: Inquiry) -> dict[str, Ref]:
    return {ref.name: ref for ref in inquiry.index.objects.get(APPLICATION, ())}
