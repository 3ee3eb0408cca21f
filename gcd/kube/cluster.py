"""The Cluster port's calls, as requests to an API server."""

import asyncio
import re
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, aclosing
from typing import Any

import msgspec
from aiohttp import ClientWebSocketResponse

from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import Body, Object, dig
from gcd.kube import discovery
from gcd.kube.clock import ServerClock
from gcd.kube.decoding import EventDecoder, decode_object, decode_page, is_gone
from gcd.kube.errors import failure
from gcd.kube.heap import collector_paused
from gcd.kube.paging import MAX_PAGE_BYTES, PageSize
from gcd.kube.paths import Query, collection_path, name_selector, object_path, with_query
from gcd.kube.transport import CALL_TIMEOUT, JSON, Transport
from gcd.ports.cluster import SMALL_PAGE_BYTES, Event, Page, Patch
from gcd.ports.retry import retrying

LIST_TIMEOUT = 70.0  # the server itself gives up after 60
WATCH_OVERRUN = 30.0

# An aggregated server may know only plain JSON.
_METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_AS_GCD = "?fieldManager=gcd"
_ENCODED_PATH = re.compile(r"/[!-~]*")

_encoder = msgspec.json.Encoder()


class KubeCluster:
    def __init__(self, transport: Transport, *, name: str, namespace: str) -> None:
        self.server = transport.server
        self.name = name
        self.namespace = namespace
        self._transport = transport
        self._page_sizes: dict[tuple[str, bool], PageSize] = defaultdict(PageSize)
        self._decoding = asyncio.Lock()

    async def clock(self) -> ServerClock:
        """The API server's clock, set and ready to read. Only the first call may make requests."""
        return await retrying(self._transport.clock)

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: Any = None,
        accept: str = f"{JSON}, */*",
        content_type: str = JSON,
        timeout: float = CALL_TIMEOUT,
    ) -> bytes:
        """Any other call. Build `path` with gcd.kube.paths; a body that isn't bytes goes as JSON.

        It never raises NotFoundError, as it doesn't know which object was meant.
        """
        if not _ENCODED_PATH.fullmatch(path) or {".", ".."} & set(path.split("/")):
            raise failure(f"{path!r} is not an encoded path", status=400)
        return await self._transport.call(
            method,
            with_query(path, query),
            body=body if body is None or isinstance(body, bytes) else _encode(body),
            accept=accept,
            content_type=content_type,
            timeout=timeout,
        )

    def websocket(
        self, path: str, protocol: str, silence: float
    ) -> AbstractAsyncContextManager[ClientWebSocketResponse]:
        """Upgrade a GET of an encoded path, with the credentials of any other call."""
        return self._transport.websocket(path, protocol, silence)

    async def discover(self) -> Catalog:
        return await discovery.discover(self._transport)

    async def get(
        self, kind: Kind, namespace: str, name: str, *, full: bool = False, not_older_than: str = ""
    ) -> Object:
        path = object_path(kind, namespace, name)
        if not_older_than:
            path = with_query(path, {"resourceVersion": not_older_than})
        accept = JSON if full else _METADATA
        answer = await self._transport.call("GET", path, accept=accept, target=(kind, name))
        return decode_object(answer, kind, name, full=full)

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
        path = with_query(collection_path(kind, namespace), _selection(selector, name))
        accept = JSON if full else _METADATA_LIST
        size = self._page_sizes[kind.id, full]
        count = size.limit(limit)
        # A token holds its own version. A cache may ignore `limit`, so large objects are read
        # consistently, which is never older.
        version = "" if token or count != limit else not_older_than
        while True:
            query = {"limit": str(count or ""), "continue": token}
            if version:
                query |= {"resourceVersion": version, "resourceVersionMatch": "NotOlderThan"}
            most = MAX_PAGE_BYTES if count != 1 or version else 0
            answer = await self._transport.call(
                "GET", with_query(path, query), accept=accept, timeout=LIST_TIMEOUT, cut_after=most
            )
            if not most or len(answer) <= most:
                page = await self._decoded(answer, kind, full)
                size.fitted(len(page.items), len(answer))
                return page
            count, version = size.overflowed(count, answer), ""
            del answer

    async def _decoded(self, answer: bytes, kind: Kind, full: bool) -> Page:
        """Large pages take turns, so that each is used up before the next one fills memory."""
        if len(answer) > SMALL_PAGE_BYTES:
            async with self._decoding:
                await asyncio.sleep(0)
        with collector_paused():
            return decode_page(answer, kind, full=full)

    async def watch(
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
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": resource_version,
            "timeoutSeconds": str(seconds),
        }
        path = with_query(collection_path(kind, namespace), query | _selection(selector, name))
        decoder = EventDecoder(kind, path, full=full)
        stream = self._transport.stream(path, JSON if full else _METADATA, seconds + WATCH_OVERRUN)
        async with aclosing(stream) as chunks:
            await anext(chunks)
            yield []
            async for chunk in chunks:
                for batch in decoder.feed(chunk):
                    yield batch
                    del batch
                del chunk  # an idle watch would keep both for minutes
        for batch in decoder.feed(b"\n"):  # so that a last, cut line raises
            yield batch

    async def delete(
        self, kind: Kind, namespace: str, name: str, *, uid: str, resource_version: str
    ) -> bool:
        path = object_path(kind, namespace, name)
        if not uid or not resource_version:
            problem = "without both its UID and its resourceVersion"
            raise failure(f"refusing to delete {kind.name} {name} {problem}", status=400)
        options = {
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": "Background",
            "preconditions": {"uid": uid, "resourceVersion": resource_version},
        }
        body = _encode(options)
        answer = await self._transport.call("DELETE", path, body=body, target=(kind, name))
        return is_gone(answer, kind, name)

    async def patch(self, kind: Kind, namespace: str, name: str, patch: Patch) -> Object:
        style = "json" if isinstance(patch, list) else "merge"
        answer = await self._transport.call(
            "PATCH",
            object_path(kind, namespace, name) + _AS_GCD,
            body=_encode(patch),
            content_type=f"application/{style}-patch+json",
            target=(kind, name),
        )
        return decode_object(answer, kind, name, full=True)

    async def create(self, kind: Kind, body: Body, *, manager: str = "gcd") -> Object:
        namespace = dig(body, "metadata", "namespace") or ""
        if not isinstance(namespace, str) or (kind.namespaced and not namespace):
            raise failure(f"a new {kind.name} needs a namespace", status=400)
        path = with_query(collection_path(kind, namespace), {"fieldManager": manager})
        document = _encode({"apiVersion": kind.api_version, "kind": kind.name} | body)
        answer = await self._transport.call("POST", path, body=document)
        return decode_object(answer, kind, "", full=True)


def _selection(selector: str, name: str) -> dict[str, str]:
    return {"labelSelector": selector, "fieldSelector": name and name_selector(name)}


def _encode(document: Any) -> bytes:
    try:
        return _encoder.encode(document)
    except (TypeError, ValueError, RecursionError, msgspec.EncodeError):
        raise failure("the request's body cannot be written as JSON", status=400) from None
