"""Kubernetes Events."""

import asyncio
import secrets
import socket
from collections.abc import Callable
from datetime import UTC, datetime

import structlog

from gcd.core.facts import World
from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body
from gcd.core.model.refs import Ref
from gcd.core.model.text import printable
from gcd.ports.cluster import Cluster, ClusterError
from gcd.telemetry.inert import plain_command
from gcd.telemetry.notices import Notice, Topic
from gcd.telemetry.outbox import Outbox, Pace, no_results

LONGEST_NOTE = 1024  # in bytes: the server refuses more

_EVENTS = Kind("events.k8s.io", "v1", "Event", "events", namespaced=True)
# Each topic's type, reason and action.
_HEADINGS: dict[Topic, tuple[str, str, str]] = {
    "cascade": ("Normal", "Collected", "Delete"),
    "collected": ("Normal", "Collected", "Delete"),
    "reclaimed": ("Normal", "Reclaimed", "Patch"),
    "warning": ("Warning", "DeletionScheduled", "Warn"),
    "digest": ("Normal", "Summarized", "Summarize"),
    "queue-changed": ("Normal", "StopPolicyChanged", "Patch"),
    "held": ("Warning", "Held", "Judge"),
    "write-failed": ("Warning", "WriteFailed", "Write"),
    "breaker-tripped": ("Warning", "BreakerTripped", "Trip"),
    "missing-rights": ("Warning", "MissingRights", "Check"),
}


class Events:
    """`may_write` is whether this process leads, and knows that it is not paused."""

    def __init__(self, cluster: Cluster, world: World, may_write: Callable[[], bool]) -> None:
        self.results = no_results()
        self._others = Outbox(self._send, Pace(10, 1.0), capacity=30, results=self.results)
        # People look for a warning on the object itself, so these have more room, and their own.
        self._warnings = Outbox(self._send, Pace(100, 0.2), capacity=200, results=self.results)
        self._cluster = cluster
        self._world = world
        self._may_write = may_write
        self._complained_of: set[int] = set()

    @property
    def has_warnings(self) -> bool:
        return self._warnings.holds("warning")

    def announce(self, notice: Notice) -> bool:
        """Whether it was taken to be sent."""
        if taken := not notice.team and self._allowed(notice):
            (self._warnings if notice.topic == "warning" else self._others).put(notice)
        return taken

    async def run(self) -> None:
        await asyncio.gather(self._warnings.run(), self._others.run())

    def close(self) -> None:
        """Have `run` send what is left, and return."""
        self._warnings.close(shorten=False)
        self._others.close()

    def _allowed(self, notice: Notice) -> bool:
        rules = self._world.rules
        if not (rules.config.events and rules.writes and self._may_write()):
            return False
        # A policy that has left the config may still have had its hold undone.
        named = [rules.policies[name] for name in notice.policies if name in rules.policies]
        return not named or any(map(rules.config.enforces, named))

    async def _send(self, notice: Notice) -> str:
        for regarding in self._places(notice):
            if not self._allowed(notice):
                return "dropped"
            try:
                await self._cluster.create(_EVENTS, _event(notice, regarding))
            except ClusterError as error:
                failure = error
                # Its namespace may have gone with the owner.
                if error.status != 404 and "being terminated" not in str(error):
                    break
            else:
                return "sent"
        self._complain(failure)
        return "failed"

    def _places(self, notice: Notice) -> list[Body]:
        """The object that it is about, and failing that, gcd's state ConfigMap."""
        rules, subject = self._world.rules, notice.subject
        instance = rules.config.instance
        places = [_reference("v1", kinds.CONFIG_MAP, instance.namespace or "", instance.name)]
        if isinstance(subject, Ref) and (kind := rules.catalog.kinds.get(subject.kind)):
            own = _reference(kind.api_version, kind.name, subject.namespace, subject.name)
            places.insert(0, own | ({"uid": notice.uid} if notice.uid else {}))
        return places

    def _complain(self, error: ClusterError) -> None:
        if error.status not in self._complained_of:
            self._complained_of.add(error.status)
            fix = "allow create on events.events.k8s.io, or set events: false"
            structlog.get_logger().warning(
                "can't emit Events", error=str(error), **{"fix": fix} if error.status == 403 else {}
            )


def _reference(api_version: str, kind: str, namespace: str, name: str) -> Body:
    return {"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name}


def _note(notice: Notice) -> str:
    """The text gives way to the command, as half a command could name another object."""
    lead = ". To keep it: " if notice.topic == "warning" else " "
    ending = (lead + plain_command(notice.command)).encode() if notice.command else b""
    ending = ending if len(ending) <= LONGEST_NOTE * 3 // 4 else b""
    text = printable(notice.text).encode()[: LONGEST_NOTE - len(ending)]
    return (text + ending).decode(errors="ignore")


def _event(notice: Notice, regarding: Body) -> Body:
    event_type, reason, action = _HEADINGS[notice.topic]
    return {
        "apiVersion": _EVENTS.api_version,
        "kind": _EVENTS.name,
        "metadata": {
            "name": f"gcd.{secrets.token_hex(8)}",
            "namespace": regarding["namespace"] or "default",
            "annotations": {"gcd/trace-id": notice.trace_id} if notice.trace_id else {},
        },
        "eventTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "type": event_type,
        "reason": reason,
        "action": action,
        "note": _note(notice),
        "regarding": regarding,
        "reportingController": "gcd",
        "reportingInstance": socket.gethostname()[:128] or "gcd",
    }
