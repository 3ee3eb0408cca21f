"""How gcd names an object, a set of objects, and a change to wait for."""

from collections.abc import Hashable
from typing import TypeGuard

import msgspec


class Owner:
    """What a cascade is filed under: a `Ref`, a `Selection`, or an object that is `Alone`."""

    __slots__ = ()

    @property
    def parts(self) -> tuple[str, str, str, str]:
        """The kind, namespace, name and selector, as stored formats and sorting have them."""
        raise NotImplementedError

    def __str__(self) -> str:
        kind, namespace, name, selector = self.parts
        path = "/".join(filter(None, (kind.partition(".")[0], namespace, name)))
        return path if name else f"{path}[{selector}]"


class Ref(msgspec.Struct, Owner, frozen=True, order=True, gc=False):
    """One object."""

    kind: str  # Kind.group, or Kind in the core group
    namespace: str  # empty for a cluster-scoped object
    name: str

    @property
    def parts(self) -> tuple[str, str, str, str]:
        return self.kind, self.namespace, self.name, ""


class Selection(msgspec.Struct, Owner, frozen=True, gc=False):
    """The objects of one kind that match a label selector."""

    kind: str
    namespace: str = ""  # empty for all
    selector: str = ""  # empty for any labels

    @property
    def parts(self) -> tuple[str, str, str, str]:
        return self.kind, self.namespace, "", self.selector


class Alone(msgspec.Struct, Owner, frozen=True, gc=False):
    """The cascade of something that has no owner, such as a disk."""

    subject: Ref
    polled_by: str = ""  # the policy whose cloud has it; empty for a Kubernetes object

    @property
    def parts(self) -> tuple[str, str, str, str]:
        return self.subject.parts


class Topic(msgspec.Struct, frozen=True, gc=False):
    """A change that a decision can wait for, other than that of an object."""

    about: str
    name: Hashable = ""


# What a link can lead to.
Linked = Ref | Selection

CATALOG = Topic("catalog")
CONTROLS = Topic("controls")


def kind_topic(kind: str) -> Topic:
    """A kind's stream has synced, failed or stopped."""
    return Topic("kind", kind)


def verdict_topic(ref: Ref) -> Topic:
    """An object has a new verdict, or none any more."""
    return Topic("verdict", ref)


def is_polled(owner: Owner) -> TypeGuard[Alone]:
    """Whether a cascade is of something in a cloud."""
    return isinstance(owner, Alone) and bool(owner.polled_by)
