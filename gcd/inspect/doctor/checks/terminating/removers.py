"""Who should remove a finalizer."""

from contextlib import suppress

from gcd.core.model.catalog import Kind
from gcd.core.model.kinds import KUEUE_GROUP
from gcd.core.model.objects import Meta, dig
from gcd.inspect.doctor.examination import Examination, for_each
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


def known_remover(finalizer: str) -> str | None:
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
        if known := known_remover(finalizer):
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
