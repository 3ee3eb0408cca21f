"""Admission webhooks whose Service is missing, or has nothing behind it."""

from collections import defaultdict

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Meta, Object, dig
from gcd.core.model.text import some
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.examination import Examination, for_each
from gcd.inspect.doctor.findings import Severity
from gcd.inspect.doctor.fixes import Fix
from gcd.inspect.doctor.references import WEBHOOK_KINDS
from gcd.inspect.doctor.services import Address, inspect_command
from gcd.ports.cluster import ClusterError


async def run(exam: Examination) -> None:
    for kind_id in WEBHOOK_KINDS:
        await for_each(await exam.bodies(kind_id), lambda each: _examine(exam, *each))


async def _examine(exam: Examination, kind: Kind, configuration: Object) -> None:
    meta = configuration.metadata
    webhooks = dig(configuration.body, "webhooks") or []
    served_by: dict[Address, list[Body]] = defaultdict(list)
    for webhook in webhooks:
        if service := dig(webhook, "clientConfig", "service"):
            served_by[Address.of(service)].append(webhook)
    for address, hooks in served_by.items():
        try:
            fault = await exam.services.fault(address)
        except ClusterError as error:
            exam.could_not("read the Services and EndpointSlices of webhooks", error)
            continue
        if fault is None:
            continue
        rejects = any(hook.get("failurePolicy") != "Ignore" for hook in hooks)
        effect = "is rejected" if rejects else "is delayed, logs an error and goes unchecked"
        names = some([hook["name"] for hook in hooks])
        message = f"{fault.message}, so every request that matches {names} {effect}."
        if fault.reason != "service-missing":
            message += " Bring its server back."
            fix = inspect_command(exam.shell, address)
        elif namesakes := exam.services.namesakes(address):
            message += f" A Service of that name is in {some(namesakes)}."
            fix = fixes.edit(exam.shell, kind, meta)
        elif len(hooks) == len(webhooks):
            message += (
                " If it was uninstalled for good, the fix saves the configuration to a file "
                "and deletes it."
            )
            fix = fixes.delete(exam.shell, kind, meta)
        else:
            message += (
                " If it was uninstalled for good, the fix saves the configuration to a file and "
                "removes these webhooks from it. Its others stay."
            )
            fix = _removal(exam, kind, meta, webhooks, hooks)
        severity: Severity = "error" if rejects else "warning"
        exam.report(severity, fault.reason, kind, meta, message, fix)


def _removal(exam: Examination, kind: Kind, meta: Meta, every: list[Body], dead: list[Body]) -> Fix:
    operations: list[Body] = []
    for hook in reversed(dead):  # from the end, so that the positions before it hold
        path = f"/webhooks/{every.index(hook)}"
        operations.append({"op": "test", "path": f"{path}/name", "value": hook["name"]})
        operations.append({"op": "remove", "path": path})
    patch = exam.shell.patch(kind, meta, *operations)
    return fixes.change(exam.shell.after_backup(kind, meta, patch))
