"""Objects that were deleted but haven't gone, and who should let them go."""

from contextlib import suppress

from gcd.core.model.catalog import Kind
from gcd.core.model.kinds import CLUSTER_QUEUE, KUEUE_GROUP
from gcd.core.model.objects import Meta, dig
from gcd.core.model.text import plural
from gcd.inspect.doctor.checks.queue_cascade import holding_quota
from gcd.inspect.doctor.examination import Examination, age, for_each
from gcd.policy.duration import format_duration
from gcd.policy.schema import PROTECTED_FINALIZERS
from gcd.ports.cluster import ClusterError

# By prefix. None of these is ever offered for removal.
REMOVERS = {
    f"{KUEUE_GROUP}/": "Kueue, once no Workload or queue uses the object",
    "kubernetes.io/pvc-protection": "kube-controller-manager, once no Pod uses the claim",
    "kubernetes.io/pv-protection": "kube-controller-manager, once no claim is bound to the volume",
    "kubernetes.io/pv-controller": "kube-controller-manager, once the disk is deleted",
    "foregroundDeletion": "the built-in collector, once the object's dependents are gone",
    "orphan": "the built-in collector, once it has released the object's dependents",
    "customresourcecleanup.apiextensions.k8s.io": "the API server, once every instance is gone",
    "service.kubernetes.io/": "the cloud's controller, once the load balancer is deleted",
    "batch.kubernetes.io/": "kube-controller-manager's Job controller",
    "external-provisioner.volume.kubernetes.io/": "the CSI provisioner, once the disk is deleted",
    "external-attacher/": "the CSI attacher, once the disk is detached",
    "snapshot.storage.kubernetes.io/": "the CSI snapshot controller",
}
_NAMESPACE_FAILURES = ("NamespaceDeletionDiscoveryFailure", "NamespaceDeletionContentFailure")


async def run(exam: Examination) -> None:
    exam.note_scan_gaps()
    busy = await _busy_queues(exam)
    now, stuck = await exam.now(), []
    for kind, meta in exam.scan:
        # A Pod's timestamp is the end of its grace period, so it can lie ahead.
        waited = age(meta.deletion_timestamp, now) if meta.deletion_timestamp else None
        if meta.uid in busy:
            _report_queue(exam, kind, meta, busy[meta.uid])
        elif waited is not None and waited >= exam.options.stuck_after:
            stuck.append((kind, meta, f"It has been Terminating for {format_duration(waited)}"))
    removers = await find_removers(exam, [(kind, meta) for kind, meta, _ in stuck])
    for kind, meta, opening in stuck:
        if kind.id != "Namespace":
            _report_object(exam, kind, meta, opening, removers)
    namespaces = [each for each in stuck if each[0].id == "Namespace"]
    await for_each(namespaces, lambda each: _report_namespace(exam, *each, removers))


async def _busy_queues(exam: Examination) -> dict[str, int]:
    if not any(meta.deletion_timestamp for meta in exam.scan.of(CLUSTER_QUEUE)):
        return {}
    return {
        queue.metadata.uid: workloads
        for _, queue in await exam.bodies(CLUSTER_QUEUE)
        if queue.metadata.deletion_timestamp and (workloads := holding_quota(queue.body))
    }


def _report_queue(exam: Examination, kind: Kind, meta: Meta, workloads: int) -> None:
    """This lasts as long as the jobs do, so it is reported from its first second."""
    gone = [str(owner.ref) for owner in exam.owners.of(meta) if owner.state == "gone"]
    cause = f" The deletion cascaded from its owner {gone[0]}." if gone else ""
    message = (
        f"It is Terminating with {plural(workloads, 'Workload')} holding quota, and creating its "
        f"replacement fails with 409.{cause} Kueue removes the finalizer "
        f"{KUEUE_GROUP}/resource-in-use once they finish. The fix lists them; "
        "stopPolicy HoldAndDrain would evict them."
    )
    fix = exam.shell.kubectl("get", f"workloads.{KUEUE_GROUP}", "--all-namespaces")
    exam.report("error", "busy-queue", kind, meta, message, fix)


