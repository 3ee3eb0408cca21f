"""Logs: readable on a terminal, and JSON elsewhere."""

import logging
import re
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import structlog
from structlog.typing import EventDict, Processor

from gcd.core.coverage import NOT_CHECKED
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import APPROVABLE, Reason
from gcd.core.model.text import printable
from gcd.core.model.verdict import DISRUPTIVE, Operation, Verdict
from gcd.ports.observer import Observer
from gcd.ports.writes import Write
from gcd.telemetry import apprise_service, items

# More objects than this, with one verdict in one cascade, share a line. So do objects that are
# each a cascade of their own, between two calls of `log_the_rest`.
MOST_LINES = 20
REPEAT_AFTER = 60.0  # for a library's message

_ADDRESS = re.compile("0x[0-9a-f]+")
_LOST_CONNECTION = re.compile("SSL connection is closed|the handler is closed|ConnectionResetError")

_DONE = {
    Operation.DELETE: "deleted",
    Operation.RELEASE: "removed finalizer",
    Operation.HOLD: "held queue",
    Operation.EVICT: "evicting queue",
    Operation.UNHOLD: "resumed queue",
    Operation.ANNOTATE: "annotated",
    Operation.RETAIN: "retained volume",
    Operation.UNRETAIN: "put back reclaim policy",
    Operation.RECLAIM: "handed volume to its driver",
    Operation.TAG_BALANCER: "tagged load balancer",
    Operation.DELETE_BALANCER: "deleted load balancer",
    Operation.DELETE_PART: "deleted part of load balancer",
    Operation.TAG: "tagged disk",
    Operation.SNAPSHOT: "started snapshot",
    Operation.DELETE_DISK: "deleted disk",
    Operation.DELETE_SNAPSHOT: "deleted snapshot",
}
_WORTH_A_LINE = DISRUPTIVE | {Operation.UNHOLD, Operation.RETAIN, Operation.UNRETAIN}
_PASSING = (Reason.SYNCING, Reason.IN_PROGRESS)


def configure_logs(level: str = "info", log_format: str = "auto") -> None:
    readable = sys.stderr.isatty() if log_format == "auto" else log_format == "text"
    processors: list[Processor] = [structlog.processors.add_log_level]
    if readable:
        processors += [
            _as_text,
            structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(
                colors=sys.stderr.isatty(), sort_keys=False, pad_event_to=18
            ),
        ]
    else:
        processors += [
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            lambda _, __, event: msgspec.json.encode(event, enc_hook=str).decode(),
        ]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryLogs()], force=True)


def _as_text(_: Any, __: str, event: EventDict) -> EventDict:
    return {k: printable(v, 2000) if isinstance(v, str) else v for k, v in event.items()}


