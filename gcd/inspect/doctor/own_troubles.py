"""The installed gcd's own troubles as findings, so that `doctor` agrees with `gcd status`."""

from gcd.inspect.doctor.findings import Finding, Report, Skipped
from gcd.inspect.installed.health import concerns
from gcd.inspect.installed.installation import Installation
from gcd.inspect.shell import Shell

OWN_CHECK = "gcd"


def own_troubles(found: Installation, shell: Shell) -> Report:
    findings = [
        Finding(
            check=OWN_CHECK,
            reason=concern.code,
            severity="error" if concern.needs_person else "info",
            api_version="",
            kind="gcd",
            namespace=found.home.namespace,
            name=found.home.name,
            message=" ".join(filter(None, (f"{concern.title}.", concern.detail, concern.remedy))),
            fix=concern.command,
            concern=concern,
        )
        for concern in concerns(found, shell)
    ]
    return Report(findings, [Skipped(OWN_CHECK, fault) for fault in found.faults])
