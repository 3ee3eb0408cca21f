"""The `expire` and `unused` sections: garbage that time makes, and not an owner's end."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gcd.policy.fields import Duration, JmesPath, Moment, Section
from gcd.policy.links import Source

Format = Literal["gcd", "kube-janitor", "kyverno", "ttl-controller"]
Despite = Literal["owner", "controller", "gitops"]

# The kinds for which `from: finished` has a meaning.
FINISHING = (
    *("Job.batch", "Pod", "Workflow.argoproj.io"),
    *("PipelineRun.tekton.dev", "TaskRun.tekton.dev"),
)
# The kinds whose use shows as a reference in some other object.
REFERRED_TO = frozenset(
    {"ConfigMap", "Secret", "PersistentVolumeClaim", "ServiceAccount"}
    | {
        f"{sort}{name}.rbac.authorization.k8s.io"
        for sort in ("", "Cluster")
        for name in ("Role", "RoleBinding")
    }
    | {"StorageClass.storage.k8s.io", "VolumeAttributesClass.storage.k8s.io"}
    | {"PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io"}
    | {"IngressClass.networking.k8s.io", "GatewayClass.gateway.networking.k8s.io"}
    | {"ResourceClaimTemplate.resource.k8s.io", "DeviceClass.resource.k8s.io"}
    | {f"{name}.kueue.x-k8s.io" for name in ("ResourceFlavor", "AdmissionCheck", "Topology")}
)


class Expire(Section):
    after: Duration | Source | list[Source] | None = None
    """How long an object may live, or where it says so. Several places must agree."""
    at: Moment | Source | list[Source] | None = None
    """When it expires, or where it says so. With `after`, the earlier one counts."""
    start: Literal["created", "finished"] | Source = Field("created", alias="from")
    """What `after` counts from. A value that is read may have `default: created`."""
    format: Format = "gcd"
    """Whose spelling the values that are read have."""
    keep_newest: int = Field(0, ge=0, le=1000)
    """So many of each kind, namespace and group stay, however old."""
    group_by: JmesPath | None = None

    @model_validator(mode="after")
    def _has_a_time(self) -> Self:
        if self.after in (None, []) and self.at in (None, []):
            raise ValueError("give after, at, or both")
        if self.group_by and not self.keep_newest:
            raise ValueError("groupBy goes with keepNewest")
        return self

    @property
    def sources(self) -> list[Source]:
        """All that it reads from an object."""
        return [each for value in (self.after, self.at, self.start) for each in places(value)]


class Unused(Section):
    after: Duration
    """How long gcd must have seen nothing refer to the object."""
    scaled_down: bool = False
    """Whether a StatefulSet's claims beyond its replicas count as unused."""


def places(value: object) -> list[Source]:
    """Where a value is read from. A literal has no place."""
    if isinstance(value, Source):
        return [value]
    return value if isinstance(value, list) else []
