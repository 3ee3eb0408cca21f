"""What the engine needs of an API server."""

from collections.abc import AsyncGenerator
from typing import Any, Literal, Protocol

import msgspec

from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import Body, Object

SMALL_PAGE_BYTES = 2**18

# A dict is a JSON merge patch, and a list is a JSON patch.
Patch = dict[str, Any] | list[dict[str, Any]]


class ClusterError(Exception):
    """Any failed call. Its text is one line for a person, and never holds an object's data."""

    def __init__(
        self, message: str, *, status: int = 0, retry_after: float = 0.0, broken_kind: bool = False
    ) -> None:
        super().__init__(message)
        self.broken_kind = broken_kind  # the fault is the kind's own, such as a dead webhook
        self.status = status  # the HTTP status, or 0 where no answer came
        self.retry_after = retry_after
        # RBAC or admission stopped it. A webhook that can't be called does so with a 500.
        self.refused = status == 403

    @property
    def overloaded(self) -> bool:
        """One broken kind's watch cache answers 429 too, for as long as it can't start."""
        return self.status == 429 and "initializing" not in str(self)

    @property
    def transient(self) -> bool:
        return self.status in (0, 429) or self.status >= 500

    @property
    def lasting(self) -> bool:
        """Whether it will go on until a person mends something."""
        return self.broken_kind or self.status in (403, 404, 405)


class NotSentError(ClusterError):
    """A write that did not take effect, and may be tried again only once it is confirmed again."""


class UnwatchableError(ClusterError):
    """The kind's lists have no resourceVersion, so no watch can follow them."""


class NotFoundError(ClusterError):
    """A 404 that names the very object asked for. No other 404 proves absence."""


class Page(msgspec.Struct, gc=False):
    items: list[Object]
    resource_version: str
    next: str = ""  # only an empty token ends a list


class Event(msgspec.Struct, gc=False):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]
    object: Object


class Cluster(Protocol):
    """Each method is one bounded attempt that raises only ClusterError; callers retry.

    An empty namespace means cluster scope, or all namespaces. Reads are consistent, unless
    `not_older_than` gives a resourceVersion, which lets the server answer from its cache.
    With `full`, `Object.body` holds the whole object, with its apiVersion and kind;
    without it, only metadata is asked for.
    """

    async def discover(self) -> Catalog: ...

    async def get(
        self, kind: Kind, namespace: str, name: str, *, full: bool = False, not_older_than: str = ""
    ) -> Object: ...

    async def list_page(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        selector: str = "",
        name: str = "",
        full: bool = False,
        limit: int = 0,
        token: str = "",
        not_older_than: str = "",
    ) -> Page:
        """`name` selects by metadata.name. An expired token raises status 410.

        `limit` is an upper bound: a page of large objects holds fewer.
        """

    def watch(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        resource_version: str,
        seconds: int,
        selector: str = "",
        name: str = "",
        full: bool = False,
    ) -> AsyncGenerator[list[Event], None]:
        """Yield events in batches as they come, and first an empty batch, once connected.

        The server ends it after `seconds`; the caller guards against silence. An ERROR event
        raises with its code, such as 410.
        """

    async def delete(
        self, kind: Kind, namespace: str, name: str, *, uid: str, resource_version: str
    ) -> bool:
        """Delete in the background, with both preconditions. True if gone, False if Terminating."""

    async def patch(self, kind: Kind, namespace: str, name: str, patch: Patch) -> Object:
        """Return the whole patched object."""

    async def create(self, kind: Kind, body: Body, *, manager: str = "gcd") -> Object:
        """Return the whole created object. Its managedFields name `manager` as the writer."""
