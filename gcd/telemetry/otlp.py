"""The standard OTEL_* variables. The SDK is imported only by what needs it."""

import asyncio
import logging
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Mapping, MutableMapping
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import structlog

from gcd import __version__

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

Signal = Literal["traces", "metrics"]

COMPLAIN_EVERY = 300.0

_PACKAGES = {"http/protobuf": "http", "grpc": "grpc"}
_EXPORTERS = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}
_OTLP = "EXPORTER_OTLP_(TRACES_|METRICS_)?"
_ABOVE_ZERO = "0*[1-9][0-9]{0,11}"
# Variables without their OTEL_, the values that they take, and those in words.
_SUPPORTED = (
    (f"{_OTLP}PROTOCOL", "|".join(_PACKAGES), " or ".join(_PACKAGES)),
    (f"{_OTLP}COMPRESSION", "gzip|deflate|none", "gzip, deflate or none"),
    (f"{_OTLP}TIMEOUT", r"[0-9]{1,12}(\.[0-9]*)?", "a number"),
    ("BSP_MAX_.*_SIZE", _ABOVE_ZERO, "a whole number above 0"),
    ("BSP_SCHEDULE_DELAY|METRIC_EXPORT_.*", _ABOVE_ZERO, "a number of milliseconds"),
    ("(SPAN_|EVENT_|LINK_|ATTRIBUTE_).*_LIMIT", "[0-9]{1,12}", "a whole number"),
    (
        "METRICS_EXEMPLAR_FILTER",
        "always_on|always_off|trace_based",
        "always_on, always_off or trace_based",
    ),
)


def drop_unsupported(env: MutableMapping[str, str] = os.environ) -> None:
    """Warn of each value that gcd or the SDK can't take and unset it, as the standard asks."""
    for name in [name for name in env if name.startswith("OTEL_")]:
        value = env[name].strip().lower()
        for names, values, wanted in _SUPPORTED:
            if re.fullmatch(names, name.removeprefix("OTEL_")):
                if re.fullmatch(values, value):
                    env[name] = value
                    continue
                del env[name]
                if value:
                    warn_unusable(f"{name} is {value!r}, and is ignored; gcd takes {wanted}")


def warn_unusable(why: str) -> None:
    structlog.get_logger().warning("unusable telemetry setting", error=why)


def protocol_for(signal: Signal, env: Mapping[str, str] = os.environ) -> str | None:
    """How a signal is to be sent, or None. Unlike the SDK, gcd assumes no endpoint."""

    def setting(name: str) -> str:
        own = env.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}", "").strip()
        return own or env.get(f"OTEL_EXPORTER_OTLP_{name}", "").strip()

    if env.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    variable = f"OTEL_{signal.upper()}_EXPORTER"
    named = {name.strip() for name in env.get(variable, "").lower().split(",")} - {""}
    known = ["otlp", "none", *(["prometheus"] if signal == "metrics" else [])]
    for name in sorted(named.difference(known)):
        warn_unusable(f"{name!r} in {variable} is ignored; gcd takes {' or '.join(known)}")
    chosen = named.intersection(known) or {"otlp"}
    if "none" in chosen or "otlp" not in chosen or not setting("ENDPOINT"):
        return None
    protocol = setting("PROTOCOL") or "http/protobuf"
    if protocol != "grpc" and not setting("ENDPOINT").lower().startswith(("http://", "https://")):
        warn_unsent(signal, "OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https://")
        return None
    return protocol


def warn_unsent(signal: Signal, why: object) -> None:
    warn_unusable(f"no {signal} are sent: {why}")


def exporter_for(signal: Signal) -> Any:
    """The configured OTLP exporter, or None. Call `drop_unsupported` first."""
    protocol = protocol_for(signal)
    if protocol is None:
        return None
    _quieten_the_sdk()
    module, name = _EXPORTERS[signal]
    try:
        found = import_module(f"opentelemetry.exporter.otlp.proto.{_PACKAGES[protocol]}.{module}")
    except ImportError:
        if protocol != "grpc":
            raise
        warn_unsent(
            signal,
            "OTLP over gRPC needs an extra: pip install 'kube-gcd[grpc]', "
            "or set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
        )
        return None
    try:
        return getattr(found, name)()
    except Exception as error:  # the exporters have no error type of their own
        warn_unsent(signal, f"the OTEL_EXPORTER_OTLP_* variables can't be used: {error}")
        return None


def push_interval() -> float:
    return int(os.environ.get("OTEL_METRIC_EXPORT_INTERVAL", "60000")) / 1000


def resource(cluster_name: str) -> "Resource":
    """OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES outrank gcd's own values."""
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    own = {
        "service.name": "gcd",
        "service.version": __version__,
        "service.instance.id": f"{socket.gethostname()}-{os.getpid()}",
        "k8s.cluster.name": cluster_name,
    }
    return Resource.create(own).merge(OTELResourceDetector().detect())


async def in_background(call: Callable[[], object]) -> None:
    """Like asyncio.to_thread, but a call that hangs doesn't keep the process from exiting."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def work() -> None:
        try:
            call()
        except Exception as error:  # the SDK raises plain Exceptions
            logging.getLogger("opentelemetry").warning("%s", error)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(done.set)

    threading.Thread(target=work, name="gcd-telemetry", daemon=True).start()
    await done.wait()


class _Complaints(logging.Handler):
    """The exporters log each attempt and each dropped span. One line in a while is enough."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._quiet_until = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() < self._quiet_until:
            return
        self._quiet_until = time.monotonic() + COMPLAIN_EVERY
        # The parser of OTEL_*_HEADERS quotes what it refuses, and that is often a key.
        quotes = record.name == "opentelemetry.util.re"
        error = "a header in OTEL_EXPORTER_OTLP_HEADERS is malformed" if quotes else None
        structlog.get_logger().warning("can't export telemetry", error=error or record.getMessage())


def _quieten_the_sdk() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its C core writes straight to stderr
    logger = logging.getLogger("opentelemetry")
    if logger.propagate:
        logger.propagate = False
        logger.addHandler(_Complaints())
