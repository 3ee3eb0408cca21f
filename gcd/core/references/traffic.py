"""What Ingresses and the kinds of Gateway API refer to."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gcd.core.model import kinds
from gcd.core.references.needs import Need, Relation, Target
from gcd.core.references.rows import (
    ANY_CUSTOM_KIND,
    ANY_KIND,
    CLUSTER,
    OWN,
    Field,
    Place,
    Row,
    annotation,
    default_if_annotated,
    items,
    kind_in,
    named,
    need,
    text,
    typed,
)

_INGRESS_CLASS = "IngressClass.networking.k8s.io"
_OLD_CLASS = "kubernetes.io/ingress.class"
_BACKENDS = ("spec.defaultBackend", "spec.rules[].http.paths[].backend")
_SETTINGS = (kinds.CONFIG_MAP, kinds.SECRET)


class Grant(NamedTuple):
    """One pair of a ReferenceGrant's `from` and `to`."""

    user_kind: str
    user_namespace: str
    kind: str
    name: str  # empty for any


def _class_parameters(reference: Any, place: Place) -> Iterator[Need]:
    kind = kind_in(text(reference, "apiGroup"), text(reference, "kind"))
    return need(place, kind, text(reference, "namespace"), text(reference, "name"))


def _old_class(annotations: Any, place: Place) -> Iterator[Need]:
    if name := text(annotations, _OLD_CLASS):
        yield Need(Target(_INGRESS_CLASS, "", name), annotation(_OLD_CLASS))


def _refs(usual: tuple[str, ...], *paths: str, granted: bool = True) -> list[Field]:
    """Gateway API's references. One without a kind is to the first of the `usual` kinds."""
    default_kind, _, default_group = usual[0].partition(".")

    def read(reference: Any, place: Place) -> Iterator[Need]:
        if not isinstance(reference, dict):
            return
        group = text(reference, "group") if "group" in reference else default_group
        kind = kind_in(group, text(reference, "kind") or default_kind)
        namespace = text(reference, "namespace") or place.user.namespace
        yield from need(place, kind, namespace, text(reference, "name"))
        if granted and namespace != place.user.namespace:
            crossing = Target(kind, namespace, "", Relation.CROSSES)
            yield Need(crossing, place.field, text(reference, "name"))

    return [Field(path, (*usual, ANY_CUSTOM_KIND), read) for path in paths]


def _grants(spec: Any, place: Place) -> Iterator[Need]:
    def kind_of(side: Any) -> str:
        return kind_in(text(side, "group"), text(side, "kind"))

    for user in items(spec, "from"):
        for used in items(spec, "to"):
            grant = Grant(kind_of(user), text(user, "namespace"), kind_of(used), text(used, "name"))
            yield Need(Target.of(place.user, Relation.GRANTS), place.field, grant)


def _gateway(kind: str) -> str:
    return f"{kind}.{kinds.GATEWAY_GROUP}"


_PARENTS = (_gateway("Gateway"), _gateway("ListenerSet"))
_CERTIFICATES = _refs((kinds.SECRET,), "spec.listeners[].tls.certificateRefs[]")
_FILTERS = ("spec.rules[].filters[]", "spec.rules[].backendRefs[].filters[]")
_ROUTE = [
    *_refs((*_PARENTS, kinds.SERVICE), "spec.parentRefs[]", granted=False),
    *_refs(
        (kinds.SERVICE,),
        "spec.rules[].backendRefs[]",
        *(f"{each}.requestMirror.backendRef" for each in _FILTERS),
        *(f"{each}.externalAuth.backendRef" for each in _FILTERS),
        *(f"{each}.extensionRef" for each in _FILTERS),
    ),
]

ROWS = (
    Row(
        "Ingress.networking.k8s.io",
        *named(kinds.SECRET, OWN, "spec.tls[].secretName"),
        *named(kinds.SERVICE, OWN, *(f"{backend}.service.name" for backend in _BACKENDS)),
        *typed(*(f"{backend}.resource" for backend in _BACKENDS)),
        *named(_INGRESS_CLASS, CLUSTER, "spec.ingressClassName"),
        Field("metadata.annotations", (_INGRESS_CLASS,), _old_class),
    ),
    Row(
        _INGRESS_CLASS,
        Field("spec.parameters", (ANY_KIND,), _class_parameters),
        *default_if_annotated("ingressclass.kubernetes.io/is-default-class"),
    ),
    Row(_gateway("GatewayClass"), *_refs(_SETTINGS, "spec.parametersRef", granted=False)),
    Row(
        _gateway("Gateway"),
        *named(_gateway("GatewayClass"), CLUSTER, "spec.gatewayClassName"),
        *_CERTIFICATES,
        *_refs((kinds.SECRET,), "spec.tls.backend.clientCertificateRef"),
        *_refs(
            _SETTINGS,
            "spec.tls.frontend.default.validation.caCertificateRefs[]",
            "spec.tls.frontend.perPort[].tls.validation.caCertificateRefs[]",
            "spec.infrastructure.parametersRef",
        ),
    ),
    Row(_gateway("ListenerSet"), *_refs(_PARENTS, "spec.parentRef", granted=False), *_CERTIFICATES),
    *(Row(_gateway(f"{sort}Route"), *_ROUTE) for sort in ("HTTP", "GRPC", "TLS", "TCP", "UDP")),
    Row(
        _gateway("BackendTLSPolicy"),
        *_refs((kinds.SERVICE,), "spec.targetRefs[]"),
        *_refs(_SETTINGS, "spec.validation.caCertificateRefs[]"),
    ),
    Row(kinds.REFERENCE_GRANT, Field("spec", (), _grants)),
)
