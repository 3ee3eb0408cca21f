"""What to create in the place of a deleted object."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from gcd.core.model import keys, kinds
from gcd.core.model.objects import Body, dig, format_time
from gcd.core.model.refs import Ref
from gcd.core.model.stamps import PROOFS
from gcd.repair.restore.clashes import drop_node_ports, exclusives, give_way
from gcd.repair.restore.names import controller_of, is_provided, kind_of, ref_of
from gcd.repair.restore.reruns import forget_stops, stop_rerun

REBOUND_AT = "gcd/rebound-at"

_PRIORITY_CLASS = "PriorityClass.scheduling.k8s.io"
# A controller derives these wholly from their owner.
_DERIVED = (
    kinds.POD,
    kinds.REPLICA_SET,
    "ControllerRevision.apps",
    "EndpointSlice.discovery.k8s.io",
)
_METADATA = ("name", "generateName", "namespace", "labels", "annotations", "finalizers")
_DELETION_FINALIZERS = (
    "foregroundDeletion",
    "orphan",
    "customresourcecleanup.apiextensions.k8s.io",
)
_MARKS = (
    *(keys.ORPHANED_SINCE, keys.ORPHANED_PROOF, keys.WAS_SERVING, keys.QUEUE_HOLD),
    *(keys.UNUSED_SINCE, keys.DELETE_AFTER, *PROOFS, keys.DATA_HOLD, REBOUND_AT),
)
_JOB_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_CLAIM_BINDING = (
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
)


@dataclass(frozen=True)
class Surroundings:
    """What the cluster holds now, of the things that a deleted object pointed at."""

    owner_present: bool = False
    keep_until: float = 0.0  # for what had no owner to wait for
    # For each ownerReference that may stay: its UID then, and its owner's UID now.
    live_owners: Mapping[str, str] = field(default_factory=dict)
    gone: Sequence[Ref] = ()  # what it names, where its absence is confirmed
    holders: Mapping[str, Ref] | None = field(default_factory=dict)  # of exclusives, if known


@dataclass(frozen=True)
class Draft:
    body: Body
    notes: list[str]  # where it will differ from the original in a way that matters


def draft(original: Body, now: Surroundings) -> Draft:
    body = {key: deepcopy(value) for key, value in original.items() if key != "status"}
    earlier = body.get("metadata") or {}
    metadata = body["metadata"] = {key: earlier[key] for key in _METADATA if earlier.get(key)}
    made = Draft(body, [])

    _lift_queue_hold(made)
    _drop(metadata.get("annotations"), *_MARKS)
    metadata["finalizers"] = [
        name for name in metadata.get("finalizers", ()) if name not in _DELETION_FINALIZERS
    ]
    metadata["ownerReferences"] = list(_references(made, earlier, now))
    if clean := _BY_KIND.get(kind_of(body)):
        clean(made, original, now)
    status = original.get("status")
    if note := stop_rerun(body, status if isinstance(status, dict) else {}):
        made.notes.append(note)
    if now.holders is None:
        made.notes.append(f"not checked whether another {ref_of(body).kind} has taken its place")
    made.notes.extend(give_way(body, now.holders or {}))
    made.notes.extend(
        f"{ref}, which it names, is gone" for ref in now.gone if ref.kind != kinds.VOLUME
    )
    if now.keep_until:
        annotations = metadata.setdefault("annotations", {})
        if keys.kept_until(annotations) < now.keep_until:
            annotations[keys.KEEP_UNTIL] = format_time(now.keep_until)
    elif not now.owner_present:
        metadata.setdefault("annotations", {})[keys.KEEP] = keys.UNTIL_OWNER
    body["metadata"] = {key: value for key, value in metadata.items() if value}
    return made


def without_reference(body: Body, reference: Body | None) -> Body:
    if reference is None:
        return body
    others = [each for each in body["metadata"]["ownerReferences"] if each != reference]
    return body | {"metadata": body["metadata"] | {"ownerReferences": others}}


def same_content(live: Body, deleted: Body) -> bool:
    """Whether a live object is as good as a restored one, whatever that had to give up."""

    def content(body: Body) -> Body:
        cleaned = draft(body, Surroundings(gone=[Ref(_PRIORITY_CLASS, "", "")])).body
        forget_stops(cleaned)
        if kind_of(body) == kinds.CLAIM:
            _drop(cleaned.get("spec"), "volumeName")
        for each in exclusives(cleaned):
            each.give_way()
        if kind_of(body) == "Service":
            drop_node_ports(cleaned)
        return cleaned | {"metadata": None}

    return content(live) == content(deleted)


def is_remade(live: Body, deleted: Body, new_uids: Mapping[str, str]) -> bool:
    """Whether Kubernetes itself has made it again, from what was restored before it."""
    own = ref_of(deleted)
    if own.kind == kinds.ENDPOINTS or (own.kind == kinds.CONFIG_MAP and is_provided(own)):
        return True
    controller = new_uids.get(dig(controller_of(deleted), "uid"))
    return (
        own.kind in _DERIVED and bool(controller) and controller == dig(controller_of(live), "uid")
    )


def _is_gone(kind: str, now: Surroundings) -> bool:
    return any(ref.kind == kind for ref in now.gone)


def _drop(mapping: object, *names: str) -> None:
    if isinstance(mapping, dict):
        for name in names:
            mapping.pop(name, None)


def _references(made: Draft, metadata: Body, now: Surroundings) -> Iterator[Body]:
    """A reference to a missing owner would have the built-in collector delete it at once."""
    for reference in metadata.get("ownerReferences") or ():
        if uid := now.live_owners.get(reference.get("uid")):
            yield reference | {"uid": uid}
        else:
            owner = f"{reference.get('kind')}/{reference.get('name')}"
            made.notes.append(f"without its ownerReference to {owner}")


def _lift_queue_hold(made: Draft) -> None:
    hold = dig(made.body, "metadata", "annotations", keys.QUEUE_HOLD)
    if hold is None or dig(made.body, "spec", "stopPolicy") not in ("Hold", "HoldAndDrain"):
        return
    try:
        previous = json.loads(hold)["previous"]
    except (ValueError, KeyError, TypeError, RecursionError):
        made.notes.append("still stopped, as its earlier stopPolicy is unknown")
        return
    if previous:
        made.body["spec"]["stopPolicy"] = previous
    else:
        del made.body["spec"]["stopPolicy"]


def _service(made: Draft, original: Body, now: Surroundings) -> None:
    if (address := dig(original, "spec", "clusterIP")) != "None":
        _drop(made.body.get("spec"), "clusterIP", "clusterIPs")
        if address:
            made.notes.append(f"with a new cluster IP in place of {address}")


def _job(made: Draft, original: Body, now: Surroundings) -> None:
    spec = made.body.setdefault("spec", {})
    if not spec.get("manualSelector"):
        _drop(spec, "selector")
        _drop(dig(spec, "template", "metadata", "labels"), *_JOB_UID_LABELS)
        _drop(dig(made.body, "metadata", "labels"), *_JOB_UID_LABELS)


def _pod(made: Draft, original: Body, now: Surroundings) -> None:
    spec = made.body.setdefault("spec", {})
    _drop(spec, "nodeName", "ephemeralContainers", "priority")
    if _is_gone(_PRIORITY_CLASS, now):  # the server would refuse the Pod
        _drop(spec, "priorityClassName", "preemptionPolicy")
        made.notes.append("without its priorityClassName")
    # Its Job selects it by the Job's UID, and would otherwise disown it and start another.
    labels = made.body["metadata"].get("labels", {})
    for key in _JOB_UID_LABELS:
        if labels.get(key) in now.live_owners:
            labels[key] = now.live_owners[labels[key]]


def _claim(made: Draft, original: Body, now: Surroundings) -> None:
    _drop(dig(made.body, "metadata", "annotations"), *_CLAIM_BINDING)


def _volume(made: Draft, original: Body, now: Surroundings) -> None:
    # The claim's name stays, so that nobody else's claim can take the data.
    _drop(dig(made.body, "spec", "claimRef"), "uid", "resourceVersion")


def _secret(made: Draft, original: Body, now: Surroundings) -> None:
    if original.get("type") == "kubernetes.io/service-account-token":
        _drop(made.body, "data")
        _drop(dig(made.body, "metadata", "annotations"), "kubernetes.io/service-account.uid")
        made.notes.append("with a new token, as the old one died with the Secret")


_BY_KIND: dict[str, Callable[[Draft, Body, Surroundings], None]] = {
    "Service": _service,
    "Job.batch": _job,
    "Pod": _pod,
    "PersistentVolumeClaim": _claim,
    "PersistentVolume": _volume,
    "Secret": _secret,
}
