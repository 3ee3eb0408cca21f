"""Trading a refresh token at an OpenID Connect issuer, and showing it to nobody else."""

import asyncio
import re
import ssl
from base64 import b64decode, b64encode
from dataclasses import dataclass
from urllib.parse import quote_plus

import aiohttp
import msgspec
from yarl import URL

from gcd.kube.endpoint import is_loopback, parse_url, proxy_from_environment
from gcd.kube.errors import failure, network_failure
from gcd.kube.kubeconfig import read_file
from gcd.kube.tls import TlsMaterial
from gcd.kube.transport import NETWORK_ERRORS, read_up_to
from gcd.ports.cluster import ClusterError

TIMEOUT = 30.0
MAX_ANSWER_BYTES = 2**20
MOST_REDIRECTS = 10

# Only OAuth's error code is repeated. The description may quote the token.
_ERROR_CODE = re.compile(r"[a-z_]{1,40}")


class Answer(msgspec.Struct):
    """The fields that gcd reads, of a discovery document or of a token response."""

    token_endpoint: str | None = None
    id_token: str | None = None
    refresh_token: str | None = None
    error: str | None = None


async def refresh(settings: dict[str, str], origin: str) -> Answer:
    for key in ("idp-issuer-url", "client-id"):
        if not settings.get(key):
            raise failure(f"{origin}: the oidc provider needs {key} to refresh its id-token")
    url = parse_url(settings["idp-issuer-url"], f"{origin}: idp-issuer-url", "https")
    url = url.with_user(None)
    tls = TlsMaterial(_authority(settings, origin)).context(f"{origin}: the oidc provider")
    try:
        async with asyncio.timeout(TIMEOUT), aiohttp.ClientSession() as session:
            return await _Issuer(url, session, tls).refresh(settings)
    except NETWORK_ERRORS as error:
        cause = network_failure(f"the issuer {url}", error, TIMEOUT)
    except ClusterError as error:
        cause = error
    raise failure(f"{origin}: cannot refresh the id-token: {cause}")


@dataclass(repr=False)
class _Issuer:
    url: URL
    session: aiohttp.ClientSession
    tls: ssl.SSLContext

    async def refresh(self, settings: dict[str, str]) -> Answer:
        endpoint = await self._token_endpoint()
        client, secret = settings["client-id"], settings.get("client-secret", "")
        form = {"grant_type": "refresh_token", "refresh_token": settings["refresh-token"]}
        # Issuers take the client's credentials either in a header or in the form, so both are
        # tried, in kubectl's order.
        basic = b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        status, answer = await self._ask(endpoint, form, {"Authorization": f"Basic {basic}"})
        if status >= 300 or answer.error:
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
            status, answer = await self._ask(endpoint, form)
        if status >= 300 or answer.error:
            code = f" ({answer.error})" if _ERROR_CODE.fullmatch(answer.error or "") else ""
            raise failure(f"the issuer {self.url} refused with {status}{code}")
        return answer

    async def _token_endpoint(self) -> URL:
        status, answer = await self._ask(self.url / ".well-known/openid-configuration")
        if status != 200 or not answer.token_endpoint:
            raise failure(f"the issuer {self.url} names no token_endpoint; it answered {status}")
        return _resolved(self.url, answer.token_endpoint)

    async def _ask(
        self, url: URL, form: dict[str, str] | None = None, headers: dict[str, str] | None = None
    ) -> tuple[int, Answer]:
        """GET, or POST a form. A form follows a redirect only within the same server."""
        for _ in range(MOST_REDIRECTS):
            self._require_tls(url)
            response = await self.session.request(
                "POST" if form else "GET",
                url,
                data=form,
                headers={"Accept": "application/json", **(headers or {})},
                allow_redirects=False,
                ssl=self.tls,
                proxy=proxy_from_environment(url),
            )
            body = await read_up_to(response, MAX_ANSWER_BYTES)
            if response.status not in ((307, 308) if form else (301, 302, 303, 307, 308)):
                return response.status, _decoded(body)
            target = _resolved(url, response.headers.get("Location", ""))
            if form and target.origin() != url.origin():
                raise failure(f"the token endpoint redirects to another server, {target.origin()}")
            url = target
        raise failure(f"the issuer {self.url} redirects too often")

    def _require_tls(self, url: URL) -> None:
        """Only an issuer that the kubeconfig itself puts on loopback may do without."""
        local = self.url.scheme == "http" and is_loopback(self.url) and is_loopback(url)
        if url.scheme != "https" and not local:
            raise failure(f"{url.origin()} is not https, so it can't be trusted")


def _resolved(base: URL, reference: str) -> URL:
    try:
        url = base.join(URL(reference))
    except ValueError:
        raise failure("the issuer gave an address that is not a URL") from None
    return parse_url(str(url), "the issuer's answer", "https").with_user(None).with_query(url.query)


def _decoded(body: bytes) -> Answer:
    try:
        return msgspec.json.decode(body, type=Answer)
    except (ValueError, RecursionError):
        return Answer()


def _authority(settings: dict[str, str], origin: str) -> bytes:
    """Nothing means the system's. As in kubectl, a relative path starts at the working folder."""
    if inline := settings.get("idp-certificate-authority-data"):
        try:
            return b64decode("".join(inline.split()), validate=True)
        except ValueError:
            raise failure(f"{origin}: idp-certificate-authority-data is not base64") from None
    path = settings.get("idp-certificate-authority")
    return read_file(path, "idp-certificate-authority") if path else b""
