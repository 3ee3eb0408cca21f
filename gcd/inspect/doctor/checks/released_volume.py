"""PersistentVolumes whose claim is gone, and whose disk is still paid for."""

import re
from typing import Any

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Object, dig
from gcd.core.model.refs import Ref
from gcd.core.references.rows import items, text
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.checks.data_hold import is_held
from gcd.inspect.doctor.examination import Examination, age
from gcd.inspect.doctor.hand_back import HandBack, is_provisioned
from gcd.policy.duration import format_duration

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
    volumes, now = await exam.bodies("PersistentVolume"), await exam.now()
    hand_back = await HandBack.of(exam, [volume for _, volume in volumes], now)
    for kind, volume in volumes:
        phase = dig(volume.body, "status", "phase")
        claimed = dig(volume.body, "spec", "claimRef", "uid")
        if is_held(volume):
            continue
        if phase in ("Released", "Failed") and claimed:
            _examine(exam, kind, volume, hand_back, now)
        elif phase in ("Released", "Available") and not claimed and is_provisioned(volume):
            _examine_freed(exam, kind, volume, now)


def _examine_freed(exam: Examination, kind: Kind, volume: Object, now: float) -> None:
    """A driver makes a volume only for a claim, so somebody has cleared this one's claimRef."""
    waited = age(dig(volume.body, "status", "lastPhaseTransitionTime"), now)
    if waited is not None and waited < exam.options.stuck_after:
        return
    spec, meta = dig(volume.body, "spec"), volume.metadata
    message = (
        f"It was freed for a new claim, and none has bound it, so its "
        f"{dig(spec, 'capacity', 'storage')} disk {_storage(spec)[1]} remains. No policy takes a "
        f"volume that waits for a claim. Make a claim with volumeName: {meta.name}, or delete the "
        "disk yourself and then the volume."
    )
    exam.report("info", "unclaimed", kind, meta, message, fixes.describe(exam.shell, kind, meta))


def _examine(
    exam: Examination, kind: Kind, volume: Object, hand_back: HandBack, now: float
) -> None:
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
            " Under Retain nothing deletes it. If the data is wanted, remove spec.claimRef.uid, "
            f"and make that claim again. If not, {_way_out(volume, provider, disk)}."
        )
        if obstacle := hand_back.obstacle(volume):
            message += f" No fix deletes it, as {obstacle}."
            fix = fixes.describe(exam.shell, kind, meta)
        else:
            message += (
                " The fix does not wait: it sets the reclaim policy to Delete, and its driver then "
                "deletes the volume, the disk and the data, with no snapshot."
            )
            fix = hand_back.fix(kind, volume)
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
    message += (
        " get it working. The command shows the Events. Deleting the PersistentVolume would "
        "only hide the disk."
    )
    reason = "not-reclaimed" if handed is None else "not-taken"
    exam.report("warning", reason, kind, meta, message, fixes.describe(exam.shell, kind, meta))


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
        if not is_provisioned(volume) or dig(volume.body, "status", "phase") != "Released":
            return "delete its storage yourself and then the volume, as no policy takes it"
        provider, place = "csi", f"drivers: [{driver}], "
    effect = "has its driver delete it for good" if provider == "csi" else "collects it"
    section = f"{{provider: {provider}, {place}collect: {{retained: 30d}}}}"
    return f"a policy with `volumes: {section}` {effect}"
