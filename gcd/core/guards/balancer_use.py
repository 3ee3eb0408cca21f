"""Keeps a load balancer or a part that serves, or that something in the cluster points at."""

from collections.abc import Iterator

from gcd.core.balancers.case import Case, balancer_case
from gcd.core.balancers.model import TARGET_GROUP
from gcd.core.causes.balancer_left import blind_spot
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.core.references.balancers import by_dns_name, by_target_group
from gcd.core.references.mentions import mention_key
from gcd.core.references.needs import ANY_NAMESPACE, Key, Usage
from gcd.core.references.table import field_of


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    if (case := balancer_case(candidate.entry, inquiry)) is None:
        return None
    story = candidate.cause.message
    unknown = blind_spot(inquiry)  # first, as a proof may bring the index up to date
    for key in _keys(case, inquiry):
        for user, need in inquiry.index.graph.needs_of(key):
            inquiry.wake_on(key)
            use = Usage(user, field_of(user, need))
            return Finding(
                Reason.IN_USE, f"{story}, but it is in use by {use}", (user,), uses=(use,)
            )
    if unknown:
        reason = Reason.SYNCING if unknown.syncing else Reason.USE_UNKNOWN
        return Finding(reason, f"it may be in use: {unknown.why}")
    if part := case.part:
        for other in case.inventory.all():
            if other.uid in part.balancers or part.uid in other.security_groups:
                return Finding(Reason.IN_USE, f"load balancer {other.name} uses it")
    details = case.balancer.details if case.balancer else None
    if (details and details.healthy) or (part and part.healthy):
        inquiry.notes.poll = Reason.BALANCER_SERVING
        return Finding(Reason.BALANCER_SERVING, f"{story}, but it has a healthy target")
    return None


def _keys(case: Case, inquiry: Inquiry) -> Iterator[Key]:
    for part in case.parts:
        if part.kind == TARGET_GROUP:
            yield from map(by_target_group, (part.uid, part.name))
    if case.balancer and case.balancer.dns_name:
        yield (address := by_dns_name(case.balancer.dns_name))
        # An annotation or a custom resource may have it too, as for external-dns.
        for name in (f"{a}{address.name}{b}" for a in ("", "dualstack.") for b in ("", ".")):
            for namespace in (ANY_NAMESPACE, *inquiry.index.inside):
                yield mention_key(namespace, name)
