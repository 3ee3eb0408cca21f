"""What the controllers' tags say of a load balancer, a target group or a security group."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, TypedDict

from gcd.core.balancers.model import Stack

_Sort = Literal["Service", "Ingress", "Gateway"]

_CLUSTER = "kubernetes.io/cluster/"
_CLUSTER_NAMES = (
    "KubernetesCluster",  # cloud-provider-aws, on old clusters
    "elbv2.k8s.aws/cluster",
    "ingress.k8s.aws/cluster",  # the controller's v1
    "kubernetes.io/cluster-name",  # v1, on security groups
    "eks:eks-cluster-name",  # Auto Mode
    "aws:eks:cluster-name",
)
SERVICE_NAME = "kubernetes.io/service-name"
_V1_NAMESPACE, _V1_INGRESS = "kubernetes.io/namespace", "kubernetes.io/ingress-name"
_STACKS: dict[str, _Sort] = {
    SERVICE_NAME: "Service",
    "service.k8s.aws/stack": "Service",
    "service.eks.amazonaws.com/stack": "Service",
    "ingress.k8s.aws/stack": "Ingress",
    "ingress.eks.amazonaws.com/stack": "Ingress",
    "gateway.k8s.aws.alb/stack": "Gateway",
    "gateway.k8s.aws.nlb/stack": "Gateway",
    "gateway.eks.amazonaws.com.alb/stack": "Gateway",
    "gateway.eks.amazonaws.com.nlb/stack": "Gateway",
}
# EKS's own group for the whole cluster, and whatever a CloudFormation stack manages.
_MANAGED = ("aws:eks:cluster-name", "aws:cloudformation:")
_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_NAME = r"[a-z0-9](?:[-.a-z0-9]{0,251}[a-z0-9])?"


class Meaning(TypedDict):
    tags: dict[str, str]
    clusters: tuple[str, ...]
    shared: bool
    stack: Stack | None


def meaning(tags: dict[str, str]) -> Meaning:
    marks = {k.removeprefix(_CLUSTER): v for k, v in tags.items() if k.startswith(_CLUSTER)}
    stacks = set(_stacks(tags))
    return Meaning(
        tags=tags,
        clusters=tuple(sorted({*marks, *(tags[key] for key in _CLUSTER_NAMES if key in tags)})),
        shared=any(value != "owned" for value in marks.values())
        or tags.get("elbv2.k8s.aws/resource") == "backend-sg"
        or any(key.startswith(_MANAGED) for key in tags),
        stack=stacks.pop() if len(stacks) == 1 else None,
    )


def _stacks(tags: Mapping[str, str]) -> Iterator[Stack | None]:
    named = {key: tags[key] for key in _STACKS if key in tags}
    if _V1_INGRESS in tags:
        yield _stack("Ingress", f"{tags.get(_V1_NAMESPACE, '')}/{tags[_V1_INGRESS]}")
        if "/" not in named.get(SERVICE_NAME, "/"):
            del named[SERVICE_NAME]  # v1 notes a target group's backend there, not its owner
    for key, value in named.items():
        yield _stack(_STACKS[key], value)


def _stack(sort: _Sort, text: str) -> Stack | None:
    """None unless Kubernetes could have an object of this name. The text is anybody's."""
    if sort == "Ingress" and len(text) <= 63 and re.fullmatch(_NAME, text):
        return Stack("IngressGroup", "", text)
    found = re.fullmatch(f"({_LABEL})/({_LABEL if sort == 'Service' else _NAME})", text)
    return Stack(sort, found[1], found[2]) if found else None
