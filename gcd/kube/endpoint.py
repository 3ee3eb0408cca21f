"""Where the API server is, and the route to it."""

from dataclasses import dataclass
from ipaddress import ip_address

from yarl import URL

from gcd.kube.errors import failure
from gcd.kube.kubeconfig import Context
from gcd.kube.proxies import proxy_setting


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: URL
    proxy: URL | None = None
    tls_server_name: str | None = None
    compress: bool = False

    @classmethod
    def of(cls, context: Context) -> "Endpoint":
        cluster = context.cluster
        url = parse_url(cluster.server, f"{context.origin}: the server", "https").with_user(None)
        loopback = is_loopback(url)
        if cluster.proxy_url:
            proxy: URL | None = parse_url(cluster.proxy_url, f"{context.origin}: proxy-url", "http")
        else:
            proxy = proxy_from_environment(url)
        server_name = cluster.tls_server_name if url.scheme == "https" else ""
        return cls(url, proxy, server_name or None, not (loopback or cluster.disable_compression))

    @property
    def server(self) -> str:
        return str(self.url).rstrip("/")


def parse_url(text: str, role: str, default_scheme: str) -> URL:
    """The text is never quoted in an error, as it may hold a password."""
    try:
        url = URL(text if "://" in text else f"{default_scheme}://{text}")
        if url.scheme in ("http", "https") and url.raw_host and url.port:
            url.raw_host.encode("idna")
            return url.with_query(None).with_fragment(None)
    except ValueError:
        pass
    raise failure(f"{role} is not a valid http or https URL")


def is_loopback(url: URL) -> bool:
    try:
        return ip_address(url.host or "").is_loopback
    except ValueError:
        return url.host == "localhost"


def proxy_from_environment(url: URL) -> URL | None:
    setting = "" if is_loopback(url) else proxy_setting(url)
    return parse_url(setting, f"${url.scheme.upper()}_PROXY", "http") if setting else None
