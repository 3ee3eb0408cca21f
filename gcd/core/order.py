"""Stages: what an object must let go first, and cycles of waits."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from gcd.core import kinds
from gcd.core.board import OWNER_PRESENT
from gcd.core.breaker import NEEDS_APPROVAL, STILL_SERVING
from gcd.core.catalog import Kind
from gcd.core.entry import COPIED_MARKS, Entry, Finding
from gcd.core.facts import Inquiry
from gcd.core.guards.second_hand import REACHES_KEPT
from gcd.core.guards.use import MENTIONED, USED, UseCheck
from gcd.core.memos import memo_key
from gcd.core.objects import Ref
from gcd.core.ownership import Ownership
from gcd.core.verdict import Verdict
from gcd.core.wakeups import kind_topic, verdict_topic

EARLIER_STAGE = "earlier-stage"


@dataclass(frozen=True)
class _Barrier:
    stage: int
    urgency: int  # among equals, name the one that a person should look at
    finding: Finding


class Stages:
    """Collects what still stands in one cascade, as its members are judged."""

    def __init__(self, inquiry: Inquiry, use: UseCheck, owner: Ref, members: list[Entry]) -> None:
        self._inquiry = inquiry
        self._use = use
        self._owner = owner
        self._crds = {entry.ref.name for entry in members if entry.ref.kind == kinds.CRD}
        # Keyed by whether the follower is enforced: what is only reported never goes.
        self._barriers: dict[bool, _Barrier] = {}
        self._outside: dict[tuple[Ref, int, bool], Finding | None] = {}

    def note(self, entry: Entry, verdict: Verdict) -> None:
        for enforced in (False, True):
            best = self._barriers.get(enforced)
            urgency = {"hold": 0, "keep": 1, "wait": 2, "collect": 3}[verdict.outcome]
            if best is not None and (best.stage, best.urgency) <= (verdict.stage, urgency):
                continue
            if self._blocks(entry, verdict, enforced):
                finding = _behind(entry.ref, verdict.stage, verdict)
                self._barriers[enforced] = _Barrier(verdict.stage, urgency, finding)

    def blocker(self, entry: Entry, enforced: bool) -> Finding | None:
        assert entry.ties is not None
        stage = entry.ties.stage
        barrier = self._barriers.get(enforced)
        if barrier is not None and barrier.stage < stage:
            return barrier.finding
        for owner in entry.ties.owners:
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

    def stage_of_user(self, user: Ref) -> int:
        """Use outranks the stages: what is used moves to its user's stage, if that is later."""
        inquiry = self._inquiry
        entry, verdict = inquiry.index.get(user), inquiry.world.board.get(user)
        if entry is not None and entry.ties is not None:
            return max(entry.ties.stage, verdict.stage if verdict else 0)
        kind = inquiry.catalog.kinds.get(user.kind)
        return kinds.default_stage(kind) if kind else 0

    def _blocks(self, entry: Entry, verdict: Verdict | None, enforced: bool) -> bool:
        reported_only = entry.ties is None or not entry.ties.each[0].rule.enforces
        kept = verdict.outcome == "keep" if verdict else self._has_owner(entry)
        kind = self._inquiry.catalog.kinds.get(entry.ref.kind)
        if verdict is not None and kind is not None:
            kept |= verdict.reason == COPIED_MARKS or (
                verdict.reason == MENTIONED and _is_inert(entry, kind)
            )
        if not kept and not (enforced and reported_only):
            return True
        # It stays, but may still need its operator.
        if kind is None or kind.built_in:
            return False
        return bool(entry.traits.finalizers) or kind.resource in self._crds

    def _has_owner(self, entry: Entry) -> bool:
        """The board leaves out these verdicts, also where the owner is only Terminating."""
        ties = entry.ties
        finding = Ownership(self._inquiry).standing(ties, live=False).finding if ties else None
        return finding is not None and finding.reason == OWNER_PRESENT

    def _unsynced_kind(self, owner: Ref, stage: int) -> Finding | None:
        inquiry = self._inquiry
        for kind, state in inquiry.index.kinds.items():
            interest = inquiry.rules.interests.get(kind) if state.status == "syncing" else None
            for rule in interest.rules if interest else ():
                own = rule.entry.order
                if own is None:
                    own = kinds.default_stage(inquiry.catalog.kinds[kind])
                    own = kinds.FIRST_STAGE if kind == kinds.API_SERVICE else own
                if own < stage and inquiry.rules.may_name(rule.policy, owner.kind):
                    inquiry.wake_on(kind_topic(kind))
                    return Finding("wait", EARLIER_STAGE, f"{kind} is still being listed")
        return None

    def _judged_elsewhere(self, owner: Ref, stage: int, enforced: bool) -> Finding | None:
        """An object with several owners gets its verdict in the first one's cascade."""
        node = self._inquiry.index.node(owner)
        for entry in node.members.values() if node else ():
            ties = entry.ties
            if ties is not None and ties.stage < stage and ties.owners[0] != self._owner:
                verdict = self._inquiry.world.board.get(entry.ref)
                if (verdict.stage if verdict else 0) < stage and self._blocks(
                    entry, verdict, enforced
                ):
                    self._inquiry.wake_on(entry.ref, verdict_topic(entry.ref))
                    return _behind(entry.ref, ties.stage, verdict)
        return None

    def _lingering(self, owner: Ref, stage: int, enforced: bool) -> Finding | None:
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
                    and verdict.reason in USED
                    and any(self.stage_of_user(user) >= stage for user in verdict.blockers)
                )
                member = node is not None and entry.ref in node.members
                if not moved and not member and self._blocks(entry, verdict, enforced):
                    inquiry.wake_on(entry.ref, verdict_topic(entry.ref))
                    return _behind(entry.ref, own, verdict)
        makers = [
            ref
            for ref in earlier
            if ref.name
            and (kind := inquiry.catalog.kinds.get(ref.kind))
            and kinds.may_own_pods(kind)
            if inquiry.index.get(ref) is None
        ]
        for live in (False, True):
            for ref in makers:
                if found := self._use.pods_of(ref, live=live):
                    return Finding("wait", EARLIER_STAGE, found.message, found.blockers)
        return None


