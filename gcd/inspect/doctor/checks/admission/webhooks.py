"""Webhooks on DELETE that fail closed and can't be reached, or that say no."""

from collections import Counter
from dataclasses import dataclass

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Meta, dig
from gcd.core.model.text import plural, some
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.admission_rules import on_delete, resources_of
from gcd.inspect.doctor.counters import WEBHOOK_REJECTIONS, Count
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.fixes import Fix
from gcd.inspect.doctor.references import WEBHOOK_KINDS
from gcd.inspect.doctor.services import Address
from gcd.ports.cluster import ClusterError

_FAILS_OPEN = (
    "the fix sets its failurePolicy to Ignore, so that requests pass unchecked while it is down."
)


@dataclass(frozen=True)
class Hook:
    kind: Kind
    configuration: Meta
    position: int
    body: Body


async def on_deletes(exam: Examination) -> list[Hook]:
    return [
        Hook(kind, item.metadata, position, webhook)
        for kind_id in WEBHOOK_KINDS
        for kind, item in await exam.bodies(kind_id)
        for position, webhook in enumerate(dig(item.body, "webhooks") or ())
        if on_delete(webhook.get("rules"))
    ]


async def examine(exam: Examination, hook: Hook, refusals: list[Count]) -> None:
    name, where = hook.body["name"], (hook.kind, hook.configuration)
    what = f"deletes of {some(resources_of(on_delete(hook.body['rules'])))}"
    fails_closed = hook.body.get("failurePolicy") != "Ignore"
    refused = _refused_deletes(hook, refusals)
    if fails_closed and (fault := await _fault(exam, hook)):
        message = (
            f"{fault}, so webhook {name} refuses the {what} that it matches. Bring its server "
            f"back. If you can't, {_FAILS_OPEN}"
        )
        fix = _change(exam, hook, "failurePolicy", "Ignore")
        exam.report("error", "webhook-unreachable", *where, message, fix)
    elif fails_closed and (failed := refused["calling_webhook_error"]):
        message = (
            f"Since the API server started, it has refused {plural(failed, 'delete')} because it "
            f"could not call webhook {name}, which checks {what}. kubectl delete --dry-run=server "
            f"shows whether that still happens. If so, and you can't mend that, {_FAILS_OPEN}"
        )
        fix = _change(exam, hook, "failurePolicy", "Ignore")
        exam.report("warning", "webhook-failed", *where, message, fix)
    elif denied := refused["no_error"]:
        message = (
            f"Webhook {name} has denied {plural(denied, 'delete')} since the API server started. "
            f"If that is not intended, the fix stops it from checking {what}."
        )
        fix = _change(exam, hook, "rules", _without_deletes(hook.body["rules"]))
        exam.report("info", "webhook-denies", *where, message, fix)


async def _fault(exam: Examination, hook: Hook) -> str:
    try:
        service = dig(hook.body, "clientConfig", "service")
        fault = await exam.services.fault(Address.of(service)) if service else None
    except ClusterError as error:
        exam.could_not("read the Services and EndpointSlices of webhooks", error)
        return ""
    return fault.message if fault else ""


def _refused_deletes(hook: Hook, refusals: list[Count]) -> Counter[str]:
    """By the server's `error_type`."""
    phase = "admit" if hook.kind.name.startswith("Mutating") else "validating"
    own = {"name": hook.body["name"], "type": phase, "operation": "DELETE"}
    refused: Counter[str] = Counter()
    for name, labels, value in refusals:
        if name.startswith(WEBHOOK_REJECTIONS) and own.items() <= labels.items():
            refused[labels.get("error_type", "")] += int(value)
    return refused


def _without_deletes(rules: list[Body]) -> list[Body]:
    def others(operations: list[str]) -> list[str]:
        every = ["CREATE", "UPDATE", "CONNECT"] if "*" in operations else operations
        return [operation for operation in every if operation != "DELETE"]

    return [rule | {"operations": left} for rule in rules if (left := others(rule["operations"]))]


def _change(exam: Examination, hook: Hook, field: str, value: object) -> Fix:
    path = f"/webhooks/{hook.position}"
    patch = exam.shell.patch(
        hook.kind,
        hook.configuration,
        {"op": "test", "path": f"{path}/name", "value": hook.body["name"]},
        {"op": "replace", "path": f"{path}/{field}", "value": value},
    )
    return fixes.change(exam.shell.after_backup(hook.kind, hook.configuration, patch))
