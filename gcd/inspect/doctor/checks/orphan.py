"""Objects whose owners are all gone, and that the built-in collector has not deleted."""

from collections import defaultdict

from gcd.core.index.cascade import fallout
from gcd.core.model.catalog import Kind
from gcd.core.model.keys import opt_out_at
from gcd.core.model.kinds import in_wildcard
from gcd.core.model.objects import Meta
from gcd.core.model.refs import Ref
from gcd.inspect.doctor.cascade import index_of
from gcd.inspect.doctor.examination import Examination, for_each
from gcd.inspect.doctor.owners import QUEUE_KINDS, Owner, flaw
from gcd.inspect.doctor.scan import some
from gcd.ports.cluster import ClusterError


async def run(exam: Examination) -> None:
    exam.note_scan_gaps()
    exam.note_unread_owners()
    suspects: dict[Kind, dict[str, Meta]] = defaultdict(dict)
    for kind, meta, owners in exam.owners.dependents():
        lost = all(owner.state == "gone" and not flaw(kind, meta, owner) for owner in owners)
        if lost and not meta.deletion_timestamp:
            suspects[kind][meta.uid] = meta
    if not suspects:
        return
    await exam.pause()  # a working collector needs only a moment
    left: list[tuple[Kind, Meta]] = []
    progressing = False

    async def look_again(kind: Kind) -> None:
        nonlocal progressing
        try:
            listed = await exam.reader.metadata(kind, exam.options.namespace)
        except ClusterError as error:
            exam.could_not(f"confirm the orphans of kind {kind.id}", error, kind.id)
            return
        before = suspects[kind]
        still = [meta for meta in listed if meta.uid in before and not meta.deletion_timestamp]
        progressing |= len(still) < len(before)
        left.extend(
            (kind, m) for m in still if m.owner_references == before[m.uid].owner_references
        )

    await for_each(suspects, look_again)
    index = index_of(exam.scan, exam.owners)
    now = await exam.now()
    for kind, meta in left:
        entry = index.objects[kind.id][Ref(kind.id, meta.namespace, meta.name)]
        followed = bool(fallout(entry, index, exam.scan.catalog))
        _report(exam, kind, meta, now, progressing=progressing, has_dependents=followed)


def _report(
    exam: Examination,
    kind: Kind,
    meta: Meta,
    now: float,
    *,
    progressing: bool,
    has_dependents: bool,
) -> None:
    owners = exam.owners.of(meta)
    names = some([str(owner.ref) for owner in owners])
    message = f"Its owner {names} is gone" if len(owners) == 1 else f"Its owners {names} are gone"
    if unserved := [owner for owner in owners if not _version_is_served(owner)]:
        version = unserved[0].reference.api_version
        message += f", but the built-in collector can't check that: {version} is not served."
    elif progressing:
        message += ". Other orphans went during the check, so the collector may only be behind."
    else:
        message += (
            ", and the built-in collector has not deleted it: the collector is off or stalled "
            "(see any conversion finding), or its deletes are rejected."
        )
    if kept_by := opt_out_at(now, meta.labels or {}, meta.annotations or {}):
        message += (
            f" The collector ignores its {kept_by}; the fix keeps it, by removing the references."
        )
        drop = {"op": "remove", "path": "/metadata/ownerReferences"}
        fix = exam.shell.patch(kind, meta, drop)
    elif kind.name == "PersistentVolumeClaim" and owners[0].reference.kind_id == "Pod":
        message += " The ephemeral-volumes preset collects such claims; the fix shows its plan."
        fix = exam.shell.gcd("plan")
    elif not in_wildcard(kind) or kind.id in QUEUE_KINDS:  # no saved file brings these back
        message += " Deleting it may destroy data or work, so look at it first."
        fix = exam.shell.on("describe", kind, meta)
    elif has_dependents:
        message += " Deleting it would take its own dependents too, so look at it first."
        fix = exam.shell.on("describe", kind, meta)
    elif _may_hide_dependents(exam):
        message += " It may have dependents among the kinds that were not read, so look first."
        fix = exam.shell.on("describe", kind, meta)
    else:
        message += " The fix saves it to a file and deletes it."
        fix = exam.shell.delete(kind, meta)
    exam.report("info" if progressing else "warning", "owner-gone", kind, meta, message, fix)


def _may_hide_dependents(exam: Examination) -> bool:
    """A custom kind that is merely broken is as closed to the built-in collector as to us."""
    kinds = exam.scan.catalog.kinds
    return any(
        error.status == 403 or kinds[kind].built_in
        for kind, error in exam.scan.failures.items()
        if kinds[kind].namespaced or not exam.options.namespace
    )


def _version_is_served(owner: Owner) -> bool:
    version = owner.reference.api_version.rpartition("/")[2]
    return owner.kind is None or version in (owner.kind.version, *owner.kind.versions)
