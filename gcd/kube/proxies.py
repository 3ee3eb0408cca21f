"""The proxy variables, read as Go reads them, so that gcd takes the route that kubectl takes."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address, ip_network

from yarl import URL

_HOST_AND_PORT = re.compile(r"(?:\[(.+)\]|([^:]+)):([^:]*)")


def proxy_setting(url: URL) -> str:
    """The proxy that the environment gives for a URL; empty if none, or if NO_PROXY names it."""
    exceptions = _variable("NO_PROXY").lower().split(",")
    if any(_covers(entry.strip(), url) for entry in exceptions):
        return ""
    return _variable(f"{url.scheme.upper()}_PROXY")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _covers(entry: str, url: URL) -> bool:
    """Whether one entry of NO_PROXY covers a URL. A malformed entry covers nothing."""
    if entry in ("", "*"):
        return bool(entry)
    if parts := _HOST_AND_PORT.fullmatch(entry):
        entry = parts[1] or parts[2]
        if parts[3] not in ("", str(url.port)):
            return False
    with suppress(ValueError):
        return ip_address(url.host or "") in ip_network(entry, strict=False)
    # A leading "." or "*." means only subdomains. Without one, the domain itself counts too.
    if entry.startswith("*."):
        entry = entry[1:]
    spellings = (url.host or "", url.raw_host or "")  # in Unicode, and in Punycode
    if entry.startswith("."):
        return any(host.endswith(entry) for host in spellings)
    return any(f".{host}".endswith(f".{entry}") for host in spellings)
