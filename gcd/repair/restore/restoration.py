"""What the steps of one `restore` share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import Body, Object
from gcd.core.model.refs import Linked, Owner, Ref
from gcd.inspect.shell import spelled
from gcd.policy.volumes import Volumes
from gcd.ports.cluster import Cluster, NotFoundError

# From its arguments, a `gcd restore` that reaches the same cluster and journal.
Command = Callable[..., str]


@dataclass(frozen=True)
class Adoption:
    """An object that was created before its controller, and still lacks the reference to it."""

    kind: Kind
    created: Object
    reference: Body  # with the controller's old UID
    kept_meanwhile: bool


@dataclass(frozen=True)
class Restored:
    result: Literal["restored", "would-restore", "present", "failed"]
    message: str = ""
    adoption: Adoption | None = None
    awaits_data: bool = False  # of a claim that failed: it is there, and binds to nothing else

    def noting(self, note: str) -> "Restored":
        return replace(self, message="; ".join(filter(None, (self.message, note))))


@dataclass
class Restoration:
    cluster: Cluster
    catalog: Catalog
    now: float  # when the run began, by the API server's clock
    dry_run: bool
    empty_claims: bool  # whether a claim may come back without its data
    command: Command
    clouds: Sequence[Volumes] = ()  # the config's, which may say how to reach a disk's cloud
    binder_answers: bool = True  # until Kubernetes once fails to bind a volume in time
    coming: dict[Ref, str] = field(default_factory=dict)  # the old UIDs of those not yet tried
    made: set[Ref] = field(default_factory=set)
    made_earlier: set[Ref] = field(default_factory=set)  # by another run of this restore
    new_uids: dict[str, str] = field(default_factory=dict)  # by the UID that was deleted
    new_kinds: set[str] = field(default_factory=set)  # of restored CRDs, until they are served
    # What was read once, and serves the whole run.
    owners: dict[Linked, list[Object]] = field(default_factory=dict)
    absent: dict[Ref, bool] = field(default_factory=dict)
    holders: dict[str, dict[str, Ref]] = field(default_factory=dict)  # by kind, then by what

    def command_for(self, ref: Owner, *flags: str) -> str:
        return self.command(spelled(ref), *flags)

    async def read(self, kind: Kind, ref: Ref, *, full: bool = True) -> Object | None:
        try:
            return await self.cluster.get(kind, ref.namespace, ref.name, full=full)
        except NotFoundError:
            return None
