"""HTTP to the API server: one bounded attempt. Only a read or a create is repeated, after a 401."""

import asyncio
import io
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from gcd import __version__
from gcd.core.model.catalog import Kind
from gcd.kube.clock import ServerClock, uptime
from gcd.kube.credentials import Credentials, Identity
from gcd.kube.descriptors import claim_descriptors
from gcd.kube.endpoint import Endpoint
from gcd.kube.errors import failure, network_failure, parse_status, refusal
from gcd.kube.heap import HeapTrimmer
from gcd.kube.punctual import PunctualConnector, begin_write
from gcd.ports.cluster import ClusterError, NotSentError

JSON = "application/json"
CONNECT_TIMEOUT = 5.0
CALL_TIMEOUT = 30.0
CALL_CONNECTIONS = 256
CHUNK_BYTES = 2**18  # of a stream, between two turns of the event loop
MAX_ERROR_BYTES = 2**22

NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
# Any other method changes what exists, and rests on facts that age.
_REPEATABLE = ("GET", "POST")

_log = logging.getLogger(__name__)


class Transport:
    def __init__(self, endpoint: Endpoint, credentials: Credentials) -> None:
        self.server = endpoint.server
        self._endpoint = endpoint
        self._credentials = credentials
        self._headers = (
            ("User-Agent", f"gcd/{__version__}"),
            ("Accept-Encoding", "gzip" if endpoint.compress else "identity"),
        )
        self._clock = ServerClock()
        self._budget = claim_descriptors(CALL_CONNECTIONS)
        self._calls = _session(aiohttp.TCPConnector, self._budget.pool)
        # A watch holds its connection for minutes, so watches have a pool of their own.
        hooks = aiohttp.TraceConfig()
        hooks.on_connection_create_start.append(HeapTrimmer().trim)
        self._streams = _session(aiohttp.TCPConnector, 0, hooks)
        self._watches = 0
        # So have writes: no read must take the connection that a late one has opened.
        self._writes = _session(PunctualConnector, self._budget.pool)

    async def close(self) -> None:
        for session in (self._calls, self._streams, self._writes):
            await session.close()
        await self._credentials.close()

    async def clock(self) -> ServerClock:
        """The server's clock. The first call sets it, and asks if too few answers have come."""
        clock = self._clock
        if not clock.is_set:
            asking = [self.call("GET", "/api") for _ in range(clock.answers_wanted)]
            for outcome in await asyncio.gather(*asking, return_exceptions=True):
                if isinstance(outcome, BaseException) and clock.answers_wanted:
                    raise outcome
        if not clock.is_set:
            if clock.answers_wanted:
                _log.warning("%s sends no Date header, so this host's clock is used", self.server)
            clock.set()
        return clock

    async def call(
        self,
        method: str,
        path: str,
        *,
        body: bytes | None = None,
        accept: str = JSON,
        content_type: str = JSON,
        timeout: float = CALL_TIMEOUT,
        target: tuple[Kind, str] | None = None,
        cut_after: int = 0,
    ) -> bytes:
        """`path` is already encoded, with its query. Only `target` can be found absent.

        A result longer than `cut_after` bytes is only the beginning of the answer. A DELETE or
        PATCH raises NotSentError where it would have to go out late, or again.
        """
        headers: tuple[tuple[str, str], ...] = (("Accept", accept),)
        if body is not None:
            headers += (("Content-Type", content_type),)
        session = self._calls
        if method not in _REPEATABLE:
            session = self._writes
            begin_write()
        try:
            response = await self._open(session, method, path, headers, body, timeout, target)
            # Both give the connection back, however they end.
            return await (read_up_to(response, cut_after) if cut_after else response.read())
        except NETWORK_ERRORS as error:
            raise network_failure(self.server, error, timeout) from None

    async def stream(self, path: str, accept: str, timeout: float) -> AsyncGenerator[bytes, None]:
        """Yield no bytes once connected, and then the body as it comes."""
        if self._watches >= self._budget.watches:
            raise failure(self._budget.shortage)
        limit = min(CALL_TIMEOUT, timeout)
        self._watches += 1
        try:
            async with asyncio.timeout(limit):
                headers = (("Accept", accept),)
                response = await self._open(self._streams, "GET", path, headers, None, timeout)
            limit = timeout
            try:
                if response.content_type == "text/html":
                    raise failure(f"{self.server} answered a watch with a web page", status=502)
                yield b""
                while chunk := await response.content.read(CHUNK_BYTES):
                    yield chunk
                    if len(chunk) == CHUNK_BYTES:  # the next read may not have to wait
                        await asyncio.sleep(0)
                    del chunk  # an idle watch would keep it for minutes
            finally:
                _abandon(response)
        except NETWORK_ERRORS as error:
            raise network_failure(self.server, error, limit) from None
        finally:
            self._watches -= 1

    @asynccontextmanager
    async def websocket(
        self, path: str, protocol: str, silence: float
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """`silence` is how long the caller waits for a message, and only words that error."""
        identity = await self._credentials.current()

        # aiohttp would drop a refusal's body, which says why, and would follow a redirect.
        async def refuse_unless_upgraded(_session: object, _context: object, event: Any) -> None:
            if event.response.status != 101:
                status = parse_status(await event.response.content.read(1 << 16))
                raise refusal("GET", path, event.response.status, status, token=identity.token)

        hooks = aiohttp.TraceConfig()
        hooks.on_request_end.append(refuse_unless_upgraded)
        hooks.on_request_redirect.append(refuse_unless_upgraded)
        limit = CALL_TIMEOUT
        try:
            async with (
                aiohttp.ClientSession(timeout=_timeouts(limit), trace_configs=[hooks]) as session,
                session.ws_connect(
                    URL(self.server + path, encoded=True),
                    protocols=[protocol],
                    headers=CIMultiDict(self._headers + identity.headers),
                    ssl=identity.ssl,
                    proxy=self._endpoint.proxy,
                    server_hostname=self._endpoint.tls_server_name,
                ) as socket,
            ):
                limit = silence
                yield socket
        except NETWORK_ERRORS as error:
            raise network_failure(self.server, error, limit) from None

    async def _open(
        self,
        session: aiohttp.ClientSession,
        method: str,
        path: str,
        headers: tuple[tuple[str, str], ...],
        body: bytes | None,
        timeout: float,
        target: tuple[Kind, str] | None = None,
    ) -> aiohttp.ClientResponse:
        if session.closed:
            raise failure(f"the connection to {self.server} has been closed")
        identity = await self._credentials.current()
        repeated = False
        while True:
            sent = uptime()
            response = await session.request(
                method,
                URL(self.server + path, encoded=True),
                headers=self._headers + identity.headers + headers,
                data=body,
                timeout=_timeouts(timeout),
                allow_redirects=False,
                ssl=identity.ssl,
                proxy=self._endpoint.proxy,
                server_hostname=self._endpoint.tls_server_name,
            )
            if response.status != 401:
                self._credentials.accepted(identity)
            if 200 <= response.status < 300:
                # A refusal may be a proxy's own, with the proxy's time.
                self._clock.hear(response.headers.get("Date", ""), sent)
                return response
            error = await _refusal(response, path, target, identity)
            if response.status != 401:
                raise error
            if repeated or self._credentials.is_on_trial(identity):
                self._credentials.rest()
            elif renewed := await self._credentials.renew(identity):
                if method not in _REPEATABLE:
                    raise NotSentError("not sent again: the credentials had to be renewed")
                identity, repeated = renewed, True
                continue
            raise failure(
                f"401 Unauthorized: {self.server} refused the credentials; they may have expired",
                status=401,
            )


async def read_up_to(response: aiohttp.ClientResponse, size: int) -> bytes:
    """The whole body or, of a longer one, a little more than `size` bytes."""
    body = io.BytesIO()  # which, unlike a join, never holds the answer twice
    try:
        while body.tell() <= size and (chunk := await response.content.readany()):
            body.write(chunk)
    finally:
        _abandon(response)
    return body.getvalue()


def _abandon(response: aiohttp.ClientResponse) -> None:
    """Break the connection of an unfinished answer. Closing TLS politely would read the rest."""
    if response.connection and response.connection.transport:
        response.connection.transport.abort()
    response.close()


async def _refusal(
    response: aiohttp.ClientResponse, path: str, target: tuple[Kind, str] | None, identity: Identity
) -> ClusterError:
    return refusal(
        response.method,
        path,
        response.status,
        parse_status(await read_up_to(response, MAX_ERROR_BYTES)),
        retry_after=response.headers.get("Retry-After", ""),
        target=target,
        token=identity.token,
    )


def _session(
    connector: type[aiohttp.TCPConnector], connections: int, *hooks: aiohttp.TraceConfig
) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector(limit=connections, keepalive_timeout=30),
        trace_configs=list(hooks),
        cookie_jar=aiohttp.DummyCookieJar(),
        read_bufsize=CHUNK_BYTES,
        max_field_size=2**16,  # Warning headers can be long
    )


@lru_cache(maxsize=64)
def _timeouts(total: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=total, sock_connect=CONNECT_TIMEOUT, ceil_threshold=10)
