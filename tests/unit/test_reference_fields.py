"""Each variant of the fields whose sort tests/cluster/references tries on a real server."""

import pytest

from gcd.core.facts import Inquiry
from gcd.core.index.users import UserFinder
from gcd.core.model import kinds
from gcd.core.model.refs import Ref
from gcd.sandbox import bodies
from tests.support.core import CATALOG, Table
from tests.support.fields import at, overlay

TEMPLATES = {
    "Pod": "spec",
    "PodTemplate": "template.spec",
    **dict.fromkeys(
        ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"),
        "spec.template.spec",
    ),
    "CronJob": "spec.jobTemplate.spec.template.spec",
    "ControllerRevision": "data.spec.template.spec",
}
PLUGINS = ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")
GMSA = "securityContext.windowsOptions.gmsaCredentialSpecName"


def in_containers(*paths):
    groups = ("containers", "initContainers", "ephemeralContainers")
    return [f"{group}[].{path}" for group in groups for path in paths]


def in_volumes(*paths):
    return [f"volumes[].{path}" for path in paths]


POD_SPEC = {
    "Secret": [
        "imagePullSecrets[].name",
        *in_containers("env[].valueFrom.secretKeyRef.name", "envFrom[].secretRef.name"),
        *in_volumes("secret.secretName", "projected.sources[].secret.name", "azureFile.secretName"),
        *in_volumes("csi.nodePublishSecretRef.name", *(f"{p}.secretRef.name" for p in PLUGINS)),
    ],
    "ConfigMap": [
        *in_containers("env[].valueFrom.configMapKeyRef.name", "envFrom[].configMapRef.name"),
        *in_volumes("configMap.name", "projected.sources[].configMap.name"),
    ],
    "pvc": in_volumes("persistentVolumeClaim.claimName"),
    "pv": in_volumes("ephemeral.volumeClaimTemplate.spec.volumeName"),
    "sc": in_volumes("ephemeral.volumeClaimTemplate.spec.storageClassName"),
    "vac": in_volumes("ephemeral.volumeClaimTemplate.spec.volumeAttributesClassName"),
    "ServiceAccount": ["serviceAccountName"],
    "ResourceClaim": ["resourceClaims[].resourceClaimName"],
    "ResourceClaimTemplate": ["resourceClaims[].resourceClaimTemplateName"],
    "Endpoints": in_volumes("glusterfs.endpoints"),
    "Service": ["subdomain"],
    "PriorityClass": ["priorityClassName"],
    "RuntimeClass": ["runtimeClassName"],
    "Node": ["nodeName"],
    "CSIDriver": in_volumes("csi.driver"),
    "PodGroup": ["schedulingGroup.podGroupName"],
    "GMSACredentialSpec.windows.k8s.io": [GMSA, *in_containers(GMSA)],
}
CSI_OPERATIONS = "controllerPublish controllerExpand nodeStage nodePublish nodeExpand"
VOLUME_SECRETS = [
    *(f"csi.{operation}SecretRef" for operation in CSI_OPERATIONS.split()),
    *(f"{plugin}.secretRef" for plugin in PLUGINS),
]
CLASS_OPERATIONS = [
    "provisioner",
    *(f"controller-{verb}" for verb in ("publish", "expand", "modify")),
    *(f"node-{verb}" for verb in ("stage", "publish", "expand")),
]
CLASS_SECRETS = [
    *(f"csi.storage.k8s.io/{operation}-secret-name" for operation in CLASS_OPERATIONS),
    "csi.storage.k8s.io/secret-name",
    *(f"csi{op}SecretName" for op in ("Provisioner", "ControllerPublish", "NodeStage")),
    "csiNodePublishSecretName",
]


def user(spelling, *fields, name="user", namespace="here"):
    kind = CATALOG.resolve(spelling)
    version = f"{kind.group}/v1" if kind.group else "v1"
    body = bodies.resource(version, kind.name, name, namespace if kind.namespaced else None)
    return overlay(body, *fields)


