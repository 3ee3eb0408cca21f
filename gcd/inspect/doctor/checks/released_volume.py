"""PersistentVolumes whose claim is gone, and whose disk is still paid for."""

import re
from typing import Any

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Object, dig
from gcd.core.model.refs import Ref
from gcd.core.references.rows import items, text
from gcd.inspect.doctor.checks.data_hold import is_held
from gcd.inspect.doctor.examination import Examination, age
from gcd.policy.duration import format_duration

_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_PROVIDERS = {
    "ebs.csi.aws.com": "ebs",
    "ebs.csi.eks.amazonaws.com": "ebs",
    "pd.csi.storage.gke.io": "gce",
    "disk.csi.azure.com": "azure",
}
# Each in-tree source: its provider, and the field that names its disk.
_IN_TREE = {
    "awsElasticBlockStore": ("ebs", "volumeID"),
    "gcePersistentDisk": ("gce", "pdName"),
    "azureDisk": ("azure", "diskURI"),
}
_PROJECT = re.compile(r"projects/([-a-z0-9.:]+)/")
_GROUP = re.compile(r"/subscriptions/([-0-9a-f]{36})/resourceGroups/([-\w.()]+)/", re.IGNORECASE)


async def run(exam: Examination) -> None:
    for kind, volume in await exam.bodies("PersistentVolume"):
        phase = dig(volume.body, "status", "phase")
        claimed = dig(volume.body, "spec", "claimRef", "uid")
        if phase in ("Released", "Failed") and claimed and not is_held(volume):
            _examine(exam, kind, volume, await exam.now())


def _examine(exam: Examination, kind: Kind, volume: Object, now: float) -> None:
    meta, spec, status = volume.metadata, dig(volume.body, "spec"), dig(volume.body, "status")
    phase, claim, reclaim = status["phase"], spec["claimRef"], spec["persistentVolumeReclaimPolicy"]
    waited, handed = age(status.get("lastPhaseTransitionTime"), now), _handed_back_for(volume, now)
    if handed is not None and waited is not None and handed > waited:
        handed = None  # gcd only put the policy back, while it was still bound
    due_for = waited if handed is None else handed
    early = due_for is not None and due_for < exam.options.stuck_after
    if reclaim != "Retain" and phase == "Released" and early:
        return  # its provisioner may be deleting it now
    provider, disk = _storage(spec)
    former = Ref("PersistentVolumeClaim", claim.get("namespace", ""), claim.get("name", ""))
    message = (
        f"It has been {phase}{'' if waited is None else f' for {format_duration(waited)}'}: "
        f"{former} is gone, and its {dig(spec, 'capacity', 'storage')} disk"
        f"{f' {disk}' if disk else ''} remains."
    )
    if reclaim == "Retain":
        message += (
            " Under Retain nothing deletes it. If the data is wanted, the fix lets a new "
            f"claim of that name bind it; if not, {_way_out(volume, provider, disk)}."
        )
        fix = exam.shell.remove(kind, meta, "/spec/claimRef/uid", "", claim["uid"])
        exam.report("info", "retained", kind, meta, message, fix)
        return
    provisioner = dig(spec, "csi", "driver") or "its provisioner"
    why = f" ({status['message']})" if status.get("message") else ""
    if handed is None:
        message += f" Under {reclaim}, {provisioner} should have removed it{why};"
    else:
        message += (
            f" gcd handed it back to {provisioner} {format_duration(handed)} ago, which has not "
            f"taken it{why}. Its provisioner is not running, is failing, or ran on a node that is "
            "gone;"
        )
    message += " the fix shows its Events. Deleting the PersistentVolume would only hide the disk."
    reason = "not-reclaimed" if handed is None else "not-taken"
    exam.report("warning", reason, kind, meta, message, exam.shell.on("describe", kind, meta))


def _handed_back_for(volume: Object, now: float) -> float | None:
    """How long ago gcd wrote the volume's reclaim policy, if it was the last to."""
    field = ("fieldsV1", "f:spec", "f:persistentVolumeReclaimPolicy")
    for write in items(volume.managed_fields):
        if text(write, "manager") == "gcd" and dig(write, *field) is not None:
            return age(text(write, "time"), now)
    return None


def _storage(spec: Any) -> tuple[str, str]:
    """The cloud provider that knows a volume's disk, if any, and that disk."""
    for source, (provider, field) in _IN_TREE.items():
        if disk := text(spec, source, field):
            return provider, disk
    return _PROVIDERS.get(text(spec, "csi", "driver"), ""), text(spec, "csi", "volumeHandle")


def _way_out(volume: Object, provider: str, disk: str) -> str:
    """The policy that would collect a retained volume."""
    driver, place = text(volume.body, "spec", "csi", "driver"), ""
    if provider == "gce":
        place = f"project: {found[1] if (found := _PROJECT.match(disk)) else 'PROJECT'}, "
    elif provider == "azure":
        where = found.groups() if (found := _GROUP.match(disk)) else ("SUBSCRIPTION", "GROUP")
        place = "subscription: {}, resourceGroups: [{}], ".format(*where)
    elif not provider:
        made = driver and (volume.metadata.annotations or {}).get(_PROVISIONED_BY) == driver
        if not made or dig(volume.body, "status", "phase") != "Released":
            return "delete its storage yourself and then the volume, as no policy takes it"
        provider, place = "csi", f"drivers: [{driver}], "
    effect = "has its driver delete it for good" if provider == "csi" else "collects it"
    section = f"{{provider: {provider}, {place}collect: {{retained: 30d}}}}"
    return f"a policy with `volumes: {section}` {effect}"
