"""What gcd says of OTEL_* values that it can't take, and of its libraries' complaints."""

import os
import subprocess
import sys

import pytest
from structlog.testing import capture_logs

from gcd.daemon.observing import Observing
from gcd.policy.schema import Config


@pytest.mark.parametrize(
    ("name", "value", "cause", "traces"),
    [
        ("OTEL_TRACES_EXPORTER", "zipkin,otlp", "gcd takes otlp or none", True),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", "gcd takes http/protobuf or grpc", True),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "127.0.0.1:4318", "must start with http", False),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "GRPC", "pip install 'kube-gcd[grpc]'", False),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd", "gcd takes gzip", True),
        ("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "10s", "a number", True),
        ("OTEL_METRIC_EXPORT_INTERVAL", "1m", "a number of milliseconds", True),
        ("OTEL_METRICS_EXEMPLAR_FILTER", "sometimes", "trace_based", True),
        ("OTEL_SPAN_EVENT_COUNT_LIMIT", "many", "a whole number", True),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", "above 0", True),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "1", "max_queue_size", False),
    ],
)
def test_a_bad_variable_is_a_warning(monkeypatch, name, value, cause, traces):
    for module in ("metric_exporter", "trace_exporter"):  # as if the extra were missing
        monkeypatch.setitem(sys.modules, f"opentelemetry.exporter.otlp.proto.grpc.{module}", None)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", os.environ["AWS_ENDPOINT_URL"])  # closed
    monkeypatch.setenv(name, value)
    with capture_logs() as logs:
        observing = Observing(Config(), "prod")
    assert {log["log_level"] for log in logs if cause in log.get("error", "")} == {"warning"}
    assert bool(observing._traces) == traces
    assert b"process_cpu_seconds" in observing._get_meters().scrape({})


DROPPED_TLS = """
import asyncio, logging, pathlib, sys, uvloop
from gcd.sandbox.certificates import self_signed
from gcd.telemetry.logs import configure_logs

async def main(certificate):
    drop = lambda reader, writer: writer.transport.abort()
    server = await asyncio.start_server(drop, "127.0.0.1", ssl=certificate.server_context())
    address = server.sockets[0].getsockname()
    reader, writer = await asyncio.open_connection(*address, ssl=certificate.client_context())
    await asyncio.gather(reader.read(), return_exceptions=True)
    for _ in range(100):
        writer.write(b"lost")
        logging.getLogger("library").warning("%s failed", object())

configure_logs()
uvloop.run(main(self_signed(pathlib.Path(sys.argv[1]), "server")))
"""


def test_a_dropped_connection_and_a_repeated_complaint_do_not_flood_the_log(tmp_path):
    done = subprocess.run([sys.executable, "-c", DROPPED_TLS, tmp_path], capture_output=True)
    (line,) = done.stderr.splitlines()
    assert b'"logger":"library"' in line
