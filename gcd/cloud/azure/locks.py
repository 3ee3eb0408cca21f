"""Which disks a management lock protects.

Azure would refuse to delete them anyway. Knowing it first saves a snapshot and endless attempts.
"""

import time

import msgspec

from gcd.cloud.azure import errors
from gcd.cloud.azure.arm import Arm
from gcd.cloud.azure.names import Scope, group_of

VERSION = "2016-09-01"
READ = "Microsoft.Authorization/locks/read"
FRESH_FOR = 60.0
MOST_PAGES = 100

_LOCKS = "/providers/Microsoft.Authorization/locks"


class _Lock(msgspec.Struct):
    """Both levels, CanNotDelete and ReadOnly, forbid a deletion."""

    id: str
    name: str


class Locks:
    def __init__(self, arm: Arm, scope: Scope) -> None:
        self._arm, self._scope = arm, scope
        # For each group: when it was read, and its locks' names by the id of what they are on.
        self._known: dict[str, tuple[float, dict[str, str]]] = {}

    def forget(self) -> None:
        self._known = {}

    async def on(self, disk: str) -> str:
        """The name of a lock on the disk, its group or its subscription, or nothing."""
        group, scope = group_of(disk), self._scope
        known = self._known.get(group)
        if known is None or time.monotonic() > known[0] + FRESH_FOR:
            known = self._known[group] = time.monotonic(), await self._list(group)
        subscription = f"/subscriptions/{scope.subscription}"
        above = (scope.resource_id(disk, "disks"), scope.group_id(group), subscription)
        return next(filter(None, (known[1].get(each.lower()) for each in above)), "")

    async def _list(self, group: str) -> dict[str, str]:
        url = self._arm.url(self._scope.group_id(group) + _LOCKS, VERSION)
        found: dict[str, str] = {}
        for _ in range(MOST_PAGES):
            items, url = await self._arm.page(READ, url)
            try:
                locks = msgspec.convert(items, list[_Lock])
            except msgspec.ValidationError:
                break
            found |= {lock.id.lower().rpartition(_LOCKS.lower())[0]: lock.name for lock in locks}
            if not url:
                return found
        raise errors.not_azures(READ)
