"""Every field of kubernetes_asyncio's models that looks like a reference is read, or excused.

A field counts as read if changing its value changes what the table finds. When a new version of
the models fails this, add the field to gcd/core/references, or to EXCEPTIONS with the reason.
"""

import re
from collections import defaultdict
from itertools import pairwise

from kubernetes_asyncio.client import models

from gcd.core.model.refs import Ref
from gcd.core.references.table import BUILT_IN_ROWS
from tests.support.fields import at, overlay

LOOKS_LIKE_A_NAME = re.compile(
    r"name|namespace|.*(Name|Names|Namespace|Class|Ref|Account)"
    r"|driver|provisioner|attacher|endpoints|subdomain|service|secret|pool"
)
SELECTOR = "LabelSelector"
# Kinds that are never stored, or whose every field describes another object.
SKIPPED_KINDS = re.compile(r".*(List|Review|Discovery)|TokenRequest|Binding|Scale|Status|Event")

# Each is Model.field, in any version, and excuses all that is below it. `A.b/C.d` is C.d in A.b.
EXCEPTIONS = {
    "the index reads an object's identity and ownerReferences by itself": "ObjectMeta.*",
    "it names a part of the same object": """
        Container.name ContainerPort.name EphemeralContainer.name EnvVar.name Volume.name
        EphemeralContainer.targetContainerName FileKeySelector.volumeName VolumeDevice.name
        VolumeMount.name ResourceFieldSelector.containerName ResourceClaim.name
        PodFailurePolicyOnExitCodesRequirement.containerName PodResourceClaim.name
        PodResourceClaimStatus.name ContainerStatus.* PodVolumeHealth.name
        ContainerExtendedResourceRequest.* PodGroupResourceClaim.name
        PodGroupResourceClaimStatus.name WorkloadPodGroupResourceClaim.name
        CounterSet.name Device.name DeviceRequest.name DeviceSubRequest.name
        DeviceDerivedAttribute.name EndpointPort.name ServicePort.name MatchCondition.name
        Variable.name MutatingWebhook.name ValidatingWebhook.name ExpressionWarning.fieldRef
        CustomResourceColumnDefinition.name CustomResourceDefinitionVersion.name
    """,
    "it names a part of an object that the field beside it names": """
        ServiceBackendPort.name WorkloadReference.templateName
    """,
    "it names something in a storage system": """
        AzureDiskVolumeSource.diskName AzureFilePersistentVolumeSource.shareName
        AzureFileVolumeSource.shareName FlexPersistentVolumeSource.driver FlexVolumeSource.driver
        FlockerVolumeSource.datasetName GCEPersistentDiskVolumeSource.pdName
        ISCSIPersistentVolumeSource.initiatorName ISCSIVolumeSource.initiatorName
        RBDPersistentVolumeSource.pool RBDVolumeSource.pool
        ScaleIOPersistentVolumeSource.volumeName ScaleIOVolumeSource.volumeName
        StorageOSPersistentVolumeSource.volumeName StorageOSPersistentVolumeSource.volumeNamespace
        StorageOSVolumeSource.volumeName StorageOSVolumeSource.volumeNamespace
        VsphereVirtualDiskVolumeSource.storagePolicyName AttachedVolume.name StorageHealth.name
    """,
    "it names a device driver or a pool, which is no object": """
        AllocatedDeviceStatus.driver AllocatedDeviceStatus.pool DeviceRequestAllocationResult.driver
        DeviceRequestAllocationResult.pool DeviceTaintSelector.driver DeviceTaintSelector.pool
        OpaqueDeviceConfiguration.driver ResourcePool.name ResourceSliceSpec.driver
    """,
    "it names a signer, a controller or another thing that is no object": """
        CertificateSigningRequestSpec.signerName ClusterTrustBundleSpec.signerName
        PodCertificateProjection.signerName PodSpec.schedulerName PodSchedulingGate.name
        EvictionResponder.name ServiceSpec.loadBalancerClass NodeRuntimeHandler.name
        ContainerResizePolicy.resourceName ContainerResourceMetricSource.name
        ResourceMetricSource.name MetricIdentifier.* DeviceClassSpec.extendedResourceName
        NodeAllocatableMappedResources.name NodeAllocatableOverheadResources.name
        GRPCAction.service HTTPHeader.name PodDNSConfigOption.name PodOS.name Sysctl.name
        PodStatus.qosClass WindowsSecurityContextOptions.runAsUserName
        NetworkDeviceData.interfaceName CustomResourceDefinitionNames.shortNames
    """,
    "it describes its target, and doesn't need it": """
        CSIStorageCapacity.* Endpoint.nodeName Endpoint.targetRef Endpoint.hints
        EndpointAddress.nodeName EndpointAddress.targetRef IPAddressSpec.parentRef
        PersistentVolumeSpec.claimRef PolicyRulesWithSubjects.subjects
        ResourceQuotaSpec.scopeSelector LeaseCandidateSpec.leaseName
        NamedRuleWithOperations.resourceNames PodStatus.nominatedNodeName CronJobStatus.active
        HorizontalPodAutoscalerStatus.currentMetrics WorkloadSpec.controllerRef
    """,
    "it is a passing request about other objects": """
        Eviction.* EvictionRequest.* PodCertificateRequest.* ResourcePoolStatusRequest.*
    """,
    "it selects what to act on, and does without": """
        DaemonSetSpec.selector DeploymentSpec.selector JobSpec.selector ReplicaSetSpec.selector
        StatefulSetSpec.selector PodDisruptionBudgetSpec.selector NetworkPolicySpec.podSelector
        NetworkPolicyPeer.* PodAffinityTerm.* TopologySpreadConstraint.labelSelector
        MatchResources.namespaceSelector MatchResources.objectSelector
        MutatingWebhook.namespaceSelector MutatingWebhook.objectSelector
        ValidatingWebhook.namespaceSelector ValidatingWebhook.objectSelector
    """,
    "any matching volume will do, and the one that is chosen is then named": """
        PersistentVolumeClaimSpec.selector
    """,
    "the selector beside it is read, and matches no less without it": """
        ClusterTrustBundleProjection.signerName
    """,
    "it is read as a mention": "PolicyRule.resourceNames",
    "it is a DNS name, and a Service's clients can't be seen": "ServiceSpec.externalName",
    "Kubernetes ignores it": """
        NodeSpec.configSource NodeStatus.config ServiceAccount.secrets/ObjectReference.namespace
        StatefulSetSpec.volumeClaimTemplates/PersistentVolumeClaim.status
    """,
    "a known gap: this Workload can't be granted offline, and only its PodGroups are read": """
        WorkloadSpec.podGroupTemplates WorkloadSpec.compositePodGroupTemplates
    """,
}
EXCUSED = {field for fields in EXCEPTIONS.values() for field in fields.split()}


