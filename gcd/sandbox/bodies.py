"""Terse builders for valid objects.

Every builder also takes `labels`, `annotations`, `finalizers` and `owners`, which go into the
metadata. Any other keyword becomes a top-level field, and `spec` is merged over the default one.
"""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

Body = dict[str, Any]

RBAC = "rbac.authorization.k8s.io"
_IMAGE = "pause"  # never pulled: there is no kubelet


def resource(
    api_version: str,
    kind: str,
    name: str,
    namespace: str | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    finalizers: Sequence[str] = (),
    owners: Sequence[Body] = (),
    **fields: Any,
) -> Body:
    """Any object. `owners` are created objects, or references from `owner_reference`."""
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": dict(labels or {}),
        "annotations": dict(annotations or {}),
        "finalizers": list(finalizers),
        "ownerReferences": [owner_reference(o) if "metadata" in o else o for o in owners],
    }
    present = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": present, **fields}


def with_spec(default: Body, extra: Mapping[str, Any]) -> Body:
    """A builder's keywords, with their `spec` merged over the default one."""
    return {**extra, "spec": {**default, **extra.get("spec", {})}}


def owner_reference(owner: Body, **fields: Any) -> Body:
    metadata = owner["metadata"]
    identity = {"name": metadata["name"], "uid": metadata["uid"]}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, **fields}


def namespace(name: str, **extra: Any) -> Body:
    return resource("v1", "Namespace", name, **extra)


def config_map(name: str, namespace: str, **extra: Any) -> Body:
    return resource("v1", "ConfigMap", name, namespace, **extra)


def secret(name: str, namespace: str, **extra: Any) -> Body:
    return resource("v1", "Secret", name, namespace, **extra)


def service_account(name: str, namespace: str, **extra: Any) -> Body:
    return resource("v1", "ServiceAccount", name, namespace, **extra)


def service(name: str, namespace: str, port: int = 443, **extra: Any) -> Body:
    spec = {"ports": [{"port": port}]}
    return resource("v1", "Service", name, namespace, **with_spec(spec, extra))


def pod_spec(
    *,
    claims: Sequence[str] = (),
    secrets: Sequence[str] = (),
    config_maps: Sequence[str] = (),
    ephemeral: Sequence[str] = (),
    **fields: Any,
) -> Body:
    """A Pod's spec with these volumes, for `spec=` of a Pod or `template=` of a workload."""
    sources: list[Body] = [{"persistentVolumeClaim": {"claimName": name}} for name in claims]
    sources += [{"secret": {"secretName": name}} for name in secrets]
    sources += [{"configMap": {"name": name}} for name in config_maps]
    volumes = [{"name": f"volume-{n}", **source} for n, source in enumerate(sources)]
    template = {"volumeClaimTemplate": {"spec": _claim_spec()}}
    volumes += [{"name": name, "ephemeral": template} for name in ephemeral]
    return {"containers": [{"name": "main", "image": _IMAGE}], "volumes": volumes, **fields}


def pod(name: str, namespace: str, **extra: Any) -> Body:
    return resource("v1", "Pod", name, namespace, **with_spec(pod_spec(), extra))


def deployment(name: str, namespace: str, template: Body | None = None, **extra: Any) -> Body:
    labels = {"app": name}
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": template or pod_spec()},
    }
    return resource("apps/v1", "Deployment", name, namespace, **with_spec(spec, extra))


def stateful_set(name: str, namespace: str, claims: Sequence[str] = (), **extra: Any) -> Body:
    """`claims` are the names of its volumeClaimTemplates."""
    templates = [{"metadata": {"name": each}, "spec": _claim_spec()} for each in claims]
    made = deployment(name, namespace, **with_spec({"volumeClaimTemplates": templates}, extra))
    return made | {"kind": "StatefulSet"}


def job(name: str, namespace: str, template: Body | None = None, **extra: Any) -> Body:
    spec = {"template": {"spec": {"restartPolicy": "Never", **(template or pod_spec())}}}
    return resource("batch/v1", "Job", name, namespace, **with_spec(spec, extra))


def rule(groups: Sequence[str], resources: Sequence[str], verbs: Sequence[str]) -> Body:
    return {"apiGroups": list(groups), "resources": list(resources), "verbs": list(verbs)}