def fields_naming(target, *users, name="it", namespace="here"):
    """The fields through which these objects use one."""
    table, kind = Table(), CATALOG.resolve(target)
    for body in users:
        table.put(body)
    ref = Ref(kind.id if kind else target, namespace if kind and kind.namespaced else "", name)
    found = UserFinder(Inquiry(table.world, {}, table.now)).of(ref)
    return {usage.field for usage in found if not usage.mention}


def assert_names(target, body, *fields, namespace="here"):
    assert fields_naming(target, *body, namespace=namespace) == set(fields)
    assert not fields_naming(target, *body, name="another", namespace=namespace)
    if (kind := CATALOG.resolve(target)) and kind.namespaced:
        assert not fields_naming(target, *body, namespace="far")


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("target", POD_SPEC)
def test_the_fields_of_a_pod_spec(target, template):
    fields = [f"{TEMPLATES[template]}.{path}" for path in POD_SPEC[target]]
    users = [user(template, at(field, "it"), name=f"u{n}") for n, field in enumerate(fields)]
    assert_names(target, users, *fields)


@pytest.mark.parametrize(
    ("kind", "field", "target"),
    [
        ("Pod", "status.extendedResourceClaimStatus.resourceClaimName", "ResourceClaim"),
        ("pvc", "status.modifyVolumeStatus.targetVolumeAttributesClassName", "vac"),
        ("sts", "spec.volumeClaimTemplates[].spec.volumeAttributesClassName", "vac"),
        ("sts", "spec.volumeClaimTemplates[].spec.volumeName", "pv"),
        (
            "sts",
            "spec.volumeClaimTemplates[].metadata.annotations."
            "volume.beta.kubernetes.io/storage-class",
            "sc",
        ),
        (
            "ResourceClaim",
            "spec.devices.requests[].firstAvailable[].deviceClassName",
            "DeviceClass",
        ),
        ("VolumeAttachment", "spec.source.inlineVolumeSpec.csi.driver", "CSIDriver"),
        ("Ingress", "metadata.annotations.kubernetes.io/ingress.class", "IngressClass"),
    ],
)
def test_other_fields(kind, field, target):
    assert_names(target, [user(kind, at(field, "it"))], field)


def test_an_accounts_name_outranks_its_alias():
    pod = user("Pod", {"spec": {"serviceAccountName": "it", "serviceAccount": "old"}})
    assert [bool(fields_naming("sa", pod, name=n)) for n in ("it", "old", "default")] == [1, 0, 0]


@pytest.mark.parametrize("path", VOLUME_SECRETS)
@pytest.mark.parametrize(
    ("kind", "spec"), [("pv", "spec"), ("VolumeAttachment", "spec.source.inlineVolumeSpec")]
)
def test_a_volumes_secrets(kind, spec, path):
    volume = user(kind, at(f"{spec}.{path}", {"name": "it", "namespace": "there"}))
    assert_names("Secret", [volume], f"{spec}.{path}.name", namespace="there")


@pytest.mark.parametrize(
    ("target", "field", "stated"),
    [
        ("Secret", "spec.azureFile.secretName", "spec.azureFile.secretNamespace"),
        ("Endpoints", "spec.glusterfs.endpoints", "spec.glusterfs.endpointsNamespace"),
    ],
)
def test_a_stated_namespace_outranks_the_claims(target, field, stated):
    volume = user("pv", at(field, "it"), at("spec.claimRef.namespace", "far"), at(stated, "there"))
    assert_names(target, [volume], field, namespace="there")


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        *(("sc", f"parameters.{key}") for key in CLASS_SECRETS),
        ("pv", "metadata.annotations.volume.kubernetes.io/controller-modify-secret-name"),
    ],
)
def test_a_secret_that_two_keys_name(kind, field):
    body = user(kind, at(field, "it"), at(f"{field}space", "there"))
    assert_names("Secret", [body], field, namespace="there")


