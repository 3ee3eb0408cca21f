"""Keeps a load balancer, and what one has left, if its policy only reports them."""

from gcd.core.balancers.inventory import BalancerEntry
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    entry = candidate.entry
    if not isinstance(entry, BalancerEntry) or entry.inventory.settings.after is not None:
        return None
    return Finding(Reason.ONLY_REPORTED, f"{candidate.cause.message}; its policy has no after")
