"""The data that `keepData` kept is garbage once its claim has been gone for that long."""

from enum import Enum, auto

from gcd.core.facts import Inquiry
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.data_hold import RETAIN, Binding, DataHold
from gcd.core.model.entry import Entry
from gcd.core.model.objects import parse_time
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Finding

# gcd deletes a claim within TRUSTED of setting a hold, and a request can take 60 s more. So once
# a hold is this old, a claim that is still there is not about to go.
TRUSTED = 30.0
LAPSES = TRUSTED + 60.0


class Standing(Enum):
    LEAVING = auto()  # its claim may be on its way out
    WANTED = auto()  # it is bound to a claim that stays, so the hold can come off
    CLAIM_GONE = auto()
    UNCLAIMED = auto()  # somebody has cleared its claimRef
    OVERRIDDEN = auto()  # somebody has changed its reclaim policy


def nominate(entry: Entry, inquiry: Inquiry) -> Candidate | Finding | None:
    binding, hold = entry.traits.binding, entry.data_hold
    if binding is None or hold is None:
        return None
    if hold.instance != inquiry.rules.config.instance.name:
        return Finding(Reason.NO_POLICY, f"the gcd named {hold.instance[:63]!r} keeps its data")
    if entry.linkage is None:
        return Finding(Reason.DATA_ADRIFT, "gcd kept its data, and no policy has keepData any more")
    found = standing(binding, hold, inquiry)
    if isinstance(found, Unknown):
        reason = Reason.SYNCING if found.syncing else Reason.USE_UNKNOWN
        return Finding(reason, f"its claim {binding.claim} is unknown: {found.why}")
    if found is Standing.UNCLAIMED:
        return Finding(Reason.DATA_ADRIFT, "gcd kept its data, and its claimRef has been cleared")
    until = ends_at(binding, hold)
    if found is not Standing.CLAIM_GONE or until is None or entry.terminating:
        return Finding(Reason.DATA_KEPT, f"its data outlasts {binding.claim}, if gcd deletes that")
    if inquiry.now < until:
        inquiry.wake_at(until)
        message = f"it has the data of {binding.claim}, until {hold.until[:30]}"
        return Finding(Reason.DATA_KEPT, message, not_before=until)
    message = f"the data of {binding.claim} was kept until {hold.until[:30]}"
    return Candidate(entry, Finding(Reason.DATA_EXPIRED, message))


def ends_at(binding: Binding, hold: DataHold) -> float | None:
    """None until the time has begun for the claim that the volume now names."""
    return parse_time(hold.until) if hold.claim_uid == binding.claim_uid else None


def standing(binding: Binding, hold: DataHold, inquiry: Inquiry) -> Standing | Unknown:
    if binding.reclaim != RETAIN:
        return Standing.OVERRIDDEN
    if not binding.claim_uid:
        return Standing.UNCLAIMED
    claim = _find(binding.claim, binding.claim_uid, inquiry)
    if not isinstance(claim, Entry):
        return claim or Standing.CLAIM_GONE
    # A driver deletes a Released volume with Delete, whichever claim it names.
    if claim.terminating or binding.phase in ("Released", "Failed"):
        return Standing.LEAVING
    home = inquiry.index.get(Ref(kinds.NAMESPACE, "", claim.ref.namespace))
    if home is not None and home.terminating:
        return Standing.LEAVING  # the hold names only the last deletion that would take the claim
    if hold.claim_uid != claim.uid:
        return Standing.WANTED if binding.phase == "Bound" else Standing.LEAVING
    lapses_at = (parse_time(hold.since) or 0.0) + LAPSES
    if inquiry.now < lapses_at:
        inquiry.wake_at(lapses_at)
        return Standing.LEAVING
    root = _find(hold.root, hold.root_uid, inquiry)
    if isinstance(root, Unknown):
        return root
    return Standing.WANTED if root and not root.terminating else Standing.LEAVING


def _find(ref: Ref, uid: str, inquiry: Inquiry) -> Entry | Unknown | None:
    inquiry.wake_on(ref)
    found = inquiry.look_up(ref)
    if isinstance(found, Unknown):
        return found
    return next((each for each in found if each.uid == uid), None)
