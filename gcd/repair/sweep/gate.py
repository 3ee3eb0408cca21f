"""The gate that every write of a sweep passes first."""

import asyncio
import math
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import DESTRUCTIVE, Operation
from gcd.engine.executor import Gate
from gcd.ports.cloud import CloudError
from gcd.ports.writes import Refusal, Write
from gcd.repair.sweep.absence import GONE, standing_now
from gcd.repair.sweep.no_cluster import now
from gcd.repair.sweep.region import Region

# A deletion has a check of its own. Tags and snapshots share one for this long.
SHARED_FOR = 5.0
# No write is sent later than this after the end of its check.
OLDEST_CHECK = 10.0


class SweepGate(Gate):
    """It lets through deletions that the person was shown, for as long as the cluster is gone."""

    def __init__(self, cluster: str, region: Region, shown: Collection[str]) -> None:
        self.stopped = asyncio.Event()
        self.why_stopped = ""
        self._cluster, self._region, self._shown = cluster, region, shown
        self._calls = region.calls()
        self._checking = asyncio.Lock()
        self._checked_at = -math.inf  # when the last check began
        self._admitted: dict[Write, float] = {}

    def stop(self, why: str) -> None:
        self.why_stopped = self.why_stopped or why
        self.stopped.set()

    def objection(self, write: Write) -> str:
        if now() - self._admitted.get(write, math.inf) > OLDEST_CHECK:
            return Refusal.OUTDATED
        verdict, operation = write.verdict, write.action.operation
        # A repeat is of a snapshot that this very run took.
        if operation in DESTRUCTIVE and verdict.reason is not Reason.SNAPSHOT_REPEATED:
            if target_of(write) not in self._shown:
                return "it was not among what the sweep showed"
        return self.why_stopped

    async def admit(self, writes: Sequence[Write]) -> None:
        deletes = any(write.action.operation in DESTRUCTIVE for write in writes)
        await self._check(now() - (0 if deletes else SHARED_FOR))
        for write in writes:
            if self.why_stopped:
                write.refuse(self.why_stopped)
                continue
            self._admitted[write] = now()
            if write.action.operation is not Operation.DELETE_SNAPSHOT:
                message = f"cluster {self._cluster} no longer exists in {self._region}"
                write.verdict = replace(write.verdict, message=message)  # for the journal

    async def settle(self, writes: Sequence[Write]) -> None:
        for write in writes:
            del self._admitted[write]

    async def _check(self, not_before: float) -> None:
        async with self._checking:
            if self.why_stopped or self._checked_at >= not_before:
                return
            self._checked_at = now()
            try:
                found = await standing_now(self._cluster, self._region, self._calls)
            except CloudError as error:
                self.stop(f"whether cluster {self._cluster} exists is unknown: {error}")
            else:
                if found is not GONE:
                    self.stop(f"cluster {self._cluster} may exist again: {found.why}")


def target_of(write: Write) -> str:
    """The cloud's identity of what it writes to."""
    return write.action.cloud_uid or write.verdict.subject.name
