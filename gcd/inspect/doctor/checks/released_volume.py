"""PersistentVolumes whose claim is gone, and whose disk is still paid for."""

from gcd.core.model.objects import dig
from gcd.core.model.refs import Ref
from gcd.inspect.doctor.checks.data_hold import is_held
from gcd.inspect.doctor.examination import Examination, age
from gcd.policy.duration import format_duration


async def run(exam: Examination) -> None:
    for kind, volume in await exam.bodies("PersistentVolume"):
        meta, spec, status = volume.metadata, dig(volume.body, "spec"), dig(volume.body, "status")
        phase = dig(status, "phase")
        claim = dig(spec, "claimRef") or {}
        if phase not in ("Released", "Failed") or not claim.get("uid") or is_held(volume):
            continue
        reclaim = dig(spec, "persistentVolumeReclaimPolicy")
        waited = age(dig(status, "lastPhaseTransitionTime"))
        early = waited is not None and waited < exam.options.stuck_after
        if reclaim != "Retain" and phase == "Released" and early:
            continue  # its provisioner may be deleting it now
        disk = dig(spec, "csi", "volumeHandle") or dig(spec, "awsElasticBlockStore", "volumeID")
        former = Ref("PersistentVolumeClaim", claim.get("namespace", ""), claim.get("name", ""))
        message = (
            f"It has been {phase}{'' if waited is None else f' for {format_duration(waited)}'}: "
            f"{former} is gone, and its {dig(spec, 'capacity', 'storage')} disk"
            f"{f' {disk}' if disk else ''} remains."
        )
        if reclaim == "Retain":
            message += (
                " Under Retain nothing deletes it. If the data is wanted, the fix lets a new "
                "claim of that name bind it; if not, a volumes policy collects EBS disks."
            )
            fix = exam.shell.remove(kind, meta, "/spec/claimRef/uid", "", claim["uid"])
            exam.report("info", "retained", kind, meta, message, fix)
        else:
            provisioner = dig(spec, "csi", "driver") or "its provisioner"
            why = f" ({status['message']})" if status.get("message") else ""
            message += (
                f" Under {reclaim}, {provisioner} should have removed it{why}; the fix shows its "
                "Events. Deleting the PersistentVolume would only hide the disk."
            )
            fix = exam.shell.on("describe", kind, meta)
            exam.report("warning", "not-reclaimed", kind, meta, message, fix)
