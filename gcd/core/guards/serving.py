"""Holds a whole cascade whose app is still running, under `whenServing: hold`."""

from gcd.core.approvals import is_approved
from gcd.core.causes.orphan_wait import wait_of
from gcd.core.facts import Inquiry
from gcd.core.index import cascade
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry, Linkage
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import CONTROLS, Linked, Ref
from gcd.core.model.verdict import Finding
from gcd.core.references.needs import Relation, Target
from gcd.core.wait import remaining

_WORKLOAD_KINDS = sorted(kinds.WORKLOADS)


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    entry, linkage = candidate.entry, candidate.entry.linkage
    if linkage is None or all(rule.policy.when_serving != "hold" for rule in linkage.rules):
        return None
    if entry.terminating or not inquiry.cascade.whole:
        return None
    held = inquiry.in_index.helper(ServingCheck).of(entry, linkage)
    if held and not is_approved(candidate, inquiry):
        return held
    if remaining(candidate, inquiry):
        return None  # so that the breaker counts it, whatever is being listed meanwhile
    if unknown := inquiry.unseen(_WORKLOAD_KINDS):
        reason = Reason.SYNCING if unknown.syncing else Reason.USE_UNKNOWN
        return Finding(reason, f"its app may still be running: {unknown.why}")
    return None


class ServingCheck:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._index = inquiry.index
        self._workloads: dict[Linked, Entry | None] = {}

    def of(self, entry: Entry, linkage: Linkage) -> Finding | None:
        """The objection of a member that has or had a Ready Pod.

        Such a member has no blocker, and each of them is marked. The rest wait for one.
        """
        if self._is_serving(entry):
            return self._held(entry, linkage, ())
        for owner in linkage.owners:
            if owner not in self._workloads:
                node = self._index.node(owner)
                members = node.members.values() if node else ()
                serving = filter(self._is_serving, members)
                self._workloads[owner] = min(serving, key=lambda each: each.ref, default=None)
            if workload := self._workloads[owner]:
                return self._held(workload, linkage, (workload.ref,))
        return None

    def _held(self, workload: Entry, linkage: Linkage, blockers: tuple[Ref, ...]) -> Finding:
        self._inquiry.wake_on(CONTROLS, workload.ref)
        message = (
            f"{workload.ref} has had a Ready Pod since its owner went, "
            f"so policy {linkage.policies[0]} needs an approval"
        )
        return Finding(Reason.STILL_SERVING, message, blockers)

    def _is_serving(self, member: Entry) -> bool:
        kind, linkage = self._inquiry.catalog.kinds.get(member.ref.kind), member.linkage
        if kind is None or (kind.built_in and kind.id not in kinds.WORKLOADS):
            return False
        if linkage is None or member.terminating or self._index.is_owned(member):
            return False
        if Reason.COPIED_MARKS in linkage.faults:
            return False
        return self._was_serving(member, linkage) or self._has_ready_pod(member)

    def _was_serving(self, member: Entry, linkage: Linkage) -> bool:
        """A crash or a drained node must not release the app, so the hold outlasts its Pods."""
        world, mark = self._inquiry.world, member.traits.mark
        wait, last = wait_of(member, linkage, world, self._inquiry.now), world.board.get(member.ref)
        if mark is not None and mark.serving and wait.marked:
            return True
        if last is None or last.reason is not Reason.STILL_SERVING or last.blockers:
            return False
        return last.uid == member.uid and wait.alive_at <= (last.orphaned_since or 0)

    def _has_ready_pod(self, member: Entry) -> bool:
        index = self._index
        pods = [pod for pod, _ in index.graph.needs_of(Target.of(member.ref, Relation.RUNS_FOR))]
        family = [member, *filter(None, map(index.get, pods))]
        family += cascade.fallout(member, index, self._inquiry.catalog).values()
        ready = next((each for each in family if each.traits.ready and not each.terminating), None)
        if ready is not None:
            # A member that opts out gets no mark, so its hold ends with its Ready Pods.
            self._inquiry.wake_on(ready.ref)
        return ready is not None
