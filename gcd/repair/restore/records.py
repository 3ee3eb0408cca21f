"""Undoing a set of deletions, one after another. A failure doesn't stop the rest."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace

from gcd.core.model import kinds
from gcd.core.model.verdict import Operation
from gcd.policy.volumes import Volumes
from gcd.ports.cluster import Cluster, ClusterError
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


async def restore_all(
    cluster: Cluster,
    records: list[Record],
    now: float,
    *,
    dry_run: bool,
    empty_claims: bool,
    clouds: Sequence[Volumes] = (),
) -> AsyncIterator[tuple[Record, Restored]]:
    run = Restoration(cluster, await cluster.discover(), now, dry_run, empty_claims, clouds)
    run.coming = {record.subject: record.uid for record in records}
    originals = list(map(deleted, records))
    users = ClaimUsers(run, originals)
    unfinished: dict[str, list[tuple[Record, Restored]]] = defaultdict(list)  # by controller
    for position in restore_order(originals):
        record = records[position]
        run.coming.pop(record.subject, None)
        done = await _restore(run, users, record)
        if record.subject.kind == kinds.CLAIM and done.result == "failed" and not done.awaits_data:
            users.lack(record.subject, originals[position])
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

    try:
        return await retrying()(attempt)
    except ClusterError as error:
        return Restored("failed", str(error))


async def _adopted(run: Restoration, done: Restored) -> Restored:
    assert done.adoption
    try:
        await retrying()(adopt, run, done.adoption)
    except ClusterError as error:
        owner = "{kind}/{name}".format_map(done.adoption.reference)
        return replace(done, adoption=None).noting(
            f"without its ownerReference to {owner}: {error}"
        )
    return done
