"""Making a deleted claim again, and binding it to the volume that has its data.

The claim comes first, and names its volume. So no provisioner gives it an empty disk, and the
daemon doesn't reclaim the volume. Then the volume gets the new claim's UID. Its reclaim policy is
left to the daemon, which puts it back once the volume is Bound: a driver deletes a Released volume
with Delete, whichever claim it names.
"""

import asyncio
import time
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

import msgspec

from gcd.core.model import keys, kinds
from gcd.core.model.objects import Body, Object, dig, format_time
from gcd.core.model.refs import Ref
from gcd.ports.cluster import ClusterError
from gcd.ports.journal import Record
from gcd.repair.restore.claim_data import Data, Fate, data_of
from gcd.repair.restore.drafts import REBOUND_AT
from gcd.repair.restore.names import is_scratch, is_timed
from gcd.repair.restore.objects import awaited_controller, deleted, restore_object
from gcd.repair.restore.restoration import Adoption, Restoration, Restored
from gcd.repair.restore.retries import retrying

BOUND_TIMEOUT = 10.0
POLL = 0.05

_LOST = (Fate.GONE, Fate.GOING, Fate.TAKEN)


async def restore_claim(run: Restoration, record: Record) -> Restored:
    """Raises ClusterError. A later call finishes whatever an earlier one began."""
    original = deleted(record).body
    volume = dig(original, "spec", "volumeName")
    live = await run.read(run.catalog.kinds[kinds.CLAIM], record.subject) if volume else None
    if not volume or (live and live.metadata.deletion_timestamp):
        return await restore_object(run, record)
    if live and live.metadata.uid == record.uid:
        return await restore_object(run, record)
    successor = live if live and dig(live.body, "spec", "volumeName") == volume else None
    data = await _find_data(run, original, successor)
    if data.fate in _LOST:
        return await _without_data(run, record, data, live, stuck=successor is not None)
    if live and not successor:
        remedy = "delete that claim and restore again"
        message = f"another claim has its name, and not its data ({data.story}); {remedy}"
        return Restored("failed", message)

    if successor:  # an earlier run made it, and admission may have changed it since
        run.new_uids[record.uid] = successor.metadata.uid
        done = Restored("present", "it already exists", _adoption(run, record, successor))
    elif (done := await restore_object(run, record)).result == "failed":
        return done
    return await _with_data(run, record, data, done)


def _adoption(run: Restoration, record: Record, claim: Object) -> Adoption | None:
    """An earlier run may have ended before it could give the claim its owner."""
    reference = awaited_controller(run, record)
    if reference is None or claim.metadata.owner_references or run.dry_run:
        return None
    kept = (claim.metadata.annotations or {}).get(keys.KEEP) == keys.UNTIL_OWNER
    return Adoption(run.catalog.kinds[kinds.CLAIM], claim, reference, kept)


async def _find_data(run: Restoration, original: Body, successor: Object | None) -> Data:
    ref = Ref(kinds.VOLUME, "", original["spec"]["volumeName"])
    if ref in run.coming or (run.dry_run and ref in run.made):
        return Data(Fate.WAITING, f"PersistentVolume {ref.name}")
    try:
        volume = await run.read(run.catalog.kinds[kinds.VOLUME], ref)
    except ClusterError as error:
        if error.transient:
            raise
        return Data(Fate.UNKNOWN, f"PersistentVolume {ref.name} can't be read: {error}")
    return data_of(original, volume, successor.metadata.uid if successor else "")


