"""Whether a person has approved one candidate."""

from gcd.core import breaker
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate
from gcd.core.model.refs import CONTROLS
from gcd.core.model.verdict import Action


def is_approved(
    candidate: Candidate,
    inquiry: Inquiry,
    policy: str = "",
    action: Action | None = None,
) -> bool:
    """`policy` is its own by default."""
    entry = candidate.entry
    inquiry.wake_on(CONTROLS)
    state = inquiry.world.controls.of(policy or entry.policy)
    if not state.approvals:
        return False
    return breaker.is_approved(
        state,
        entry.owners[0] if entry.owners else entry.ref,
        action,
        inquiry.now,
        began=max(entry.appeared_at, candidate.wait.due_at, action.ripe_at if action else 0.0),
        owned_at=candidate.wait.alive_at,
        owner_uid=inquiry.index.last_uid(entry.owners[0]) if entry.owners else "",
    )
