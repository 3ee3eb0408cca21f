"""Removing a disk: a snapshot, a note on its volume, the disk, the volume, then the snapshot."""

import msgspec

from gcd.core.disks import tags
from gcd.core.disks.case import Case
from gcd.core.disks.history import is_namesake
from gcd.core.disks.model import SNAPSHOT, Remains, Snapshot
from gcd.core.facts import Inquiry
from gcd.core.index.polled import API_VERSION
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.objects import Body
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Action, Finding, Operation
from gcd.core.steps import patches

RETRY_FAILED_AFTER = 3600.0
MOST_FAILURES = 3


def step(candidate: Candidate, inquiry: Inquiry) -> Ruling:
    case, cause = inquiry.in_index.helper(Case), candidate.cause
    if candidate.entry.ref.kind == SNAPSHOT:
        return Ruling(cause, candidate, _delete_snapshot(candidate, case))
    volume, history = case.volume, case.history
    on = (volume.ref, volume.uid, volume.version) if volume else None
    if history is None:
        assert volume is not None
        return Ruling(
            cause, candidate, case.action(Operation.DELETE, on=on, body=volume.body, sequel=True)
        )

    snapshot = None
    # Unseen, the volume may have been given Retain or an opt-out just before it went.
    unseen = history.record.volume and not history.present and not history.record.witnessed
    if case.site.settings.snapshot or unseen:
        found = _safeguard(case, inquiry)
        if isinstance(found, Finding):
            return Ruling(found, candidate)
        if (snapshot := found) is None:
            return Ruling(cause, candidate, _take_snapshot(case))
    rests_on = case.wait[1], snapshot and snapshot.id
    if volume and volume.deleting_disk != case.intent:
        patch = patches.merge(volume.uid, volume.version, {tags.DELETING_DISK: case.intent})
        action = case.action(Operation.ANNOTATE, rests_on, on=on, patch=patch)
    else:
        action = case.action(Operation.DELETE_DISK, rests_on, body=_remains(case, snapshot))
    return Ruling(cause, candidate, action, details={"snapshot": snapshot and snapshot.id})


def _safeguard(case: Case, inquiry: Inquiry) -> Snapshot | Finding | None:
    """The completed snapshot of this wait, or what to wait for. None: one must be taken."""
    if isinstance(case.snapshots, Unknown):
        inquiry.notes.poll = Reason.SNAPSHOTS_UNKNOWN
        return Finding(Reason.SNAPSHOTS_UNKNOWN, case.snapshots.why, pending=True)
    taken = [
        snapshot
        for snapshot in case.snapshots_of(case.wait[1])
        if snapshot.state == "pending" or inquiry.now < snapshot.started + case.snapshots_last
    ]
    for snapshot in taken:
        if snapshot.state == "completed":
            return snapshot
        if snapshot.state == "pending":
            inquiry.notes.poll = Reason.SNAPSHOT_PENDING
            return Finding(
                Reason.SNAPSHOT_PENDING,
                f"its snapshot {snapshot.id} is not completed yet",
                pending=True,
            )
    if len(taken) >= MOST_FAILURES:
        message = f"{len(taken)} snapshots of it failed; delete {taken[-1].id} to try again"
        return Finding(Reason.SNAPSHOT_FAILED, message)
    if taken and inquiry.now < (again := taken[-1].started + RETRY_FAILED_AFTER):
        inquiry.wake_at(again)
        message = f"its snapshot {taken[-1].id} failed, so the disk stays until another completes"
        return Finding(Reason.SNAPSHOT_FAILED, message, not_before=again)
    return None


def _take_snapshot(case: Case) -> Action:
    names = {tags.VOLUME: case.volume_name, tags.CLAIM: case.claim}
    own = {key: name[: tags.LONGEST_VALUE] for key, name in names.items() if name}
    return case.action(
        Operation.SNAPSHOT, tags=tags.snapshot_tag(case.site.cluster, case.id, case.wait[1]) | own
    )


def _remains(case: Case, snapshot: Snapshot | None) -> Body:
    """What the journal keeps of a disk, so that it can be restored."""
    assert case.disk is not None
    site, volume = case.site, case.volume or case.memory.last_volume
    volume = None if volume and is_namesake(case.disk, volume) else volume
    place = site.settings.provider, site.region, site.cluster
    remains = Remains(
        *place, case.disk, snapshot, case.volume_name, case.claim, volume.body if volume else None
    )
    remains = msgspec.structs.replace(remains, where=site.settings.whereabouts)
    return dict(msgspec.to_builtins(remains)) | {"metadata": {"name": case.id}}


def _delete_snapshot(candidate: Candidate, case: Case) -> Action:
    """An expired snapshot is the last copy of a disk, so the breaker counts it. A repeat is not."""
    snapshot = msgspec.to_builtins(case.snapshot(candidate.entry.ref.name))
    body = {
        "apiVersion": API_VERSION,
        "kind": SNAPSHOT,
        "region": case.site.region,
        "snapshot": snapshot,
    }
    repeat = candidate.cause.reason is Reason.SNAPSHOT_REPEATED
    return Action(Operation.DELETE_SNAPSHOT, body=body, sequel=repeat, basis=repeat)
