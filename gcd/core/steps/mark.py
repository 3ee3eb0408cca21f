"""Keeping gcd's annotations on an object true: the mark of its wait, and `until-owner`."""

from gcd.core.causes.orphan_wait import proof
from gcd.core.facts import Inquiry
from gcd.core.index.ownership import Ownership
from gcd.core.model import keys
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.entry import Entry, Linkage
from gcd.core.model.marks import Mark, mark_annotations
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Action, Finding
from gcd.core.steps import child_mark, patches
from gcd.core.wait import LONGEST_UNMARKED
from gcd.policy.duration import NEVER


def bookkeeping(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    linkage, finding, candidate = entry.linkage, ruling.finding, ruling.candidate
    if linkage is None or not inquiry.index.has_synced(entry.ref.kind):
        return ruling
    action = None
    controlled = candidate is None and finding.reason is Reason.LIVE_CONTROLLER
    if controlled and (child := child_mark.to_be_marked(entry, linkage, inquiry)):
        action = _for_its_parent(child, inquiry)
    elif candidate is None:
        if not linkage.owners and finding.outcome == "keep":
            finding = Finding(Reason.OWNER_PRESENT, finding.message)  # no owner is missing
        changes = _while_it_stays(entry, linkage, finding, inquiry)
        action = patches.annotate(entry, changes) if changes else None
    elif finding.reason is Reason.NEEDS_APPROVAL and finding.outcome == "hold":
        # `approve` can't know why the daemon distrusts a mark, and would leave the object out.
        if not candidate.wait.marked and _has_own_mark(entry, linkage):
            action = patches.annotate(entry, _annotations(None, inquiry))
    elif finding.reason is Reason.STILL_SERVING or (
        finding.outcome == "wait" and not entry.terminating
    ):
        action = if_long(candidate, finding, inquiry)
    return Ruling(finding, candidate, action) if action or finding is not ruling.finding else ruling


def if_long(candidate: Candidate, finding: Finding, inquiry: Inquiry) -> Action | None:
    """Mark a wait that is too long to start again after a restart."""
    entry, wait, old = candidate.entry, candidate.wait, candidate.entry.traits.mark
    serving = finding.reason is Reason.STILL_SERVING and not finding.blockers
    if entry.linkage is None or not entry.owners:
        return None
    if old and (old.foreign or (wait.marked and old.serving >= serving)):
        return None
    long_from = wait.since + LONGEST_UNMARKED
    # `approve` finds the child that a parent waits for only if it can see that the parent is due.
    for_a_person = serving or finding.reason is Reason.NEEDS_APPROVAL
    if not for_a_person and max(finding.not_before or 0, inquiry.now) <= long_from:
        if entry.enforced and finding.reason is not Reason.GRACE:
            inquiry.wake_at(long_from + 1)
        return None
    mark = Mark(wait.since, wait.seen, proof(entry, entry.linkage), serving=serving)
    return patches.annotate(entry, _annotations(mark, inquiry))


def _for_its_parent(child: Candidate, inquiry: Inquiry) -> Action | None:
    wait = child.wait
    length = wait.settling if wait.length == NEVER else wait.length
    if length <= LONGEST_UNMARKED or wait.since + length <= inquiry.now:
        return None
    return if_long(child, Finding(Reason.GRACE, "", not_before=wait.since + length), inquiry)


def _while_it_stays(
    entry: Entry, linkage: Linkage, finding: Finding, inquiry: Inquiry
) -> dict[str, str | None]:
    changes: dict[str, str | None] = {}
    mark, keep = entry.traits.mark, entry.traits.keep
    if (
        mark
        and not mark.foreign
        and (finding.outcome == "keep" or finding.reason is Reason.OWNER_REPLACED)
    ):
        # A controller copies its marks to its children, and would copy them again.
        if finding.reason is Reason.OWNER_PRESENT or _has_own_mark(entry, linkage):
            changes |= _annotations(None, inquiry)
    if finding.reason is Reason.ORPHANED_ON_PURPOSE and not keep:
        # The built-in collector is about to remove the references itself.
        referenced = all(rule.policy.owner == "ownerReferences" for rule in linkage.rules)
        if not referenced or not any(map(inquiry.index.find, linkage.owners)):
            changes[keys.KEEP] = keys.UNTIL_OWNER
    elif keep == keys.UNTIL_OWNER and inquiry.helper(Ownership).state(linkage).owner_back:
        if inquiry.on_server.helper(Ownership).state(linkage).owner_back:
            changes[keys.KEEP] = None
        else:
            inquiry.notes.retry = True
    return changes


def _has_own_mark(entry: Entry, linkage: Linkage) -> bool:
    return entry.traits.mark is not None and entry.traits.mark.digest == proof(entry, linkage)


def _annotations(mark: Mark | None, inquiry: Inquiry) -> dict[str, str | None]:
    return mark_annotations(mark, inquiry.rules.config.instance.name)
