"""What gcd needs of a cloud's disks."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from gcd.core.disks.model import Disk, Snapshot
from gcd.core.disks.storage import DiskReader
from gcd.core.model.objects import Body
from gcd.policy.volumes import Volumes

Cause = Literal[
    "denied",  # no credentials or no permission, so every call of this sort will fail
    "throttled",
    "unanswered",  # it may have taken effect
    "missing",  # no such disk or snapshot here, which may be the wrong region or account
    "busy",  # something still uses it, as for a while after a load balancer's deletion
    "rejected",
]


class CloudError(Exception):
    """Any failed call. Its text is one line for a person, and names the action."""

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause = cause


class Cloud(Protocol):
    """Each coroutine is one bounded attempt that raises only CloudError; callers pace and retry.

    A list gives one page and the next one's token, which is empty at the end. It leaves out
    what it doesn't find, and `disks=None` means all of them.

    Where names are reused, a write is given the `uid` that was judged, and is `rejected` unless the
    disk still has it. Tags are in gcd's own spelling, and an empty value is as good as no tag.
    """

    region: str  # or its project or groups, in one word; two policies can't share one
    most_ids: int  # in one list call

    def volume_spec(self, disk: Disk, earlier: Body) -> Body:
        """A PersistentVolume's spec, which may be empty, changed to stand for this disk."""

    def monthly_cost(self, disk: Disk, settings: Volumes) -> float | None: ...

    async def account(self) -> str:
        """The account that the credentials belong to."""

    async def list_disks(
        self, disks: Sequence[str] | None, token: str
    ) -> tuple[list[Disk], str]: ...

    async def list_snapshots(
        self, tag: str, disks: Sequence[str] | None, token: str
    ) -> tuple[list[Snapshot], str]:
        """This account's snapshots that have a tag with this key."""

    async def tag_disk(self, disk: str, tags: Mapping[str, str], uid: str = "") -> None: ...

    async def create_snapshot(self, disk: str, tags: Mapping[str, str], uid: str = "") -> Snapshot:
        """It has its tags from the start."""

    async def delete_disk(self, disk: str, uid: str = "") -> None: ...

    async def delete_snapshot(self, snapshot: str) -> None: ...

    async def restore_disk(self, snapshot: str, like: Disk, tags: Mapping[str, str]) -> Disk:
        """Make a disk with these tags, unless an earlier call made one with the same."""


@dataclass(frozen=True)
class Provider:
    """One sort of cloud."""

    disk_reader: Callable[[Volumes], DiskReader]
    open: Callable[[Volumes], Awaitable[Cloud]]
