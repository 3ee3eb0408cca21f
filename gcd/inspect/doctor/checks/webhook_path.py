"""Admission webhooks that answer 404, as the API server's own counters show."""

from collections import Counter
from dataclasses import dataclass, field

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Meta, dig
from gcd.core.model.text import plural
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.counters import WEBHOOK_REJECTIONS, counts, read_metrics
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.findings import Severity
from gcd.inspect.doctor.fixes import Fix
from gcd.inspect.doctor.references import WEBHOOK_KINDS
from gcd.policy.duration import format_duration
from gcd.ports.cluster import ClusterError

_REQUESTS = "apiserver_admission_webhook_request_total"
_STARTED = "process_start_time_seconds"

Key = tuple[bool, str]  # whether a webhook mutates, and its name


@dataclass
class Sample:
    not_found: Counter[Key] = field(default_factory=Counter)
    started: float = 0.0  # tells one API server from another


async def run(exam: Examination) -> None:
    webhooks = [
        (kind, item.metadata, webhook)
        for kind_id in WEBHOOK_KINDS
        for kind, item in await exam.bodies(kind_id)
        for webhook in dig(item.body, "webhooks") or ()
    ]
    if not webhooks:
        return
    try:
        first = await _sample(exam)
    except ClusterError as error:
        exam.could_not("get /metrics", error)
        return
    if not any(first.not_found[_key(kind, webhook)] for kind, _, webhook in webhooks):
        return
    await exam.pause()
    try:
        second = await _sample(exam)
    except ClusterError:
        second = None
    names = Counter(_key(kind, webhook) for kind, _, webhook in webhooks)
    for kind, meta, webhook in webhooks:
        if first.not_found[key := _key(kind, webhook)]:
            _report(exam, kind, meta, webhook, first, second, shared=names[key] > 1)


def parse_sample(text: str) -> Sample:
    """Count failed calls. A webhook that works and denies a request with code 404 is not one."""
    sample = Sample()
    for name, labels, value in counts(text, _REQUESTS, WEBHOOK_REJECTIONS, _STARTED):
        ignored = (labels.get("code"), labels.get("rejected")) == ("404", "false")
        cause = (labels.get("rejection_code"), labels.get("error_type"))
        if name == _STARTED:
            sample.started = value
        elif ignored or cause == ("404", "calling_webhook_error"):
            sample.not_found[labels.get("type") == "admit", labels.get("name", "")] += int(value)
    return sample


async def _sample(exam: Examination) -> Sample:
    return parse_sample(await read_metrics(exam.reader))


def _key(kind: Kind, webhook: Body) -> Key:
    return kind.name.startswith("Mutating"), webhook["name"]


def _report(
    exam: Examination,
    kind: Kind,
    meta: Meta,
    webhook: Body,
    first: Sample,
    second: Sample | None,
    *,
    shared: bool,
) -> None:
    key = _key(kind, webhook)
    rejects = webhook.get("failurePolicy") != "Ignore"
    interval = format_duration(exam.options.interval)
    severity: Severity = "warning"
    count = first.not_found[key]
    if second is None or second.started != first.started:
        reason, trend = "answered-404", "that server gave no second reading to show a trend"
    elif rise := second.not_found[key] - count:
        count += rise
        severity = "error"
        reason, trend = "answers-404", f"the count is still rising, by {rise:,} in {interval}"
    else:
        reason = "answered-404"
        trend = f"the count did not rise in {interval}, so it is either fixed or was not called"
    fix = fixes.edit(exam.shell, kind, meta)
    if service := dig(webhook, "clientConfig", "service"):
        path = service.get("path") or "/"
        place = f"path {path} of Service {service['namespace']}/{service['name']}"
        scope = f"--namespace={service['namespace']}"
        logs = exam.shell.kubectl("logs", f"service/{service['name']}", scope, "--all-containers")
        fix = Fix(f"{logs} | grep -i 'regist.*webhook'; {fix.command}", "edit")
    else:
        place = dig(webhook, "clientConfig", "url")
    effect = "is rejected" if rejects else "logs an error and goes unchecked"
    message = (
        f"Webhook {webhook['name']} has answered 404 {plural(count, 'time')} since the API server "
        f"started; {trend}. It is configured with {place}. A 404 means that the server is up but "
        f"serves no such path, and each such request {effect}. Set the path to one that it "
        "registers; nothing needs deleting."
    )
    if shared:
        message += " Another configuration has a webhook of this name, and they share the count."
    exam.report(severity, reason, kind, meta, message, fix)
