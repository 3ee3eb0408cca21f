"""Recognising what an earlier run of the same restore made, and finishing its work."""

from gcd.core.model import keys, kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Object, dig
from gcd.core.model.refs import Ref
from gcd.ports.journal import Record
from gcd.repair.restore.names import controller_of, is_provided
from gcd.repair.restore.restoration import Adoption, Restoration, Restored


def manager_of(record: Record) -> str:
    """The field manager that creates its object. It leaves a trace, and changes no content."""
    return f"gcd-restore-{record.uid}"[:128]


def is_restored_from(live: Object, record: Record) -> bool:
    """Whether a restore of this record created the object, by its managedFields.

    It stays true when admission, a controller or a person changes some of the object.
    """
    return any(dig(write, "manager") == manager_of(record) for write in live.managed_fields or ())


async def finish(
    run: Restoration, kind: Kind, original: Body, live: Object, awaited: Body | None
) -> Restored:
    """Give it the ownerReferences that the earlier run could not. Raises ClusterError."""
    own, present = live.metadata, dig(live.body, "metadata", "ownerReferences") or []
    lacking = [
        reference
        for reference in dig(original, "metadata", "ownerReferences") or ()
        if not any(_same_name(reference, each) for each in present)
        if not (reference.get("controller") and controller_of(live.body or {}))
    ]
    back = [
        each | {"uid": run.new_uids[each["uid"]]} for each in lacking if each["uid"] in run.new_uids
    ]
    names = [f"{each['kind']}/{each['name']}" for each in lacking if each["uid"] in run.new_uids]
    names += [f"{each['kind']}/{each['name']}" for each in lacking if each == awaited]
    if not names:
        return Restored("present", "an earlier restore brought it back")
    note = f"an earlier restore left out its ownerReference to {', '.join(names)}"
    if run.dry_run:
        return Restored("would-restore", note)
    if back:
        metadata = {"resourceVersion": own.resource_version, "ownerReferences": [*present, *back]}
        live = await run.cluster.patch(kind, own.namespace, own.name, {"metadata": metadata})
    kept = (own.annotations or {}).get(keys.KEEP) == keys.UNTIL_OWNER
    adoption = Adoption(kind, live, awaited, kept) if awaited and awaited in lacking else None
    return Restored("restored", note, adoption)


def is_stand_in(run: Restoration, subject: Ref, original: Body, live: Object) -> bool:
    """Whether it is the blank `default` account that Kubernetes gave a restored Namespace."""
    if subject.kind != kinds.SERVICE_ACCOUNT or not is_provided(subject):
        return False
    namespace = Ref(kinds.NAMESPACE, "", subject.namespace)
    return namespace in run.made or (
        namespace in run.made_earlier and _is_blank(live.body or {}) and not _is_blank(original)
    )


def _is_blank(account: Body) -> bool:
    marks = (dig(account, "metadata", key) for key in ("labels", "annotations"))
    return not any(marks) and account.keys() <= {"apiVersion", "kind", "metadata"}


def _same_name(reference: Body, other: Body) -> bool:
    return all(reference.get(key) == other.get(key) for key in ("kind", "name"))
