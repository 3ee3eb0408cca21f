"""The verdict on one dependent, apart from its place in the order."""

from collections.abc import Container

from msgspec.structs import replace

from gcd.core import breaker, keys, patches
from gcd.core.board import OWNER_PRESENT
from gcd.core.entry import Entry, Finding, Ties
from gcd.core.facts import Inquiry, World
from gcd.core.finalizers import FinalizerCheck, Release
from gcd.core.grace import LONGEST_UNMARKED, Orphan, Wait, mark_for, proof, wait_of
from gcd.core.guards.second_hand import SecondHand
from gcd.core.guards.serving import ServingCheck
from gcd.core.guards.use import UseCheck
from gcd.core.marks import mark_annotations
from gcd.core.memos import memo_key
from gcd.core.objects import Ref
from gcd.core.ownership import KEPT_AS_ORPHAN, Ownership, opt_out
from gcd.core.queues import QueueCheck
from gcd.core.restraints import Restraints
from gcd.core.verdict import Action, Operation, Verdict
from gcd.core.wakeups import CONTROLS, kind_topic
from gcd.policy.duration import NEVER, format_duration

GRACE = "grace"
KIND_FAILING = "kind-failing"

_DELETE = Action(Operation.DELETE)
_FINAL = (Operation.DELETE, Operation.RELEASE)


