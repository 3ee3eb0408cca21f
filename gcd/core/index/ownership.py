"""What has become of a dependent's owners."""

from collections.abc import Sequence
from dataclasses import dataclass

from gcd.core.facts import Inquiry
from gcd.core.model.entry import Entry, Link, Linkage, Reading
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import CATALOG, Linked
from gcd.core.model.verdict import Finding, UnresolvedKind
from gcd.policy.schema import Policy

_PRECEDENCE = {"keep": 0, "hold": 1, "wait": 2}


@dataclass(frozen=True)
class OwnerState:
    finding: Finding  # `owner-gone` only if every owner is absent
    owner_back: bool = False  # some owner is there, and is not on its way out


class Ownership:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._states: dict[int, tuple[Linkage, OwnerState]] = {}

    def state(self, linkage: Linkage) -> OwnerState:
        known = self._states.get(id(linkage))
        if known is None:
            known = self._states[id(linkage)] = linkage, self._judge(linkage)
        return known[1]

    def _judge(self, linkage: Linkage) -> OwnerState:
        inquiry = self._inquiry
        findings, back, state = [], False, "gone"
        for reading in linkage.readings:
            if reading.fault is not None:
                findings.append(self._explained(reading.fault))
            for link in reading.links:
                found = inquiry.look_up(link.owner)
                if isinstance(found, Unknown):
                    findings.append(_unknown(link.owner, found))
                    continue
                same = [entry for entry in found if link.uid in ("", entry.uid)]
                back = back or any(not entry.terminating for entry in same)
                if finding := self._of_link(reading, link, found, same):
                    findings.append(finding)
                    # The index thought otherwise, and may never hear of this owner.
                    inquiry.notes.retry |= inquiry.live and not inquiry.index.find(link.owner)
                elif found:
                    state = "terminating" if same else "replaced"
        if not back and any(owner in inquiry.index.orphaning for owner in linkage.owners):
            message = "its owner was deleted with --cascade=orphan"
            return OwnerState(Finding(Reason.ORPHANED_ON_PURPOSE, message))
        if findings:
            first = min(
                findings,
                key=lambda f: (f.reason is not Reason.OWNER_PRESENT, _PRECEDENCE[f.outcome]),
            )
            return OwnerState(first, back)
        owners = ", ".join(map(str, linkage.owners[:3])) + (
            ", …" if len(linkage.owners) > 3 else ""
        )
        verb = "owner {} is" if len(linkage.owners) == 1 else "owners {} are"
        return OwnerState(
            Finding(Reason.OWNER_GONE, f"{verb.format(owners)} {state}", pending=True)
        )

    def _of_link(
        self, reading: Reading, link: Link, found: Sequence[Entry], same: Sequence[Entry]
    ) -> Finding | None:
        policy = reading.rule.policy
        if any(counts_as_present(entry, policy) for entry in same):
            return Finding(Reason.OWNER_PRESENT, f"owner {link.owner} is present")
        by_reference = policy.owner == "ownerReferences"
        if by_reference and not same:
            elsewhere = (self._inquiry.index.by_uid or {}).get(link.uid)
            if elsewhere is not None and elsewhere != link.owner:
                self._inquiry.wake_on(elsewhere)
                message = f"its ownerReference can't reach {elsewhere}, which still lives"
                return Finding(Reason.OWNER_ELSEWHERE, message)
        choice = policy.on_replaced or ("collect" if by_reference else "hold")
        if found and not same and choice != "collect":
            message = f"owner {link.owner} is back with another UID, as after a restore"
            return Finding(Reason.OWNER_REPLACED, message, instead=choice)
        return None

    def _explained(self, fault: Finding) -> Finding:
        if not isinstance(fault, UnresolvedKind):
            return fault
        self._inquiry.wake_on(CATALOG)
        return Finding(Reason.OWNER_UNKNOWN, self._inquiry.catalog.why_unresolved(fault.message))


def counts_as_present(owner: Entry, policy: Policy) -> bool:
    return policy.when != "terminating" or not owner.terminating or owner.orphaning


def _unknown(owner: Linked, unknown: Unknown) -> Finding:
    if unknown.syncing:
        return Finding(Reason.SYNCING, unknown.why)
    return Finding(Reason.OWNER_UNKNOWN, f"owner {owner} is unknown: {unknown.why}")
