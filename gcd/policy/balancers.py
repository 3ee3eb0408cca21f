"""The `loadBalancers` section: which cloud load balancers to collect."""

from typing import Literal

from pydantic import Field

from gcd.policy.fields import Duration, Section


class LoadBalancers(Section):
    provider: Literal["aws"] = "aws"
    region: str | None = Field(None, pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")
    """By default the one that the provider's own settings give."""
    cluster_name: str = Field(min_length=1, max_length=128)
    """As the controllers' tags have it."""
    after: Duration | None = None
    """How long its owner must have been gone. Without it, a load balancer is only reported."""
    sweep_every: Duration = Field(600.0, ge=1)
    """How often to list every load balancer."""
    requests_per_second: float = Field(4, gt=0, le=1000)
    """Calls to the cloud, whose limits the controllers share. A write counts twice."""

    @property
    def place(self) -> tuple[object, ...]:
        """All that says which cloud is called, and about which cluster."""
        return self.provider, self.region, self.cluster_name