def _known_remover(finalizer: str) -> str | None:
    for table in (REMOVERS, dict.fromkeys(PROTECTED_FINALIZERS, "Kubernetes itself")):
        for name, remover in table.items():
            if finalizer == name or (name.endswith("/") and finalizer.startswith(name)):
                return remover
    return None


async def find_removers(exam: Examination, stuck: list[tuple[Kind, Meta]]) -> dict[str, str]:
    """Whoever added a finalizer should remove it. One object is asked for each finalizer."""
    examples = {name: (kind, meta) for kind, meta in stuck for name in meta.finalizers or ()}
    removers: dict[str, str] = {}

    async def find(finalizer: str) -> None:
        if known := _known_remover(finalizer):
            removers[finalizer] = known
            return
        removers[finalizer] = f"the controller of {finalizer.partition('/')[0]}"
        with suppress(ClusterError):
            for entry in await exam.reader.managed_fields(*examples[finalizer]):
                if f'v:"{finalizer}"' in (
                    dig(entry, "fieldsV1", "f:metadata", "f:finalizers") or ()
                ):
                    removers[finalizer] += f" (added by {entry.get('manager')})"
                    return

    await for_each(examples, find)
    return removers


def _report_object(
    exam: Examination, kind: Kind, meta: Meta, opening: str, removers: dict[str, str]
) -> None:
    fix = exam.shell.on("describe", kind, meta)
    if not meta.finalizers:
        who = "its node's kubelet" if kind.id == "Pod" else "its API server"
        message = f"{opening}, with no finalizer: {who} has not confirmed that it stopped."
        exam.report("warning", "not-confirmed", kind, meta, message, fix)
        return
    message = f"{opening}." + "".join(
        f" The finalizer {name} should be removed by {removers[name]}." for name in meta.finalizers
    )
    if unknown := [name for name in meta.finalizers if not _known_remover(name)]:
        message += (
            f" Get that controller running. Only if it is gone for good, use the fix: it saves "
            f"the object to a file and removes {unknown[0]}, whose clean-up then never happens."
        )
        path = f"/metadata/finalizers/{meta.finalizers.index(unknown[0])}"
        removal = exam.shell.remove(kind, meta, path, "", unknown[0])
        fix = exam.shell.after_backup(kind, meta, removal)
    exam.report("warning", "finalizer", kind, meta, message, fix)


async def _report_namespace(
    exam: Examination, kind: Kind, meta: Meta, opening: str, removers: dict[str, str]
) -> None:
    body = None
    try:
        found = await exam.reader.get(kind, "", meta.name, full=True)
        if found is None:
            return
        body = found.body
    except ClusterError as error:
        exam.could_not("get Namespaces", error, kind.id)
    if body and not dig(body, "spec", "finalizers"):
        _report_object(exam, kind, meta, opening, removers)  # emptied, and held like any object
        return
    conditions = [c for c in dig(body, "status", "conditions") or () if c["status"] == "True"]
    message = (
        f"{opening}. kube-controller-manager removes the finalizer kubernetes once it is empty; "
        "forcing that would leave its contents in etcd."
    )
    message += "".join(f" {str(c.get('message', c['type'])).rstrip('.')}." for c in conditions)
    if any(condition["type"] in _NAMESPACE_FAILURES for condition in conditions):
        fix = exam.shell.gcd("doctor")  # the cause is outside: an APIService, a CRD or a webhook
        fix = f"{exam.shell.kubectl('get', 'apiservices')} | grep -v ' True '; {fix}"
    else:
        fix = exam.shell.gcd("doctor", f"--namespace={meta.name}", "--stuck-after=0")
    exam.report("warning", "namespace-not-empty", kind, meta, message, fix)