@pytest.mark.parametrize(
    ("name", "namespace", "kept", "unneeded"),
    [
        ("key", "${pvc.namespace}", "here/key", "here/other"),
        ("${pvc.name}-key", "vault", "vault/data-key", "here/data-key"),
        ("${pvc.namespace}", "vault", "vault/here", "vault/there"),
        ("${pvc.namespace}-${pvc.name}", "vault", "vault/here-data", "vault/here-other"),
        ("${pv.name}", "${pv.name}", "pvc-1/pvc-1", "pvc-2/pvc-2"),
    ],
)
def test_a_secret_whose_name_a_class_builds(name, namespace, kept, unneeded):
    keys = {"csiProvisionerSecretName": name, "csiProvisionerSecretNamespace": namespace}
    spec = {"spec": {"storageClassName": "user"}}
    users = [
        user("sc", {"parameters": keys}),
        user("pvc", spec, at("metadata.uid", "1"), name="data"),
    ]
    places = [dict(zip(("namespace", "name"), x.split("/"), strict=True)) for x in (kept, unneeded)]
    assert [bool(fields_naming("Secret", *users, **place)) for place in places] == [True, False]


@pytest.mark.parametrize("use", [{"mentions": False}, {"ignore": ["pvc"]}])
def test_a_secret_that_a_claims_annotation_gives_stays_without_mentions(use):
    table = Table(use=use)
    keys = {"secretName": "${pvc.annotations['key']}", "secretNamespace": "${pvc.namespace}"}
    table.put(user("sc", {"parameters": keys}))
    table.put(user("pvc", at("spec.storageClassName", "user"), at("metadata.annotations.key", "a")))
    finder = UserFinder(Inquiry(table.world, {}, table.now))
    assert finder.of(Ref(kinds.SECRET, "here", "a"))
    assert not finder.of(Ref(kinds.SECRET, "far", "a"))


@pytest.mark.parametrize(
    ("kind", "field", "target"),
    [
        ("Gateway", "spec.tls.frontend.perPort[].tls.validation.caCertificateRefs[]", "ConfigMap"),
        *(
            (route, f"spec.rules[].{place}filters[].{field}", "Service")
            for route in ("HTTPRoute", "GRPCRoute")
            for place in ("", "backendRefs[].")
            for field in ("requestMirror.backendRef", "extensionRef")
        ),
        *((f"{x}Route", "spec.parentRefs[]", "Service") for x in ("GRPC", "TLS", "TCP", "UDP")),
    ],
)
def test_a_reference_of_gateway_api(kind, field, target):
    body = user(kind, at(field, {"group": "", "kind": target, "name": "it"}))
    assert_names(target, [body], field)


@pytest.mark.parametrize(
    ("side", "change", "needed"),
    [
        ("to", {}, True),
        ("to", {"name": "certificate"}, True),
        ("to", {"name": "another"}, False),
        ("to", {"kind": "Service"}, False),
        ("from", {"namespace": "far"}, False),
        ("from", {"kind": "ListenerSet"}, False),
    ],
)
def test_a_grant_is_in_use_while_it_matches_a_crossing(side, change, needed):
    crossing = {"name": "certificate", "namespace": "there"}
    gateway = user("Gateway", at("spec.listeners[].tls.certificateRefs[]", crossing))
    terms = {
        "from": [{"group": kinds.GATEWAY_GROUP, "kind": "Gateway", "namespace": "here"}],
        "to": [{"group": "", "kind": "Secret"}],
    }
    spec = {"spec": overlay(terms, {side: [change]})}
    grant = user("ReferenceGrant", spec, name="it", namespace="there")
    assert bool(fields_naming("ReferenceGrant", gateway, grant, namespace="there")) is needed


@pytest.mark.parametrize("odd", [None, 7, True, "text", [], [None, [7]], {"name": {"a": []}}])
def test_a_custom_resource_may_have_any_value_in_any_field(odd):
    paths = ("spec", "spec.parentRefs", "spec.rules[].backendRefs[].name", "spec.from", "spec.to[]")
    users = [
        user(kind, at(path, odd), name=f"u{n}")
        for kind in ("HTTPRoute", "ReferenceGrant")
        for n, path in enumerate(paths)
    ]
    assert not fields_naming("Service", *users)
