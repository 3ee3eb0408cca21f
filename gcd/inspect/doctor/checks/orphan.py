"""Objects whose owners are all gone, and that the built-in collector has not deleted."""

from collections import defaultdict

from gcd.core.model.catalog import Kind
from gcd.core.model.kinds import CLAIM, POD
from gcd.core.model.objects import Meta
from gcd.core.model.text import some
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.disposal import disposal
from gcd.inspect.doctor.examination import Examination, for_each
from gcd.inspect.doctor.findings import Severity
from gcd.inspect.doctor.owners import Owner, flaw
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
    now = await exam.now()
    for kind, meta in left:
        _report(exam, kind, meta, now, progressing=progressing)


def _report(exam: Examination, kind: Kind, meta: Meta, now: float, *, progressing: bool) -> None:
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
    advice, fix = disposal(exam, kind, meta, now)
    if fix.effect == "look" and (kind.id, owners[0].reference.kind_id) == (CLAIM, POD):
        advice = (
            "The ephemeral-volumes preset collects such claims: add it to gcd's config. The "
            "command shows what it would delete."
        )
        fix = fixes.plan_of_presets(exam.shell)
    severity: Severity = "info" if progressing else "warning"
    exam.report(severity, "owner-gone", kind, meta, f"{message} {advice}", fix)


def _version_is_served(owner: Owner) -> bool:
    version = owner.reference.api_version.rpartition("/")[2]
    return owner.kind is None or version in (owner.kind.version, *owner.kind.versions)
