"""The guards, in the order in which they are asked. The first objection is the verdict."""

from collections.abc import Callable, Sequence

from gcd.core.facts import Inquiry
from gcd.core.guards import (
    balancer_kept,
    balancer_reported,
    balancer_use,
    claim_data,
    controller,
    disk_census,
    disk_class,
    disk_kept,
    disk_proof,
    disk_use,
    doubt,
    finalizer,
    gitops,
    opt_out,
    owner,
    restorable,
    same_handle,
    second_hand,
    serving,
    snapshot_proof,
    stage,
    use,
    volume_owner,
)
from gcd.core.index.polled import PolledEntry
from gcd.core.model.candidate import Candidate
from gcd.core.model.verdict import Finding

Guard = Callable[[Candidate, Inquiry], Finding | None]


def _in_a_cloud(*guards: Guard) -> Guard:
    """Guards that are only about disks or load balancers, as one that objects pass at once."""

    def guard(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
        polled = isinstance(candidate.entry, PolledEntry)
        return objection(guards, candidate, inquiry) if polled else None

    return guard


# These say that it is wanted, or may be. No wait is marked meanwhile, and a disk's starts again.
KEEPS: list[Guard] = [
    opt_out.objection,
    doubt.objection,
    controller.objection,
    owner.objection,
    gitops.objection,
    _in_a_cloud(
        disk_proof.objection,
        disk_kept.objection,
        volume_owner.objection,
        disk_use.objection,
        disk_census.objection,
        balancer_kept.objection,
        balancer_use.objection,
    ),
]
# These object from the start of its wait, which runs meanwhile.
HOLDS: list[Guard] = [
    finalizer.objection,
    serving.objection,
    restorable.objection,
    same_handle.objection,
    _in_a_cloud(disk_class.objection, balancer_reported.objection),
]
# These are asked once its wait is over.
BLOCKS: list[Guard] = [
    stage.objection,
    use.objection,
    second_hand.objection,
    claim_data.objection,
    _in_a_cloud(snapshot_proof.objection),
]


def objection(guards: Sequence[Guard], candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    for guard in guards:
        if finding := guard(candidate, inquiry):
            return finding
    return None
