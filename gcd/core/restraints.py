"""What stands between a verdict and its write: approvals, breakers, the pause and backoff."""

from gcd.core import breaker
from gcd.core.entry import Entry, Ties
from gcd.core.facts import Inquiry
from gcd.core.grace import Orphan
from gcd.core.objects import parse_time
from gcd.core.verdict import Action, Operation, Verdict
from gcd.core.wakeups import CONTROLS
from gcd.policy.duration import NEVER

WRITE_FAILED = "write-failed"
IN_PROGRESS = "in-progress"


class Restraints:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._world = inquiry.world

    def approved(self, verdict: Verdict, entry: Entry, orphan: Orphan | None) -> bool:
        controls = self._world.controls
        if not controls.of(verdict.policy).approvals:
            return False
        began, owned_at = parse_time(entry.created) or NEVER, orphan.wait.alive_at if orphan else 0
        if not entry.inherited:
            began = max(began, entry.since)
        if verdict.reason == "controller-gone" and entry.ties is not None:
            listed = [f for tie in entry.ties.each for f in tie.rule.policy.finalizers]
            after = max(f.after for f in listed if f.name in entry.traits.finalizers)
            began = max(began, (entry.traits.deleted_at or 0) + after)
        return breaker.is_approved(controls, verdict, began, self._inquiry.now, owned_at=owned_at)

    def apply_controls(
        self, entry: Entry, ties: Ties, verdict: Verdict, orphan: Orphan | None, blocked: bool
    ) -> None:
        controls = self._world.controls
        self._inquiry.wake_on(CONTROLS)
        if not (controls.policies or controls.pause):
            return
        # Any enforcing policy's breaker stops it, and the verdict then names that policy.
        for tie in reversed(ties.each):
            name = tie.rule.policy.name
            if tie.rule.enforces and (name == ties.policies[0] or controls.of(name).trip):
                verdict.policy = name
                verdict.approved = self.approved(verdict, entry, orphan)
                if controls.of(name).trip and not verdict.approved:
                    # What waits for a user is part of the wave, or it would trickle out unseen.
                    verdict.pending |= blocked
                    break
        breaker.restrain(verdict, controls)

    def back_off(self, entry: Entry, verdict: Verdict, action: Action) -> None:
        attempt = entry.attempt
        if attempt is None or not attempt.awaited or self._inquiry.now >= attempt.retry_at:
            return
        if attempt.error and attempt.operation is not action.operation:
            return
        self._inquiry.wake_at(attempt.retry_at)
        verdict.action = None
        if action.operation in (Operation.ANNOTATE, Operation.UNHOLD):
            return
        verdict.outcome, verdict.pending = "wait", False
        if attempt.error:
            verdict.reason, verdict.not_before = WRITE_FAILED, attempt.retry_at
            verdict.message = f"{action.operation} failed, and will be retried: {attempt.error}"
        else:
            verdict.reason, verdict.message = IN_PROGRESS, "waiting to see its latest version"
