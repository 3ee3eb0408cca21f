"""The config, after presets are expanded. Durations are in seconds."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from gcd.policy.balancers import LoadBalancers
from gcd.policy.expiry import Despite, Expire, Unused
from gcd.policy.fields import (
    Address,
    DnsLabel,
    Duration,
    DurationOrNever,
    JmesPath,
    KindName,
    LabelKey,
    PolicyName,
    Section,
    SelectorText,
    WholePattern,
)
from gcd.policy.links import Owner
from gcd.policy.notification import Notification as Notification
from gcd.policy.volumes import Volumes
from gcd.policy.windows import Window

Mode = Literal["report", "enforce"]

DEFAULT_MAX_DELETES = 500
DEFAULT_MAX_DISKS = 25
DEFAULT_KEEP_DATA = 7 * 86400.0

PROTECTED_FINALIZERS = {
    "kubernetes": "a Namespace's contents would be left behind in etcd",
    "orphan": "the owner's dependents would be deleted instead of orphaned",
    "foregroundDeletion": "it belongs to the built-in collector",
    "customresourcecleanup.apiextensions.k8s.io": "the CRD's instances would be left in etcd",
    "kubernetes.io/pvc-protection": "it keeps a claim while a Pod uses it",
    "kubernetes.io/pv-protection": "it keeps a volume while it is bound",
    "kubernetes.io/pv-controller": "the volume's disk would leak",
    "kubernetes.io/vac-protection": "it keeps a class while a volume uses it",
    "service.kubernetes.io/load-balancer-cleanup": "the cloud load balancer would leak",
    "networking.k8s.io/service-cidr-finalizer": "it keeps a range while its addresses are in use",
    "resource.kubernetes.io/delete-protection": "it keeps a device claim while it is allocated",
    "batch.kubernetes.io/job-tracking": "the Job would miscount its Pods",
    "external-provisioner.volume.kubernetes.io/": "the volume's disk would leak",
    "provisioner.storage.kubernetes.io/": "it keeps a volume while it is being copied",
    "snapshot.storage.kubernetes.io/": "it keeps data while a snapshot needs it",
    "external-attacher/": "the disk may still be attached",
}


class Dependents(Section):
    kind: KindName
    """Any spelling that kubectl takes, or "*"."""
    selector: SelectorText = ""
    namespaces: list[str] | None = Field(None, min_length=1)
    """Names or globs. With this key, cluster-scoped objects match only if they are Namespaces."""
    exclude_namespaces: list[str] = Field(default_factory=list)
    name_pattern: WholePattern | None = None
    """A regular expression that the whole name must match."""
    where: JmesPath | None = None
    order: int | None = Field(None, ge=0, le=100)
    """The stage to go in, instead of the kind's own."""
    contents: Literal["wait", "delete"] = "wait"
    """For Namespaces: whether one may go while it still holds objects."""
    if_served: bool = False
    """Say nothing on a cluster that lacks this kind."""


class Queues(Section):
    drain: Literal["finish", "idle"] = "finish"
    evict_after: Duration | None = None
    """Stop running jobs after this long. Unset, no job is ever stopped."""


class Controller(Section):
    kind: KindName
    namespace: DnsLabel | None = None
    name: str | None = None
    match_labels: dict[LabelKey, str] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.name is None) == (self.match_labels is None):
            raise ValueError("give exactly one of name and matchLabels")
        return self


class Finalizer(Section):
    name: str
    controller: Controller
    """What should remove the finalizer. gcd does so only when this is gone."""
    after: Duration = 600.0

    @field_validator("name")
    @classmethod
    def _is_not_protected(cls, name: str) -> str:
        for protected, reason in PROTECTED_FINALIZERS.items():
            if name == protected or (protected.endswith("/") and name.startswith(protected)):
                raise ValueError(f"gcd never removes the finalizer {name}: {reason}")
        return name


class Use(Section):
    """Objects of kind `user` keep the objects of `kind` that they name."""

    user: KindName
    kind: KindName
    name: JmesPath
    """Read from the user: one name, or a list of them."""
    namespace: JmesPath | None = None
    """Read from the user. Unset, the used object is in the user's own namespace."""
    where: JmesPath | None = None
    if_served: bool = False
    """Say nothing on a cluster that lacks the user's kind."""


