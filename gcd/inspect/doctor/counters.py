"""The API server's own counters, which tell what its admission calls have met."""

import math
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from gcd.inspect.doctor.reader import Reader
from gcd.ports.cluster import ClusterError

WEBHOOK_REJECTIONS = "apiserver_admission_webhook_rejection_count"


class Count(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


async def read_metrics(reader: Reader) -> str:
    return (await reader.raw("/metrics", accept="text/plain, */*")).decode(errors="replace")


def counts(metrics: str, *names: str) -> list[Count]:
    """The samples of these metrics. Raises ClusterError if they can't be parsed."""
    wanted = "\n".join(line for line in metrics.split("\n") if line.startswith(names))
    try:
        samples = [s for family in text_string_to_metric_families(wanted) for s in family.samples]
    except ValueError:
        raise ClusterError("the answer is not in Prometheus' text format") from None
    return [Count(s.name, s.labels, s.value) for s in samples if math.isfinite(s.value)]