def bare(model):
    return re.sub(r"^([A-Z][a-z]+)?V\d+((alpha|beta)\d+)?", "", model)


def fields_of(model):
    """Each field's name, its path's step, and the type of one value."""
    model = getattr(models, model)
    for attribute, declared in model.openapi_types.items():
        name = model.attribute_map[attribute]
        element = re.fullmatch(r"[Ll]ist\[(.+)\]", declared)
        yield name, f"{name}[]" if element else name, element[1] if element else declared


def candidates(model, path=(), trail=(), above=()):
    """Each suspect field: its path, the Model.field of each step, and its holder's strings."""
    siblings = [name for name, step, type_ in fields_of(model) if (type_, step) == ("str", name)]
    for name, step, type_ in fields_of(model):
        here = (*path, step), (*trail, f"{bare(model)}.{name}")
        if bare(type_) == SELECTOR:
            yield *here, None
        elif hasattr(models, type_) and type_ not in above:
            yield from candidates(type_, *here, (*above, model))
        elif type_ == "str" and LOOKS_LIKE_A_NAME.fullmatch(name):
            yield *here, siblings


def is_read(kind, path, siblings):
    rows = [x for x in BUILT_IN_ROWS if x.user.partition(".")[0] == kind and "kueue" not in x.user]

    def found(value, others):
        holder = others | at(path[-1], {"matchLabels": {"a": value}} if siblings is None else value)
        body = overlay({"kind": kind}, at(".".join(path[:-1]), holder) if path[:-1] else holder)
        return [row.read(body, Ref(row.user, "own", "user")) for row in rows]

    # Some fields are read only beside a name or a kind, and an alias only alone.
    plausible = {"kind": "ServiceAccount", "apiGroup": "", "resource": "pods"}
    filled = {name: plausible.get(name, "x") for name in siblings or ()}
    return any(found("a", others) != found("b", others) for others in ({}, filled))


def is_excused(trail):
    whole = (f"{step.partition('.')[0]}.*" for step in trail)
    return not EXCUSED.isdisjoint((*trail, *whole, *map("/".join, pairwise(trail))))


def stored_kinds():
    for model in dir(models):
        declared = getattr(getattr(models, model), "openapi_types", {})
        if {"kind", "metadata"} <= declared.keys() and not SKIPPED_KINDS.fullmatch(bare(model)):
            yield model


def test_every_field_that_looks_like_a_reference_is_read_or_excused():
    read, missed = set(), defaultdict(list)
    for model in stored_kinds():
        for path, trail, siblings in candidates(model):
            if not is_excused(trail):
                if is_read(bare(model), path, siblings):
                    read.add(trail[-1])
                else:
                    missed[trail[-1]].append(f"{model}: {'.'.join(path)}")
    assert {field: places[0] for field, places in missed.items()} == {}
    # The walk reaches each sort of field: a name, a namespace, a list's member and a selector.
    assert read >= {
        *("IngressTLS.secretName", "SecretReference.namespace", "LocalObjectReference.name"),
        "AggregationRule.clusterRoleSelectors",
    }
