"""What a `csi` policy reads of a volume: whether its driver would take it, and since when."""

from typing import Any, NamedTuple

from gcd.core.model import keys
from gcd.core.model.objects import Object, dig, parse_time
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Finding
from gcd.core.references.rows import items, text
from gcd.policy.volumes import Volumes

_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


class Retained(NamedTuple):
    since: float
    fault: Finding | None


def retained(volume: Object, settings: Volumes) -> Retained | None:
    """None unless it is a named driver's, Released, and has Retain by somebody's own choice."""
    spec, annotations = dig(volume.body, "spec"), volume.metadata.annotations or {}
    driver = text(spec, "csi", "driver")
    # A provisioner never acts on a Failed volume. With no claim's UID, it is about to be Available.
    released = text(volume.body, "status", "phase") == "Released" and text(spec, "claimRef", "uid")
    if driver not in (settings.drivers or ()) or not released or keys.DATA_HOLD in annotations:
        return None
    if text(spec, "persistentVolumeReclaimPolicy") != "Retain":
        return None
    since, fault = _since(volume), None
    if annotations.get(_PROVISIONED_BY) != driver:
        # The provisioner would delete a static volume's storage too.
        fault = Finding(Reason.NOT_PROVISIONED, f"{_PROVISIONED_BY} does not name {driver}")
    elif "retained" not in settings.collect:
        fault = Finding(Reason.CLASS_NOT_COLLECTED, "it is released; retained is not under collect")
    elif not since:
        fault = Finding(Reason.MALFORMED_EXPIRY, "it is released, but its status doesn't say when")
    return Retained(since, fault)


def _since(volume: Object) -> float:
    """Its release; or later, if somebody may have given it Retain since then, to save it."""
    writes = items(volume.managed_fields)
    status_at = _latest([each for each in writes if text(each, "subresource") == "status"])
    released_at = parse_time(text(volume.body, "status", "lastPhaseTransitionTime")) or status_at
    policy = ("fieldsV1", "f:spec", "f:persistentVolumeReclaimPolicy")
    # A manager has one time for all its fields, so gcd's own stamps would move it on for ever.
    others = [each for each in writes if text(each, "manager") != "gcd"]
    retained_at = _latest([each for each in others if dig(each, *policy) is not None])
    return max(released_at, retained_at) if released_at and retained_at > status_at else released_at


def _latest(writes: list[Any]) -> float:
    return max((parse_time(text(each, "time")) or 0.0 for each in writes), default=0.0)