async def _without_data(
    run: Restoration, record: Record, data: Data, live: Object | None, *, stuck: bool
) -> Restored:
    """What went with its owner comes back unasked, as gcd doesn't keep its data by default."""
    original = deleted(record).body
    allowed = run.empty_claims or is_scratch(original)
    strict = is_timed(record) and not allowed
    if stuck and (is_timed(record) or allowed):
        remedy = "delete it, and --empty-claims then restores it empty"
        return Restored("failed", f"it exists, but its data is lost to it: {data.story}; {remedy}")
    if strict and not live:
        lost = "its data is taken" if data.fate is Fate.TAKEN else "its data is gone"
        return Restored("failed", f"{lost}: {data.story}; --empty-claims restores it empty")
    if stuck or not (live or allowed or data.fate is Fate.GONE):
        done, note = await restore_object(run, record), f"can't bind: {data.story}"
    else:
        empty = deepcopy(original)
        del empty["spec"]["volumeName"]
        done = await restore_object(run, msgspec.structs.replace(record, body=empty))
        note = f"without its data: {data.story}"
    return done if done.result == "failed" else done.noting(note)


async def _with_data(run: Restoration, record: Record, data: Data, done: Restored) -> Restored:
    """The claim is there by now. While it is unbound, no Pod can start on it."""
    if data.fate is Fate.KEPT and not run.dry_run:
        try:
            data = await retrying()(_point_volume_at_claim, run, record)
        except ClusterError as error:
            data = Data(Fate.UNKNOWN, f"{data.story} can't be patched: {error}")
        done = replace(done, result="restored", message="") if done.result == "present" else done
        if data.fate is Fate.WAITING and not await _binds(run, record):
            return done.noting(f"{data.story} has its data, and Kubernetes has yet to bind them")
    elif data.fate is Fate.KEPT and done.result == "present":
        done = Restored("would-restore")
    if data.fate in _LOST:
        return replace(done, result="failed").noting(f"its data went just now: {data.story}")
    if data.fate is not Fate.UNKNOWN:
        return done.noting(f"with its data, on {data.story}")
    remedy = "to bind it, restore again with the rights to get and patch PersistentVolumes"
    unbound = done.noting(f"it waits for its data, as {data.story}; {remedy}")
    return replace(unbound, result="failed", awaits_data=True) if is_timed(record) else unbound


async def _point_volume_at_claim(run: Restoration, record: Record) -> Data:
    """The patch is for the very version that was judged, so it can't cross the daemon's reclaim."""
    original = deleted(record).body
    claim = await run.read(run.catalog.kinds[kinds.CLAIM], record.subject)
    if claim is None or dig(claim.body, "spec", "volumeName") != original["spec"]["volumeName"]:
        raise ClusterError("the claim was deleted meanwhile", status=404)
    data = await _find_data(run, original, claim)
    if data.fate is not Fate.KEPT or data.volume is None:
        return data
    meta = data.volume.metadata
    patch = {
        "metadata": {"uid": meta.uid, "resourceVersion": meta.resource_version},
        "spec": {"claimRef": {"uid": claim.metadata.uid, "resourceVersion": None}},
    }
    await run.cluster.patch(run.catalog.kinds[kinds.VOLUME], "", meta.name, patch)
    return replace(data, fate=Fate.WAITING)


async def _binds(run: Restoration, record: Record) -> bool:
    """Wait until Kubernetes calls the volume Bound. After one wait in vain, only look."""
    volume = Ref(kinds.VOLUME, "", deleted(record).body["spec"]["volumeName"])
    deadline = time.monotonic() + BOUND_TIMEOUT * run.binder_answers
    with suppress(ClusterError):
        while True:
            found = await run.read(run.catalog.kinds[kinds.VOLUME], volume)
            if found and dig(found.body, "status", "phase") == "Bound":
                await _wake_binder(run, record)
                return True
            if time.monotonic() >= deadline:
                run.binder_answers = False
                break
            await asyncio.sleep(POLL)
    return False


async def _wake_binder(run: Restoration, record: Record) -> None:
    """Unless the claim changes, Kubernetes looks at it again only after up to 15 s."""
    annotations = {REBOUND_AT: format_time(run.now)}
    patch = {"metadata": {"uid": run.new_uids[record.uid], "annotations": annotations}}
    with suppress(ClusterError):
        kind, claim = run.catalog.kinds[kinds.CLAIM], record.subject
        await run.cluster.patch(kind, claim.namespace, claim.name, patch)
