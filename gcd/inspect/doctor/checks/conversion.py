"""CRDs that can't be listed at some version, because their conversion webhook fails."""

from dataclasses import replace
from functools import partial
from typing import Any

from gcd.core.model.catalog import Kind
from gcd.core.model.kinds import CRD
from gcd.core.model.objects import Meta, Object, dig
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.examination import Examination, for_each
from gcd.inspect.doctor.fixes import Fix
from gcd.inspect.doctor.services import Address, Fault, inspect_command
from gcd.ports.cluster import ClusterError

# From this release on, the built-in collector goes on without a kind that it can't list.
TOLERANT_MINOR = 32


async def run(exam: Examination) -> None:
    suspects = [
        kind
        for kind in exam.scan.catalog.kinds.values()
        if not kind.built_in
        and kind.allows("list")
        and (len(kind.versions) > 1 or kind.id in exam.scan.failures)
    ]
    denied: list[str] = []

    async def examine(kind: Kind) -> None:
        errors = await _try_versions(exam, kind)
        if any(error.status == 403 for error in errors.values()):
            denied.append(kind.id)
        await _judge(exam, kind, {v: e for v, e in errors.items() if e.status != 403})

    await for_each(suspects, examine)
    if denied:
        exam.skip("no permission to list some custom kinds", *sorted(denied))


async def _try_versions(exam: Examination, kind: Kind) -> dict[str, ClusterError]:
    """Whichever version an object is stored in, reading it at all the others converts it."""
    errors = {kind.version: exam.scan.failures[kind.id]} if kind.id in exam.scan.failures else {}

    async def read_one(version: str) -> None:
        read = partial(exam.reader.cluster.list_page, replace(kind, version=version), limit=1)
        try:
            await exam.reader.call(read)
        except ClusterError as error:
            errors[version] = error

    await for_each(set(kind.versions) - {kind.version}, read_one)
    return errors


async def _judge(exam: Examination, kind: Kind, errors: dict[str, ClusterError]) -> None:
    crd = await _definition(exam, kind)
    conversion = dig(crd.body, "spec", "conversion") if crd else None
    service = dig(conversion, "webhook", "clientConfig", "service")
    address = Address.of(service) if service else None
    fault = None
    if address:
        try:
            fault = await exam.services.fault(address)
        except ClusterError as error:
            exam.could_not("read the Services of conversion webhooks", error, "Service")
    # A dead webhook also shows as a timeout, or as a watch cache that never starts.
    failing = {
        version: error
        for version, error in sorted(errors.items())
        if "conversion webhook" in str(error)
        or (error.transient and dig(conversion, "strategy") == "Webhook")
    }
    for version in sorted(errors.keys() - failing.keys()):
        exam.could_not(f"list {kind.id} at {version}", errors[version], kind.id)
    if not failing and not fault:
        return
    if failing:
        cause = fault.message if fault else str(next(iter(failing.values())))
        message = f"Listing {kind.name} fails at {', '.join(failing)}"
        message += f", because its conversion webhook fails: {cause}."
        message += f" {_stall(kind, kind.version in failing, exam.minor_version)}"
    else:
        assert fault
        message = (
            f"Its conversion webhook can't answer: {fault.message}. No list failed, but one "
            f"will as soon as an object needs converting. {_stall(kind, False, exam.minor_version)}"
        )
    crd_kind = exam.scan.catalog.kinds[CRD]
    advice, fix = _fix(exam, crd_kind, kind, crd, set(failing), address, fault)
    reason = "conversion-fails" if failing else "conversion-webhook-down"
    meta = Meta(name=kind.resource)
    exam.report("error" if failing else "warning", reason, crd_kind, meta, message + advice, fix)


async def _definition(exam: Examination, kind: Kind) -> Object | None:
    try:
        return await exam.reader.get(exam.scan.catalog.kinds[CRD], "", kind.resource, full=True)
    except ClusterError as error:
        exam.could_not("read CustomResourceDefinitions", error, CRD)
        return None


def _stall(kind: Kind, collector_affected: bool, minor: int | None) -> str:
    everything = (
        "stops the built-in collector for every kind from its next start or resync, "
        "so ephemeral claims and their volumes pile up"
    )
    if minor is None:
        effect = f"{everything}, if Kubernetes is older than 1.{TOLERANT_MINOR}"
    elif minor < TOLERANT_MINOR:
        effect = f"{everything} (Kubernetes 1.{minor}; fixed in 1.{TOLERANT_MINOR})"
    else:
        effect = (
            f"keeps the built-in collector from collecting {kind.name} and delays its start; "
            f"on Kubernetes 1.{minor} it goes on with other kinds, where before "
            f"1.{TOLERANT_MINOR} it stopped altogether"
        )
    if collector_affected:
        return f"This {effect}."
    return f"The collector reads {kind.version}, and a failure there {effect}."


def _fix(
    exam: Examination,
    crd_kind: Kind,
    kind: Kind,
    crd: Object | None,
    failing: set[str],
    address: Address | None,
    fault: Fault | None,
) -> tuple[str, Fix]:
    """Never `strategy: None`: the next write would drop the fields that the versions differ in."""
    meta = Meta(name=kind.resource)
    if address and fault and fault.reason != "service-missing":
        return " Bring its server back.", inspect_command(exam.shell, address)
    if address and fault and len(namesakes := exam.services.namesakes(address)) == 1:
        path = "/spec/conversion/webhook/clientConfig/service/namespace"
        move = {"op": "replace", "path": path, "value": namesakes[0]}
        advice = f" A Service of that name is in {namesakes[0]}, and the fix points the CRD at it."
        return advice, fixes.change(exam.shell.patch(crd_kind, meta, move))
    if crd and failing and set(kind.versions) - failing:
        operations: list[dict[str, Any]] = []
        for index, version in enumerate(dig(crd.body, "spec", "versions")):
            if version["name"] in failing:
                path = f"/spec/versions/{index}"
                operations.append({"op": "test", "path": f"{path}/name", "value": version["name"]})
                operations.append({"op": "replace", "path": f"{path}/served", "value": False})
        advice = (
            " Bring the webhook back. Until then, the fix stops serving the failing versions, "
            "which changes no stored object; set served to true to undo it."
        )
        return advice, fixes.change(exam.shell.patch(crd_kind, meta, *operations))
    return " Bring the webhook back, or correct spec.conversion.", fixes.edit(
        exam.shell, crd_kind, meta
    )
