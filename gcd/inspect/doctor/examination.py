"""What a check is given."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from gcd.core.index.owners import Index
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta, Object, dig, parse_time
from gcd.inspect.doctor.cascade import index_of
from gcd.inspect.doctor.findings import Finding, Report, Severity, Skipped
from gcd.inspect.doctor.fixes import Fix
from gcd.inspect.doctor.owners import Owners
from gcd.inspect.doctor.reader import Reader, decode
from gcd.inspect.doctor.scan import Scan
from gcd.inspect.doctor.services import Services
from gcd.inspect.doctor.volume_users import VolumeUsers
from gcd.inspect.shell import Shell
from gcd.policy.schema import Config
from gcd.ports.cluster import ClusterError

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """Durations are in seconds."""

    namespace: str = ""
    timeout: float = 30.0  # for each kind
    stuck_after: float = 60.0  # how long Terminating or Released is normal
    interval: float = 2.0  # between two looks at a counter or an orphan
    shell: Shell = field(default_factory=Shell)
    config: Config | None = None  # of the gcd that runs here, if it is known


@dataclass
class Examination:
    """One check's view of the cluster, and its way to report."""

    check: str
    reader: Reader
    scan: Scan
    owners: Owners
    services: Services
    volume_users: VolumeUsers
    options: Options
    results: Report
    minor_version: int | None

    @property
    def shell(self) -> Shell:
        return self.options.shell

    @cached_property
    def index(self) -> Index:
        return index_of(self.scan, self.owners)

    def report(
        self, severity: Severity, reason: str, kind: Kind, meta: Meta, message: str, fix: Fix
    ) -> None:
        subject = (kind.api_version, kind.name, meta.namespace, meta.name)
        what = (fix.command, fix.effect, fix.deletes)
        self.results.findings.append(
            Finding(self.check, reason, severity, *subject, message, *what)
        )

    def skip(self, reason: str, *kinds: str) -> None:
        skipped = Skipped(self.check, reason, kinds)
        if skipped not in self.results.skipped:
            self.results.skipped.append(skipped)

    def could_not(self, what: str, error: ClusterError, *kinds: str) -> None:
        denied = error.status == 403
        self.skip(f"no permission to {what}" if denied else f"could not {what}: {error}", *kinds)

    def note_scan_gaps(self) -> None:
        for reason, kinds in self.scan.gaps():
            self.skip(reason, *kinds)

    def note_unread_owners(self) -> None:
        for kind_id, error in self.owners.unread.items():
            if kind_id not in self.scan.failures:
                self.could_not(f"look for owners of kind {kind_id} in the cluster", error, kind_id)

    async def bodies(self, kind_id: str) -> list[tuple[Kind, Object]]:
        """Whole objects of one kind; none if it is not served, or is noted as unreadable."""
        kind = self.scan.catalog.kinds.get(kind_id)
        if kind is None:
            return []
        error = self.scan.failures.get(kind_id)
        if error is None:
            namespace = self.options.namespace if kind.namespaced else ""
            try:
                return [(kind, item) for item in await self.reader.bodies(kind, namespace)]
            except ClusterError as failure:
                error = failure
        self.could_not(f"list {kind_id}", error, kind_id)
        return []

    async def now(self) -> float:
        """The API server's time, by which gcd's own marks count."""
        return (await self.reader.call(self.reader.cluster.clock))()

    async def pause(self) -> None:
        await asyncio.sleep(self.options.interval)


def age(timestamp: str | None, now: float) -> float | None:
    moment = parse_time(timestamp)
    return None if moment is None else now - moment


async def for_each(items: Iterable[T], examine: Callable[[T], Awaitable[None]]) -> None:
    await asyncio.gather(*map(examine, items))


async def read_minor_version(reader: Reader) -> int | None:
    with suppress(ClusterError):
        version = dig(decode(await reader.raw("/version")), "gitVersion")
        if found := re.match(r"v1\.(\d{1,4})", str(version)):
            return int(found[1])
    return None
