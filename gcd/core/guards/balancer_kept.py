"""Keeps a load balancer or a part that opts out, or that may not be this cluster's alone."""

from gcd.core.balancers import tags
from gcd.core.balancers.case import balancer_case
from gcd.core.disks.tags import opt_out
from gcd.core.facts import Inquiry
from gcd.core.model import keys
from gcd.core.model.candidate import Candidate
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.policy.moment import DAY


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    if (case := balancer_case(candidate.entry, inquiry)) is None:
        return None
    resource, balancer = case.resource, case.balancer
    if tag := opt_out(resource.tags):
        return Finding(Reason.OPTED_OUT, f"it has the tag {tag}")
    if inquiry.now < (until := keys.kept_until(resource.tags)):
        inquiry.wake_at(min(until, inquiry.now + DAY))
        return Finding(Reason.OPTED_OUT, f"it has {keys.KEEP_UNTIL}: {format_time(until)}")
    if others := [name for name in resource.clusters if name != case.settings.cluster_name]:
        return Finding(Reason.OTHER_CLUSTER, f"it has the tag of cluster {others[0]}")
    if tags.is_foreign(resource.tags, case.inventory.cluster):
        message = f"its tag {keys.ORPHANED_PROOF} is from gcd in another cluster, or a later gcd"
        return Finding(Reason.OTHER_CLUSTER, message)
    if resource.shared:
        return Finding(Reason.NO_PROOF, "a tag says that it is shared")
    if balancer and len(case.inventory.named(case.name)) > 1:
        return Finding(Reason.NO_PROOF, "another load balancer has the same name", instead="hold")
    if balancer and balancer.details and balancer.details.protected:
        message = f"{candidate.cause.message}, but it has deletion protection"
        return Finding(Reason.BALANCER_PROTECTED, message)
    return None
