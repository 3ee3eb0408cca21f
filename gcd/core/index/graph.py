"""The graph of references: for each target, the objects that need it."""

from collections.abc import Callable, Iterator

import msgspec

from gcd.core.model.refs import Ref
from gcd.core.references.needs import Bundle, Key, Need


class _Group(msgspec.Struct, gc=False, eq=False):
    """The objects that have one bundle in common."""

    needs: Bundle
    users: Ref | dict[Ref, None]  # most have one, for which a dict would be five times as large


class Graph:
    """`on_loss` hears of each key that has lost a user."""

    def __init__(self, on_loss: Callable[[Key], None]) -> None:
        self._on_loss = on_loss
        self._groups: dict[Bundle, _Group] = {}
        # Most keys have one group, which a dict of its own would make four times as large.
        self._by_key: dict[Key, _Group | dict[_Group, None]] = {}
        self.needed = self._by_key.keys()

    def needs_of(self, key: Key) -> Iterator[tuple[Ref, Need]]:
        """Each user of a key, with the need that makes it one."""
        found = self._by_key.get(key)
        for group in () if found is None else (found,) if isinstance(found, _Group) else found:
            for need in group.needs:
                if need.key == key:
                    for user in (group.users,) if isinstance(group.users, Ref) else group.users:
                        yield user, need

    def refile(
        self, user: Ref, old: tuple[Bundle, ...], new: tuple[Bundle, ...]
    ) -> tuple[Bundle, ...]:
        """Replace a user's needs. Return the graph's own copy, which all such users share."""
        for bundle in dict.fromkeys(old):
            if bundle not in new:
                self._leave(user, bundle)
        return tuple(self._join(user, bundle) for bundle in new)

    def _join(self, user: Ref, bundle: Bundle) -> Bundle:
        group = self._groups.get(bundle)
        if group is None:
            group = self._groups[bundle] = _Group(bundle, user)
            for need in bundle:
                found = self._by_key.setdefault(need.key, group)
                if isinstance(found, dict):
                    found[group] = None
                elif found is not group:
                    self._by_key[need.key] = {found: None, group: None}
        elif isinstance(group.users, dict):
            group.users[user] = None
        elif group.users != user:
            group.users = {group.users: None, user: None}
        return group.needs

    def _leave(self, user: Ref, bundle: Bundle) -> None:
        group = self._groups[bundle]
        if isinstance(group.users, dict):
            del group.users[user]
        emptied = not group.users or group.users == user
        if emptied:
            del self._groups[bundle]
        for key in dict.fromkeys(need.key for need in bundle):
            if emptied:
                found = self._by_key[key]
                if isinstance(found, dict) and len(found) > 1:
                    del found[group]
                else:
                    del self._by_key[key]
            self._on_loss(key)
