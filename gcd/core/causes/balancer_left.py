"""A load balancer is garbage once what it was made for is gone, and its parts once it is."""

from collections.abc import Sequence

from gcd.core.balancers.case import Case, balancer_case
from gcd.core.balancers.inventory import BalancerEntry
from gcd.core.balancers.model import Balancer, Stack
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate, Wait
from gcd.core.model.entry import Entry
from gcd.core.model.marks import digest
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import CATALOG
from gcd.core.model.verdict import Finding
from gcd.core.references.balancers import USER_KINDS, by_group
from gcd.policy.duration import format_duration

_NOT_OURS = Finding(Reason.OWNER_PRESENT, "it is gone, or no tag names this cluster")


def nominate(entry: Entry, inquiry: Inquiry) -> Candidate | Finding | None:
    if not isinstance(entry, BalancerEntry):
        return None
    case = balancer_case(entry, inquiry)
    if case is None or case.settings.cluster_name not in case.resource.clusters:
        return _NOT_OURS
    balancer, stack = case.balancer, case.resource.stack
    # A controller finds a part by its tags, so an owner that is back takes it up again.
    if stack and (owned := _owned(stack, balancer.owner_uid if balancer else "", inquiry)):
        return owned
    if balancer is None:
        return _following(entry, case, inquiry)
    if stack is None:
        return Finding(Reason.NO_PROOF, "its tags name no one Service, Ingress or Gateway")
    if busy := _busy(balancer, case):
        inquiry.notes.poll = Reason.BALANCER_BUSY
        return Finding(Reason.BALANCER_BUSY, busy)
    since, length = case.since, case.settings.after or 0.0
    wait = Wait(
        since if length else min(since, inquiry.now),  # rounding must not make a wait out of none
        length,
        alive_at=max(balancer.created, case.memory.wanted_at),
        basis=digest([balancer.uid, f"{since:.0f}"]),
        warning=case.warning,
    )
    gone = "has no members" if stack.ref is None else "is gone"
    return Candidate(entry, Finding(Reason.BALANCER_LEFT, f"{stack} {gone}", pending=True), wait)


def blind_spot(inquiry: Inquiry) -> Unknown | None:
    """Why the index may lack something that points at a load balancer."""
    inquiry.wake_on(CATALOG)
    groups = {kind.partition(".")[2] for kind in USER_KINDS}
    if stale := groups & inquiry.catalog.stale_groups:
        return Unknown(f"discovery is failing for {min(stale)}")
    unserved = [kind for kind in USER_KINDS if kind not in inquiry.catalog.kinds]
    return inquiry.unseen(USER_KINDS) or (inquiry.newly_served(unserved) if inquiry.live else None)


def _following(part: Entry, case: Case, inquiry: Inquiry) -> Candidate | Finding:
    """A part's note may be from before its owner was last back, so that starts a wait too."""
    story, length = f"load balancer {case.name} is gone", case.settings.after or 0.0
    if inquiry.now < (due := case.owner_left_at + length):
        inquiry.wake_at(due)
        message = (
            f"{story}, but {case.resource.stack} was back; the wait is {format_duration(length)}"
        )
        return Finding(Reason.GRACE, message, not_before=due)
    return Candidate(part, Finding(Reason.BALANCER_DELETED, story))


def _busy(balancer: Balancer, case: Case) -> str:
    if case.inventory.is_deleted(balancer, case.name):
        return "the cloud is deleting it"
    if not balancer.settled:
        return "the cloud is still making it, or gives a state that gcd doesn't know"
    return "" if balancer.details else "gcd has yet to read its targets"


def _owned(stack: Stack, uid: str, inquiry: Inquiry) -> Finding | None:
    found: Sequence[Entry] | Unknown
    if stack.ref is None:
        inquiry.wake_on(by_group(stack.name))
        for member, _ in inquiry.index.graph.needs_of(by_group(stack.name)):
            return Finding(Reason.OWNER_PRESENT, f"{member} is in {stack}")
        found = blind_spot(inquiry) or ()
    else:
        inquiry.wake_on(stack.ref)
        found = inquiry.look_up(stack.ref)
    if isinstance(found, Unknown):
        reason = Reason.SYNCING if found.syncing else Reason.OWNER_UNKNOWN
        return Finding(reason, f"{stack} is unknown: {found.why}")
    if not found:
        return None
    inquiry.notes.retry |= inquiry.live  # the index thought otherwise
    if not found[0].uid.replace("-", "").startswith(uid):
        return Finding(
            Reason.OWNER_REPLACED, f"{stack} is back with another UID, as after a restore"
        )
    return Finding(Reason.OWNER_PRESENT, f"{stack} is present")
