"""What claims, volumes, attachments and storage classes refer to."""

import re
from collections.abc import Iterator
from typing import Any

from gcd.core.model import kinds
from gcd.core.model.objects import Body, dig
from gcd.core.model.refs import Ref
from gcd.core.references.needs import ANY_NAMESPACE, Need, Relation, Target
from gcd.core.references.rows import (
    CLUSTER,
    Field,
    Place,
    Row,
    default_if_annotated,
    named,
    need,
    text,
    typed,
)

PLUGINS_WITH_SECRETS = ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")
# Under this key are the Secrets whose name or namespace a StorageClass builds for each claim.
SECRET_TEMPLATES = Target(kinds.SECRET, "", "", Relation.TEMPLATE)

_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"
_CSI_OPERATIONS = (
    "controllerPublish",
    "controllerExpand",
    "nodeStage",
    "nodePublish",
    "nodeExpand",
)
_HANDLES = (
    *(("csi", "volumeHandle"), ("awsElasticBlockStore", "volumeID"), ("cinder", "volumeID")),
    *(("gcePersistentDisk", "pdName"), ("azureDisk", "diskURI"), ("vsphereVolume", "volumePath")),
    *(("nfs", "path"), ("local", "path"), ("hostPath", "path")),
)
# CSI's keys in both spellings, and those of the in-tree drivers, such as adminSecretName.
_SECRET_KEY = re.compile(r".*(secret-name|[sS]ecretName)")


def _old_class(annotations: Any, place: Place) -> Iterator[Need]:
    if name := text(annotations, _OLD_CLASS):
        yield Need(Target(kinds.STORAGE_CLASS, "", name), f"{place.field}.{_OLD_CLASS}")


def _secrets_by_key(settings: Any, place: Place) -> Iterator[Need]:
    """A key that ends in a Secret's name has a twin that ends in its namespace."""
    for key in settings if isinstance(settings, dict) else ():
        if _SECRET_KEY.fullmatch(key) and (name := text(settings, key)):
            namespace, field = text(settings, f"{key}space"), f"{place.field}.{key}"
            if "${" in name + namespace:
                yield Need(SECRET_TEMPLATES, field, (namespace, name))
            else:
                yield Need(Target(kinds.SECRET, namespace or ANY_NAMESPACE, name), field)


def _beside_the_claim(kind: str, path: str, namespace_key: str) -> Field:
    def read(name: Any, place: Place) -> Iterator[Need]:
        claims = text(place.body, "spec", "claimRef", "namespace")
        namespace = text(place.holder, namespace_key) or claims or ANY_NAMESPACE
        return need(place, kind, namespace, text(name))

    return Field(path, (kind,), read)


def _reservation(claim: Any, place: Place) -> Iterator[Need]:
    ref = Ref(kinds.CLAIM, text(claim, "namespace"), text(claim, "name"))
    yield Need(Target.of(place.user, Relation.RESERVED), place.field, (ref, text(claim, "uid")))


def _storage(spec: Any, place: Place) -> Iterator[Need]:
    """A handle's last part, which a CSI volume shares with an in-tree one for the same disk."""
    for path in _HANDLES:
        if name := text(spec, *path).lower().rstrip("/").rpartition("/")[2]:
            yield Need(Target(kinds.VOLUME, "", name, Relation.HANDLE), place.field)


def _is_unbound(claim: Body) -> bool:
    return bool(dig(claim, "status", "phase") != "Bound")


_CLASSES = [
    *named(kinds.STORAGE_CLASS, CLUSTER, "storageClassName"),
    *named(kinds.ATTRIBUTES_CLASS, CLUSTER, "volumeAttributesClassName"),
]
_BINDING = [*_CLASSES, *named(kinds.VOLUME, CLUSTER, "volumeName")]
_DATA_SOURCES = typed("dataSource", "dataSourceRef")
_CLASS_BY_ANNOTATION = Field("metadata.annotations", (kinds.STORAGE_CLASS,), _old_class)
CLAIM_TEMPLATE = [_CLASS_BY_ANNOTATION, *(x.under("spec") for x in (*_BINDING, *_DATA_SOURCES))]
_VOLUME_SPEC = [
    *_CLASSES,
    *named(kinds.CSI_DRIVER, CLUSTER, "csi.driver"),
    *named(
        kinds.SECRET,
        "namespace",
        *(f"csi.{operation}SecretRef.name" for operation in _CSI_OPERATIONS),
        *(f"{plugin}.secretRef.name" for plugin in PLUGINS_WITH_SECRETS),
    ),
    _beside_the_claim(kinds.SECRET, "azureFile.secretName", "secretNamespace"),
    _beside_the_claim(kinds.ENDPOINTS, "glusterfs.endpoints", "endpointsNamespace"),
]

ROWS = (
    Row(
        kinds.CLAIM,
        *(each.under("spec") for each in _BINDING),
        _CLASS_BY_ANNOTATION,
        *named(
            kinds.ATTRIBUTES_CLASS,
            CLUSTER,
            "status.currentVolumeAttributesClassName",
            "status.modifyVolumeStatus.targetVolumeAttributesClassName",
        ),
    ),
    Row(kinds.CLAIM, *(each.under("spec") for each in _DATA_SOURCES), when=_is_unbound),
    Row(
        kinds.VOLUME,
        *(each.under("spec") for each in _VOLUME_SPEC),
        _CLASS_BY_ANNOTATION,
        Field("metadata.annotations", (kinds.SECRET,), _secrets_by_key),
    ),
    Row(kinds.VOLUME, Field("spec.claimRef", (), _reservation), Field("spec", (), _storage)),
    Row(kinds.ATTACHMENT, Field("spec.source.inlineVolumeSpec", (), _storage)),
    Row(
        kinds.ATTACHMENT,
        *named(kinds.VOLUME, CLUSTER, "spec.source.persistentVolumeName"),
        *named(kinds.NODE, CLUSTER, "spec.nodeName"),
        *named(kinds.CSI_DRIVER, CLUSTER, "spec.attacher"),
        *(each.under("spec.source.inlineVolumeSpec") for each in _VOLUME_SPEC),
    ),
    Row(
        kinds.STORAGE_CLASS,
        *named(kinds.CSI_DRIVER, CLUSTER, "provisioner"),
        Field("parameters", (kinds.SECRET,), _secrets_by_key),
        *default_if_annotated(
            "storageclass.kubernetes.io/is-default-class",
            "storageclass.beta.kubernetes.io/is-default-class",
        ),
    ),
    Row(kinds.ATTRIBUTES_CLASS, *named(kinds.CSI_DRIVER, CLUSTER, "driverName")),
    Row("CSINode.storage.k8s.io", *named(kinds.CSI_DRIVER, CLUSTER, "spec.drivers[].name")),
)
