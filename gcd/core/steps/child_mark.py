"""The wait of a child that its controller keeps, where that wait holds up the controller.

Unless it is marked, it starts again with each process, and under `--once` it never ends.
"""

from gcd.core.causes.orphan_wait import wait_of
from gcd.core.facts import Inquiry
from gcd.core.index import cascade
from gcd.core.index.ownership import Ownership
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry, Linkage
from gcd.core.model.reasons import BEHIND_A_CHILD, Reason
from gcd.core.model.refs import Ref, verdict_topic


def to_be_marked(entry: Entry, linkage: Linkage, inquiry: Inquiry) -> Candidate | None:
    """The child with its wait, if it should get a mark or keep the one that it has."""
    ownership = inquiry.in_index.helper(Ownership)
    cause = ownership.state(linkage).finding
    if cause.reason is not Reason.OWNER_GONE or cascade.is_remade(entry, inquiry.index):
        return None
    above = _above(entry, inquiry)
    inquiry.wake_on(*(verdict_topic(each.ref) for each in above if each.linkage))
    orphans = [
        each.ref
        for each in above
        if each.linkage and ownership.state(each.linkage).finding.reason is Reason.OWNER_GONE
    ]
    if not orphans:
        return None
    wait = wait_of(entry, linkage, inquiry.world, inquiry.now)
    verdicts = filter(None, map(inquiry.world.board.get, orphans))
    if wait.marked or any(verdict.reason in BEHIND_A_CHILD for verdict in verdicts):
        return Candidate(entry, cause, wait)
    return None


def _above(entry: Entry, inquiry: Inquiry) -> list[Entry]:
    """All that it could go with."""
    found: dict[Ref, Entry] = {}
    stack = [entry]
    while stack:
        child = stack.pop()
        namespace = inquiry.index.find(Ref(kinds.NAMESPACE, "", child.ref.namespace))
        for parent in (*cascade.parents(child, inquiry.index), *namespace):
            if parent.ref not in found:
                found[parent.ref] = parent
                stack.append(parent)
    return list(found.values())
