"""Making one deleted Kubernetes object again, with the rights of whoever runs `restore`."""

import asyncio
import math
import time
from dataclasses import replace

from gcd.core.model import keys, kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Object, dig, kind_id
from gcd.core.model.refs import Ref
from gcd.journal.items import NO_CONTENTS
from gcd.journal.results import lacks_contents
from gcd.ports.cluster import ClusterError
from gcd.ports.journal import Record
from gcd.repair.restore.clashes import drop_node_ports
from gcd.repair.restore.drafts import Draft, draft, is_remade, same_content, without_reference
from gcd.repair.restore.names import controller_of, is_timed, may_be_linked
from gcd.repair.restore.order import Deleted, defined_kind
from gcd.repair.restore.restoration import Adoption, Restoration, Restored
from gcd.repair.restore.resuming import finish, is_restored_from, is_stand_in, manager_of
from gcd.repair.restore.surroundings import is_gone, surroundings

SERVED_TIMEOUT = 60.0
# What had expired or was unused would go again at once, so it is kept for this long.
REPRIEVE = 7 * 86400


def deleted(record: Record) -> Deleted:
    named = {"apiVersion": record.api_version, "kind": record.subject.kind.partition(".")[0]}
    return Deleted(named | (record.body or {}), record.stage, record.time, bool(record.went_with))


async def restore_object(run: Restoration, record: Record) -> Restored:
    """Raises ClusterError. It is safe to call again, as it leaves what was there before alone."""
    subject, original = record.subject, deleted(record).body
    if record.body is None or not record.restorable:
        return Restored("failed", record.detail or "its record does not hold the whole object")
    namespace = Ref(kinds.NAMESPACE, "", subject.namespace)
    if subject.namespace and await is_gone(run, namespace):
        undo = run.command_for(namespace)
        return Restored("failed", f"its namespace is gone; if gcd took it: {undo}")
    kind = live = None
    if not (run.dry_run and subject.kind in run.new_kinds):
        kind = await _served_kind(run, subject.kind, original["apiVersion"])
        live = await run.read(kind, subject)
    awaited = awaited_controller(run, record)
    if kind and live and is_restored_from(live, record) and not live.metadata.deletion_timestamp:
        _remember(run, record, original, live.metadata.uid)
        run.made_earlier.add(subject)
        return await finish(run, kind, original, live, awaited)
    if live and not is_stand_in(run, subject, original, live):
        return _beside_live(run, record, original, live)

    made, kept = await _draft(run, record, without_reference(original, awaited))
    if kept and not awaited:
        made.notes.insert(0, f"kept until {record.owner or 'its owner'} is back")
    if kind is None or run.dry_run:
        _remember(run, record, original, record.uid)
        run.made.add(subject)
        return Restored("would-restore", "; ".join(made.notes))
    if live:
        made.body["metadata"]["resourceVersion"] = live.metadata.resource_version
        created = await run.cluster.patch(kind, subject.namespace, subject.name, made.body)
    else:
        created = await _create(run, kind, made, manager_of(record))
    _remember(run, record, original, created.metadata.uid)
    run.made.add(subject)
    adoption = Adoption(kind, created, awaited, kept) if awaited else None
    return Restored("restored", "; ".join(made.notes), adoption)


async def adopt(run: Restoration, adoption: Adoption) -> None:
    """Give an object its reference to the controller that came after it. Raises ClusterError."""
    own, uid = adoption.created.metadata, run.new_uids.get(adoption.reference["uid"])
    if uid is None:
        raise ClusterError("that was not restored", status=404)
    others = dig(adoption.created.body, "metadata", "ownerReferences") or []
    metadata: Body = {
        "uid": own.uid,
        "ownerReferences": [*others, adoption.reference | {"uid": uid}],
    }
    if adoption.kept_meanwhile:
        metadata["annotations"] = {keys.KEEP: None}
    await run.cluster.patch(adoption.kind, own.namespace, own.name, {"metadata": metadata})


def awaited_controller(run: Restoration, record: Record) -> Body | None:
    """Its reference to a controller that this run restores later."""
    if reference := deleted(record).precedes:
        kind = kind_id(reference["apiVersion"], reference["kind"])
        for namespace in (record.subject.namespace, ""):
            if run.coming.get(Ref(kind, namespace, reference["name"])) == reference["uid"]:
                return reference
    return None


async def _draft(run: Restoration, record: Record, original: Body) -> tuple[Draft, bool]:
    """The draft, and whether it got the annotation that keeps it until its owner is back."""
    now = await surroundings(run, record, original)
    if is_timed(record):
        # Contents too: with no config, nothing tells which of them a policy would find due.
        made = draft(original, replace(now, keep_until=math.ceil(run.now + REPRIEVE)))
        if not record.went_with or record.went_with not in run.new_uids:
            made.notes.insert(
                0, f"kept until {made.body['metadata']['annotations'][keys.KEEP_UNTIL]}"
            )
        return made, False
    # gcd lifts that annotation only from what a policy links. On the rest it would stay for good.
    if record.went_with and (
        dig(controller_of(original), "uid") in now.live_owners
        or not may_be_linked(original, record.owner)
    ):
        now = replace(now, owner_present=True)
    made = draft(original, now)
    if lacks_contents(record):
        made.notes.append(NO_CONTENTS)
    return made, not now.owner_present


async def _create(run: Restoration, kind: Kind, made: Draft, manager: str) -> Object:
    while True:
        try:
            return await run.cluster.create(kind, made.body, manager=manager)
        except ClusterError as error:
            # The server answers 422 for a port's nodePort, but 500 for healthCheckNodePort.
            taken = drop_node_ports(made.body, str(error)) if kind.id == "Service" else []
            if not taken:
                raise
            made.notes.append(f"with new node ports in place of {taken[0]}, which is not free")


def _beside_live(run: Restoration, record: Record, original: Body, live: Object) -> Restored:
    if live.metadata.deletion_timestamp:
        return Restored("failed", "it is still terminating; try again once it is gone")
    if live.metadata.uid == record.uid:
        message = "it was never deleted"
    elif same_content(live.body or {}, original):
        message = "it already exists, with the same content"
    elif record.went_with and is_remade(live.body or {}, original, run.new_uids):
        message = "its controller has made it again"
    else:
        return Restored("failed", "a different object of that name exists, and was left as it is")
    _remember(run, record, original, live.metadata.uid)
    return Restored("present", message)


def _remember(run: Restoration, record: Record, original: Body, uid: str) -> None:
    run.new_uids[record.uid] = uid
    if (kind := defined_kind(original)) and kind not in run.catalog.kinds:
        run.new_kinds.add(kind)


async def _served_kind(run: Restoration, name: str, api_version: str) -> Kind:
    deadline = time.monotonic() + SERVED_TIMEOUT
    while name in run.new_kinds and name not in run.catalog.kinds and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
        run.catalog = await run.cluster.discover()
    run.new_kinds.discard(name)
    kind = run.catalog.kinds.get(name)
    if kind is None:
        raise ClusterError(run.catalog.why_unresolved(name), status=404)
    # The body has the shape of its own version, which may not be the preferred one now.
    version = api_version.rpartition("/")[2]
    if version not in (kind.version, *kind.versions):
        raise ClusterError(f"the cluster no longer serves {kind.name} in {api_version}", status=404)
    return replace(kind, version=version)
