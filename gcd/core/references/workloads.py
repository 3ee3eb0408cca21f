"""What Pods, their templates, their autoscalers and their device claims refer to."""

from collections.abc import Iterator
from typing import Any

from gcd.core.model import kinds
from gcd.core.model.objects import Body, dig, has_condition, kind_id
from gcd.core.model.refs import Ref
from gcd.core.references.needs import ANY_NAME, ANY_NAMESPACE, Need, Relation, Target
from gcd.core.references.rows import (
    CLUSTER,
    OWN,
    Field,
    Place,
    Row,
    default_if,
    named,
    need,
    selecting,
    text,
    typed,
)
from gcd.core.references.storage import CLAIM_TEMPLATE, PLUGINS_WITH_SECRETS

POD_SPECS = {
    kinds.POD: "spec",
    "PodTemplate": "template.spec",
    "ReplicationController": "spec.template.spec",
    kinds.DEPLOYMENT: "spec.template.spec",
    kinds.REPLICA_SET: "spec.template.spec",
    kinds.STATEFUL_SET: "spec.template.spec",
    kinds.DAEMON_SET: "spec.template.spec",
    kinds.JOB: "spec.template.spec",
    kinds.CRON_JOB: "spec.jobTemplate.spec.template.spec",
    kinds.CONTROLLER_REVISION: "data.spec.template.spec",
}
CONTAINERS = ("containers[]", "initContainers[]", "ephemeralContainers[]")

_PRIORITY_CLASS = "PriorityClass.scheduling.k8s.io"
_POD_GROUP = "PodGroup.scheduling.k8s.io"
_COMPOSITE_GROUP = "CompositePodGroup.scheduling.k8s.io"
_GMSA = "securityContext.windowsOptions.gmsaCredentialSpecName"


def is_running(body: Body) -> bool:
    """False for a Pod or a Job that has finished, which needs only its claims."""
    if body.get("kind") == kinds.POD:
        return dig(body, "status", "phase") not in ("Succeeded", "Failed")
    finished = has_condition(body, "Complete") or has_condition(body, "Failed")
    return not (finished and body.get("kind") == "Job")


def maker_of(ref: Ref) -> Ref | None:
    """The Deployment or CronJob that a ReplicaSet's or Job's name points to."""
    maker = {kinds.REPLICA_SET: kinds.DEPLOYMENT, kinds.JOB: kinds.CRON_JOB}.get(ref.kind)
    return Ref(maker, ref.namespace, ref.name.rpartition("-")[0]) if maker else None


def _in_containers(*paths: str) -> list[str]:
    return [f"{containers}.{path}" for containers in CONTAINERS for path in paths]


def _account(spec: Any, place: Place) -> Iterator[Need]:
    name = text(spec, "serviceAccountName") or text(spec, "serviceAccount") or "default"
    own = place.user.namespace
    # The last two are what a binding to a group of accounts looks for.
    for namespace, account in ((own, name), (own, ANY_NAME), (ANY_NAMESPACE, ANY_NAME)):
        yield Need(Target(kinds.SERVICE_ACCOUNT, namespace, account), ".serviceAccountName")


def _trust_bundle(source: Any, place: Place) -> Iterator[Need]:
    yield from need(place, kinds.TRUST_BUNDLE, "", text(source, "name"))
    # The signer is left out of the match, which can only keep more.
    if (selector := dig(source, "labelSelector")) is not None:
        yield selecting(kinds.TRUST_BUNDLE, selector, place)


def _ephemeral_claim(_: Any, place: Place) -> Iterator[Need]:
    name = f"{place.user.name}-{text(place.holder, 'name')}"
    target = Target(kinds.CLAIM, place.user.namespace, name, Relation.EPHEMERAL)
    yield Need(target, place.field, text(place.body, "metadata", "uid"))


def _ancestors(owner: Any, place: Place) -> Iterator[Need]:
    kind = kind_id(text(owner, "apiVersion"), text(owner, "kind"))
    parent = Ref(kind, place.user.namespace, text(owner, "name"))
    # The ReplicaSet or Job between may be gone by the time that this matters.
    for ancestor in filter(None, (parent, maker_of(parent))):
        yield Need(Target.of(ancestor, Relation.RUNS_FOR), place.field)


def _ordinals(template: Any, place: Place) -> Iterator[Need]:
    stem = f"{text(template, 'metadata', 'name')}-{place.user.name}"
    target = Target(kinds.CLAIM, place.user.namespace, stem, Relation.ORDINALS)
    replicas = dig(place.body, "spec", "replicas")
    first = dig(place.body, "spec", "ordinals", "start") or 0
    # A set at zero is paused, not smaller, so it has no claim to spare.
    sized = isinstance(replicas, int) and isinstance(first, int) and replicas > 0
    yield Need(target, place.field, first + replicas if sized else None)


def _reserved_for(consumer: Any, place: Place) -> Iterator[Need]:
    if (text(consumer, "apiGroup"), text(consumer, "resource")) == ("", "pods"):
        pod = Ref(kinds.POD, place.user.namespace, text(consumer, "name"))
        detail = pod, text(consumer, "uid")
        yield Need(Target.of(place.user, Relation.RESERVED), place.field, detail)
    else:
        yield Need(Target.of(place.user, Relation.DEFAULT), place.field)


