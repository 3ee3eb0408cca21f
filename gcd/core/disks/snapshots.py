"""Which snapshot lets a disk go, and when a snapshot goes itself."""

from collections.abc import Sequence

from gcd.core.disks import tags
from gcd.core.disks.case import Case, Site
from gcd.core.disks.model import Snapshot
from gcd.core.entry import Finding
from gcd.core.facts import Unknown
from gcd.policy.duration import format_duration

PENDING = "snapshot-pending"
EXPIRED = "snapshot-expired"
RETRY_FAILED_AFTER = 3600.0
MOST_FAILURES = 3
DAY = 86400.0


def safeguard(
    snapshots: Sequence[Snapshot], disk: str, wait: str, site: Site, now: float
) -> Snapshot | Finding | None:
    """The completed snapshot, or what to wait for. None means that one must be taken."""
    taken = [
        snapshot
        for snapshot in _oldest_first(snapshots)
        if snapshot.disk == disk and tags.wait_of(snapshot, site.cluster) == wait
        if snapshot.state == "pending" or now < snapshot.started + _good_for(site)
    ]
    for snapshot in taken:
        if snapshot.state == "completed":
            return snapshot
        if snapshot.state == "pending":
            return Finding("wait", PENDING, f"its snapshot {snapshot.id} is not completed yet")
    if len(taken) >= MOST_FAILURES:
        message = f"{len(taken)} snapshots of it failed; delete {taken[-1].id} to try again"
        return Finding("hold", "snapshot-failed", message)
    if taken and now < (again := taken[-1].started + RETRY_FAILED_AFTER):
        message = f"its snapshot {taken[-1].id} failed, so the disk stays until another completes"
        return Finding("hold", "snapshot-failed", message, (), again)
    return None


def spent(
    case: Case, site: Site, now: float
) -> tuple[list[tuple[Snapshot, Finding]], float | None]:
    """The snapshots of one disk that should go, and when the next one will."""
    if isinstance(case.snapshots, Unknown) or isinstance(case.disk, Unknown):
        return [], None
    keep_for = site.settings.keep_snapshots
    # While the disk or its volume is there, a deletion may yet rest on the snapshot.
    finished = (
        case.disk is None
        and not isinstance(case.storage, Unknown)
        and all(volume.deleted_at for volume in case.storage.volumes_of(case.id))
    )
    lifetime = keep_for if finished else max(keep_for, _good_for(site))
    going, ends = [], []
    originals: dict[str, Snapshot] = {}
    for snapshot in _oldest_first(case.snapshots):
        wait = tags.wait_of(snapshot, site.cluster)
        if not wait:
            continue
        original = originals.get(wait)
        if snapshot.state != "failed" and original is None:
            originals[wait] = snapshot
        if snapshot.state == "pending" or tags.opt_out(snapshot.tags):
            continue
        if now >= snapshot.started + lifetime:
            message = f"it is older than keepSnapshots ({format_duration(keep_for)})"
            going.append((snapshot, Finding("collect", EXPIRED, message)))
        elif original is not None and _repeats(snapshot, original):
            message = f"a retry took it, and {original.id} holds the same data"
            going.append((snapshot, Finding("collect", "snapshot-repeated", message)))
        else:
            ends.append(snapshot.started + lifetime)
    return going, min(ends, default=None)


def expired_since(snapshot: Snapshot, finding: Finding, site: Site) -> float | None:
    """When it outlived `keepSnapshots`, if that is why it goes.

    Such a snapshot is the last copy of a disk, so the breaker counts it. A repeated one is not.
    """
    return snapshot.started + site.settings.keep_snapshots if finding.reason == EXPIRED else None


def _repeats(snapshot: Snapshot, original: Snapshot) -> bool:
    """The cloud has no way to ask for a snapshot only once, and its lists can lag."""
    return original.state == "completed" and snapshot.started - original.started < 900


def _good_for(site: Site) -> float:
    """An older snapshot would expire too soon after its disk."""
    return max(DAY, site.settings.keep_snapshots / 2)


def _oldest_first(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    return sorted(snapshots, key=lambda snapshot: (snapshot.started, snapshot.id))
