"""Whatever refuses deletes at admission. No delete is tried, as even a dry run calls webhooks."""

from gcd.inspect.doctor.checks.admission import policies, webhooks
from gcd.inspect.doctor.counters import WEBHOOK_REJECTIONS, Count, counts, read_metrics
from gcd.inspect.doctor.examination import Examination
from gcd.ports.cluster import ClusterError


async def run(exam: Examination) -> None:
    hooks, bindings = await webhooks.on_deletes(exam), await policies.on_deletes(exam)
    refusals: list[Count] = []
    if hooks or bindings:
        try:
            refusals = counts(await read_metrics(exam.reader), WEBHOOK_REJECTIONS, policies.CHECKS)
        except ClusterError as error:
            exam.could_not("get /metrics", error)
    for hook in hooks:
        await webhooks.examine(exam, hook, refusals)
    for binding in bindings:
        policies.examine(exam, binding, refusals)
