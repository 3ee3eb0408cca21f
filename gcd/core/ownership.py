"""Whether anything still owns an object: its linked owners, or its controller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gcd.core import keys
from gcd.core.board import OWNER_PRESENT
from gcd.core.breaker import LIVE_CONTROLLER
from gcd.core.entry import ANY_UID, PROTECTED, Entry, Finding, Link, Tie, Ties
from gcd.core.facts import Inquiry, Unknown
from gcd.core.objects import Ref
from gcd.core.wakeups import CATALOG
from gcd.policy.schema import Policy

OWNER_UNKNOWN = "owner-unknown"
SYNCING = "syncing"
KEPT_AS_ORPHAN = "orphaned-on-purpose"

_PRECEDENCE = {"keep": 0, "hold": 1, "wait": 2}


@dataclass(frozen=True)
class Standing:
    finding: Finding | None  # None when every owner is absent
    owner_back: bool = False  # some owner is there, and is not on its way out
    text: str = ""  # what became of the owners


class Ownership:
    """Each answer comes from the index, or with `live` from the server."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._standings: dict[tuple[int, bool], tuple[Ties, Standing]] = {}

    def standing(self, ties: Ties, *, live: bool) -> Standing:
        known = self._standings.get((id(ties), live))
        if known is None:
            known = self._standings[id(ties), live] = ties, self._judge(ties, live)
        return known[1]

    def controller(self, entry: Entry, *, live: bool) -> Finding | None:
        """Labels get copied to children, so a child with a live controller is still wanted."""
        inquiry = self._inquiry
        for reference in entry.traits.references:
            if not reference.controller:
                continue
            kind = inquiry.catalog.kinds.get(reference.kind_id)
            if kind is not None and kind.namespaced and not entry.ref.namespace:
                continue
            namespace = entry.ref.namespace if kind is None or kind.namespaced else ""
            ref = Ref(reference.kind_id, namespace, reference.name)
            if entry.ties is not None and ref in entry.ties.owners:
                ties = [tie for tie in entry.ties.each if any(x.owner == ref for x in tie.links)]
                if all(tie.rule.policy.when == "terminating" for tie in ties):
                    continue
            found = inquiry.index.find(ref)
            if live or (not found and not inquiry.index.is_ready(ref.kind)):
                answer = inquiry.live(ref)
                if isinstance(answer, Unknown):
                    message = f"its controller {ref} can't be read: {answer.why}"
                    return Finding("hold", "controller-unknown", message)
                found = answer
            if any(reference.uid in (ANY_UID, candidate.uid) for candidate in found):
                inquiry.follow(ref)
                return Finding("keep", LIVE_CONTROLLER, f"{ref} controls it", (ref,))
        return None

    def _judge(self, ties: Ties, live: bool) -> Standing:
        inquiry = self._inquiry
        look: Callable[[Ref], Sequence[Entry] | Unknown] = inquiry.live if live else inquiry.indexed
        findings, back, state = [], False, "gone"
        for tie in ties.each:
            if tie.fault is not None:
                findings.append(self._explained(tie.fault))
            for link in tie.links:
                found = look(link.owner)
                if isinstance(found, Unknown):
                    findings.append(_unknown(link.owner, found))
                    continue
                same = [entry for entry in found if link.uid in ("", entry.uid)]
                back = back or any(not entry.terminating for entry in same)
                if finding := self._of_link(tie, link, found, same):
                    findings.append(finding)
                    # The index thought otherwise, and may never hear of this owner.
                    inquiry.retry |= live and not inquiry.index.find(link.owner)
                elif found:
                    state = "terminating" if same else "replaced"
        if not back and any(owner in inquiry.index.orphaning for owner in ties.owners):
            message = "its owner was deleted with --cascade=orphan"
            return Standing(Finding("keep", KEPT_AS_ORPHAN, message))
        if findings:
            first = min(findings, key=lambda f: (f.reason != OWNER_PRESENT, _PRECEDENCE[f.outcome]))
            return Standing(first, back)
        owners = ", ".join(map(str, ties.owners[:3])) + (", …" if len(ties.owners) > 3 else "")
        verb = "owner {} is" if len(ties.owners) == 1 else "owners {} are"
        return Standing(None, text=f"{verb.format(owners)} {state}")

    def _of_link(
        self, tie: Tie, link: Link, found: Sequence[Entry], same: Sequence[Entry]
    ) -> Finding | None:
        policy = tie.rule.policy
        if any(counts_as_present(entry, policy) for entry in same):
            return Finding("keep", OWNER_PRESENT, f"owner {link.owner} is present")
        by_reference = policy.owner == "ownerReferences"
        if by_reference and not same:
            elsewhere = (self._inquiry.index.by_uid or {}).get(link.uid)
            if elsewhere is not None and elsewhere != link.owner:
                self._inquiry.wake_on(elsewhere)
                message = f"its ownerReference can't reach {elsewhere}, which still lives"
                return Finding("hold", "owner-elsewhere", message)
        choice = policy.on_replaced or ("collect" if by_reference else "hold")
        if found and not same and choice != "collect":
            message = f"owner {link.owner} is back with another UID, as after a restore"
            return Finding(choice, "owner-replaced", message)
        return None

    def _explained(self, fault: Finding) -> Finding:
        if fault.reason != "unresolved-kind":
            return fault
        self._inquiry.wake_on(CATALOG)
        return Finding("hold", OWNER_UNKNOWN, self._inquiry.catalog.why_unresolved(fault.message))


def counts_as_present(owner: Entry, policy: Policy) -> bool:
    return policy.when != "terminating" or not owner.terminating or owner.orphaning


def opt_out(entry: Entry) -> Finding | None:
    keep = entry.traits.keep
    if not keep:
        return None
    if keep == PROTECTED:
        return Finding("keep", PROTECTED, "it belongs to Kubernetes or to gcd itself")
    if keep == keys.UNTIL_OWNER:
        return Finding("keep", "kept-until-owner", f"it has {keys.KEEP}: {keys.UNTIL_OWNER}")
    return Finding("keep", "opted-out", f"it opts out with {keep}")


def _unknown(owner: Ref, unknown: Unknown) -> Finding:
    if unknown.syncing:
        return Finding("wait", SYNCING, unknown.why)
    return Finding("hold", OWNER_UNKNOWN, f"owner {owner} is unknown: {unknown.why}")