class UseSettings(Section):
    mentions: bool = True
    """Whether a string that names an object keeps it."""
    ignore: list[KindName] = Field(default_factory=list)
    """Kinds whose mentions keep nothing, such as reports and inventories."""


class Breaker(Section):
    max_deletes: int | None = Field(None, ge=0)
    """500 by default, and 25 for a volumes or loadBalancers policy."""
    window: Duration = Field(600.0, gt=0)
    max_owners_percent: float = Field(50, ge=0, le=100)


_BESIDE_A_CLOUD = {"name", "description", "mode", "breaker", "warn", "windows"}
_ABOUT_OWNERS = {
    *("owner_kinds", "when", "on_replaced", "written_by", "when_serving"),
    *("unseen_grace", "finalizers"),
}


class Policy(Section):
    name: PolicyName
    description: str = ""
    mode: Mode | None = None
    breaker: Breaker | Literal[False] | None = None
    dependents: list[Dependents] = Field(default_factory=list)
    """The objects that it covers. `objects` is another name for this."""
    owner: Owner | None = None
    expire: Expire | None = None
    unused: Unused | None = None
    despite: list[Despite] = Field(default_factory=list)
    """Under expire and unused: what does not keep an object, as it otherwise would."""
    warn: Duration = 0.0
    """gcd says that it will delete something, and does so no sooner than this long after."""
    keep_data: Duration | None = None
    """How long a deleted claim's data is kept: 7d under expire and unused, else not at all."""
    windows: list[Window] | None = None
    """In place of the config's own. An empty list means at any time."""
    owner_kinds: list[KindName] | None = Field(None, min_length=1)
    """Where the dependent names its owner's kind: follow links to these kinds alone."""
    when: Literal["gone", "terminating"] = "gone"
    on_replaced: Literal["hold", "keep", "collect"] | None = None
    """When the owner is back with another UID: hold, or collect for ownerReferences."""
    written_by: list[str] | None = Field(None, min_length=1)
    """Field managers, or globs. An object whose link none of them wrote is held as a copy."""
    when_serving: Literal["hold", "collect"] = "collect"
    """With hold, a cascade in which some workload has a Ready Pod waits for approval."""
    grace: Duration = 30.0
    unseen_grace: DurationOrNever = 3600.0
    queues: Queues = Field(default_factory=Queues)
    finalizers: list[Finalizer] = Field(default_factory=list)
    uses: list[Use] = Field(default_factory=list)
    volumes: Volumes | None = None
    load_balancers: LoadBalancers | None = None

    @model_validator(mode="before")
    @classmethod
    def _takes_objects(cls, given: Any) -> Any:
        if isinstance(given, dict) and "dependents" not in given:
            return {"dependents" if key == "objects" else key: v for key, v in given.items()}
        return given

    @model_validator(mode="after")
    def _has_one_job(self) -> Self:
        causes = [key for key in ("owner", "expire", "unused") if getattr(self, key) is not None]
        if self.volumes or self.load_balancers:
            own = "volumes" if self.volumes else "load_balancers"
            if self.model_fields_set - _BESIDE_A_CLOUD - {own}:
                takes = "a policy takes only name, mode and breaker, warn and windows"
                raise ValueError(f"beside {to_camel(own)}, {takes}")
        elif len(causes) > 1:
            raise ValueError(f"a policy has one cause; give {' and '.join(causes)} one each")
        elif not self.dependents or not causes:
            raise ValueError(
                "a policy needs dependents and owner, or volumes, or a preset, "
                "or objects with expire or unused"
            )
        elif self.owner is not None and self.despite:
            raise ValueError("despite is for expire and unused, not for owner")
        elif self.is_timed and (strays := sorted(self.model_fields_set & _ABOUT_OWNERS)):
            raise ValueError(f"{to_camel(strays[0])} goes with owner, not with {causes[0]}")
        return self

    @property
    def is_timed(self) -> bool:
        """Whether its cause is `expire` or `unused`."""
        return self.expire is not None or self.unused is not None

    @property
    def cloud(self) -> Volumes | LoadBalancers | None:
        """The section that has gcd poll a cloud."""
        return self.volumes if self.volumes and self.volumes.is_cloud else self.load_balancers

    @property
    def hands_back_volumes(self) -> bool:
        return self.volumes is not None and not self.volumes.is_cloud

    @property
    def has_terms(self) -> bool:
        """Whether what it covers falls due at a time that the object itself shows."""
        return self.is_timed or self.hands_back_volumes

    @property
    def keeps_data_for(self) -> float:
        if self.keep_data is not None:
            return self.keep_data
        return DEFAULT_KEEP_DATA if self.is_timed else 0.0


