"""Receivers on loopback: OTLP over HTTP and gRPC, and webhooks."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics_pb
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_pb
from prometheus_client.parser import text_string_to_metric_families

TRACES, METRICS = "/v1/traces", "/v1/metrics"
# What some chat service would make a mention, a link or markup of.
LIVE_TEXT = re.compile(r"[<>@#~`]|\]\(|:/|[a-z]:\w|\w\\?[.\u3002]\w")


@dataclass
class Span:
    name: str
    trace_id: str
    id: str
    parent: str
    attributes: dict
    events: list  # of (name, attributes)
    failed: bool
    resource: dict


def values(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


class Receiver:
    def __init__(self):
        self.url = ""
        self.requests = []  # of (path, body)
        self.statuses = []  # for the next HTTP requests; then 200

    def bodies(self, path):
        return [body for asked, body in list(self.requests) if asked == path]

    def messages(self, path):
        return [json.loads(body) for body in self.bodies(path)]

    def spans(self, trace_id=None):
        spans = [
            Span(
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                values(span.attributes),
                [(event.name, values(event.attributes)) for event in span.events],
                span.status.code == span.status.STATUS_CODE_ERROR,
                values(group.resource.attributes),
            )
            for body in self.bodies(TRACES)
            for group in trace_pb.ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]
        return [span for span in spans if trace_id in (None, span.trace_id)]

    def metrics(self):
        """The latest of each metric, by name."""
        return {
            metric.name: metric
            for body in self.bodies(METRICS)
            for group in metrics_pb.ExportMetricsServiceRequest.FromString(body).resource_metrics
            for scope in group.scope_metrics
            for metric in scope.metrics
        }


@contextmanager
def http_receiver():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            receiver.requests.append((self.path, body))
            self.send_response(receiver.statuses.pop(0) if receiver.statuses else 200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()


@contextmanager
def grpc_receiver():
    import grpc

    receiver = Receiver()

    def service(name, path):
        def export(body, _):
            receiver.requests.append((path, body))
            return b""

        methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
        return grpc.method_handlers_generic_handler(
            f"opentelemetry.proto.collector.{name}", methods
        )

    services = [
        service("trace.v1.TraceService", TRACES),
        service("metrics.v1.MetricsService", METRICS),
    ]
    with ThreadPoolExecutor(2) as pool:
        server = grpc.server(pool, services)
        receiver.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        try:
            yield receiver
        finally:
            server.stop(0).wait()


class Scrape:
    """What /metrics answered."""

    def __init__(self, exposition):
        self.text = exposition.decode()
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def value(self, name, **labels):
        """The sum of the series with these labels, or None if there is none."""
        found = [
            sample.value
            for sample in self.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(found) if found else None
