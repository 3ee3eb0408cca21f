"""What in a cluster points at a load balancer. Only a `loadBalancers` policy has these read."""

from collections.abc import Callable, Iterator
from typing import Any

from gcd.core.balancers.model import BALANCER, TARGET_GROUP
from gcd.core.index.departures import INGRESS_GROUP
from gcd.core.model import kinds
from gcd.core.references.needs import Need, Target
from gcd.core.references.rows import Field, Place, Row, text

_GROUP_NAME = "alb.ingress.kubernetes.io/group.name"
_GROUP_FINALIZERS = ("group.ingress.k8s.aws/", "group.ingress.eks.amazonaws.com/")
_CONTROLLERS = ("elbv2.k8s.aws", "eks.amazonaws.com")


def by_dns_name(name: str) -> Target:
    return Target(BALANCER, "", name.lower().rstrip(".").removeprefix("dualstack."))


def by_group(name: str) -> Target:
    return Target(INGRESS_GROUP, "", name)


def by_target_group(name: str) -> Target:
    """`name` is its own, or its ARN."""
    return Target(TARGET_GROUP, "", name)


def _field(path: str, target: Callable[[str], Target]) -> Field:
    def read(value: Any, place: Place) -> Iterator[Need]:
        if name := text(value):
            yield Need(target(name), place.field)

    return Field(path, (BALANCER,), read)


def _membership(metadata: Any, place: Place) -> Iterator[Need]:
    if name := text(metadata, "annotations", _GROUP_NAME):
        yield Need(by_group(name), f"metadata.annotations.{_GROUP_NAME}")
    for finalizer in metadata.get("finalizers") or ():
        if finalizer.startswith(_GROUP_FINALIZERS):
            yield Need(by_group(finalizer.partition("/")[2]), "metadata.finalizers[]")


_ADDRESS = _field("status.loadBalancer.ingress[].hostname", by_dns_name)

ROWS = (
    Row(kinds.SERVICE, _ADDRESS, _field("spec.externalName", by_dns_name)),
    Row(kinds.INGRESS, _ADDRESS, Field("metadata", (BALANCER,), _membership)),
    Row(
        kinds.GATEWAY, *(_field(f"{x}.addresses[].value", by_dns_name) for x in ("spec", "status"))
    ),
    *(Row(f"IngressClassParams.{x}", _field("spec.group.name", by_group)) for x in _CONTROLLERS),
    *(
        Row(
            f"TargetGroupBinding.{group}",
            _field("spec.targetGroupARN", by_target_group),
            _field("spec.targetGroupName", by_target_group),
        )
        for group in _CONTROLLERS
    ),
)
USER_KINDS = tuple(row.user for row in ROWS)
