"""Which procedure removes a candidate, and what gcd notes on it meanwhile."""

from gcd.core.balancers.inventory import BalancerEntry
from gcd.core.disks.inventory import DiskEntry
from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.core.steps import (
    delete,
    delete_balancer,
    drain_queue,
    hand_back,
    keep_data,
    mark,
    release_finalizer,
    snapshot_then_delete,
    stamp,
    tag,
)
from gcd.core.wait import within_windows


def next_step(candidate: Candidate, objection: Finding | None, inquiry: Inquiry) -> Ruling:
    """The ruling on a candidate that is due. With an objection, only a queue gets a write."""
    entry = candidate.entry
    if entry.traits.queue and not entry.terminating:
        return drain_queue.step(candidate, objection, inquiry)
    if objection:
        return Ruling(objection, candidate)
    if isinstance(entry, DiskEntry):
        return snapshot_then_delete.step(candidate, inquiry)
    if isinstance(entry, BalancerEntry):
        return delete_balancer.step(candidate, inquiry)
    if candidate.cause.reason is Reason.VOLUME_RETAINED:
        return hand_back.step(candidate)
    if entry.data_hold:
        return keep_data.step(candidate)
    if entry.terminating:
        return release_finalizer.step(candidate, inquiry)
    return Ruling(candidate.cause, candidate, delete.action(entry, inquiry))


def with_bookkeeping(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    """Add the write that keeps gcd's own marks and tags true."""
    if isinstance(entry, DiskEntry):
        return tag.bookkeeping(entry, ruling, inquiry)
    if isinstance(entry, BalancerEntry):
        return delete_balancer.bookkeeping(entry, ruling, inquiry)
    if entry.traits.queue and entry.terminating:
        ruling = within_windows(entry, drain_queue.if_stuck(entry, ruling, inquiry), inquiry)
    if ruling.action:
        return ruling
    if entry.data_hold:
        return keep_data.bookkeeping(entry, ruling, inquiry)
    if not (entry.terms and entry.term):
        ruling = mark.bookkeeping(entry, ruling, inquiry)
    return ruling if ruling.action else stamp.warn(entry, ruling, inquiry)
