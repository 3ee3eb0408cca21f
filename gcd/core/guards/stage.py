"""Blocks an object until the earlier stages of its cascade have gone."""

from dataclasses import dataclass

from msgspec.structs import replace

from gcd.core.facts import Inquiry
from gcd.core.guards.use import pods_of
from gcd.core.index.ownership import Ownership
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.catalog import Kind
from gcd.core.model.entry import Entry
from gcd.core.model.memos import memo_key
from gcd.core.model.reasons import USED, Reason
from gcd.core.model.refs import Linked, Ref, kind_topic, verdict_topic
from gcd.core.model.verdict import Finding, Verdict


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    entry = candidate.entry
    if inquiry.live or not inquiry.cascade.whole or entry.terminating or entry.linkage is None:
        return None  # its turn has come already, or it has none
    stages = inquiry.helper(Stages)
    return None if stages.goes_on_its_own(entry) else stages.blocker(entry)


def placed(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    """Use outranks the stages: what is used moves to its user's stage, if that is later."""
    if ruling.finding.reason not in USED or entry.terminating or entry.linkage is None:
        return ruling
    stage = max([entry.stage, *(_stage_of(user, inquiry) for user in ruling.finding.blockers)])
    last = inquiry.world.board.get(entry.ref)
    if stage > (last.stage if last else entry.stage):
        # What it uses may have to move too, and until then looks like a cycle.
        inquiry.cascade.moving = True
        inquiry.wake_on(verdict_topic(entry.ref))
    return replace(ruling, stage=stage)


def _stage_of(user: Ref, inquiry: Inquiry) -> int:
    entry, verdict = inquiry.index.get(user), inquiry.world.board.get(user)
    if entry is not None and entry.linkage is not None:
        return max(entry.linkage.stage, verdict.stage if verdict else 0)
    kind = inquiry.catalog.kinds.get(user.kind)
    return kinds.default_stage(kind) if kind else 0


_URGENCY = {"hold": 0, "keep": 1, "wait": 2, "collect": 3}


@dataclass(frozen=True)
class _Barrier:
    stage: int
    urgency: int  # among equals, name the one that a person should look at
    finding: Finding


class Stages:
    """What still stands in one cascade, among the members ruled on so far and around it."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._cascade = inquiry.cascade
        self._crds = {e.ref.name for e in self._cascade.members if e.ref.kind == kinds.CRD}
        self._noted = 0
        # Keyed by whether the follower is enforced: what is only reported never goes.
        self._barriers: dict[bool, _Barrier] = {}
        self._outside: dict[tuple[Linked, int, bool], Finding | None] = {}

    def _note(self, entry: Entry, ruling: Ruling) -> None:
        stage, urgency = max(entry.stage, ruling.stage), _URGENCY[ruling.finding.outcome]
        for enforced in (False, True):
            best = self._barriers.get(enforced)
            if best is not None and (best.stage, best.urgency) <= (stage, urgency):
                continue
            if self._blocks(entry, ruling.finding, enforced):
                self._barriers[enforced] = _Barrier(
                    stage, urgency, _behind(entry.ref, stage, ruling.finding)
                )

    def blocker(self, entry: Entry) -> Finding | None:
        stage, enforced, ruled = entry.stage, entry.enforced, self._cascade.ruled
        while self._noted < len(ruled) and ruled[self._noted][0].stage < stage:
            self._note(*ruled[self._noted])
            self._noted += 1
        barrier = self._barriers.get(enforced)
        if barrier is not None and barrier.stage < stage:
            return barrier.finding
        for owner in entry.owners:
            key = (owner, stage, enforced)
            if key not in self._outside:
                self._outside[key] = (
                    self._unsynced_kind(owner, stage)
                    or self._judged_elsewhere(owner, stage, enforced)
                    or self._lingering(owner, stage, enforced)
                )
            if finding := self._outside[key]:
                return finding
        return None

    def _blocks(self, entry: Entry, verdict: Verdict | Finding | None, enforced: bool) -> bool:
        kept = verdict.outcome == "keep" if verdict else self._has_owner(entry)
        if verdict is not None and verdict.reason is Reason.OWNER_EXCLUDED:
            kept = False  # to exclude a namespace must not let anything go sooner
        kept |= self.goes_on_its_own(entry)
        kind = self._inquiry.catalog.kinds.get(entry.ref.kind)
        if verdict is not None and kind is not None:
            kept |= verdict.reason is Reason.COPIED_MARKS or (
                verdict.reason is Reason.MENTIONED and _is_inert(entry, kind)
            )
        if not kept and not (enforced and not entry.enforced):
            return True
        # It stays, but may still need its operator.
        if kind is None or kind.built_in:
            return False
        return bool(entry.traits.finalizers) or kind.resource in self._crds

    def goes_on_its_own(self, entry: Entry) -> bool:
        """What expires while its owner lives is no part of that owner's cascade."""
        linked = self._inquiry.index.get(entry.ref) if entry.terms else None
        return linked is not None and self._has_owner(linked)

    def _has_owner(self, entry: Entry) -> bool:
        """The board leaves out these verdicts, also where the owner is only Terminating."""
        linkage = entry.linkage
        finding = self._inquiry.helper(Ownership).state(linkage).finding if linkage else None
        return finding is not None and finding.reason is Reason.OWNER_PRESENT

    def _unsynced_kind(self, owner: Linked, stage: int) -> Finding | None:
        inquiry = self._inquiry
        if len(inquiry.index.ready) == len(inquiry.index.kinds):
            return None
        for kind, state in inquiry.index.kinds.items():
            interest = inquiry.rules.interests.get(kind) if state.status == "syncing" else None
            for rule in interest.rules if interest else ():
                own = rule.entry.order
                if own is None:
                    own = kinds.default_stage(inquiry.catalog.kinds[kind])
                    own = kinds.FIRST_STAGE if kind == kinds.API_SERVICE else own
                if own < stage and inquiry.rules.may_name(rule.policy, owner.kind):
                    inquiry.wake_on(kind_topic(kind))
                    return Finding(
                        Reason.EARLIER_STAGE, f"{kind} is still being listed", pending=True
                    )
        return None

    def _judged_elsewhere(self, owner: Linked, stage: int, enforced: bool) -> Finding | None:
        """An object with several owners gets its verdict in the first one's cascade."""
        node = self._inquiry.index.node(owner)
        for entry in node.members.values() if node else ():
            linkage = entry.linkage
            if (
                linkage is not None
                and linkage.stage < stage
                and linkage.owners[0] != self._cascade.owner
            ):
                verdict = self._inquiry.world.board.get(entry.ref)
                if (verdict.stage if verdict else 0) < stage and self._blocks(
                    entry, verdict, enforced
                ):
                    self._inquiry.wake_on(entry.ref, verdict_topic(entry.ref))
                    return _behind(entry.ref, linkage.stage, verdict)
        return None

    def _lingering(self, owner: Linked, stage: int, enforced: bool) -> Finding | None:
        """A member that went has not finished while its linked descendants or its Pods remain."""
        inquiry = self._inquiry
        node = inquiry.index.node(owner)
        memos = inquiry.world.controls.memos
        memo = memos.get(memo_key(owner)) if memos else None
        departed = (memo.departed() if memo else {}) | ((node and node.departed) or {})
        earlier = {ref: own for ref, own in departed.items() if own < stage}
        for ref, own in earlier.items():
            for entry in inquiry.index.descendants(ref):
                verdict = inquiry.world.board.get(entry.ref)
                moved = (
                    verdict is not None
                    # It may have been found on a cycle with its user, before that one moved on.
                    and (
                        verdict.reason in USED
                        or (verdict.reason is Reason.WAIT_CYCLE and verdict.uses)
                    )
                    and any(_stage_of(user, inquiry) >= stage for user in verdict.blockers)
                )
                member = node is not None and entry.ref in node.members
                if not moved and not member and self._blocks(entry, verdict, enforced):
                    inquiry.wake_on(entry.ref, verdict_topic(entry.ref))
                    return _behind(entry.ref, own, verdict)
        makers = [
            ref
            for ref in earlier
            if isinstance(ref, Ref)
            and (kind := inquiry.catalog.kinds.get(ref.kind))
            and kinds.may_own_pods(kind)
            if inquiry.index.get(ref) is None
        ]
        found = pods_of(makers, inquiry)
        return found and Finding(Reason.EARLIER_STAGE, found.message, found.blockers, pending=True)


def _is_inert(entry: Entry, kind: Kind) -> bool:
    """Whether it runs nothing, so that a mere mention of it need hold up no later stage."""
    return kinds.runs_nothing(kind) and all(rule.entry.order is None for rule in entry.rules)


def _behind(blocker: Ref, stage: int, verdict: Verdict | Finding | None) -> Finding:
    outcome = verdict.outcome if verdict else "wait"
    state = {"hold": ", and is held", "keep": ", and is kept but still needs its operator"}
    if verdict is not None and verdict.reason is Reason.OWNER_EXCLUDED:
        state["keep"] = ", and excludeNamespaces spares it"
    message = f"{blocker} in stage {stage} comes first{state.get(outcome, '')}"
    return Finding(Reason.EARLIER_STAGE, message, (blocker,), pending=True)