def cluster_role(name: str, **extra: Any) -> Body:
    return resource(f"{RBAC}/v1", "ClusterRole", name, **extra)


def role(name: str, namespace: str, **extra: Any) -> Body:
    return resource(f"{RBAC}/v1", "Role", name, namespace, **extra)


def binding(
    name: str, role: Body, subject: str | Body, namespace: str | None = None, **extra: Any
) -> Body:
    """Bind a role to a user's name or a ServiceAccount; cluster-wide unless there's a namespace."""
    namespace = namespace or role["metadata"].get("namespace")
    if isinstance(subject, str):
        who = {"kind": "User", "apiGroup": RBAC, "name": subject}
    else:
        who = {"kind": "ServiceAccount"} | {
            k: subject["metadata"][k] for k in ("name", "namespace")
        }
    reference = {"apiGroup": RBAC, "kind": role["kind"], "name": role["metadata"]["name"]}
    kind = "RoleBinding" if namespace else "ClusterRoleBinding"
    return resource(f"{RBAC}/v1", kind, name, namespace, roleRef=reference, subjects=[who], **extra)


def _claim_spec() -> Body:
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def pvc(name: str, namespace: str, volume: str | None = None, **extra: Any) -> Body:
    # With a class that no volume has, an unbound claim can't take someone else's volume.
    wanted = {"volumeName": volume} if volume else {"storageClassName": "unprovisioned"}
    spec = _claim_spec() | wanted
    return resource("v1", "PersistentVolumeClaim", name, namespace, **with_spec(spec, extra))


def pv(name: str, handle: str | None = None, reclaim: str = "Retain", **extra: Any) -> Body:
    """A volume of the EBS CSI driver; `handle` is the disk's id."""
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "persistentVolumeReclaimPolicy": reclaim,
        "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": handle or name},
    }
    return resource("v1", "PersistentVolume", name, **with_spec(spec, extra))


def webhook(
    name: str,
    service: tuple[str, str] | None = None,
    *,
    url: str | None = None,
    path: str = "/",
    port: int = 443,
    ca: bytes = b"",
    resources: Sequence[str] = (),
    **fields: Any,
) -> Body:
    """One hook, at a Service's (name, namespace) or a URL, called on creating core `resources`."""
    client: Body = {"caBundle": base64.b64encode(ca).decode()} if ca else {}
    if service:
        client["service"] = {
            "name": service[0],
            "namespace": service[1],
            "path": path,
            "port": port,
        }
    else:
        client["url"] = url
    on_create = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    return {
        "name": name,
        "clientConfig": client,
        "rules": [{**on_create, "resources": list(resources)}] if resources else [],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 2,
        **fields,
    }


def webhook_configuration(name: str, *webhooks: Body, mutating: bool = True, **extra: Any) -> Body:
    kind = "MutatingWebhookConfiguration" if mutating else "ValidatingWebhookConfiguration"
    return resource("admissionregistration.k8s.io/v1", kind, name, webhooks=list(webhooks), **extra)


def crd(
    group: str,
    kind: str,
    namespaced: bool = True,
    *,
    versions: Sequence[str] = ("v1",),
    plural: str | None = None,
    short_names: Sequence[str] = (),
    status: bool = True,
    properties: Body | None = None,
    **extra: Any,
) -> Body:
    """A definition whose objects take any fields. The first version is the stored one."""
    plural = plural or _plural(kind.lower())
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec = {
        "group": group,
        "scope": "Namespaced" if namespaced else "Cluster",
        "names": {"kind": kind, "plural": plural, "shortNames": list(short_names)},
        "versions": [
            {
                "name": version,
                "served": True,
                "storage": version == versions[0],
                "schema": {"openAPIV3Schema": {**schema, "properties": properties or {}}},
                "subresources": {"status": {}} if status else {},
            }
            for version in versions
        ],
    }
    name = f"{plural}.{group}"
    if group.endswith(".k8s.io"):  # such a group is refused without it
        extra.setdefault("annotations", {"api-approved.kubernetes.io": "unapproved, a stand-in"})
    return resource(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", name, **with_spec(spec, extra)
    )


def _plural(noun: str) -> str:
    if noun.endswith("y") and noun[-2] not in "aeiou":
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "x")) else f"{noun}s"
