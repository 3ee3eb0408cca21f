"""Keeping credentials fresh, with one reload at a time for all callers."""

import asyncio
import math
import ssl
from dataclasses import dataclass
from time import monotonic, time
from typing import Protocol

from gcd.kube.tls import TlsMaterial
from gcd.ports.cluster import ClusterError

EXPIRY_MARGIN = 60.0
REST = 2.0  # between a reload that did not help and the next


@dataclass(frozen=True, repr=False)
class Grant:
    """Credentials as they were read."""

    authorization: str = ""
    impersonation: tuple[tuple[str, str], ...] = ()
    tls: TlsMaterial | None = None
    reread_after: float = math.inf
    expires: float = math.inf  # seconds since the epoch


class Source(Protocol):
    @property
    def origin(self) -> str: ...

    async def load(self, *, rejected: bool) -> Grant:
        """`rejected` says that the server refused the last grant."""


@dataclass(frozen=True, repr=False, eq=False)
class Identity:
    """Credentials as a request uses them."""

    grant: Grant
    headers: tuple[tuple[str, str], ...]
    ssl: ssl.SSLContext | bool

    @property
    def token(self) -> str:
        return self.grant.authorization.partition(" ")[2]


class Credentials:
    def __init__(self, source: Source, grant: Grant) -> None:
        self._source = source
        self._identity = self._identity_of(grant, None)
        self._reload_at = _reload_time(grant)
        self._resting_until = 0.0
        self._reloading: asyncio.Task[None] | None = None
        self._problem = ""  # why the last reload failed
        self._on_trial: Identity | None = None  # read after a 401, and not yet used

    async def current(self) -> Identity:
        now = time()
        reloading = self._reload(rejected=False) if now >= self._reload_at else None
        # Requests wait for a slow plugin only when they have nothing valid to go on with.
        if now >= self._identity.grant.expires:
            if reloading:
                await asyncio.shield(reloading)
            if self._problem:
                raise ClusterError(self._problem)
        return self._identity

    async def renew(self, rejected: Identity) -> Identity | None:
        """What to repeat a request with after a 401. None if a reload just failed to help."""
        if rejected is self._identity:
            if monotonic() < self._resting_until:
                return None
            await asyncio.shield(self._reload(rejected=True))
            if self._problem:
                raise ClusterError(f"401 Unauthorized, and {self._problem}", status=401)
        return self._identity

    def accepted(self, identity: Identity) -> None:
        if identity is self._on_trial:
            self._on_trial = None

    def is_on_trial(self, identity: Identity) -> bool:
        """Whether it was read after a 401, so that another shows that reloading is no help."""
        return identity is self._on_trial

    def rest(self) -> None:
        self._on_trial = None
        self._resting_until = monotonic() + REST

    async def close(self) -> None:
        if self._reloading:
            self._reloading.cancel()
            await asyncio.wait([self._reloading])

    def _reload(self, *, rejected: bool) -> asyncio.Task[None]:
        if self._reloading is None or self._reloading.done():
            self._reloading = asyncio.create_task(self._load(rejected), name="credentials")
        return self._reloading

    async def _load(self, rejected: bool) -> None:
        try:
            grant = await self._source.load(rejected=rejected)
            self._identity = self._identity_of(grant, self._identity)
        except ClusterError as error:
            self._problem, self._reload_at = str(error), time() + REST
            self.rest()
        else:
            self._problem, self._reload_at = "", _reload_time(grant)
            self._on_trial = self._identity if rejected else None

    def _identity_of(self, grant: Grant, earlier: Identity | None) -> Identity:
        # Connections are pooled by TLS context, so a new certificate gets new ones.
        if earlier and earlier.grant.tls == grant.tls:
            context = earlier.ssl
        else:
            context = grant.tls.context(self._source.origin) if grant.tls else True
        authorization = (("Authorization", grant.authorization),) if grant.authorization else ()
        return Identity(grant, authorization + grant.impersonation, context)


def _reload_time(grant: Grant) -> float:
    now = time()
    left = grant.expires - now
    if left <= 0:  # a clock is wrong, and the server will say whose
        return now + REST
    return now + min(grant.reread_after, max(left - EXPIRY_MARGIN, left / 2))
