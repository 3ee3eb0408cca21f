"""Removing a finalizer whose controller is gone."""

from msgspec.structs import replace

from gcd.core.approvals import is_approved
from gcd.core.facts import Inquiry
from gcd.core.guards.finalizer import releasable
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.core.steps import patches
from gcd.core.steps.delete import taken_along
from gcd.core.steps.keep_data import retaining


def step(candidate: Candidate, inquiry: Inquiry) -> Ruling:
    entry = candidate.entry
    release = releasable(entry, inquiry)
    if isinstance(release, Finding):
        return Ruling(release, candidate)
    action = patches.release_finalizer(entry, release.finalizer)
    action = replace(action, along=taken_along(entry, inquiry), ripe_at=release.ripe_at)
    action = retaining(entry, action, inquiry)
    its = f"the controller of its finalizer {release.finalizer}"
    if not release.controller_seen and not is_approved(candidate, inquiry, action=action):
        message = f"gcd never saw {its}, which may be misnamed, so it needs an approval"
        return Ruling(Finding(Reason.CONTROLLER_NEVER_SEEN, message), candidate)
    message = f"{candidate.cause.message}, and so is {its}"
    return Ruling(Finding(Reason.CONTROLLER_GONE, message, pending=True), candidate, action)
