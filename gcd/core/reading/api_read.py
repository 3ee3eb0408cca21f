"""The objects that something reads through the API, so that no reference shows their use."""

from fnmatch import fnmatchcase

from gcd.core.model import keys, kinds
from gcd.core.model.objects import Object
from gcd.core.model.refs import Ref
from gcd.core.references.rows import items, text

# By kind, namespace and name. An empty namespace stands for any.
_NAMES = {
    **{
        (kinds.CONFIG_MAP, "", name): "Kubernetes"
        for name in ("kube-root-ca.crt", "openshift-service-ca.crt")
    },
    (kinds.SERVICE_ACCOUNT, "", "default"): "Kubernetes",
    **{
        (kinds.CONFIG_MAP, "kube-system", name): "the cluster"
        for name in (
            *("aws-auth", "extension-apiserver-authentication", "kubeadm-config"),
            *("kubelet-config", "cluster-autoscaler-status"),
        )
    },
    (kinds.CONFIG_MAP, "kube-public", "cluster-info"): "kubeadm",
    (kinds.CONFIG_MAP, "", "artifact-repositories"): "Argo Workflows",
}
# Labels and annotations, with any value.
_KEYS = {
    "control-plane.alpha.kubernetes.io/leader": "a leader election",
    "grafana_dashboard": "Grafana's sidecar",
    "grafana_datasource": "Grafana's sidecar",
    "argocd.argoproj.io/secret-type": "Argo CD",
    "workflows.argoproj.io/configmap-type": "Argo Workflows",
    "sealedsecrets.bitnami.com/sealed-secrets-key": "sealed-secrets",
    keys.ACCOUNT_NAME: "a holder of the token",
}
_LABELS = {("app.kubernetes.io/part-of", "argocd"): "Argo CD", ("owner", "helm"): "Helm"}
_AGGREGATED = "rbac.authorization.k8s.io/aggregate-to-"
_SECRET_TYPES = {
    "helm.sh/release.v1": "Helm",
    "bootstrap.kubernetes.io/token": "a joining node",
    "kubernetes.io/service-account-token": "a holder of the token",
}
# A distribution's own, in which too much is read by name to list.
_PLATFORM_NAMESPACES = (
    "openshift",
    "openshift-*",
    "gmp-system",
    "gke-managed-*",
    "kubernetes-dashboard",
)


def reader_of(ref: Ref, obj: Object, named_namespaces: list[str]) -> str:
    """Who may be reading the object, or nothing."""
    labels, annotations = obj.metadata.labels or {}, obj.metadata.annotations or {}
    readers = [_NAMES.get((ref.kind, namespace, ref.name)) for namespace in ("", ref.namespace)]
    readers += [who for key, who in _KEYS.items() if key in labels or key in annotations]
    readers += [who for (key, value), who in _LABELS.items() if labels.get(key) == value]
    if ref.kind == kinds.SECRET:
        readers.append(_SECRET_TYPES.get(text(obj.body, "type")))
    if ref.kind == kinds.CLUSTER_ROLE and any(key.startswith(_AGGREGATED) for key in labels):
        readers.append("Kubernetes, for `view`, `edit` and `admin`,")
    if ref.kind in kinds.BINDINGS:
        # A person or a group can't be looked up, and a binding with no subjects awaits some.
        sorts = {text(subject, "kind") for subject in items(obj.body, "subjects")}
        readers.append(None if sorts == {kinds.SERVICE_ACCOUNT} else "a user or a group")
    if ref.namespace not in named_namespaces:
        readers += [
            "the platform" for each in _PLATFORM_NAMESPACES if fnmatchcase(ref.namespace, each)
        ]
    return next(filter(None, readers), "")
