"""Undoing a set of deletions, one after another. A failure doesn't stop the rest."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace

from gcd.core.model import kinds
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Operation
from gcd.ports.cluster import ClusterError
from gcd.ports.journal import Record
from gcd.repair.restore.balancers import restore_balancer
from gcd.repair.restore.claim_users import ClaimUsers
from gcd.repair.restore.claims import restore_claim
from gcd.repair.restore.disks import restore_disk, restore_unless_emptied
from gcd.repair.restore.objects import adopt, deleted
from gcd.repair.restore.order import restore_order
from gcd.repair.restore.restoration import Restoration, Restored
from gcd.repair.restore.retries import retrying
from gcd.repair.restore.volumes import explain_reclaimed

# After this many objects in a row for which no answer came, the rest are not tried.
MOST_UNANSWERED = 3


async def _restore_deleted(run: Restoration, record: Record) -> Restored:
    restorer = restore_claim if record.subject.kind == kinds.CLAIM else restore_unless_emptied
    return await restorer(run, record)


# How each kind of deletion is undone. A restorer may raise ClusterError, and be called again.
RESTORERS: dict[str, Callable[[Restoration, Record], Awaitable[Restored]]] = {
    Operation.DELETE: _restore_deleted,
    Operation.DELETE_DISK: restore_disk,
    Operation.DELETE_BALANCER: restore_balancer,
    Operation.DELETE_PART: restore_balancer,
    Operation.RECLAIM: explain_reclaimed,
}


def in_order(records: Sequence[Record]) -> list[Record]:
    """What to undo, in turn. A disk brings its own PersistentVolume back."""
    subjects = {record.subject for record in records}
    own = [
        record
        for record in records
        if record.reason != Reason.DISK_DELETED
        or not (record.owner and record.owner.linked in subjects)
    ]
    ordered = [own[position] for position in restore_order(list(map(deleted, own)))]
    # A load balancer makes its parts, and joins them to each other.
    return sorted(ordered, key=lambda record: record.operation == Operation.DELETE_PART)


async def restore_all(
    run: Restoration, records: Sequence[Record]
) -> AsyncIterator[tuple[Record, Restored]]:
    """Takes records that are `in_order`. Raises ClusterError once the server stops answering."""
    run.coming = {record.subject: record.uid for record in records}
    originals = list(map(deleted, records))
    users = ClaimUsers(run, originals)
    unfinished: dict[str, list[tuple[Record, Restored]]] = defaultdict(list)  # by controller
    unanswered = 0
    for record, original in zip(records, originals, strict=True):
        run.coming.pop(record.subject, None)
        try:
            done, unanswered = await _restore(run, users, record), 0
        except ClusterError as error:
            unanswered = unanswered + 1 if error.status in (0, 401) else 0
            if unanswered >= MOST_UNANSWERED:
                raise
            done = Restored("failed", str(error))
        if record.subject.kind == kinds.CLAIM and done.result == "failed" and not done.awaits_data:
            users.lack(record.subject, original)
        if done.adoption:
            unfinished[done.adoption.reference["uid"]].append((record, done))
        else:
            yield record, done
        for child, created in unfinished.pop(record.uid, ()):
            yield child, await _adopted(run, created)


async def _restore(run: Restoration, users: ClaimUsers, record: Record) -> Restored:
    restorer = RESTORERS.get(record.operation)
    if restorer is None:
        return Restored("failed", f"this gcd can't undo the operation {record.operation}")

    async def attempt() -> Restored:
        why = await users.objection(record, deleted(record))
        return Restored("failed", why) if why else await restorer(run, record)

    return await retrying()(attempt)


async def _adopted(run: Restoration, done: Restored) -> Restored:
    assert done.adoption
    try:
        await retrying()(adopt, run, done.adoption)
    except ClusterError as error:
        reference = done.adoption.reference
        # An owner that did not come back has a failure of its own.
        result = "failed" if reference["uid"] in run.new_uids else done.result
        owner = "{kind}/{name}".format_map(reference)
        return replace(done, result=result, adoption=None).noting(
            f"without its ownerReference to {owner}: {error}"
        )
    return done
