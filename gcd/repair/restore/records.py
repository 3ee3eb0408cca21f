"""Undoing a set of deletions, one after another. A failure doesn't stop the rest."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable

from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from gcd.core.model.verdict import Operation
from gcd.ports.cluster import Cluster, ClusterError
from gcd.ports.journal import Record
from gcd.repair.restore.disks import restore_disk, restore_unless_emptied
from gcd.repair.restore.objects import adopt, deleted
from gcd.repair.restore.order import restore_order
from gcd.repair.restore.restoration import Restoration, Restored

# How each kind of deletion is undone. A restorer may raise ClusterError, and be called again.
RESTORERS: dict[str, Callable[[Restoration, Record], Awaitable[Restored]]] = {
    Operation.DELETE: restore_unless_emptied,
    Operation.DELETE_DISK: restore_disk,
}


async def restore_all(
    cluster: Cluster, records: list[Record], *, dry_run: bool
) -> AsyncIterator[tuple[Record, Restored]]:
    run = Restoration(cluster, await cluster.discover(), dry_run)
    run.coming = {record.subject: record.uid for record in records}
    unfinished: dict[str, list[tuple[Record, Restored]]] = defaultdict(list)  # by controller
    for position in restore_order(list(map(deleted, records))):
        record = records[position]
        run.coming.pop(record.subject, None)
        done = await _restore(run, record)
        if done.adoption:
            unfinished[done.adoption.reference["uid"]].append((record, done))
        else:
            yield record, done
        for child, created in unfinished.pop(record.uid, ()):
            yield child, await _adopted(run, created)


async def _restore(run: Restoration, record: Record) -> Restored:
    restorer = RESTORERS.get(record.operation)
    if restorer is None:
        return Restored("failed", f"this gcd can't undo the operation {record.operation}")
    try:
        return await _retrying()(restorer, run, record)
    except ClusterError as error:
        return Restored("failed", str(error))


async def _adopted(run: Restoration, done: Restored) -> Restored:
    assert done.adoption
    try:
        await _retrying()(adopt, run, done.adoption)
    except ClusterError as error:
        owner = "{kind}/{name}".format_map(done.adoption.reference)
        notes = (done.message, f"without its ownerReference to {owner}: {error}")
        return Restored(done.result, "; ".join(filter(None, notes)))
    return done


def _retrying() -> AsyncRetrying:
    return AsyncRetrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(4),
        wait=wait_exponential(0.25),
        reraise=True,
    )


def _may_pass(error: BaseException) -> bool:
    # After a 409, the next attempt finds the live object and compares it.
    return isinstance(error, ClusterError) and (error.transient or error.status == 409)
