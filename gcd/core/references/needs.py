"""The edges of the graph of references."""

from collections.abc import Hashable
from enum import StrEnum

import msgspec

from gcd.core.model.refs import Ref

ANY_NAMESPACE = "*"
ANY_NAME = "*"


class Relation(StrEnum):
    """How a reference keeps its target. `gcd.core.index.users` follows each of them."""

    NAMES = "names"
    DEFAULT = "default"  # the object serves whoever names no other, and so keeps itself
    SELECTS = "selects"  # any object of the kind that matches the label selector in `detail`
    ORDINALS = "ordinals"  # the claims NAME-0, NAME-1, … of a StatefulSet, spare from `detail` on
    EPHEMERAL = "ephemeral"  # a claim, unless a Pod other than the UID in `detail` controls it
    TEMPLATE = "template"  # a Secret whose namespace and name fit the templates in `detail`
    SUBJECT = "subject"  # a binding is needed while the ServiceAccount in `detail` is
    BOUND = "bound"  # a ServiceAccount that a binding names, which only `unused` counts as a use
    HANDLE = "handle"  # the storage behind a volume, which must not go while another names it
    PARENT = "parent"  # the object with this UID, which ownerReferences name
    RESERVED = "reserved"  # the object is needed while the object and UID in `detail` exist
    PARAMETER_KIND = "parameter-kind"  # an admission policy takes parameters of this kind
    PARAMETERS = "parameters"  # a binding gives its policy the parameters in `detail`
    CROSSES = "crosses"  # a Gateway API reference into another namespace, to the name in `detail`
    GRANTS = "grants"  # a ReferenceGrant allows the crossing in `detail`
    UNFINISHED = "unfinished"  # a LocalQueue's Workloads, pending ones too
    FEEDS = "feeds"  # a ClusterQueue's LocalQueues
    RUNS_FOR = "runs-for"  # a Pod's workload
    UNREADABLE = "unreadable"  # a `uses` expression failed, so any such object may be meant


class Target(msgspec.Struct, frozen=True, gc=False):
    """What a reference points at."""

    kind: str
    namespace: str
    name: str
    relation: Relation = Relation.NAMES

    @classmethod
    def of(cls, ref: Ref, relation: Relation = Relation.NAMES) -> "Target":
        return cls(ref.kind, ref.namespace, ref.name, relation)


def children_of(uid: str) -> Target:
    """The key that changes as an object gains or loses a child."""
    return Target("", "", uid, Relation.PARENT)


# A mention is filed under a hash of its namespace and name, so that no text is kept.
Key = Target | int


class Need(msgspec.Struct, frozen=True, gc=False):
    key: Key
    field: str  # where the user says so; a leading dot stands for its Pod spec
    detail: Hashable = None


# Needs that were read together. All the Pods of one template share theirs.
Bundle = tuple[Need, ...]


class Usage(msgspec.Struct, frozen=True, order=True, gc=False):
    """One object's use of another."""

    user: Ref
    field: str
    # Only a mention, or a token's account. Such a use doesn't outlast a user that is garbage too.
    weak: bool = False
    mention: bool = False
    owning: bool = False  # only the object's own ownerReference shows it
    spare: bool = False  # of a claim beyond its StatefulSet's replicas

    def __str__(self) -> str:
        return f"{self.user} ({self.field})"
