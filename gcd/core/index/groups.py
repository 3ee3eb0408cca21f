"""Many small sets, each under a key."""

from collections.abc import Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)

# Up to so many members are a tuple, which takes a third of a dict's memory.
FEW = 16


class Groups(dict[K, tuple[V, ...] | dict[V, None]]):
    """Each key's members, in the order in which they came. A key with none is left out."""

    def add(self, key: K, member: V) -> None:
        group = self.get(key, ())
        if isinstance(group, dict):
            group[member] = None
        elif member not in group:
            self[key] = (*group, member) if len(group) < FEW else dict.fromkeys((*group, member))

    def discard(self, key: K, member: V) -> None:
        group = self.get(key, ())
        if isinstance(group, dict):
            group.pop(member, None)
        else:
            self[key] = group = tuple(each for each in group if each != member)
        if not group:
            del self[key]
