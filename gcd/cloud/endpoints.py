"""Where a bearer token may be sent."""

from urllib.parse import urlsplit

from gcd.ports.cloud import CloudError

LOOPBACK = ("localhost", "127.0.0.1", "::1")

Origin = tuple[str, str, int]


def origin_of(url: str) -> Origin | None:
    """Links often spell out the port 443."""
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return (parts.scheme, parts.hostname, port) if parts.hostname else None


def safe_origin(endpoint: str) -> Origin:
    """Raises CloudError if a token would cross a network in the clear."""
    if (origin := origin_of(endpoint)) is None:
        raise CloudError(f"endpoint {endpoint} is not an address", "denied")
    if origin[0] != "https" and origin[1] not in LOOPBACK:
        raise CloudError(f"endpoint {endpoint} needs https, to carry a token", "denied")
    return origin
