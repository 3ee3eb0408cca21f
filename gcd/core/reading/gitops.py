"""Telling from an object's marks that a tool would make it again."""

from collections.abc import Mapping
from functools import lru_cache

from gcd.core.model.entry import Manager
from gcd.core.model.refs import Ref

ARGO, FLUX, HELM = "Argo CD", "Flux", "Helm"

_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_shared = lru_cache(maxsize=4096)(Manager)


def manager_of(
    ref: Ref, labels: Mapping[str, str], annotations: Mapping[str, str]
) -> Manager | None:
    if (
        _describes(annotations.get(_TRACKING_ID, ""), ref)
        or "argocd.argoproj.io/instance" in labels
    ):
        return _shared(ARGO)
    for prefix in ("kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"):
        if f"{prefix}/name" in labels:
            return _shared(FLUX, labels.get(f"{prefix}/namespace", ""))
    if "meta.helm.sh/release-name" in annotations:
        return _shared(HELM, annotations.get("meta.helm.sh/release-namespace", ""))
    # Argo CD 2 tracks by this label, which most charts write too.
    if instance := labels.get("app.kubernetes.io/instance"):
        return _shared(ARGO, "", instance.rpartition("_")[2])
    return None


def _describes(tracking_id: str, ref: Ref) -> bool:
    """The id is app:group/Kind:namespace/name. One that describes another object is a copy."""
    if not tracking_id:
        return False
    _, sort, place = [*tracking_id.split(":", 2), "", ""][:3]
    namespace, _, name = place.partition("/")
    kind, _, group = ref.kind.partition(".")
    # A cluster-scoped object's id has its Application's destination for a namespace.
    return (sort, name) == (f"{group}/{kind}", ref.name) and ref.namespace in ("", namespace)
