"""Aggregated APIs that are registered but don't answer."""

from gcd.core.model.kinds import API_SERVICE
from gcd.core.model.objects import dig
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.services import Address, inspect_command


async def run(exam: Examination) -> None:
    for kind, item in await exam.bodies(API_SERVICE):
        service = dig(item.body, "spec", "service")
        conditions = dig(item.body, "status", "conditions") or ()
        down = [c for c in conditions if (c["type"], c["status"]) == ("Available", "False")]
        if not service or not down:
            continue
        address = Address.of(service)
        message = (
            f"It is unavailable ({down[0].get('reason')}: {down[0].get('message')}). Discovery of "
            f"{dig(item.body, 'spec', 'group')} fails, so no Namespace can finish deleting, and "
            "the built-in collector can neither collect that group's objects nor check owners "
            "in it."
        )
        if down[0].get("reason") == "ServiceNotFound":
            message += (
                f" If Service {address} was uninstalled for good, the fix saves the APIService "
                "to a file and deletes it."
            )
            fix = fixes.delete(exam.shell, kind, item.metadata)
        else:
            message += f" Bring back the server behind Service {address}."
            fix = inspect_command(exam.shell, address)
        exam.report("error", "api-service-unavailable", kind, item.metadata, message, fix)