def _is_inert(entry: Entry, kind: Kind) -> bool:
    """Whether it runs nothing, so that a mere mention of it need hold up no later stage."""
    ordered = entry.ties is not None and any(
        t.rule.entry.order is not None for t in entry.ties.each
    )
    return kinds.runs_nothing(kind) and not ordered


def _behind(blocker: Ref, stage: int, verdict: Verdict | None) -> Finding:
    outcome = verdict.outcome if verdict else "wait"
    state = {"hold": ", and is held", "keep": ", and is kept but still needs its operator"}
    message = f"{blocker} in stage {stage} comes first{state.get(outcome, '')}"
    return Finding("wait", EARLIER_STAGE, message, (blocker,))


def cycles(
    starts: Iterable[Ref], blockers_of: Callable[[Ref], Iterable[Ref]]
) -> dict[Ref, list[Ref]]:
    """Each object that is found to wait for itself, with the members of its cycle."""
    found: dict[Ref, list[Ref]] = {}
    finished: set[Ref] = set()
    for start in starts:
        if start in finished:
            continue
        path = {start: iter(blockers_of(start))}
        while path:
            tip = next(reversed(path))
            step = next(path[tip], None)
            if step is None:
                del path[tip]
                finished.add(tip)
            elif step in path:
                members = list(path)[list(path).index(step) :]
                for member in members:
                    found.setdefault(member, sorted(members))
            elif step not in finished:
                path[step] = iter(blockers_of(step))
    return found


def report_cycles(
    verdicts: Mapping[Ref, Verdict], elsewhere: Callable[[Ref], Verdict | None]
) -> None:
    def blockers_of(ref: Ref) -> Iterable[Ref]:
        verdict = verdicts.get(ref) or elsewhere(ref)
        # A child that must stay waits for its own users, and a held app or child for a person.
        outside = (REACHES_KEPT, STILL_SERVING, NEEDS_APPROVAL)
        waits = verdict is not None and verdict.reason not in outside
        return verdict.blockers if verdict and waits else ()

    # Only an object that blocks another can be on a cycle.
    starts = dict.fromkeys(ref for verdict in verdicts.values() for ref in verdict.blockers)
    for ref, members in cycles(starts, blockers_of).items():
        verdict = verdicts.get(ref)
        if verdict is not None and verdict.outcome != "keep":
            verdict.outcome, verdict.reason, verdict.pending = "hold", "wait-cycle", False
            verdict.message = f"these wait for each other: {', '.join(map(str, members[:10]))}"
