"""ownerReferences that the built-in collector can't follow, or follows to a wrong deletion."""

import re

from gcd.core.model.catalog import Kind
from gcd.core.model.keys import OWNER_KIND
from gcd.core.model.objects import Body, Meta, dig, kind_id
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.disposal import disposal
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.findings import Severity
from gcd.inspect.doctor.migration import ROLLED_OUT_KINDS
from gcd.inspect.doctor.owners import Owner, flaw
from gcd.inspect.doctor.reader import decode
from gcd.inspect.doctor.references import WEBHOOK_KINDS, reference_fix
from gcd.inspect.shell import target
from gcd.ports.cluster import ClusterError

_EVENT_UID = re.compile(r"uid: ([^\]\s]+)\]")


async def run(exam: Examination) -> None:
    exam.note_scan_gaps()
    exam.note_unread_owners()
    now = await exam.now()
    for kind, meta, owners in exam.owners.dependents():
        for owner in owners:
            if found := _fault(kind, meta, owner):
                severity, reason, message = found
                if reason == "namespaced-owner" and _is_garbage(kind, meta, owners):
                    advice, fix = disposal(exam, kind, meta, now)
                else:
                    advice, fix = reference_fix(exam.shell, kind, meta, owners)
                exam.report(severity, reason, kind, meta, f"{message} {advice}", fix)
    try:
        events = await _invalid_namespace_events(exam)
    except ClusterError as error:
        exam.could_not("list Events, which show what was already deleted", error, "Event")
    else:
        _report_deleted(exam, events)


def _is_garbage(kind: Kind, meta: Meta, owners: list[Owner]) -> bool:
    """Whether its owners are gone for good, so that dropping the reference would hide a leak."""
    gone = all(o.state == "gone" and o.reference.kind_id not in ROLLED_OUT_KINDS for o in owners)
    linked = OWNER_KIND in (meta.labels or ())  # then a policy decides
    return gone and not (linked or meta.deletion_timestamp or kind.id in WEBHOOK_KINDS)


def _fault(kind: Kind, meta: Meta, owner: Owner) -> tuple[Severity, str, str] | None:
    reason = flaw(kind, meta, owner)
    if reason == "namespaced-owner":
        fate = "is already gone" if owner.state == "gone" else "is namespaced"
        message = (
            f"Its owner {owner.ref} {fate}. A cluster-scoped object can't have a namespaced "
            "owner, so the built-in collector will never delete it."
        )
        return "error" if owner.state == "gone" else "warning", reason, message
    if reason == "cross-namespace-owner":
        message = (
            f"Its owner {owner.ref} is in another namespace. The built-in collector looks only "
            f"in {meta.namespace}, so it takes the owner for gone and deletes dependents while "
            "their owner lives."
        )
        return "error", reason, message
    if owner.state == "unserved":
        message = (
            f"Its owner {owner.ref} is of kind {owner.reference.kind_id}, which the cluster does "
            "not serve, so the built-in collector will never delete it."
        )
        return "warning", "unserved-owner-kind", message
    return None


async def _invalid_namespace_events(exam: Examination) -> list[Body]:
    scope = f"/namespaces/{exam.options.namespace}" if exam.options.namespace else ""
    query = {"fieldSelector": "reason=OwnerRefInvalidNamespace"}
    return dig(decode(await exam.reader.raw(f"/api/v1{scope}/events", query)), "items") or []


def _report_deleted(exam: Examination, events: list[Body]) -> None:
    """A working collector deletes such a dependent within seconds, and leaves only an Event."""
    if not events:
        return
    known = {(kind.id, meta.namespace, meta.name) for kind, meta in exam.scan}
    for event in events:
        about = event.get("involvedObject") or {}
        kind = exam.scan.catalog.kinds.get(
            kind_id(about.get("apiVersion", ""), about.get("kind", ""))
        )
        meta = Meta(name=about.get("name", ""), namespace=about.get("namespace", ""))
        if not kind or not kind.namespaced or kind.id not in exam.scan.objects:
            continue
        if (key := (kind.id, meta.namespace, meta.name)) in known:
            continue
        known.add(key)
        uid = _EVENT_UID.search(event.get("message", ""))
        owner = exam.owners.with_uid(uid[1]) if uid else None
        message = (
            f"It is gone: its owner{f' {owner}' if owner else ''} was in another namespace, "
            "which the built-in collector takes for no owner (Event OwnerRefInvalidNamespace). "
            "Make it again without the ownerReference"
        )
        if owner:
            link = "/".join(filter(None, (owner.kind, owner.namespace, owner.name)))
            message += "; the fix then links it with gcd's labels."
            fix = fixes.change(exam.shell.gcd("link", target(kind, meta), f"--owner={link}"))
        else:
            message += ", and link it with gcd's labels. The command shows the Event."
            selector = "--field-selector=reason=OwnerRefInvalidNamespace"
            scope = f"--namespace={meta.namespace}"
            fix = fixes.look(exam.shell.kubectl("get", "events", scope, selector))
        exam.report("error", "deleted-for-cross-namespace-owner", kind, meta, message, fix)
