"""Checking that gcd's role covers its policies, before a deletion finds out that it doesn't.

A kind that may not be watched shows itself at once, so the engine reports those. This reports the
rest, and tells of both in an Event. In report mode it asks nothing.
"""

import asyncio
import math
from collections.abc import Callable, Mapping
from typing import NoReturn

import structlog

from gcd.core.coverage import RIGHTS
from gcd.core.model.rbac import Right, spelled_rules
from gcd.core.rules import Rules
from gcd.engine.engine import Engine
from gcd.inspect.config.rights import Rights, literal_namespaces
from gcd.kube.access import lacking
from gcd.kube.cluster import KubeCluster
from gcd.ports.cluster import ClusterError
from gcd.telemetry.notices import Notice

SOURCE = f"{RIGHTS} to enforce"
POLL = 1.0
# While some right is missing, the wait between checks is a tenth of the time for which it has been.
SOONEST, LATEST = 2.0, 60.0
WHILE_WELL = 600.0
EVENT_AGAIN = 1800.0  # the API server keeps an Event for an hour
MOST_NAMESPACES = 20


class RightsCheck:
    """`emit` sends an Event, and says whether this process may do so now."""

    def __init__(
        self,
        engine: Engine,
        cluster: KubeCluster,
        problems: Mapping[str, str],
        emit: Callable[[Notice], bool],
    ) -> None:
        self._engine = engine
        self._cluster = cluster
        self._problems = problems
        self._emit = emit
        self._checked_for: object = None
        self._due = 0.0
        self._missing_since = math.inf
        self._told: dict[str, tuple[str, float]] = {}  # by source: what, and when

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(POLL)
            rules, now = self._engine.world.rules, self._engine.runtime.now()
            if not rules.writes:
                self._engine.runtime.observer.problem(SOURCE, None)
            elif rules.catalog.kinds and (
                now >= self._due or self._checked_for != (rules.config, rules.catalog)
            ):
                await self._check(rules, now)
            if self._engine.ready.is_set():  # until then, the list of kinds refused still grows
                self._tell(now)

    async def _check(self, rules: Rules, now: float) -> None:
        self._checked_for = rules.config, rules.catalog
        try:
            message = await missing_rights(self._cluster, rules)
        except ClusterError as error:
            structlog.get_logger().debug("rights not checked", error=str(error))
            self._due = now + LATEST
            return
        self._engine.runtime.observer.problem(SOURCE, message)
        if message:
            self._missing_since = min(self._missing_since, now)
            self._due = now + min(max((now - self._missing_since) / 10, SOONEST), LATEST)
        else:
            self._missing_since, self._due = math.inf, now + WHILE_WELL

    def _tell(self, now: float) -> None:
        for source in (SOURCE, RIGHTS):
            message = self._problems.get(source)
            told, at = self._told.get(source, ("", 0.0))
            if message is None:
                self._told.pop(source, None)
            elif message != told or now >= at + EVENT_AGAIN:
                text = f"{message}. For the command that grants them:"
                if self._emit(Notice("missing-rights", text, command=("gcd", "status"))):
                    self._told[source] = message, now


async def missing_rights(cluster: KubeCluster, rules: Rules) -> str | None:
    """The rules to add, as YAML that can be pasted."""
    rights, home = Rights(rules), rules.config.instance.namespace or ""
    everywhere = await lacking(cluster, rights.certain(), "")
    at_home = await lacking(cluster, rights.at_home(), home)
    granted = await _granted_by_namespace(cluster, rules, everywhere)
    everywhere = [right for right in everywhere if right not in granted]
    roles = {f"the Role in {home}": at_home, "the ClusterRole": everywhere}
    parts = [f"{role} lacks {spelled_rules(own)}" for role, own in roles.items() if own]
    return f"gcd can't enforce its policies: {'; '.join(parts)}" if parts else None


async def _granted_by_namespace(
    cluster: KubeCluster, rules: Rules, missing: list[Right]
) -> set[Right]:
    """Where policies name their namespaces, a RoleBinding in each does as well."""
    places = {right: literal_namespaces(rules, right) for right in missing}
    namespaces = sorted(set().union(*places.values()))
    if len(namespaces) > MOST_NAMESPACES:
        return set()
    granted = {right for right, own in places.items() if own}
    for namespace in namespaces:
        if wanted := [right for right in granted if namespace in places[right]]:
            granted.difference_update(await lacking(cluster, wanted, namespace))
    return granted
