"""The kinds that gcd knows without a cluster: built-in, Kueue's, and those that presets name."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

KUEUE_GROUP = "kueue.x-k8s.io"


class KnownKind(NamedTuple):
    group: str
    name: str
    plural: str
    namespaced: bool
    short_names: tuple[str, ...]
    built_in: bool

    @property
    def singular(self) -> str:
        return self.name.lower()

    @property
    def id(self) -> str:
        return f"{self.name}.{self.group}" if self.group else self.name

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.singular, self.plural, *self.short_names)


# For each group, its namespaced kinds and its cluster-scoped ones, as Kind:short:short.
_BUILT_IN = {
    "": (
        "ConfigMap:cm Endpoints:ep Event:ev LimitRange:limits PersistentVolumeClaim:pvc Pod:po "
        "PodTemplate ReplicationController:rc ResourceQuota:quota Secret Service:svc "
        "ServiceAccount:sa",
        "Namespace:ns Node:no PersistentVolume:pv",
    ),
    "admissionregistration.k8s.io": (
        "",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    "apiextensions.k8s.io": ("", "CustomResourceDefinition:crd:crds"),
    "apiregistration.k8s.io": ("", "APIService"),
    "apps": (
        "ControllerRevision DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts",
        "",
    ),
    "autoscaling": ("HorizontalPodAutoscaler:hpa", ""),
    "batch": ("CronJob:cj Job", ""),
    "certificates.k8s.io": ("", "CertificateSigningRequest:csr ClusterTrustBundle"),
    "coordination.k8s.io": ("Lease LeaseCandidate", ""),
    "discovery.k8s.io": ("EndpointSlice", ""),
    "events.k8s.io": ("Event:ev", ""),
    "flowcontrol.apiserver.k8s.io": ("", "FlowSchema PriorityLevelConfiguration"),
    "networking.k8s.io": (
        "Ingress:ing NetworkPolicy:netpol",
        "IngressClass IPAddress:ip ServiceCIDR",
    ),
    "node.k8s.io": ("", "RuntimeClass"),
    "policy": ("PodDisruptionBudget:pdb", ""),
    "rbac.authorization.k8s.io": ("Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    "resource.k8s.io": ("ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"),
    # Its Workload is left out, as offline that name must go on meaning Kueue's.
    "scheduling.k8s.io": ("CompositePodGroup PodGroup", "PriorityClass:pc"),
    "storage.k8s.io": (
        "CSIStorageCapacity",
        "CSIDriver CSINode StorageClass:sc VolumeAttachment VolumeAttributesClass:vac",
    ),
}
_CUSTOM = {
    KUEUE_GROUP: (
        "LocalQueue:queue:queues:lq Workload:wl:kwl",
        "AdmissionCheck ClusterQueue:cq Cohort MultiKueueCluster MultiKueueConfig "
        "ProvisioningRequestConfig ResourceFlavor:flavor:flavors:rf Topology WorkloadPriorityClass",
    ),
    "actions.github.com": (
        "AutoscalingListener AutoscalingRunnerSet EphemeralRunner EphemeralRunnerSet",
        "",
    ),
    "argoproj.io": ("Application:app:apps Workflow:wf", ""),
    "cert-manager.io": ("Certificate:cert:certs Issuer", ""),
    "gateway.networking.k8s.io": (
        "BackendTLSPolicy Gateway:gtw GRPCRoute HTTPRoute ListenerSet ReferenceGrant:refgrant "
        "TCPRoute TLSRoute UDPRoute",
        "GatewayClass:gc",
    ),
    "helm.toolkit.fluxcd.io": ("HelmRelease:hr", ""),
    "kaiwo.silogen.ai": ("", "KaiwoQueueConfig"),
    "kustomize.toolkit.fluxcd.io": ("Kustomization:ks", ""),
    "operators.coreos.com": ("ClusterServiceVersion:csv:csvs OperatorGroup:og", ""),
    "tekton.dev": ("PipelineRun:pr:prs TaskRun:tr:trs", ""),
}


def _plural(name: str) -> str:
    word = name.lower()
    if word.endswith("ss"):
        return f"{word}es"
    return f"{word[:-1]}ies" if re.search("[^a]y$", word) else f"{word.removesuffix('s')}s"


KNOWN_KINDS = tuple(
    KnownKind(group, name, _plural(name), namespaced, tuple(short_names), group in _BUILT_IN)
    for group, scopes in (_BUILT_IN | _CUSTOM).items()
    for namespaced, words in zip((True, False), scopes, strict=True)
    for name, *short_names in (word.split(":") for word in words.split())
)


def _split(spelling: str) -> tuple[str, str | None]:
    """The word and the group, without the version of Kind.v1.group."""
    word, dot, group = spelling.lower().partition(".")
    return word, re.sub(r"^v\d+((alpha|beta)\d+)?(\.|$)", "", group) if dot else None


def known_kind(spelling: str) -> KnownKind | None:
    """Resolve any spelling that kubectl takes. Without a group, the core kind wins."""
    word, group = _split(spelling)
    matches = (k for k in KNOWN_KINDS if word in k.spellings and group in (None, k.group))
    return next(matches, None)


def near_miss(spelling: str) -> str | None:
    """The built-in or Kueue kind that this is a slip for. Anything else may be a CRD."""
    word, group = _split(spelling)
    if known_kind(spelling) or group not in (None, KUEUE_GROUP, *_BUILT_IN):
        return None
    candidates = [kind for kind in KNOWN_KINDS if kind.built_in or kind.group == KUEUE_GROUP]
    score, kind = max(
        (_likeness(word, form), kind)
        for kind in candidates
        for form in (kind.singular, kind.plural)
    )
    # Kubernetes may add a kind to one group that another group already has.
    if score < 0.85 or (group and kind.group == KUEUE_GROUP != group):
        return None
    return kind.name if group is None else kind.id


def _likeness(word: str, known: str) -> float:
    if abs(len(word) - len(known)) > 2:
        return 0.0
    if sorted(word) == sorted(known) and sum(a != b for a, b in zip(word, known, strict=True)) == 2:
        return 0.9  # two letters swapped, which counts for too much in a short word
    return SequenceMatcher(None, word, known).ratio()
