"""The list of causes. Each passes over what is not its own, and the first to answer counts."""

from collections.abc import Callable

from gcd.core.causes import (
    balancer_left,
    data_expired,
    disk_leaked,
    expired,
    owner_gone,
    snapshot_spent,
    unused,
    volume_left,
    volume_retained,
)
from gcd.core.facts import Inquiry
from gcd.core.index.polled import PolledEntry
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import kind_topic
from gcd.core.model.verdict import Finding

# A candidate; or why it is no garbage; or None, for an entry that the cause doesn't cover.
Cause = Callable[[Entry, Inquiry], Candidate | Finding | None]

CAUSES: list[Cause] = [
    data_expired.nominate,
    expired.nominate,
    unused.nominate,
    volume_retained.nominate,
    owner_gone.nominate,
    disk_leaked.nominate,
    volume_left.nominate,
    snapshot_spent.nominate,
    balancer_left.nominate,
]


def nominate(entry: Entry, inquiry: Inquiry) -> Candidate | Finding:
    if stale := _out_of_date(entry, inquiry):
        return stale
    for cause in CAUSES:
        if found := cause(entry, inquiry):
            return found
    return Finding(Reason.NO_POLICY, "no policy covers it")


def _out_of_date(entry: Entry, inquiry: Inquiry) -> Finding | None:
    """No cause may trust an entry whose source is not current."""
    if isinstance(entry, PolledEntry):
        why = entry.inventory.unknown or (inquiry.live and inquiry.reread(whole=True))
        return Finding(entry.inventory.when_unknown, why) if why else None
    kind = entry.ref.kind
    if inquiry.index.has_synced(kind):
        return None
    state = inquiry.index.kinds.get(kind)
    inquiry.wake_on(kind_topic(kind))
    if inquiry.index.is_owned(entry):
        return Finding(Reason.OWNER_PRESENT, "its owner is present")
    if state is not None and state.status == "failing":
        return Finding(Reason.KIND_FAILING, f"{kind} can't be watched: {state.error}")
    return Finding(Reason.SYNCING, f"{kind} is still being listed")
