"""What gcd reads of a cloud's load balancers, and of the parts that are made for them."""

from typing import Any, Literal

import msgspec

from gcd.core.model import kinds
from gcd.core.model.refs import Ref

BALANCER = "LoadBalancer"
TARGET_GROUP = "TargetGroup"
SECURITY_GROUP = "SecurityGroup"

_OWNER_KINDS = {"Service": kinds.SERVICE, "Ingress": kinds.INGRESS, "Gateway": kinds.GATEWAY}


class Stack(msgspec.Struct, frozen=True):
    """What in the cluster a controller made it for. An IngressGroup has no namespace."""

    sort: Literal["Service", "Ingress", "IngressGroup", "Gateway"]
    namespace: str
    name: str

    @property
    def ref(self) -> Ref | None:
        kind = _OWNER_KINDS.get(self.sort)
        return Ref(kind, self.namespace, self.name) if kind else None

    def __str__(self) -> str:
        return "/".join(filter(None, (self.sort, self.namespace, self.name)))


class Tagged(msgspec.Struct, frozen=True, rename="camel", kw_only=True):
    name: str  # as people and gcd's commands call it
    uid: str  # what no namesake shares, such as its ARN
    tags: dict[str, str] = {}
    # These three are what the controllers' conventions for tags say.
    clusters: tuple[str, ...] = ()  # every cluster that a tag names
    shared: bool = False  # some tag says that it is not that cluster's or that stack's alone
    stack: Stack | None = None  # None also where its tags disagree, or can't be a name


class Part(Tagged, frozen=True, kw_only=True):
    """A target group or a security group."""

    kind: Literal["TargetGroup", "SecurityGroup"]
    made_for: str = ""  # the name of its load balancer, where only its own name shows that
    balancers: tuple[str, ...] = ()  # the uids of those that the cloud says use it
    healthy: bool = False  # it has a target that is, or may be, in service
    settings: dict[str, Any] = {}  # what its provider needs to make it again
    instances: tuple[str, ...] = ()  # the machines among its targets, in any state


class Details(msgspec.Struct, frozen=True, rename="camel"):
    """What takes more calls to learn, and so is read only of one that may be garbage."""

    protected: bool
    healthy: bool  # it has a target that is, or may be, in service
    parts: tuple[Part, ...]  # all that it uses, its own or not
    settings: dict[str, Any] = {}  # what its provider needs to make it again
    instances: tuple[str, ...] = ()  # the machines among its targets, in any state


class Balancer(Tagged, frozen=True, kw_only=True):
    type: str  # classic, network or application
    dns_name: str
    created: float
    settled: bool = True  # it is not being made, and its state is one that gcd knows
    owner_uid: str = ""  # the first digits of its Service's UID, where its name has them
    security_groups: tuple[str, ...] = ()  # their uids
    details: Details | None = None

    def owns(self, part: Part) -> bool:
        """Whether a part was made for this load balancer alone. Being attached is no proof."""
        if part.shared or part.clusters != self.clusters:
            return False
        return part.made_for == self.name or (bool(part.stack) and part.stack == self.stack)


class Remains(msgspec.Struct, frozen=True, rename="camel"):
    """A deleted load balancer or part, as the journal keeps it."""

    kind: str
    provider: str
    region: str
    balancer: Balancer | None = None
    part: Part | None = None
    api_version: Literal["gcd/v1"] = "gcd/v1"