_DEVICE_CLAIMS = [
    *named(kinds.DEVICE_CLAIM, OWN, "resourceClaims[].resourceClaimName"),
    *named(kinds.DEVICE_CLAIM_TEMPLATE, OWN, "resourceClaims[].resourceClaimTemplateName"),
]
_GROUP = [
    *named(_PRIORITY_CLASS, CLUSTER, "spec.priorityClassName"),
    *named(_COMPOSITE_GROUP, OWN, "spec.parentCompositePodGroupName"),
    *named("Workload.scheduling.k8s.io", OWN, "spec.workloadRef.workloadName"),
]
_RUNNING_POD = [
    *named(
        kinds.SECRET,
        OWN,
        "imagePullSecrets[].name",
        "volumes[].secret.secretName",
        "volumes[].azureFile.secretName",
        "volumes[].csi.nodePublishSecretRef.name",
        "volumes[].projected.sources[].secret.name",
        *(f"volumes[].{plugin}.secretRef.name" for plugin in PLUGINS_WITH_SECRETS),
        *_in_containers("env[].valueFrom.secretKeyRef.name", "envFrom[].secretRef.name"),
    ),
    *named(
        kinds.CONFIG_MAP,
        OWN,
        "volumes[].configMap.name",
        "volumes[].projected.sources[].configMap.name",
        *_in_containers("env[].valueFrom.configMapKeyRef.name", "envFrom[].configMapRef.name"),
    ),
    *(each.under("volumes[].ephemeral.volumeClaimTemplate") for each in CLAIM_TEMPLATE),
    *_DEVICE_CLAIMS,
    *named(_POD_GROUP, OWN, "schedulingGroup.podGroupName"),
    *named(kinds.ENDPOINTS, OWN, "volumes[].glusterfs.endpoints"),
    *named(kinds.SERVICE, OWN, "subdomain"),
    *named(_PRIORITY_CLASS, CLUSTER, "priorityClassName"),
    *named("RuntimeClass.node.k8s.io", CLUSTER, "runtimeClassName"),
    *named(kinds.CSI_DRIVER, CLUSTER, "volumes[].csi.driver"),
    *named("GMSACredentialSpec.windows.k8s.io", CLUSTER, _GMSA, *_in_containers(_GMSA)),
    Field("volumes[].projected.sources[].clusterTrustBundle", (kinds.TRUST_BUNDLE,), _trust_bundle),
]
_CLAIMS = named(kinds.CLAIM, OWN, "volumes[].persistentVolumeClaim.claimName")
_NODE = named(kinds.NODE, CLUSTER, "nodeName")
_DEVICE_CLASSES = named(
    kinds.DEVICE_CLASS,
    CLUSTER,
    "spec.devices.requests[].deviceClassName",
    "spec.devices.requests[].exactly.deviceClassName",
    "spec.devices.requests[].firstAvailable[].deviceClassName",
)


def _pod_spec_rows(user: str, spec: str) -> list[Row]:
    """A row is a bundle, so what differs between the Pods of one template has its own."""
    shared = [each.under("") for each in _RUNNING_POD]
    account = Field("", (kinds.SERVICE_ACCOUNT,), _account)
    return [
        Row(user, *shared, account, under=spec, when=is_running),
        Row(user, *(each.under("") for each in _CLAIMS), under=spec),
        Row(user, *(each.under("") for each in _NODE), under=spec, when=is_running),
    ]


ROWS = (
    *(row for user, spec in POD_SPECS.items() for row in _pod_spec_rows(user, spec)),
    Row(kinds.POD, Field("metadata.ownerReferences[]", (), _ancestors)),
    Row(
        kinds.POD,
        Field("spec.volumes[].ephemeral", (kinds.CLAIM,), _ephemeral_claim),
        *named(
            kinds.DEVICE_CLAIM,
            OWN,
            "status.resourceClaimStatuses[].resourceClaimName",
            "status.extendedResourceClaimStatus.resourceClaimName",
            "status.nodeAllocatableResourceClaimStatuses[].resourceClaimName",
        ),
    ),
    Row(
        kinds.STATEFUL_SET,
        *named(kinds.SERVICE, OWN, "spec.serviceName"),
        Field("spec.volumeClaimTemplates[]", (kinds.CLAIM,), _ordinals),
        *(each.under("spec.volumeClaimTemplates[]") for each in CLAIM_TEMPLATE),
    ),
    Row(
        "HorizontalPodAutoscaler.autoscaling",
        *typed("spec.scaleTargetRef", "spec.metrics[].object.describedObject"),
    ),
    Row(kinds.DEVICE_CLAIM, *_DEVICE_CLASSES, Field("status.reservedFor[]", (), _reserved_for)),
    Row(kinds.DEVICE_CLAIM_TEMPLATE, *(each.under("spec") for each in _DEVICE_CLASSES)),
    Row(kinds.DEVICE_CLASS, default_if("spec.extendedResourceName", bool)),
    Row(
        "ResourceSlice.resource.k8s.io",
        *named(kinds.NODE, CLUSTER, "spec.nodeName", "spec.devices[].nodeName"),
        *named(kinds.NODE, CLUSTER, "spec.devices[].basic.nodeName"),
    ),
    Row(_PRIORITY_CLASS, default_if("globalDefault", bool)),
    Row(
        _POD_GROUP,
        *_GROUP,
        *(each.under("spec") for each in _DEVICE_CLAIMS),
        *named(kinds.DEVICE_CLAIM, OWN, "status.resourceClaimStatuses[].resourceClaimName"),
    ),
    Row(_COMPOSITE_GROUP, *_GROUP),
    *(
        Row(user, *(each.under(f"{spec}.scheduling") for each in _DEVICE_CLAIMS), when=is_running)
        for user, spec in ((kinds.JOB, "spec"), (kinds.CRON_JOB, "spec.jobTemplate.spec"))
    ),
)
