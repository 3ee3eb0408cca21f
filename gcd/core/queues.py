"""Draining a Kueue queue, so that nothing holds its finalizer when it is deleted."""

from collections.abc import Container

from msgspec.structs import replace

from gcd.core import kinds, patches
from gcd.core.entry import Entry, Finding, Queue, Ties
from gcd.core.facts import Inquiry
from gcd.core.guards.use import IN_USE, UseCheck
from gcd.core.objects import Ref, parse_time
from gcd.core.patches import HOLD, HOLD_AND_DRAIN
from gcd.core.verdict import Action, Verdict

# A hold outlasts these, as they don't mean that the queue is wanted again.
_STILL_LEAVING = ("owner-unknown", "controller-unknown", "kind-failing", "syncing")


class QueueCheck:
    def __init__(self, inquiry: Inquiry, use: UseCheck) -> None:
        self._inquiry = inquiry
        self._use = use

    def drain(
        self, entry: Entry, ties: Ties, due: float, leaving: Container[Ref]
    ) -> tuple[Finding | None, Action | None]:
        """What a due queue waits for, and the change to its stopPolicy that must come first."""
        queue = _queue(entry)
        gentle = any(tie.rule.policy.queues.drain == "idle" for tie in ties.each)
        until_idle = gentle and not (queue.hold and queue.stop_policy == HOLD_AND_DRAIN)
        finding = self._use.of(entry.ref, live=False, until_idle=until_idle, leaving=leaving)
        finding = finding or self._use.of(entry.ref, live=True, until_idle=until_idle)
        if not gentle and queue.stop_policy not in (HOLD, HOLD_AND_DRAIN):
            return finding, self._stop(entry, HOLD)
        if finding is None:
            return None, None
        held_at = parse_time(queue.hold.since) if queue.hold else None
        return self._evicting(entry, ties, finding, held_at or due)

    def terminating(self, entry: Entry, ties: Ties) -> tuple[Finding | None, Action | None]:
        """A queue that someone else deleted while it was busy."""
        found = self._use.of(entry.ref, live=False) or self._use.of(entry.ref, live=True)
        if found is None:
            return None, None
        finding, action = self._evicting(entry, ties, found, entry.traits.deleted_at or 0)
        message = f"it is Terminating, which blocks its replacement, and {finding.message}"
        return replace(finding, reason="queue-terminating", message=message), action

    def undo(
        self, entry: Entry, verdict: Verdict, enforced: bool, alive_at: float
    ) -> Action | None:
        """Lift gcd's own hold from a queue that is no longer on its way out."""
        queue = _queue(entry)
        state = self._inquiry.index.kinds.get(entry.ref.kind)
        if queue.hold is None or state is None or state.status != "ready":
            return None
        if enforced:
            if entry.terminating or verdict.reason in _STILL_LEAVING:
                return None
            returned = verdict.reason == "grace" and alive_at > (parse_time(queue.hold.since) or 0)
            if verdict.orphaned_since is not None and not returned:
                return None
        return patches.resume_queue(entry, queue, queue.hold)

    def _evicting(
        self, entry: Entry, ties: Ties, finding: Finding, since: float
    ) -> tuple[Finding, Action | None]:
        """Running jobs are stopped only if every policy over the queue asks for it."""
        limits = [tie.rule.policy.queues.evict_after for tie in ties.each]
        busy = finding.reason == IN_USE and finding.blockers[0].kind == kinds.WORKLOAD
        if not busy or None in limits or _queue(entry).stop_policy == HOLD_AND_DRAIN:
            return finding, None
        evict_at = since + max(limit or 0 for limit in limits)
        if self._inquiry.now >= evict_at:
            return finding, self._stop(entry, HOLD_AND_DRAIN)
        self._inquiry.wake_at(evict_at)
        return replace(finding, not_before=evict_at), None

    def _stop(self, entry: Entry, stop_policy: str) -> Action:
        instance = self._inquiry.rules.config.instance.name
        return patches.stop_queue(entry, _queue(entry), stop_policy, instance, self._inquiry.now)


def _queue(entry: Entry) -> Queue:
    assert entry.traits.queue is not None
    return entry.traits.queue
