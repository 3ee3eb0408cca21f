"""The record of a volume that gcd handed back to its driver. No restore can undo that."""

from gcd.core.model import kinds
from gcd.core.model.data_hold import RETAIN
from gcd.core.model.objects import dig, format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.ports.journal import Record
from gcd.repair.restore.restoration import Restoration, Restored


async def explain_reclaimed(run: Restoration, record: Record) -> Restored:
    """Raises ClusterError. Made again, the volume would point at a disk that is gone."""
    live = await run.read(run.catalog.kinds[kinds.VOLUME], record.subject)
    named = dig(record.body, "spec", "claimRef") or {}
    claim = Ref(kinds.CLAIM, str(named.get("namespace")), str(named.get("name")))
    restore = run.command_for(claim)
    # Under a csi policy somebody else deleted the claim, so the journal lacks it.
    has_claim = record.reason != Reason.VOLUME_RETAINED
    if not has_claim:
        name = f"{claim.namespace}/{claim.name}"
        restore = f"clear its spec.claimRef.uid, and make the claim {name} again"
    handed = f"gcd handed it back to its driver at {format_time(record.time)}"
    if live is None or live.metadata.uid != record.uid or live.metadata.deletion_timestamp:
        empty = f"for an empty claim: {run.command_for(claim, '--empty-claims')}"
        rest = empty if has_claim else "a csi policy takes no snapshot"
        return Restored("failed", f"its data is gone: {handed}; {rest}")
    if dig(live.body, "status", "phase") == "Bound":
        return Restored("present", "it is still there, and bound to a claim")
    if dig(live.body, "spec", "persistentVolumeReclaimPolicy") == RETAIN:
        return Restored("present", f"it is still there, and retained; for its claim: {restore}")
    rescue = f"if the driver has not begun, set its reclaim policy to {RETAIN}, then: {restore}"
    return Restored("failed", f"{handed}, which erases it; {rescue}")
