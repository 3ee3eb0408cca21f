"""Removing a load balancer: a note on each of its own parts, then it, then those parts."""

from msgspec.structs import replace

from gcd.core.balancers import tags
from gcd.core.balancers.case import Case, balancer_case
from gcd.core.balancers.inventory import BalancerEntry, Memory
from gcd.core.balancers.model import SECURITY_GROUP, TARGET_GROUP, Tagged
from gcd.core.facts import Inquiry
from gcd.core.model import keys
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.reasons import UNSURE, Reason
from gcd.core.model.stamps import removed, written
from gcd.core.model.verdict import Action, Finding, Operation
from gcd.core.steps import stamp


def step(candidate: Candidate, inquiry: Inquiry) -> Ruling:
    case = balancer_case(candidate.entry, inquiry)
    assert case is not None
    if case.balancer:
        for part in filter(case.balancer.owns, case.parts):
            # Two load balancers of one stack share a group, and must not fight over its note.
            if not tags.followed(part, case.inventory.cluster):
                note = tags.follows_tag(part, case.inventory.cluster, case.name)
                return Ruling(candidate.cause, candidate, _tag(part, note))
        return Ruling(candidate.cause, candidate, _delete(Operation.DELETE_BALANCER, case))
    assert case.part is not None
    for entry, ruling in inquiry.cascade.ruled if case.part.kind == SECURITY_GROUP else ():
        if entry.ref.kind == TARGET_GROUP and ruling.finding.outcome == "collect":
            first = Finding(Reason.EARLIER_STAGE, f"{entry.ref} comes first", (entry.ref,))
            return Ruling(first)  # with no candidate, so that it joins no wave
    # The breaker counted its load balancer.
    return Ruling(
        candidate.cause, candidate, replace(_delete(Operation.DELETE_PART, case), sequel=True)
    )


def bookkeeping(entry: BalancerEntry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    """Keep a load balancer's wait and its warning true, in memory and in its tags."""
    case, reason = balancer_case(entry, inquiry), ruling.finding.reason
    if case is None or case.settings.cluster_name not in case.resource.clusters:
        return ruling
    ruling = replace(ruling, details=case.details())
    if case.balancer is None or reason in UNSURE or reason is Reason.BALANCER_BUSY:
        return ruling
    own, cluster = case.resource, case.inventory.cluster
    waits = ruling.candidate is not None and reason is not Reason.ONLY_REPORTED
    wanted = dict(tags.wait_tags(own, cluster, case.since) if waits else tags.NO_WAIT)
    inquiry.notes.memory = (
        replace(case.memory, since=case.since) if waits else Memory(own.uid, wanted_at=inquiry.now)
    )
    if stamp.warning_is_void(ruling, case.warning, inquiry) and reason is not Reason.WARNING_DUE:
        wanted |= dict.fromkeys(removed(keys.WARNING_PROOF), "")
    missing = {key: value for key, value in wanted.items() if own.tags.get(key, "") != value}
    if missing and not tags.is_foreign(own.tags, cluster):
        # The tags come first: whatever follows must be found again after a crash.
        return replace(ruling, action=_tag(own, missing))
    if due := stamp.warning(ruling, inquiry):
        warning = written(keys.WARNING_PROOF, due, inquiry.rules.config.instance.name, own.uid)
        return replace(ruling, action=stamp.as_warning(_tag(own, warning), due))
    return ruling


def _tag(resource: Tagged, own: dict[str, str]) -> Action:
    return Action(
        Operation.TAG_BALANCER, tags=own, cloud_uid=resource.uid, basis=(resource.uid, own)
    )


def _delete(operation: Operation, case: Case) -> Action:
    uid = case.resource.uid
    return Action(operation, body=case.remains(), cloud_uid=uid, basis=uid)
