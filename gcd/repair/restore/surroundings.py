"""Looking up what has become of the things that a deleted object pointed at."""

from collections.abc import AsyncIterator
from contextlib import suppress

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Object, dig, kind_id, parse_time
from gcd.core.model.refs import Linked, Ref
from gcd.ports.cluster import ClusterError
from gcd.ports.journal import Record
from gcd.repair.restore.clashes import exclusives
from gcd.repair.restore.drafts import Surroundings
from gcd.repair.restore.names import is_provided, named_by, ref_of, uids_named
from gcd.repair.restore.restoration import Restoration

PAGE = 500


async def surroundings(run: Restoration, record: Record, original: Body) -> Surroundings:
    gone = [ref for ref in named_by(original) if not is_provided(ref) and await is_gone(run, ref)]
    return Surroundings(
        owner_present=await _owner_is_back(run, record, original),
        live_owners=await _live_owners(run, record, original),
        gone=gone,
        holders=await _holders(run, record, original),
    )


async def is_gone(run: Restoration, ref: Ref) -> bool:
    """Whether the server says that it is missing, and this run won't bring it back."""
    kind = run.catalog.kinds.get(ref.kind)
    if kind is None or ref in run.made or ref in run.coming:
        return False
    if ref not in run.absent:
        with suppress(ClusterError):
            run.absent[ref] = await run.read(kind, ref, full=False) is None
    return run.absent.setdefault(ref, False)


async def _live_owners(run: Restoration, record: Record, original: Body) -> dict[str, str]:
    live_owners = {}
    for reference in dig(original, "metadata", "ownerReferences") or ():
        uid = reference["uid"]
        kind = kind_id(reference["apiVersion"], reference["kind"])
        # Unlike the owner's, this read is fresh: a stale one would cost the object again.
        found = await _living(run, Ref(kind, record.subject.namespace, reference["name"]))
        if any(owner.metadata.uid == run.new_uids.get(uid, uid) for owner in found) or (
            run.dry_run and uid in run.new_uids
        ):
            live_owners[uid] = run.new_uids.get(uid, uid)
    return live_owners


async def _owner_is_back(run: Restoration, record: Record, original: Body) -> bool:
    if record.owner is None:
        return False
    if (linked := record.owner.linked) not in run.owners:
        run.owners[linked] = await _living(run, linked)
    # In doubt it is kept, and gcd lifts that as soon as it finds the owner.
    uids = uids_named(original)
    # An owner that was there at the deletion did not keep the object then, and may not now.
    return any(
        (not uids or owner.metadata.uid in uids)
        and (parse_time(owner.metadata.creation_timestamp) or 0) + 1 > record.time
        for owner in run.owners[linked]
    )


async def _living(run: Restoration, ref: Linked) -> list[Object]:
    """What the reference names or selects, unless it is terminating or can't be read."""
    kind = run.catalog.kinds.get(ref.kind)
    if kind is None:
        return []
    try:
        if isinstance(ref, Ref):
            found = [await run.cluster.get(kind, ref.namespace, ref.name)]
        else:
            found = (await run.cluster.list_page(kind, ref.namespace, selector=ref.selector)).items
    except ClusterError:
        return []
    return [each for each in found if not each.metadata.deletion_timestamp]


async def everything(run: Restoration, kind: Kind) -> AsyncIterator[Object]:
    """All the objects of a kind, whole. Raises ClusterError."""
    token = None
    while token != "":
        page = await run.cluster.list_page(kind, full=True, limit=PAGE, token=token or "")
        for item in page.items:
            yield item
        token = page.next


async def _holders(run: Restoration, record: Record, original: Body) -> dict[str, Ref] | None:
    """Who had what, before this run made its first object of the kind. None if that is unknown."""
    kind = run.catalog.kinds.get(record.subject.kind)
    if kind is None or not exclusives(original):
        return {}
    if kind.id not in run.holders:
        holders: dict[str, Ref] = {}
        try:
            async for item in everything(run, kind):
                body = item.body or {}
                holders |= {each.name: ref_of(body) for each in exclusives(body)}
        except ClusterError as error:
            if error.transient:
                raise
            return None
        run.holders[kind.id] = holders
    return run.holders[kind.id]
