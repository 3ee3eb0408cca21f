"""Deleting what one cluster has left, by running the engine over a cluster with nothing in it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from typing import Literal

from gcd.core.balancers.model import Balancer
from gcd.core.disks.model import Disk
from gcd.core.model.objects import dig
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import DESTRUCTIVE, Operation
from gcd.engine.controls import PretendedControls
from gcd.engine.engine import Engine
from gcd.engine.once import until_done
from gcd.policy.duration import format_duration
from gcd.ports.journal import Journal
from gcd.ports.observer import Observer
from gcd.ports.writes import Write
from gcd.repair.sweep.gate import SweepGate, target_of
from gcd.repair.sweep.leftovers import Item, Leftovers, scopes_of
from gcd.repair.sweep.no_cluster import NoCluster, now
from gcd.repair.sweep.region import Region, Stock, Tell
from gcd.repair.sweep.scopes import POLICY, Choices, Scope

# How long to go on with a write whose trouble may pass. A deleted load balancer's network
# interfaces keep its security group for some minutes.
PATIENCE = 600.0
_PASSING = ("busy", "throttled", "unanswered")


@dataclass(frozen=True)
class Fate:
    result: Literal["deleted", "gone", "left"]  # gone: something else deleted it
    why: str = ""
    snapshot: str = ""


class _SweepEngine(Engine):
    controls_type = PretendedControls  # there is no state ConfigMap


class _Progress(Observer):
    """Tells of each write, and remembers how it went."""

    def __init__(self, shown: dict[str, Item], tell: Tell) -> None:
        self.deletions: dict[str, Write] = {}  # the last try for each, by the cloud's identity
        self.troubled: dict[str, float] = {}  # since when, by the name of the verdict's subject
        self._shown, self._tell, self._done = shown, tell, 0

    @contextmanager
    def writing(self, write: Write) -> Iterator[None]:
        yield
        subject, operation = write.verdict.subject, write.action.operation
        if write.result == "refused":
            return
        if write.cause in _PASSING:
            self.troubled.setdefault(subject.name, now())
        else:
            self.troubled.pop(subject.name, None)
        if operation in DESTRUCTIVE:
            self.deletions[target_of(write)] = write
        if write.result != "done":
            self._tell(f"{subject}: {operation}: {write.detail}")
        elif operation is Operation.SNAPSHOT:
            self._tell(f"{subject}: waiting for its snapshot")
        elif operation in DESTRUCTIVE and target_of(write) in self._shown:
            self._done += 1
            self._tell(f"{subject}: deleted ({self._done:,} of {len(self._shown):,})")


class Removal:
    def __init__(
        self, leftovers: Leftovers, region: Region, stock: Stock, choices: Choices, journal: Journal
    ) -> None:
        self.fates: dict[str, Fate] = {}  # by the cloud's identity
        self.failures: list[str] = []
        self._region, self._stock, self._choices, self._journal = region, stock, choices, journal
        self._going = leftovers.going
        shown = {item.identity: item for item in self._going}
        self._gate = SweepGate(leftovers.cluster, region, shown)
        self._progress = _Progress(shown, region.tell)

    async def run(self, seconds: float) -> None:
        """Load balancers go beside the disks, so that neither waits for the other's cloud."""
        late = f"it took longer than --timeout {format_duration(seconds)}"
        timer = asyncio.get_running_loop().call_later(seconds, self._gate.stop, late)
        scopes = scopes_of(self._going)

        async def lane(*sorts: str) -> None:
            for scope in (scope for scope in scopes if scope.sort in sorts):
                await self._remove(scope, scopes[scope])

        try:
            async with asyncio.TaskGroup() as lanes:
                lanes.create_task(lane("balancers"))
                lanes.create_task(lane("disks", "snapshots"))
        finally:
            timer.cancel()
        if self._gate.why_stopped:
            self.failures = [f"the sweep stopped: {self._gate.why_stopped}"]

    async def _remove(self, scope: Scope, items: list[Item]) -> None:
        region, gate = self._region, self._gate
        engine = _SweepEngine(
            scope.config(region, self._choices, region.per_second),
            NoCluster(scope.uid),
            clock=now,
            random=Random(),
            observer=self._progress,
            journal=self._journal,
            providers=scope.providers(region, self._stock, live=True),
        )
        engine.executor.gates = [gate, *engine.executor.gates]
        async with engine.running():
            work = asyncio.create_task(self._until_done(engine))
            stop = asyncio.create_task(gate.stopped.wait())
            try:
                await asyncio.wait((work, stop), return_when=asyncio.FIRST_COMPLETED)
            finally:
                work.cancel()
                stop.cancel()
            if not gate.stopped.is_set():
                self.failures += work.result()
        self.fates |= {item.identity: self._fate(item, engine) for item in items}

    async def _until_done(self, engine: Engine) -> list[str]:
        """Unlike `run --once`, it has no next run to leave a slow snapshot to."""
        while True:
            failures = await until_done(engine)
            troubled, recently = self._progress.troubled, now() - PATIENCE
            if not any(
                verdict.reason is Reason.SNAPSHOT_PENDING
                or (
                    verdict.reason is Reason.WRITE_FAILED
                    and troubled.get(verdict.subject.name, 0) > recently
                )
                for verdict in engine.world.board
            ):
                return failures
            await asyncio.sleep(1)

    def _fate(self, item: Item, engine: Engine) -> Fate:
        write = self._progress.deletions.get(item.identity)
        verdict = engine.world.board.get(item.ref)
        known = not self._gate.why_stopped and not engine.clouds.failures
        vanished = known and verdict is None and _is_unlisted(item, engine, tried=bool(write))
        if write and (write.result == "done" or (write.result == "unknown" and vanished)):
            is_disk = isinstance(item.resource, Disk)
            return Fate("deleted", snapshot=dig(write.body, "snapshot", "id") if is_disk else "")
        if vanished or (write and write.result == "gone"):
            return Fate("gone", "something else deleted it")
        if write and write.result == "unknown":
            return Fate("left", f"it may have been deleted: {write.detail}")
        if write and write.detail:
            return Fate("left", write.detail)
        if self._gate.why_stopped:
            return Fate("left", "the sweep stopped")
        if verdict or not known:
            return Fate("left", verdict.message if verdict else "the cloud could not be read")
        if item.follows:
            return Fate("left", f"gcd did not delete {item.follows}, or it has changed")
        return Fate("left", "it has been attached or retagged since it was listed")


def _is_unlisted(item: Item, engine: Engine, *, tried: bool) -> bool:
    """The engine lists a part or a snapshot only once that is due."""
    resource, world = item.resource, engine.world
    if isinstance(resource, Disk):
        return world.inventories[POLICY].disk(resource.id) is None
    if isinstance(resource, Balancer):
        return all(x.uid != resource.uid for x in world.balancers[POLICY].named(resource.name))
    return tried