class Instance(Section):
    name: DnsLabel = "gcd"
    """Names the Lease and the state ConfigMap."""
    namespace: DnsLabel | None = None
    """By default the Pod's, else the kubeconfig context's."""
    leader_election: bool = True
    cluster_name: str | None = None
    """How notifications and traces name this cluster."""


class Limits(Section):
    requests_per_second: float = Field(200, gt=0, le=1_000_000)
    workers: int = Field(32, ge=1, le=1024)


class S3Journal(Section):
    bucket: str
    prefix: str = "gcd/"
    region: str | None = None


class Journal(Section):
    path: str | None = None
    """By default under $STATE_DIRECTORY, else the XDG state folder."""
    s3: S3Journal | None = None
    key_file: str | None = None
    """Encrypts Secrets' data. Without it, that data is not kept."""
    max_age: Duration = Field(30 * 86400.0, gt=0)
    max_size_mib: int = Field(1024, ge=1, alias="maxSizeMiB")

    @model_validator(mode="after")
    def _has_one_store(self) -> Self:
        if self.path and self.s3:
            raise ValueError("give path or s3, not both")
        return self


class Http(Section):
    listen: Address | Literal[False] = "127.0.0.1:8080"
    ui: Address | Literal[False] = "127.0.0.1:8081"


class Config(Section):
    version: Literal[1] = 1
    mode: Mode = "report"
    instance: Instance = Field(default_factory=Instance)
    limits: Limits = Field(default_factory=lambda: Limits.model_validate({}))
    breaker: Breaker | Literal[False] = Field(default_factory=lambda: Breaker.model_validate({}))
    journal: Journal = Field(default_factory=lambda: Journal.model_validate({}))
    http: Http = Field(default_factory=Http)
    events: bool = True
    """Whether an enforcing policy emits Kubernetes Events."""
    notify: list[Notification] = Field(default_factory=list)
    windows: list[Window] = Field(default_factory=list)
    """When gcd may delete. With none, at any time."""
    use: UseSettings = Field(default_factory=UseSettings)
    policies: list[Policy] = Field(default_factory=list)

    def enforces(self, policy: Policy) -> bool:
        return (policy.mode or self.mode) == "enforce"

    @property
    def writes(self) -> bool:
        """With no policies left, an enforcing gcd still undoes its own holds."""
        if not self.policies:
            return self.mode == "enforce"
        return any(self.enforces(policy) for policy in self.policies)

    def windows_of(self, policy: Policy) -> list[Window]:
        return self.windows if policy.windows is None else policy.windows

    def breaker_of(self, policy: Policy) -> Breaker | None:
        """The policy's keys over the top-level ones, with `max_deletes` filled in."""
        if (self.breaker if policy.breaker is None else policy.breaker) is False:
            return None
        values: dict[str, object] = {}
        for layer in (self.breaker, policy.breaker):
            if layer:
                values.update(layer.model_dump(exclude_unset=True, exclude_none=True))
        outside = policy.volumes or policy.load_balancers
        if outside and not (policy.breaker and policy.breaker.max_deletes is not None):
            # A top-level limit is sized for objects, so it may only lower the one for disks.
            shared = self.breaker.max_deletes if self.breaker else None
            limit = DEFAULT_MAX_DISKS
            values["max_deletes"] = limit if shared is None else min(shared, limit)
        values.setdefault("max_deletes", DEFAULT_MAX_DELETES)
        return Breaker.model_validate({}).model_copy(update=values)

    def as_report(self) -> Self:
        policies = [policy.model_copy(update={"mode": "report"}) for policy in self.policies]
        return self.model_copy(update={"mode": "report", "policies": policies})
