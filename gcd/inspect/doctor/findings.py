"""What the doctor reports."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gcd.inspect.doctor.fixes import Effect
from gcd.inspect.installed.health import Concern

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    reason: str  # a stable kebab-case code for the cause
    severity: Severity
    api_version: str
    kind: str
    namespace: str
    name: str
    message: str
    fix: str  # a shell command
    effect: Effect | None = None  # of the fix; a concern's remedy says that in words
    deletes: tuple[str, ...] = ()  # what the fix would delete
    concern: Concern | None = None  # if it is one of the installed gcd's own troubles

    @property
    def subject(self) -> str:
        return "/".join(filter(None, (self.kind, self.namespace, self.name)))

    def document(self) -> dict[str, Any]:
        return {
            **(self.concern.document() if self.concern else {}),
            "check": self.check,
            "reason": self.reason,
            "severity": self.severity,
            "apiVersion": self.api_version,
            "kind": self.kind,
            "namespace": self.namespace,
            "name": self.name,
            "message": self.message,
            "fix": self.fix,
            "effect": self.effect,
            "deletes": list(self.deletes),
        }


@dataclass(frozen=True)
class Skipped:
    """A check that did not run, or that could not see these kinds."""

    check: str
    reason: str
    kinds: tuple[str, ...] = ()


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    objects: int = 0
    kinds: int = 0

    def document(self) -> dict[str, Any]:
        return {
            "items": [finding.document() for finding in self.findings],
            "skipped": [vars(skipped) for skipped in self.skipped],
            "scanned": {"objects": self.objects, "kinds": self.kinds},
        }
