"""The metrics as OpenTelemetry instruments. Imported at the first scrape, or for OTLP."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import (
    MetricExporter,
    MetricReader,
    PeriodicExportingMetricReader,
)
from opentelemetry.sdk.resources import Resource
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from gcd import __version__
from gcd.telemetry.metrics import METRICS, Metric, Snapshot

SECONDS = (0.1, 0.5, 1, 5, 15, 35, 60, 120, 300, 900, 3600, 4500, 21600, 86400, 604800)


class Meters:
    """Its methods run off the event loop, so they are given a snapshot of the engine's state."""

    def __init__(
        self,
        resource: Resource,
        durations: deque[tuple[str, float]],
        exporter: MetricExporter | None = None,
    ) -> None:
        self._durations = durations
        self._snapshot: Snapshot = {}
        self._scraping = threading.Lock()
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        readers: list[MetricReader] = [
            PrometheusMetricReader(scope_info_enabled=False, registry=self._registry)
        ]
        # With no interval it starts no thread of its own, and exports when `push` says so.
        self._pusher = PeriodicExportingMetricReader(exporter, math.inf) if exporter else None
        readers += [self._pusher] if self._pusher else []
        with _sdk_enabled():
            provider = MeterProvider(readers, resource, shutdown_on_exit=False)
        meter = provider.get_meter("gcd", __version__)
        create: dict[str, Callable[..., object]] = {
            "counter": meter.create_observable_counter,
            "gauge": meter.create_observable_gauge,
        }
        for metric in METRICS:
            create[metric.kind](
                metric.name, [partial(self._observe, metric)], description=metric.description
            )
        self._time_to_collect = meter.create_histogram(
            "gcd.time_to_collect",
            "s",
            "From an owner's going, or an object's falling due, to its cascade's last deletion",
            explicit_bucket_boundaries_advisory=SECONDS,
        )

    def scrape(self, snapshot: Snapshot) -> bytes:
        with self._scraping:
            self._take(snapshot)
            return generate_latest(self._registry)

    def push(self, snapshot: Snapshot) -> None:
        assert self._pusher is not None
        with self._scraping:
            self._take(snapshot)
        self._pusher.collect()

    def _take(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        for _ in range(len(self._durations)):
            policy, seconds = self._durations.popleft()
            self._time_to_collect.record(seconds, {"policy": policy})

    def _observe(self, metric: Metric, _: CallbackOptions) -> list[Observation]:
        return [
            Observation(value + 0, dict(zip(metric.labels, labels, strict=True)))  # True is 1
            for labels, value in self._snapshot.get(metric.name, {}).items()
        ]


@contextmanager
def _sdk_enabled() -> Iterator[None]:
    """OTEL_SDK_DISABLED stops what gcd sends. It must not empty /metrics, and so mute alerts."""
    disabled = os.environ.pop("OTEL_SDK_DISABLED", None)
    try:
        yield
    finally:
        if disabled is not None:
            os.environ["OTEL_SDK_DISABLED"] = disabled
