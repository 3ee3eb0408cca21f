"""The patches that gcd sends. Each names the UID and resourceVersion that were judged."""

from collections.abc import Mapping
from typing import Any

import msgspec

from gcd.core.model import keys
from gcd.core.model.entry import HOLD, Entry, Queue
from gcd.core.model.marks import FORMAT, QueueHold
from gcd.core.model.objects import format_time
from gcd.core.model.verdict import Action, Operation


def annotate(entry: Entry, annotations: Mapping[str, str | None]) -> Action:
    keeps = annotations.get(keys.KEEP) is not None
    return Action(
        Operation.ANNOTATE, merge(entry.uid, entry.version, annotations), protective=keeps
    )


def stop_queue(entry: Entry, queue: Queue, stop_policy: str, instance: str, now: float) -> Action:
    """The hold and its record are one patch, so no crash can part them."""
    ours = queue.hold if queue.hold and queue.hold.set == queue.stop_policy else None
    previous = ours.previous if ours else queue.stop_policy
    since = ours.since if ours else format_time(now + 1)
    record = msgspec.json.encode(QueueHold(FORMAT, instance, previous, stop_policy, since))
    patch = merge(entry.uid, entry.version, {keys.QUEUE_HOLD: record.decode()})
    operation = Operation.HOLD if stop_policy == HOLD else Operation.EVICT
    return Action(operation, patch | {"spec": {"stopPolicy": stop_policy}})


def resume_queue(entry: Entry, queue: Queue, hold: QueueHold) -> Action:
    patch = merge(entry.uid, entry.version, {keys.QUEUE_HOLD: None})
    if queue.stop_policy == hold.set:  # otherwise a person has chosen since
        patch["spec"] = {"stopPolicy": hold.previous}
    return Action(Operation.UNHOLD, patch, protective=True)


def release_finalizer(entry: Entry, finalizer: str) -> Action:
    path = f"/metadata/finalizers/{entry.traits.finalizers.index(finalizer)}"
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": entry.uid},
        {"op": "test", "path": "/metadata/resourceVersion", "value": entry.version},
        {"op": "test", "path": path, "value": finalizer},
        {"op": "remove", "path": path},
    ]
    return Action(Operation.RELEASE, patch)


def merge(uid: str, version: str, annotations: Mapping[str, str | None]) -> dict[str, Any]:
    conditions = {"uid": uid, "resourceVersion": version}
    return {"metadata": {**conditions, "annotations": dict(annotations)}}
