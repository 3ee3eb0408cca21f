"""The guard that holds a whole cascade whose app is still running."""

from gcd.core import kinds
from gcd.core.breaker import STILL_SERVING
from gcd.core.entry import COPIED_MARKS, Entry, Finding, Ties
from gcd.core.facts import Inquiry
from gcd.core.grace import wait_of
from gcd.core.guards.use import USE_UNKNOWN
from gcd.core.index import cascade
from gcd.core.objects import Ref
from gcd.core.ownership import SYNCING
from gcd.core.references.needs import Relation, Target
from gcd.core.wakeups import CONTROLS

_WORKLOAD_KINDS = sorted(kinds.WORKLOADS)


class ServingCheck:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._index = inquiry.index
        self._workloads: dict[Ref, Entry | None] = {}

    def of(self, entry: Entry, ties: Ties) -> Finding | None:
        """Under `whenServing: hold`, the objection of a member that has or had a Ready Pod.

        Such a member has no blocker, and each of them is marked. The rest wait for one.
        """
        if not _holds(ties):
            return None
        if self._is_serving(entry):
            return self._held(entry, ties, ())
        for owner in ties.owners:
            if owner not in self._workloads:
                node = self._index.node(owner)
                members = node.members.values() if node else ()
                serving = filter(self._is_serving, members)
                self._workloads[owner] = min(serving, key=lambda each: each.ref, default=None)
            if workload := self._workloads[owner]:
                return self._held(workload, ties, (workload.ref,))
        return None

    def unseen(self, ties: Ties) -> Finding | None:
        """Why a Ready Pod could be missing from the index."""
        unknown = self._inquiry.unseen(_WORKLOAD_KINDS, prove=True) if _holds(ties) else None
        if unknown is None:
            return None
        reason = SYNCING if unknown.syncing else USE_UNKNOWN
        return Finding("wait", reason, f"its app may still be running: {unknown.why}")

    def _held(self, workload: Entry, ties: Ties, blockers: tuple[Ref, ...]) -> Finding:
        self._inquiry.wake_on(CONTROLS, workload.ref)
        message = (
            f"{workload.ref} has had a Ready Pod since its owner went; "
            f"to release it: gcd approve {ties.policies[0]}"
        )
        return Finding("hold", STILL_SERVING, message, blockers)

    def _is_serving(self, member: Entry) -> bool:
        kind, ties = self._inquiry.catalog.kinds.get(member.ref.kind), member.ties
        if kind is None or (kind.built_in and kind.id not in kinds.WORKLOADS):
            return False
        if ties is None or member.terminating or self._index.is_owned(member):
            return False
        if any(tie.fault and tie.fault.reason == COPIED_MARKS for tie in ties.each):
            return False
        return self._was_serving(member, ties) or self._has_ready_pod(member)

    def _was_serving(self, member: Entry, ties: Ties) -> bool:
        """A crash or a drained node must not release the app, so the hold outlasts its Pods."""
        world, mark = self._inquiry.world, member.traits.mark
        wait, last = wait_of(member, ties, world, self._inquiry.now), world.board.get(member.ref)
        if mark is not None and mark.serving and wait.marked:
            return True
        if last is None or last.reason != STILL_SERVING or last.blockers:
            return False
        return last.uid == member.uid and wait.alive_at <= (last.orphaned_since or 0)

    def _has_ready_pod(self, member: Entry) -> bool:
        index = self._index
        pods = [pod for pod, _ in index.graph.needs_of(Target.of(member.ref, Relation.RUNS_FOR))]
        family = [member, *filter(None, map(index.get, pods))]
        family += cascade.fallout(member, index, self._inquiry.catalog).values()
        return any(entry.traits.ready and not entry.terminating for entry in family)


def _holds(ties: Ties) -> bool:
    return any(tie.rule.policy.when_serving == "hold" for tie in ties.each)
