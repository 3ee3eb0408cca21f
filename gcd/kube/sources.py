"""Reading credentials from a kubeconfig's user, or from a Pod's service account."""

import asyncio
import logging
import math
import os
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from gcd.kube.credentials import Grant
from gcd.kube.endpoint import Endpoint, is_loopback, parse_url
from gcd.kube.errors import failure
from gcd.kube.exec_plugin import Issued, run_plugin
from gcd.kube.kubeconfig import Context, UserEntry, load_context, read_file
from gcd.kube.providers.gcp import GcpProvider
from gcd.kube.providers.oidc import OidcProvider
from gcd.kube.providers.token import Token
from gcd.kube.tls import TlsMaterial
from gcd.ports.cluster import ClusterError

REREAD_FILES_AFTER = 60.0

Acting = tuple[str, tuple[str, ...]]  # a user, and their groups

_log = logging.getLogger(__name__)


class ServiceAccountSource:
    def __init__(self, folder: Path) -> None:
        self.origin = f"service account {folder}"
        self._folder = folder
        host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}", "") for part in ("HOST", "PORT"))
        server = f"https://{f'[{host}]' if ':' in host else host}:{port or 443}"
        self.endpoint = Endpoint(
            parse_url(server, "$KUBERNETES_SERVICE_HOST with its port", "https")
        )

    async def load(self, *, rejected: bool) -> Grant:
        return Grant(
            _bearer(_read_token(self._folder / "token"), self.origin),
            tls=TlsMaterial(read_file(self._folder / "ca.crt", "certificate authority")),
            reread_after=REREAD_FILES_AFTER,
        )


class KubeconfigSource:
    def __init__(self, context: Context) -> None:
        self.origin = context.origin
        self.endpoint = Endpoint.of(context)
        self._context = context
        self._providers: dict[str, OidcProvider | GcpProvider | None] = {
            "oidc": OidcProvider(),
            "gcp": GcpProvider(),
        }

    async def load(self, *, rejected: bool) -> Grant:
        secure = self.endpoint.url.scheme == "https"
        if not secure and not is_loopback(self.endpoint.url):
            return Grant()  # as in kubectl, credentials never cross a network in the clear
        if rejected or self._context.user.auth_provider:
            await self._reread_kubeconfig()
        cluster, user = self._context.cluster, self._context.user
        authority = _pem(
            cluster.certificate_authority_data,
            cluster.certificate_authority if secure else "",
            "certificate authority",
        )
        issued = await run_plugin(user.exec, cluster, authority) if user.exec else Issued()
        tls = None
        if secure:
            certificate, key = _client_certificate(user, issued)
            tls = TlsMaterial(authority, certificate, key, not cluster.insecure_skip_tls_verify)
        expiry = issued.expiration_timestamp
        token = Token(issued.token or "", expiry.timestamp() if expiry else math.inf)
        if not token.text and user.auth_provider:
            token = await self._provided(user.auth_provider.name, rejected)
        return Grant(
            self._authorization(token.text),
            self._impersonation(),
            tls,
            reread_after=math.inf if user.exec else REREAD_FILES_AFTER,
            expires=token.expires,
        )

    async def _reread_kubeconfig(self) -> None:
        """Follow an edit of the same context, unless it now leads to another server."""
        known = self._context
        if not all(map(os.path.isfile, known.files)):
            return  # a pipe reads once
        with suppress(ClusterError):
            context = await asyncio.to_thread(load_context, known.files, known.name)
            if context.cluster.server == known.cluster.server:
                self._context = context

    def _authorization(self, issued: str) -> str:
        user = self._context.user
        if issued:
            return _bearer(issued, self.origin)
        if user.token_file:
            return _bearer(_read_token(user.token_file), self.origin)
        if user.username and not user.token:
            return "Basic " + b64encode(f"{user.username}:{user.password}".encode()).decode()
        return _bearer(user.token, self.origin)

    async def _provided(self, name: str, rejected: bool) -> Token:
        if provider := self._providers.get(name):
            return await provider.token(self._context, rejected=rejected)
        if name not in self._providers:
            self._providers[name] = None  # so that it is said once
            _log.warning("%s: the auth-provider %r is unknown, and ignored", self.origin, name)
        return Token()

    def _impersonation(self) -> tuple[tuple[str, str], ...]:
        user = self._context.user
        headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
        headers += [("Impersonate-Group", group) for group in user.as_groups]
        for key, values in user.as_user_extra.items():
            name = "Impersonate-Extra-" + quote(key, safe="", errors="replace")
            headers += [(name, value) for value in values]
        if not all(value.isprintable() for _, value in headers):
            raise failure(f"{self.origin}: the user to act as holds a control character")
        return tuple((name, value) for name, value in headers if value)


class ActingSource:
    """Another source's credentials, used to act as the user of `--as`."""

    def __init__(self, source: KubeconfigSource | ServiceAccountSource, acting: Acting) -> None:
        user, groups = acting
        if not all(name.isprintable() for name in (user, *groups)):
            raise failure("the user to act as holds a control character")
        self.origin = source.origin
        self._source = source
        self._headers = (("Impersonate-User", user), *(("Impersonate-Group", g) for g in groups))

    async def load(self, *, rejected: bool) -> Grant:
        return replace(await self._source.load(rejected=rejected), impersonation=self._headers)


def _read_token(path: str | Path) -> str:
    if token := read_file(path, "token file").decode(errors="replace").strip():
        return token
    raise failure(f"token file {path} is empty")


def _bearer(token: str, origin: str) -> str:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise failure(f"{origin}: the token is not one line of ASCII text")
    return f"Bearer {token}" if token else ""


def _client_certificate(user: UserEntry, issued: Issued) -> tuple[bytes, bytes]:
    if issued.client_certificate_data and issued.client_key_data:
        return issued.client_certificate_data.encode(), issued.client_key_data.encode()
    return (
        _pem(user.client_certificate_data, user.client_certificate, "client certificate"),
        _pem(user.client_key_data, user.client_key, "client key"),
    )


def _pem(inline: bytes, path: str, role: str) -> bytes:
    return inline or (read_file(path, role) if path else b"")
