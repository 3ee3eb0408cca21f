"""Making one step's write through the executor, with a warrant that checks everything again."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import msgspec

from gcd.core.disks import tags
from gcd.core.disks.case import Judgement
from gcd.core.disks.decide import decide, intent
from gcd.core.disks.model import API_VERSION, SNAPSHOT, Remains, Snapshot
from gcd.core.disks.snapshots import EXPIRED, spent
from gcd.core.disks.storage import Storage
from gcd.core.objects import Body
from gcd.core.verdict import Action, Operation, Verdict
from gcd.engine.disks.ledger import Ledger
from gcd.ports.cloud import Cause, CloudError
from gcd.ports.cluster import ClusterError, NotFoundError
from gcd.ports.writes import CallError, Result, Write

T = TypeVar("T")

# How old a read may be when a write rests on it.
FRESH_FOR_TAGS = 10.0
FRESH_FOR_DELETES = 1.0
WATCH_CATCHES_UP_IN = 60.0
# A stopping gcd waits this long for the answer to a write.
LAST_WAIT = 2.0

_RESULTS: dict[Cause, Result] = {"unanswered": "unknown", "missing": "gone"}


@dataclass
class Job:
    disk: str
    operation: Operation
    verdict: Verdict
    judged: Judgement
    snapshot: Snapshot | None = None  # the one to delete
    error: CloudError | ClusterError | None = None

    @property
    def gist(self) -> object:
        """Two jobs with one gist make the same write."""
        return self.snapshot.id if self.snapshot else _gist(self.judged)


class Writer:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._engine = ledger.engine
        self._now = ledger.engine.runtime.now
        self._census: tuple[Storage, float] | None = None

    def begin_batch(self) -> None:
        self._census = None

    async def perform(self, job: Job, upcoming: Sequence[str]) -> Write:
        """`upcoming` are the disks to be tagged next, which can share a read."""
        write = self._write(job)

        async def warrant(_: Write) -> bool:
            try:
                with self._engine.runtime.observer.step("confirm", {"gcd.disk": job.disk}):
                    return await self._unless_stopped(self._confirm(job, upcoming), 0)
            except NotFoundError:
                return False
            except (CloudError, ClusterError) as error:
                job.error = error
                return False

        await self._engine.executor.execute([write], warrant)
        return write

    def _write(self, job: Job) -> Write:
        verdict, volume, action = job.verdict, job.judged.volume, Action(job.operation)
        if job.operation not in (Operation.ANNOTATE, Operation.DELETE):
            repeat = job.snapshot is not None and verdict.reason != EXPIRED
            call = partial(self._send, job)
            return Write(verdict, action, body=self._body(job), call=call, sequel=repeat)
        assert volume is not None
        on_volume = msgspec.structs.replace(
            verdict, subject=volume.ref, uid=volume.uid, api_version="v1", owner=verdict.subject
        )
        if job.operation is Operation.DELETE:
            return Write(on_volume, action, volume.version, volume.body, sequel=True)
        annotations = {tags.DELETING_DISK: intent(volume, self._ledger.site)}
        exact = {"uid": volume.uid, "resourceVersion": volume.version}
        patch = {"metadata": exact | {"annotations": annotations}}
        return Write(on_volume, Action(job.operation, patch), volume.version)

    def _body(self, job: Job) -> Body | None:
        ledger, judged = self._ledger, job.judged
        if job.snapshot is not None:
            head = {"apiVersion": API_VERSION, "kind": SNAPSHOT, "region": ledger.cloud.region}
            return head | {"snapshot": msgspec.to_builtins(job.snapshot)}
        disk = ledger.inventory.disk(job.disk)
        if job.operation is not Operation.DELETE_DISK or disk is None:
            return {}
        volume = judged.volume or ledger.memories[job.disk].last_volume
        remains = Remains(
            ledger.settings.provider,
            ledger.cloud.region,
            ledger.cluster,
            disk,
            judged.snapshot,
            judged.volume_name,
            judged.claim,
            volume.body if volume else None,
        )
        return dict(msgspec.to_builtins(remains)) | {"metadata": {"name": disk.id}}

    async def _confirm(self, job: Job, upcoming: Sequence[str]) -> bool:
        ledger, inventory, volume = self._ledger, self._ledger.inventory, job.judged.volume
        if job.operation is Operation.ANNOTATE:
            return self._stands(job, None)  # the patch has its own preconditions
        await ledger.calls.turn(write=job.operation is not Operation.DELETE)
        if job.operation is Operation.TAG:
            if inventory.age(job.disk) > FRESH_FOR_TAGS:
                await inventory.read_disks({job.disk, *upcoming})
            return self._stands(job, None)

        if job.operation in (Operation.SNAPSHOT, Operation.DELETE_SNAPSHOT) or job.judged.snapshot:
            await inventory.read_snapshots([job.disk])
        await inventory.read_disks([job.disk])
        census = None
        if job.operation in (Operation.SNAPSHOT, Operation.DELETE_DISK):
            census = await self._take_census()
            if inventory.age(job.disk) > FRESH_FOR_DELETES:
                await inventory.read_disks([job.disk])
        if volume and not job.snapshot and not await ledger.watch.is_current(volume):
            return False
        return self._stands(job, None) and (census is None or self._stands(job, census))

    async def _take_census(self) -> Storage:
        """In a large cluster, a run of deletions shares one, for twice as long as it took."""
        if self._census is None or self._now() > self._census[1]:
            began = self._now()
            storage = await self._ledger.watch.census()
            ended = self._now()
            self._census = storage, ended + max(FRESH_FOR_DELETES, 2 * (ended - began))
        return self._census[0]

    def _stands(self, job: Job, storage: Storage | None) -> bool:
        ledger = self._ledger
        if not ledger.enforces:
            return False
        case = ledger.case(job.disk, storage)
        if job.snapshot is not None:
            going, _ = spent(case, ledger.site, self._now())
            return any(snapshot.id == job.snapshot.id for snapshot, _ in going)
        judged = decide(case, ledger.site, self._now())
        if judged.needed:
            case.memory.learn(judged, self._now())
            if storage is not None:
                case.memory.doubted_until = self._now() + WATCH_CATCHES_UP_IN
        return _gist(judged) == job.gist

    async def _send(self, job: Job) -> None:
        try:
            await self._unless_stopped(self._call(job), LAST_WAIT)
        except CloudError as error:
            job.error = error
            raise CallError(str(error), _RESULTS.get(error.cause, "failed")) from None

    async def _call(self, job: Job) -> None:
        cloud, inventory, disk = self._ledger.cloud, self._ledger.inventory, job.disk

        def send(call: Callable[..., Awaitable[T]], *arguments: object) -> Awaitable[T]:
            return self._ledger.calls.send(job.operation.value, partial(call, *arguments))

        if job.snapshot is not None:
            await send(cloud.delete_snapshot, job.snapshot.id)
            inventory.snapshot_deleted(disk, job.snapshot.id)
        elif job.operation is Operation.TAG:
            await send(cloud.tag_disk, disk, job.judged.tags)
            inventory.tagged(disk, job.judged.tags)
        elif job.operation is Operation.SNAPSHOT:
            snapshot = await send(cloud.create_snapshot, disk, job.judged.tags)
            snapshot = msgspec.structs.replace(snapshot, disk=disk, tags=job.judged.tags)
            inventory.snapshot_taken(disk, snapshot)
        else:
            assert job.operation is Operation.DELETE_DISK
            await send(cloud.delete_disk, disk)
            inventory.deleted(disk)

    async def _unless_stopped(self, work: Coroutine[Any, Any, T], patience: float) -> T:
        """The engine waits for writes in flight, and a slow cloud must not hold up its end."""
        task = asyncio.create_task(work)
        try:
            while not task.done() and self._engine.may_write():
                await asyncio.wait([task], timeout=0.1)
            await asyncio.wait([task], timeout=patience)
            if not task.done():
                raise CloudError("gcd stopped before the cloud answered", "unanswered")
            return task.result()
        finally:
            task.cancel()


def _gist(judged: Judgement) -> object:
    volume = judged.volume and (judged.volume.uid, judged.volume.version)
    return judged.step, judged.tags, judged.wait, volume, judged.snapshot and judged.snapshot.id