class Judge:
    def __init__(self, inquiry: Inquiry, *, staged: bool) -> None:
        self._inquiry = inquiry
        self._world = inquiry.world
        self._instance = inquiry.rules.config.instance.name
        self._ownership = Ownership(inquiry)
        self.use = UseCheck(inquiry)
        self._collateral = SecondHand(inquiry, self._ownership, self.use)
        self._serving = ServingCheck(inquiry) if staged else None
        self._queues = QueueCheck(inquiry, self.use)
        self._finalizers = FinalizerCheck(inquiry, self.use)
        self._restraints = Restraints(inquiry)
        self._waits: dict[tuple[int, float], Wait] = {}

    def before_its_turn(self, entry: Entry) -> tuple[Verdict | None, Orphan | None]:
        """All that the stages have no say in. No verdict means that the object is due."""
        ties = entry.ties
        if finding := self._unwatched(entry):
            return self._verdict(entry, finding), None
        if ties is None:
            return self._verdict(entry, Finding("keep", "no-policy", "no policy covers it")), None
        standing = self._ownership.standing(ties, live=False)
        finding = standing.finding
        if finding is None or finding.outcome != "keep":
            finding = opt_out(entry) or finding
        if finding is None and entry.traits.references:
            finding = self._ownership.controller(entry, live=False)
        if finding is not None:
            return self._staying(entry, ties, finding, standing.owner_back), None

        orphan = Orphan(entry, ties, self._wait(entry, ties), standing.text)
        if entry.terminating:
            return self._terminating(orphan), orphan
        if self._serving and (finding := self._serving.of(entry, ties)):
            verdict = self._verdict(entry, finding)
            if not self._restraints.approved(verdict, entry, orphan):
                return verdict, orphan
        return self._in_grace(orphan), orphan

    def behind(self, orphan: Orphan, blocker: Finding) -> Verdict:
        verdict = self._verdict(orphan.entry, blocker)
        verdict.pending = True
        return verdict

    def in_its_turn(self, orphan: Orphan, leaving: Container[Ref]) -> Verdict:
        entry = orphan.entry
        if self._serving and (finding := self._serving.unseen(orphan.ties)):
            return self._verdict(entry, finding)
        if entry.traits.queue is None:
            finding = self._blocker(entry, live=False) or self._confirm(orphan)
            finding = finding or self._blocker(entry, live=True)
            return self._verdict(entry, finding) if finding else self._collect(orphan, _DELETE)
        due = orphan.wait.since + (0 if orphan.wait.length == NEVER else orphan.wait.length)
        finding, action = self._queues.drain(entry, orphan.ties, due, leaving)
        finding = finding or self._collateral.of(entry, live=True)
        if (action or not finding) and (objection := self._confirm(orphan)):
            return self._verdict(entry, objection)
        if finding is None:
            return self._collect(orphan, action or _DELETE)
        verdict = self._verdict(entry, finding)
        verdict.action, verdict.pending = action, action is not None
        return verdict

    def finish(self, entry: Entry, verdict: Verdict, orphan: Orphan | None) -> None:
        """Add the bookkeeping, then take away what the mode, the controls or a backoff forbid."""
        ties = entry.ties
        enforced = ties is not None and ties.each[0].rule.enforces
        if orphan is not None:
            verdict.orphaned_since = orphan.wait.since
            if verdict.action is None and verdict.outcome == "wait" and not entry.terminating:
                verdict.action = self._mark(orphan, verdict)
            elif verdict.reason == breaker.NEEDS_APPROVAL:
                verdict.action = self._unmark_if_void(orphan)
            elif verdict.reason == breaker.STILL_SERVING:
                verdict.action = self._mark(orphan, verdict)
        if not enforced:
            verdict.action = None
        if entry.traits.queue is not None and self._inquiry.rules.writes:
            alive_at = orphan.wait.alive_at if orphan else 0.0
            verdict.action = self._queues.undo(entry, verdict, enforced, alive_at) or verdict.action
        blocked = orphan is not None and verdict.outcome == "wait" and not entry.terminating
        if enforced and ties is not None and (verdict.pending or verdict.action or blocked):
            self._restraints.apply_controls(entry, ties, verdict, orphan, blocked)
        if orphan and verdict.reason == breaker.TRIPPED and not self._world.controls.pause:
            verdict.action = verdict.action or self._mark(orphan, verdict)
        if entry.attempt is not None and verdict.action is not None:
            self._restraints.back_off(entry, verdict, verdict.action)

    def _unwatched(self, entry: Entry) -> Finding | None:
        """An entry can't be trusted while its own stream is not current."""
        kind = entry.ref.kind
        state = self._inquiry.index.kinds.get(kind)
        if state is not None and state.status == "ready":
            return None
        self._inquiry.wake_on(kind_topic(kind))
        if self._inquiry.index.is_owned(entry):
            return Finding("keep", OWNER_PRESENT, "its owner is present")
        if state is not None and state.status == "failing":
            return Finding("hold", KIND_FAILING, f"{kind} can't be watched: {state.error}")
        return Finding("wait", "syncing", f"{kind} is still being listed")

    def _staying(self, entry: Entry, ties: Ties, finding: Finding, owner_back: bool) -> Verdict:
        traits = entry.traits
        if not ties.owners and finding.outcome == "keep":
            finding = Finding("keep", OWNER_PRESENT, finding.message)  # no owner is missing
        if traits.queue and entry.terminating and finding.reason == OWNER_PRESENT:
            stuck, action = self._queues.terminating(entry, ties)
            if stuck is not None:
                verdict = self._verdict(entry, stuck)
                verdict.action = None if traits.keep else action
                return verdict

        changes: dict[str, str | None] = {}
        over = finding.outcome == "keep" or finding.reason == "owner-replaced"
        if over and self._has_own_mark(entry, ties, finding):
            changes |= mark_annotations(None, self._instance)
        if finding.reason == KEPT_AS_ORPHAN and not traits.keep:
            # The built-in collector is about to remove the references itself.
            referenced = all(tie.rule.policy.owner == "ownerReferences" for tie in ties.each)
            if not referenced or not any(map(self._inquiry.index.find, ties.owners)):
                changes[keys.KEEP] = keys.UNTIL_OWNER
        elif owner_back and traits.keep == keys.UNTIL_OWNER:
            if self._ownership.standing(ties, live=True).owner_back:
                changes[keys.KEEP] = None
            else:
                self._inquiry.retry = True
        verdict = self._verdict(entry, finding)
        verdict.action = patches.annotate(entry, changes) if changes else None
        return verdict

    def _has_own_mark(self, entry: Entry, ties: Ties, finding: Finding) -> bool:
        """A controller copies its marks to its children, and would copy them again."""
        mark = entry.traits.mark
        if mark is None or mark.foreign:
            return False
        return finding.reason == OWNER_PRESENT or mark.digest == proof(entry, ties)

    def _wait(self, entry: Entry, ties: Ties) -> Wait:
        if entry.traits.mark or entry.traits.restored or self._is_noted(ties):
            return wait_of(entry, ties, self._world, self._inquiry.now)
        key = (id(ties), entry.since)
        if key not in self._waits:
            self._waits[key] = wait_of(entry, ties, self._world, self._inquiry.now)
        return self._waits[key]

    def _is_noted(self, ties: Ties) -> bool:
        memos = self._world.controls.memos
        return bool(memos and ties.owners) and memo_key(ties.owners[0]) in memos

    def _in_grace(self, orphan: Orphan) -> Verdict | None:
        entry, wait, now = orphan.entry, orphan.wait, self._inquiry.now
        length = wait.length
        if length == NEVER:
            self._inquiry.wake_on(CONTROLS)
            policy = orphan.ties.policies[0]
            message = f"{orphan.text}, and gcd never saw it; to release it: gcd approve {policy}"
            verdict = self._verdict(entry, Finding("hold", breaker.NEEDS_APPROVAL, message))
            if not self._restraints.approved(verdict, entry, orphan):
                return verdict
            length = 0.0 if self._world.surveying else wait.grace
        not_before = max(wait.since + length, wait.restart_until)
        if now >= not_before:
            return None
        self._inquiry.wake_at(not_before)
        why = "" if wait.seen else ", and gcd never saw it"
        message = f"{orphan.text}{why}; the wait is {format_duration(length)}"
        verdict = self._verdict(entry, Finding("wait", GRACE, message, (), not_before))
        verdict.pending = True
        verdict.imminent = length <= LONGEST_UNMARKED or wait.since + length <= now
        return verdict

    def _terminating(self, orphan: Orphan) -> Verdict:
        entry = orphan.entry
        found = self._finalizers.release(entry, orphan.ties)
        if isinstance(found, Release):
            found = self._objection_to_release(orphan, found) or found
        if isinstance(found, Release):
            return self._releasing(orphan, found)
        action = None
        if entry.traits.queue is not None and found.outcome == "wait":
            stuck, action = self._queues.terminating(entry, orphan.ties)
            found = stuck or found
        verdict = self._verdict(entry, found)
        verdict.action, verdict.imminent = action, found.reason == GRACE
        return verdict

    def _objection_to_release(self, orphan: Orphan, release: Release) -> Finding | None:
        # A reinstall takes the owner or the controller away for a moment.
        wait = orphan.wait
        due = max(max(wait.since, release.controller_left_at) + wait.grace, wait.restart_until)
        if self._inquiry.now < due and not self._world.surveying:
            self._inquiry.wake_at(due)
            message = f"the controller of its finalizer {release.finalizer} may yet return"
            return Finding("wait", GRACE, message, (), due)
        finding = self._blocker(orphan.entry, live=False) or self._confirm(orphan)
        return finding or self._blocker(orphan.entry, live=True)

    def _releasing(self, orphan: Orphan, release: Release) -> Verdict:
        entry, finalizer = orphan.entry, release.finalizer
        verdict = self._collect(orphan, patches.release_finalizer(entry, finalizer))
        verdict.reason = "controller-gone"
        verdict.message = f"{orphan.text}, and so is the controller of its finalizer {finalizer}"
        if not release.controller_seen and not self._restraints.approved(verdict, entry, orphan):
            self._inquiry.wake_on(CONTROLS)
            message = (
                f"gcd never saw the controller of its finalizer {finalizer}, which may be "
                f"misnamed; to release it: gcd approve {verdict.policy}"
            )
            return self._verdict(entry, Finding("hold", breaker.CONTROLLER_NEVER_SEEN, message))
        return verdict

    def _blocker(self, entry: Entry, *, live: bool) -> Finding | None:
        return self.use.of(entry.ref, live=live) or self._collateral.of(entry, live=live)

    def _confirm(self, orphan: Orphan) -> Finding | None:
        """The index nominates, the server confirms."""
        finding = self._ownership.standing(orphan.ties, live=True).finding
        if finding is not None:
            self._inquiry.retry = True
        elif orphan.entry.traits.references:
            finding = self._ownership.controller(orphan.entry, live=True)
        return finding

    def _collect(self, orphan: Orphan, action: Action) -> Verdict:
        verdict = self._verdict(orphan.entry, Finding("collect", "owner-gone", orphan.text))
        if along := self._collateral.to_record(orphan.entry) if action.operation in _FINAL else ():
            action = replace(action, along=along)
        verdict.action, verdict.pending = action, True
        return verdict

    def _unmark_if_void(self, orphan: Orphan) -> Action | None:
        """`approve` can't know why the daemon distrusts a mark, and would leave the object out."""
        mark = orphan.entry.traits.mark
        if orphan.wait.marked or mark is None or mark.digest != proof(orphan.entry, orphan.ties):
            return None
        return patches.annotate(orphan.entry, mark_annotations(None, self._instance))

    def _mark(self, orphan: Orphan, verdict: Verdict) -> Action | None:
        entry, wait = orphan.entry, orphan.wait
        old = entry.traits.mark
        serving = verdict.reason == breaker.STILL_SERVING and not verdict.blockers
        if old and (old.foreign or (wait.marked and old.serving >= serving)):
            return None
        long_from = wait.since + LONGEST_UNMARKED
        if not serving and max(verdict.not_before or 0, self._inquiry.now) <= long_from:
            if orphan.enforced and verdict.reason != GRACE:
                self._inquiry.wake_at(long_from + 1)
            return None
        mark = mark_for(entry, orphan.ties, wait, serving=serving)
        return patches.annotate(entry, mark_annotations(mark, self._instance))

    def _verdict(self, entry: Entry, finding: Finding) -> Verdict:
        return verdict_on(entry, finding, self._world)


def verdict_on(entry: Entry, finding: Finding, world: World) -> Verdict:
    ties, kind = entry.ties, world.rules.catalog.kinds.get(entry.ref.kind)
    node = world.index.node(ties.owners[0]) if ties and ties.owners else None
    return Verdict(
        entry.ref,
        entry.uid,
        kind.api_version if kind else "",
        ties.policies[0] if ties else "",
        ties.owners[0] if ties and ties.owners else None,
        finding.outcome,
        finding.reason,
        finding.message,
        ties.stage if ties else 0,
        finding.not_before,
        blockers=finding.blockers,
        uses=finding.uses,
        owner_uid=(node.uid or node.alive_uid) if node else "",
    )
