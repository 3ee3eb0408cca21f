"""The `volumes` section: which cloud disks to collect."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from pydantic.alias_generators import to_camel

from gcd.policy.fields import Duration, Section

DiskClass = Literal["released", "retained", "stray"]


ResourceGroup = Annotated[str, Field(pattern=r"^[-\w.()]{0,89}[-\w()]$")]

# For each provider: the keys that it needs, and the others that say where its disks are.
NEEDED_KEYS = {
    "gce": ("project",),
    "azure": ("subscription", "resource_groups"),
    "csi": ("drivers",),
}
OPTIONAL_KEYS = {
    "ebs": ("region",),
    "gce": ("endpoint", "token_file"),
    "azure": ("snapshot_resource_group", "endpoint", "token_file"),
}
_PLACING = sorted(
    {key for keys in (*NEEDED_KEYS.values(), *OPTIONAL_KEYS.values()) for key in keys}
)


class Price(Section):
    """A month of one type of disk. A key that is left out keeps its built-in value."""

    gib: float | None = Field(None, ge=0, le=1e9)
    iops: float | None = Field(None, ge=0, le=1e9)
    """For each provisioned I/O operation a second, beyond those included."""
    throughput: float | None = Field(None, ge=0, le=1e9)
    """For each provisioned MiB a second, beyond those included."""


class Volumes(Section):
    provider: Literal["ebs", "gce", "azure", "csi"] = "ebs"
    region: str | None = Field(None, pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")
    """By default the one that the provider's own settings give."""
    project: str | None = Field(
        None, pattern=r"^([a-z0-9.-]{1,253}:)?[a-z][-a-z0-9]{4,28}[a-z0-9]$"
    )
    """For gce: the id of the cluster's own project."""
    subscription: str | None = Field(
        None, pattern=r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
    )
    """For azure."""
    resource_groups: list[ResourceGroup] | None = Field(None, min_length=1)
    """For azure: the groups that hold the cluster's disks."""
    snapshot_resource_group: ResourceGroup | None = None
    """For azure: where snapshots go. By default the disk's group, which AKS deletes one day."""
    endpoint: str | None = Field(None, pattern=r"^https?://[^\s@]+$")
    """For gce and azure: in place of the cloud's own address."""
    token_file: str | None = None
    """For gce and azure: a file with a bearer token, in place of the library's own credentials."""
    drivers: list[str] | None = Field(None, min_length=1)
    """For csi: the drivers whose volumes may be handed back."""
    cluster_name: str | None = Field(None, min_length=1, max_length=128)
    """As the cloud's tags have it. For gce: NAME@LOCATION, or the cluster's id."""
    collect: dict[DiskClass, Duration] = Field(default_factory=dict)
    """The classes to delete, each with its wait. The rest are only reported."""
    snapshot: bool = True
    keep_snapshots: Duration = 14 * 86400.0
    sweep_every: Duration = Field(600.0, ge=1)
    """How often to list every disk, which finds what no Kubernetes event shows."""
    requests_per_second: float = Field(4, gt=0, le=1000)
    """Calls to the cloud, whose limits the CSI driver shares. A write counts twice."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """By type of disk, such as gp3."""
    currency: str = Field("USD", pattern=r"^[A-Z]{3}$")
    """Of `prices`. With any other than USD, the built-in prices are not used."""

    @model_validator(mode="after")
    def _fits_its_provider(self) -> Self:
        needed = NEEDED_KEYS.get(self.provider, ())
        if missing := [key for key in needed if getattr(self, key) is None]:
            raise ValueError(f"provider {self.provider} needs {to_camel(missing[0])}")
        own = {*needed, *OPTIONAL_KEYS.get(self.provider, ())}
        strays = self.model_fields_set & set(_PLACING) - own
        if not self.is_cloud:
            strays = self.model_fields_set - {"provider", "drivers", "collect"}
            if self.collect.keys() - {"retained"}:
                raise ValueError("provider csi collects only retained: its driver does the rest")
        if strays:
            raise ValueError(f"{to_camel(min(strays))} is not for provider {self.provider}")
        return self

    @property
    def is_cloud(self) -> bool:
        """Whether gcd calls a cloud for it. `csi` works on PersistentVolumes alone."""
        return self.provider != "csi"

    @property
    def place(self) -> tuple[object, ...]:
        """All that says which cloud is called, and how."""
        reads_name = self.provider == "gce"  # its adapter tells a cluster's labels by it
        return (
            self.provider,
            reads_name and self.cluster_name,
            *(getattr(self, key) for key in _PLACING),
        )

    @property
    def whereabouts(self) -> dict[str, object]:
        """The keys that the journal keeps, so that `restore` finds the same disks."""
        keys = {"project", "subscription", "resource_groups", "snapshot_resource_group"}
        return self.model_dump(include=keys, exclude_none=True, by_alias=True)
