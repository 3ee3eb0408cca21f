"""The record of a volume that gcd handed back to its driver. No restore can undo that."""

from gcd.core.model import kinds
from gcd.core.model.data_hold import RETAIN
from gcd.core.model.objects import dig, format_time
from gcd.ports.journal import Record
from gcd.repair.restore.restoration import Restoration, Restored


async def explain_reclaimed(run: Restoration, record: Record) -> Restored:
    """Raises ClusterError. Made again, the volume would point at a disk that is gone."""
    live = await run.read(run.catalog.kinds[kinds.VOLUME], record.subject)
    named = dig(record.body, "spec", "claimRef") or {}
    restore = f"gcd restore {kinds.CLAIM}/{named.get('namespace')}/{named.get('name')}"
    handed = f"gcd handed it back to its driver at {format_time(record.time)}"
    if live is None or live.metadata.uid != record.uid or live.metadata.deletion_timestamp:
        empty = f"for an empty claim: {restore} --empty-claims"
        return Restored("failed", f"its data is gone: {handed}; {empty}")
    if dig(live.body, "status", "phase") == "Bound":
        return Restored("present", "it is still there, and bound to a claim")
    if dig(live.body, "spec", "persistentVolumeReclaimPolicy") == RETAIN:
        return Restored("present", f"it is still there, and retained; for its claim: {restore}")
    rescue = f"if the driver has not begun, set its reclaim policy to {RETAIN}, then: {restore}"
    return Restored("failed", f"{handed}, which erases it; {rescue}")
