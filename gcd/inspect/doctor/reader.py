"""Reads that are retried a little, and bounded in time and in number."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from gcd.core.model.catalog import Kind
from gcd.core.model.keys import DATA_HOLD, KEEP_UNTIL, OPT_OUT_KEYS
from gcd.core.model.objects import NO_JSON, Body, Meta, Object, dig
from gcd.inspect.link_labels import LINK_KEYS
from gcd.inspect.ttl_marks import is_marked
from gcd.kube.cluster import KubeCluster
from gcd.kube.paths import object_path
from gcd.policy.duration import format_duration
from gcd.ports.cluster import ClusterError, NotFoundError
from gcd.ports.retry import retrying

T = TypeVar("T")

CONCURRENCY = 12
PAGE = 2000
FULL_PAGE = 250
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
ARGO_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_KEPT_ANNOTATIONS = frozenset({ARGO_TRACKING_ID, DATA_HOLD, KEEP_UNTIL, *LINK_KEYS, *OPT_OUT_KEYS})


class Reader:
    """Raises only ClusterError. `timeout` bounds each call, with all its pages and retries."""

    def __init__(self, cluster: KubeCluster, timeout: float) -> None:
        self.cluster = cluster
        self._timeout = timeout
        self._slots = asyncio.Semaphore(CONCURRENCY)

    async def call(self, read: Callable[[], Awaitable[T]]) -> T:
        return await self.bounded(partial(retrying, read))

    async def get(
        self, kind: Kind, namespace: str, name: str, *, full: bool = False
    ) -> Object | None:
        try:
            return await self.call(partial(self.cluster.get, kind, namespace, name, full=full))
        except NotFoundError:
            return None

    async def metadata(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        name: str = "",
        on_page: Callable[[int], None] | None = None,
    ) -> list[Meta]:
        return await self._list(kind, namespace, slim, on_page, name=name, limit=PAGE)

    async def bodies(self, kind: Kind, namespace: str = "", *, selector: str = "") -> list[Object]:
        options = {"selector": selector, "full": True, "limit": FULL_PAGE}
        return await self._list(kind, namespace, lambda item: item, None, **options)

    async def raw(
        self, path: str, query: Mapping[str, str] | None = None, accept: str = "application/json"
    ) -> bytes:
        return await self.call(
            partial(self.cluster.request, "GET", path, query=query, accept=accept)
        )

    async def managed_fields(self, kind: Kind, meta: Meta) -> list[Body]:
        """Who wrote which fields. Only metadata is asked for, so a Secret's data stays unread."""
        path = object_path(kind, meta.namespace, meta.name)
        accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
        return dig(decode(await self.raw(path, accept=accept)), "metadata", "managedFields") or []

    async def _list(
        self,
        kind: Kind,
        namespace: str,
        keep: Callable[[Object], T],
        on_page: Callable[[int], None] | None,
        **options: Any,
    ) -> list[T]:
        async def read_pages() -> list[T]:
            items: list[T] = []
            token = ""
            while True:
                read = partial(self.cluster.list_page, kind, namespace, token=token, **options)
                try:
                    page = await retrying(read)
                except ClusterError as error:
                    if error.status != 410 or not token:
                        raise
                    items, token = [], ""  # the snapshot has expired
                    continue
                items += map(keep, page.items)
                if on_page:
                    on_page(len(page.items))
                if not (token := page.next):
                    return items

        return await self.bounded(read_pages)

    async def bounded(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self._slots:
            try:
                async with asyncio.timeout(self._timeout):
                    return await work()
            except TimeoutError:
                raise ClusterError(f"no answer within {format_duration(self._timeout)}") from None


def decode(answer: bytes) -> Any:
    try:
        return msgspec.json.decode(answer)
    except msgspec.DecodeError:
        raise ClusterError("the server's answer is not JSON") from None


def slim(item: Object) -> Meta:
    """Annotations are most of the bytes, and the last applied one can hold a Secret's data."""
    meta = item.metadata
    kept = annotations = meta.annotations
    if annotations:
        if not is_marked(meta):  # whether a policy covers a TTL may depend on any of them
            kept = {k: v for k, v in annotations.items() if k in _KEPT_ANNOTATIONS}
        if LAST_APPLIED in annotations:
            kept = (kept or {}) | {LAST_APPLIED: ""}
    # Its managedFields would pin the whole page in memory.
    return replace(meta, annotations=kept or None, managed_fields=NO_JSON)
