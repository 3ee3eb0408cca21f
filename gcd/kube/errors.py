"""Turning refusals and network failures into one safe line."""

import os
import re
import ssl
from http.client import responses
from time import time

import aiohttp
import msgspec

from gcd.core.model.catalog import Kind
from gcd.core.model.text import printable
from gcd.kube.clock import parse_date
from gcd.ports.cluster import ClusterError, NotFoundError

MAX_MESSAGE = 700
MAX_RETRY_AFTER = 60.0
MIN_TOKEN = 8  # hiding a shorter one would garble ordinary words

_SECRETS_PATH = re.compile(r"/api/v1/(?:namespaces/[^/]+/)?secrets(?:[/?]|$)")
# What the server says of a write to a Secret may quote its data. Only these phrases are repeated.
_SAFE_OF_A_SECRET = re.compile(
    r'admission webhook "[\w.-]+" denied the request'
    r'|failed calling webhook "[\w.-]+"'
    r"|ValidatingAdmissionPolicy '[\w.-]+' with binding '[\w.-]+' denied request"
    r'|^secrets(?: "[\w.-]+")? is forbidden: User "[^"]*" cannot \w+ resource "secrets"'
    r' in API group ""(?: in the namespace "[\w-]+")?'
    r'|^(?:object is being deleted: )?(?:secrets|namespaces) "[\w.-]+" (?:not found|already exists)'
    r'|^Operation cannot be fulfilled on \w+ "[\w.-]+"'
    r"|unable to create new content in namespace [\w-]+ because it is being terminated"
)
_SAFE_FIELD = re.compile(r"[\w.\[\]-]{1,300}")
# The server can't convert or decode what it has stored of one kind. A watch cache that can't
# start repeats the cause in its 429.
_BROKEN_KIND = re.compile(
    r"conversion webhook for \S+, Kind=|request to convert CR |unable to transform key "
)
_BY_ADMISSION = re.compile(
    r'admission webhook "[^"]+" denied the request'
    r'|Internal error occurred: failed calling webhook "'
    r'|\S+(?: "[^"]*")? is forbidden: ValidatingAdmissionPolicy '
)


class Cause(msgspec.Struct):
    reason: str = ""
    field: str = ""


class Details(msgspec.Struct, rename="camel"):
    name: str = ""
    group: str = ""
    kind: str = ""
    causes: list[Cause] | None = None
    retry_after_seconds: float = 0


class Status(msgspec.Struct):
    kind: str = ""
    message: str = ""
    reason: str = ""
    code: int = 0
    details: Details | None = None


def failure(message: str, *, status: int = 0, retry_after: float = 0.0) -> ClusterError:
    return ClusterError(printable(message, MAX_MESSAGE), status=status, retry_after=retry_after)


def parse_status(body: bytes) -> Status:
    """The server's Status, or a stand-in with no kind that holds a short plain-text answer."""
    try:
        status = msgspec.json.decode(body, type=Status)
        return status if status.kind == "Status" else Status()
    except (ValueError, RecursionError):
        plain = len(body) <= 200 and b"<" not in body and b"{" not in body
        return Status(message=body.decode(errors="replace").strip() if plain else "")


def refusal(
    method: str,
    path: str,
    code: int,
    status: Status,
    *,
    retry_after: str = "",
    target: tuple[Kind, str] | None = None,
    token: str = "",
) -> ClusterError:
    """The error for a failed call. `target` is the one object that the call named, if any."""
    text = status.message
    if _SECRETS_PATH.match(path) and (method != "GET" or not status.kind):
        text = _without_secret_data(status)
    if len(token) >= MIN_TOKEN:
        text = text.replace(token, "[token]")
    summary = f"{code} {responses.get(code, '')}".strip()
    if not status.kind or not text or (code == 404 and not (status.details or Details()).name):
        summary += f" for {method} {path.partition('?')[0]}"
    message = f"{summary}: {text}" if text else summary
    if code == 404 and target and _names(status, *target):
        return NotFoundError(printable(message, MAX_MESSAGE), status=404)
    wait = _seconds(retry_after) or (status.details or Details()).retry_after_seconds
    error = failure(message, status=code, retry_after=max(0.0, min(wait, MAX_RETRY_AFTER)))
    error.broken_kind = error.transient and (
        status.reason == "StorageReadError" or bool(_BROKEN_KIND.search(status.message))
    )
    error.refused |= bool(status.kind and _BY_ADMISSION.match(status.message))
    return error


def network_failure(server: str, error: Exception, timeout: float) -> ClusterError:
    """aiohttp's own text may quote a response or a proxy's password, so none of it is used."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            cause = getattr(error.certificate_error, "verify_message", "") or "not trusted"
            return failure(f"TLS to {server} failed: its certificate was refused: {cause}")
        case aiohttp.ClientSSLError():
            return failure(f"TLS to {server} failed: {_os_cause(error.os_error)}")
        case aiohttp.ClientProxyConnectionError():
            cause = f"proxy {error.host}:{error.port}: {_os_cause(error.os_error)}"
        case aiohttp.ClientHttpProxyError():
            cause = f"the proxy answered {error.status}"
        case aiohttp.ClientConnectorError():
            cause = _os_cause(error.os_error)
        case aiohttp.ConnectionTimeoutError():
            cause = "timed out connecting"
        case TimeoutError():
            return failure(f"no complete answer from {server} within {timeout:g}s")
        case aiohttp.ClientResponseError():
            return failure(f"{server} did not answer in HTTP")
        case OSError():
            return failure(f"lost the connection to {server}: {_os_cause(error)}")
        case _:
            return failure(f"lost the connection to {server} before the answer ended")
    return failure(f"cannot reach {server}: {cause}")


def _os_cause(error: OSError) -> str:
    if isinstance(error, ssl.SSLError):
        return (getattr(error, "reason", None) or "handshake failed").lower().replace("_", " ")
    if error.errno and error.errno > 0:
        return os.strerror(error.errno).lower()
    return (error.strerror or "connection failed").lower()


def _names(status: Status, kind: Kind, name: str) -> bool:
    details = status.details
    return (
        details is not None
        and status.reason == "NotFound"
        and details.name == name
        and details.kind.lower() in ("", kind.plural, kind.name.lower())
        and details.group in ("", kind.group)
        # A server that passes on another's bare 404 fills in the name that it asked for.
        and not details.causes
        and not status.message.startswith("the server could not find the requested resource")
    )


def _without_secret_data(status: Status) -> str:
    if safe := _SAFE_OF_A_SECRET.search(status.message):
        return safe[0]
    causes = (status.details or Details()).causes or []
    fields = ", ".join(cause.field for cause in causes[:5] if _SAFE_FIELD.fullmatch(cause.field))
    withheld = "the server's message is withheld, as it may quote a Secret"
    return f"invalid {fields} ({withheld})" if fields else withheld


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    moment = parse_date(retry_after)
    return 0.0 if moment is None else moment - time()
