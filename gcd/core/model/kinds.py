"""The kinds that gcd treats specially, and the stage that each goes in."""

from gcd.core.model.catalog import Kind
from gcd.core.model.refs import Ref

POD = "Pod"
CONFIG_MAP = "ConfigMap"
SECRET = "Secret"
SERVICE_ACCOUNT = "ServiceAccount"
CLAIM = "PersistentVolumeClaim"
VOLUME = "PersistentVolume"
ATTACHMENT = "VolumeAttachment.storage.k8s.io"
STORAGE = (VOLUME, CLAIM, ATTACHMENT)  # what can point at a disk
STORAGE_CLASS = "StorageClass.storage.k8s.io"
ATTRIBUTES_CLASS = "VolumeAttributesClass.storage.k8s.io"
CSI_DRIVER = "CSIDriver.storage.k8s.io"
SERVICE = "Service"
ENDPOINTS = "Endpoints"
ENDPOINT_SLICE = "EndpointSlice.discovery.k8s.io"
NODE = "Node"
NAMESPACE = "Namespace"
CRD = "CustomResourceDefinition.apiextensions.k8s.io"
API_SERVICE = "APIService.apiregistration.k8s.io"
LEASE = "Lease.coordination.k8s.io"
EVENTS = frozenset({"Event", "Event.events.k8s.io"})
TRUST_BUNDLE = "ClusterTrustBundle.certificates.k8s.io"
DEVICE_CLAIM = "ResourceClaim.resource.k8s.io"
DEVICE_CLAIM_TEMPLATE = "ResourceClaimTemplate.resource.k8s.io"
DEVICE_CLASS = "DeviceClass.resource.k8s.io"
ADMISSION_GROUP = "admissionregistration.k8s.io"
WEBHOOKS = tuple(f"{x}WebhookConfiguration.{ADMISSION_GROUP}" for x in ("Mutating", "Validating"))
GATEWAY_GROUP = "gateway.networking.k8s.io"
GATEWAY = f"Gateway.{GATEWAY_GROUP}"
INGRESS = "Ingress.networking.k8s.io"
REFERENCE_GRANT = f"ReferenceGrant.{GATEWAY_GROUP}"

DEPLOYMENT = "Deployment.apps"
REPLICA_SET = "ReplicaSet.apps"
STATEFUL_SET = "StatefulSet.apps"
DAEMON_SET = "DaemonSet.apps"
CONTROLLER_REVISION = "ControllerRevision.apps"
JOB = "Job.batch"
CRON_JOB = "CronJob.batch"
WORKLOADS = frozenset(
    {POD, "ReplicationController", DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB, CRON_JOB}
)

RBAC_GROUP = "rbac.authorization.k8s.io"
ROLE = f"Role.{RBAC_GROUP}"
CLUSTER_ROLE = f"ClusterRole.{RBAC_GROUP}"
ROLE_BINDING = f"RoleBinding.{RBAC_GROUP}"
CLUSTER_ROLE_BINDING = f"ClusterRoleBinding.{RBAC_GROUP}"
BINDINGS = (ROLE_BINDING, CLUSTER_ROLE_BINDING)

KUEUE_GROUP = "kueue.x-k8s.io"
WORKLOAD = f"Workload.{KUEUE_GROUP}"
LOCAL_QUEUE = f"LocalQueue.{KUEUE_GROUP}"
CLUSTER_QUEUE = f"ClusterQueue.{KUEUE_GROUP}"
COHORT = f"Cohort.{KUEUE_GROUP}"
FLAVOR = f"ResourceFlavor.{KUEUE_GROUP}"
ADMISSION_CHECK = f"AdmissionCheck.{KUEUE_GROUP}"
TOPOLOGY = f"Topology.{KUEUE_GROUP}"
PRIORITY_CLASS = f"WorkloadPriorityClass.{KUEUE_GROUP}"
QUEUES = (LOCAL_QUEUE, CLUSTER_QUEUE)

SYSTEM_NAMESPACES = frozenset({"kube-system", "kube-public", "kube-node-lease"})

# These hold data or other objects, so "*" leaves them out.
_NAMED_ONLY = EVENTS | {NAMESPACE, CRD, NODE, CLAIM, VOLUME, ATTACHMENT}
_NAMED_ONLY |= {"Project.project.openshift.io"}  # a Namespace by another name
_SNAPSHOT_GROUPS = ("snapshot.storage.k8s.io", "groupsnapshot.storage.k8s.io")

FIRST_STAGE = 1
WORKLOAD_STAGE = 3
_STAGES = {
    **{
        f"{sort}{name}.{ADMISSION_GROUP}": FIRST_STAGE
        for sort in ("Mutating", "Validating")
        for name in ("WebhookConfiguration", "AdmissionPolicyBinding")
    },
    **dict.fromkeys((*WORKLOADS, API_SERVICE), WORKLOAD_STAGE),
    **dict.fromkeys((SECRET, SERVICE_ACCOUNT, VOLUME), 5),
    **dict.fromkeys((ROLE, CLUSTER_ROLE, ROLE_BINDING, CLUSTER_ROLE_BINDING), 5),
    **dict.fromkeys((CRD, NAMESPACE), 6),
}


def default_stage(kind: Kind) -> int:
    return _STAGES.get(kind.id, 4 if kind.built_in or kind.group == KUEUE_GROUP else 2)


def runs_nothing(kind: Kind) -> bool:
    return kind.built_in and default_stage(kind) > WORKLOAD_STAGE


def in_wildcard(kind: Kind) -> bool:
    named_only = kind.id in _NAMED_ONLY or kind.group in _SNAPSHOT_GROUPS
    return not named_only and kind.allows("list", "watch", "delete")


def may_own_pods(kind: Kind) -> bool:
    if not kind.namespaced or kind.id == POD or kind.group == KUEUE_GROUP:
        return False
    return kind.id in WORKLOADS or not kind.built_in


def crd_of(kind: Kind) -> Ref:
    return Ref(CRD, "", kind.resource)