class _LibraryLogs(logging.Handler):
    """Passes on each message once in a while: a library may repeat one for each connection."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()
        self._forget_at = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if record.threadName == apprise_service.THREAD:
            return  # urllib3 quotes the URL
        if time.monotonic() >= self._forget_at:
            self._said, self._forget_at = set(), time.monotonic() + REPEAT_AFTER
        message = record.getMessage()
        cause = {"error": repr(record.exc_info[1])} if record.exc_info else {}
        gist = _ADDRESS.sub("", message.partition("\n")[0] + cause.get("error", ""))
        if gist not in self._said:
            self._said.add(gist)
            log = structlog.get_logger()
            # The request that used the connection fails too, and says so better.
            lost = record.name == "asyncio" and _LOST_CONNECTION.search(gist)
            (log.debug if lost else log.warning)(message, logger=record.name, **cause)


class LogObserver(Observer):
    """Says each thing once: when it becomes so."""

    def __init__(
        self, trace_id: Callable[[], str] = str, enforces: Callable[[Verdict], bool] = bool
    ) -> None:
        self._enforces = enforces
        self.problems: dict[str, str] = {}
        self._log = structlog.get_logger().bind()
        self._trace_id = trace_id
        self._lone: Counter[tuple[str, str]] = Counter()  # by policy and reason
        self._first_unlogged: dict[tuple[str, str], Verdict] = {}

    def wrote(self, write: Write) -> None:
        operation, fields = write.action.operation, _fields(write.verdict, write.trace_id)
        if write.result == "done" and write.action.delete_after:
            fields |= {"deleteAfter": format_time(write.action.delete_after)}
            self._log.info("warned", **fields, cause=items.cause_of(write.verdict).reason.value)
        elif write.result == "done":
            log = self._log.info if operation in _WORTH_A_LINE else self._log.debug
            log(_DONE[operation], **fields)
        elif write.result in ("failed", "unknown"):
            self._log.warning("write failed", operation=operation, error=write.detail, **fields)
        else:
            self._log.debug("write skipped", result=write.result, why=write.detail, **fields)

    def retrying(self, call: str, attempt: int, error: str) -> None:
        trace = {"trace_id": trace_id} if (trace_id := self._trace_id()) else {}
        self._log.debug("retrying", call=call, attempt=attempt, error=error, **trace)

    def judged(self, verdicts: Sequence[Verdict]) -> None:
        groups: dict[tuple[str, str], list[Verdict]] = defaultdict(list)
        for verdict in verdicts:
            # What is about to be deleted, or warned of, is logged when it is.
            acts = verdict.action and (verdict.outcome == "collect" or verdict.action.delete_after)
            if verdict.reason not in _PASSING and not acts and not self._is_put_off(verdict):
                groups[verdict.outcome, verdict.reason].append(verdict)
        for group in groups.values():
            more = len(group) - 1 if len(group) > MOST_LINES else 0
            for verdict in group[:1] if more else group:
                self._log_verdict(verdict, self._trace_id(), more)

    def log_the_rest(self) -> None:
        """One line for each policy and reason that had too many objects with no owner."""
        for key, verdict in self._first_unlogged.items():
            self._log_verdict(verdict, "", self._lone[key] - MOST_LINES - 1)
        self._first_unlogged.clear()
        self._lone.clear()

    def _is_put_off(self, verdict: Verdict) -> bool:
        if verdict.owner is not None or verdict.subject.kind in items.CLOUD_KINDS:
            return False
        key = verdict.policy, verdict.reason
        self._lone[key] += 1
        if self._lone[key] > MOST_LINES:
            self._first_unlogged.setdefault(key, verdict)
        return key in self._first_unlogged

    def _log_verdict(self, verdict: Verdict, trace_id: str, more: int) -> None:
        log = self._log.warning if verdict.outcome == "hold" else self._log.info
        fields = _fields(verdict, trace_id) | {"message": verdict.message}
        if verdict.reason in APPROVABLE and verdict.outcome == "hold" and self._enforces(verdict):
            fields["release"] = f"gcd approve {verdict.policy}"
        if verdict.not_before:
            fields["notBefore"] = format_time(verdict.not_before)
        event = "would collect" if verdict.outcome == "collect" else verdict.outcome
        log(event, **fields, **{"more": more} if more else {})

    def breaker_tripped(self, policy: str, why: str) -> None:
        self._log.error("breaker tripped", policy=policy, why=why, release=f"gcd approve {policy}")

    def problem(self, source: str, message: str | None) -> None:
        if message is None:
            if self.problems.pop(source, None) is not None:
                self._log.info("recovered", source=source)
        elif self.problems.get(source) != message:
            self.problems[source] = message
            if source == NOT_CHECKED:  # gcd goes on without these kinds
                self._log.warning(NOT_CHECKED, detail=message)
            else:
                self._log.error("failing", source=source, error=message)


def _fields(verdict: Verdict, trace_id: str) -> dict[str, str]:
    subject = verdict.subject
    fields = {
        "kind": subject.kind,
        "namespace": subject.namespace,
        "name": subject.name,
        "policy": verdict.policy,
        "owner": str(verdict.owner or ""),
        "reason": verdict.reason.value,
        "trace_id": trace_id,
    }
    return {key: value for key, value in fields.items() if value}
