"""Keeping one policy's inventory of disks current, by asking its cloud."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import partial

from gcd.core.disks import tags
from gcd.core.disks.inventory import Inventory
from gcd.core.disks.model import DISK
from gcd.core.facts import Answer, Notes, World
from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Selection, is_polled
from gcd.core.steps.tag import FRESH_FOR
from gcd.engine.attempts import LONGEST_BACKOFF
from gcd.engine.concurrency import chunks
from gcd.engine.runtime import Runtime
from gcd.engine.sources.cloud_calls import Calls
from gcd.engine.workqueue import Line
from gcd.ports.cloud import Cloud, CloudError
from gcd.ports.cluster import ClusterError
from gcd.ports.retry import backoff
from gcd.ports.writes import Write

GATHER = 0.05  # events that come together share a read
LONGEST_POLL = 120.0
# How long `--once` waits for one snapshot or deletion. The next run takes it from there.
PATIENCE = 600.0
MOST_READ_AHEAD = 100

_NAMESPACES = Kind("", "v1", kinds.NAMESPACE, "namespaces", namespaced=False)


def problem_source(policy: str) -> str:
    return f"volumes policy {policy}"


@dataclass
class _Poll:
    reason: Reason
    count: int = 0
    timer: asyncio.TimerHandle | None = None


class CloudSource:
    """It sweeps now and then, and reads a disk whose volume changed or that something waits for."""

    def __init__(
        self,
        runtime: Runtime,
        world: World,
        inventory: Inventory,
        open_cloud: Callable[[], Awaitable[Cloud]],
        on_change: Callable[[], None],
    ) -> None:
        self.inventory = inventory
        self.cloud: Cloud | None = None
        self.calls = Calls(runtime, inventory.site.settings.requests_per_second)
        self.line = Line(world.index.wakeups.wake)
        self.failures: list[str] = []
        self.active = False  # a standby leaves the cloud alone
        self._runtime = runtime
        self._world = world
        self._open_cloud = open_cloud
        self._on_change = on_change
        self._nudged = asyncio.Event()
        self._reading = asyncio.Lock()  # so that no older answer replaces a newer one
        self._timer: asyncio.TimerHandle | None = None
        self._sweep_due = True
        self._failed = 0  # reads in a row
        self._unwatched = ""
        self._polls: dict[str, _Poll] = {}
        self._in_doubt: set[str] = set()  # their snapshots are read too
        self._under_way: dict[str, float] = {}  # since when

    @property
    def busy(self) -> bool:
        return self._nudged.is_set() or self._reading.locked()

    @property
    def under_way(self) -> bool:
        """Whether a write is made or due, and its end is near."""
        return any(since > self._runtime.now() - PATIENCE for since in self._under_way.values())

    def restart(self, *, active: bool, sweep: bool = False) -> None:
        self.active, self.inventory.outdated = active, True
        self._sweep_due |= sweep or not active
        self.calls.limiter.per_second = self.inventory.site.settings.requests_per_second
        if not active:
            self.inventory.swept_at, self.line = 0.0, Line(self._world.index.wakeups.wake)
        self._nudged.set()

    def notice_changes(self) -> None:
        """A watch has delivered something."""
        inventory = self.inventory
        if (unwatched := inventory.unwatched) != self._unwatched:
            self._unwatched, inventory.outdated = unwatched, True
        if inventory.outdated or inventory.unread:
            self._nudged.set()

    def follow(self, disk: str, notes: Notes) -> None:
        """Poll for what a disk's latest decision waits for, less often each time."""
        if notes.held_back or notes.poll in (Reason.SNAPSHOT_PENDING, Reason.DISK_DELETING):
            self._under_way.setdefault(disk, self._runtime.now())
        else:
            self._under_way.pop(disk, None)
        poll = self._polls.pop(disk, None)
        if poll and poll.reason is not notes.poll and poll.timer:
            poll.timer.cancel()
        if notes.poll is not None:
            poll = self._polls[disk] = (
                poll if poll and poll.reason is notes.poll else _Poll(notes.poll)
            )
            if poll.timer is None:
                delay = min(LONGEST_POLL, 0.25 * 1.5 ** min(poll.count, 30))
                poll.count += 1
                poll.timer = self._runtime.alarm(delay, partial(self._poll, disk, poll))

    def wrote(self, disk: str, write: Write) -> None:
        """Only a read shows what became of a write that didn't end cleanly."""
        if write.result in ("unknown", "gone", "failed"):
            self._in_doubt.add(disk)
            self.inventory.unread.add(disk)
            self._nudged.set()
        self.report()

    async def reread(self, disk: str, *, snapshots: bool) -> tuple[Answer, float]:
        """Read a disk now, and with it those next in line that will need it. Also say when."""
        if self.cloud is None:
            return Unknown("its policy has changed"), self._runtime.now()
        inventory, stale = self.inventory, self._runtime.now() - FRESH_FOR
        waiting = (key.subject.name for key in self.line.waiting) if not snapshots else ()
        ahead = [name for name in waiting if inventory.read_at(name) < stale][:MOST_READ_AHEAD]
        async with self._reading:
            await self._try(self._read([disk, *ahead], [disk] * snapshots))
        self._wake(ahead)
        if inventory.error:
            return Unknown(inventory.error), self._runtime.now()
        return (), inventory.read_at(disk)

    async def run(self) -> None:
        try:
            while True:
                await self._nudged.wait()
                await asyncio.sleep(GATHER)
                async with self._reading:
                    self._nudged.clear()
                    await self._look()
        finally:
            for timer in filter(None, (self._timer, *(p.timer for p in self._polls.values()))):
                timer.cancel()

    def report(self) -> None:
        inventory = self.inventory
        failing = any(
            (state := self._world.index.kinds.get(kind)) is None or state.status == "failing"
            for kind in kinds.STORAGE
        )
        errors = [inventory.unwatched if failing else "", inventory.error, inventory.snapshot_error]
        long_ago = self._runtime.now() - 2 * LONGEST_BACKOFF  # what is due has been tried since
        errors += [each.error for each in inventory.denied.values() if each.retry_at > long_ago]
        if (failures := list(dict.fromkeys(filter(None, errors)))) != self.failures:
            self.failures = failures
            self._runtime.observer.problem(
                problem_source(inventory.policy), "; ".join(failures) or None
            )

    def wake_all(self, also: Collection[str] = ()) -> None:
        policy = self.inventory.policy
        shown = [
            key for key in self._world.board.cascades if is_polled(key) and key.polled_by == policy
        ]
        self._wake({*also, *self.inventory.ids(), *(key.subject.name for key in shown)})

    async def _look(self) -> None:
        inventory = self.inventory
        if not self.active:
            inventory.forget_all_but((), self._runtime.now())
            inventory.unread, inventory.outdated = set(), False
            return
        touched: set[str] = set()
        if not inventory.unwatched and (
            self._sweep_due or (inventory.unread and not inventory.error)
        ):
            touched, inventory.unread = inventory.unread, set()
            in_doubt, self._in_doubt = self._in_doubt, set()
            if self._sweep_due:
                touched |= inventory.ids()
                await self._try(self._sweep())
            else:
                await self._try(self._read(touched, in_doubt))
        if inventory.outdated:
            inventory.outdated = False
            self.wake_all(touched)
        else:
            self._wake(touched)
        self.report()

    def _wake(self, disks: Collection[str]) -> None:
        for disk in sorted(disks):
            self._world.index.wakeups.wake(self.inventory.key(disk), grew=True)
        self._on_change()

    def _poll(self, disk: str, poll: _Poll) -> None:
        poll.timer = None
        if poll.reason in (Reason.SNAPSHOT_PENDING, Reason.SNAPSHOTS_UNKNOWN):
            self._in_doubt.add(disk)
        self.inventory.unread.add(disk)
        self._nudged.set()

    def _sweep_in(self, delay: float) -> None:
        def ring() -> None:
            self._sweep_due = True
            self._nudged.set()

        if self._timer:
            self._timer.cancel()
        self._timer = self._runtime.alarm(delay, ring)

    async def _try(self, read: Awaitable[None]) -> None:
        """After any failure no disk is known, until a whole sweep succeeds."""
        inventory, trace = self.inventory, Selection(DISK, "", f"policy={self.inventory.policy}")
        try:
            with self._runtime.observer.cascade(trace):
                await read
        except (CloudError, ClusterError) as error:
            own = isinstance(error, CloudError)
            inventory.error = str(error) if own else f"kube-system can't be read: {error}"
            inventory.outdated, self._failed = True, self._failed + 1
            self._sweep_in(backoff(self._failed, self._runtime.random, first=1, longest=300))
            self._nudged.set()
        finally:
            self._runtime.observer.cascade_ended(trace)

    async def _sweep(self) -> None:
        inventory, site, runtime = self.inventory, self.inventory.site, self._runtime
        self._sweep_due = False
        self.cloud = cloud = self.cloud or await self._open_cloud()
        site.region, inventory.monthly_cost = cloud.region, cloud.monthly_cost
        if not site.cluster:
            get = partial(runtime.cluster.get, _NAMESPACES, "", "kube-system")
            site.cluster = (await runtime.read("get kube-system", get)).metadata.uid
        if not site.settings.snapshot:
            site.account = await self.calls.read("get-account", cloud.account)
        began = runtime.now()
        disks = await self.calls.pages("list-disks", partial(cloud.list_disks, None))
        await self._read_snapshots(cloud, None)
        if not self.active:
            return  # it has stepped down meanwhile
        inventory.put_disks(None, disks, began)
        inventory.forget_all_but(inventory.ids(), runtime.now())
        inventory.error, inventory.outdated, self._failed = "", True, 0
        self._sweep_in(site.settings.sweep_every)

    async def _read(self, disks: Collection[str], with_snapshots: Collection[str]) -> None:
        cloud, inventory = self.cloud, self.inventory
        assert cloud is not None
        if with_snapshots and inventory.snapshot_error:
            await self._read_snapshots(cloud, None)
        else:
            for chunk in chunks(sorted(with_snapshots), cloud.most_ids):
                await self._read_snapshots(cloud, chunk)
        for chunk in chunks(sorted(disks), cloud.most_ids):
            found = await self.calls.pages("list-disks", partial(cloud.list_disks, chunk))
            inventory.put_disks(chunk, found, self.calls.list_began)

    async def _read_snapshots(self, cloud: Cloud, disks: list[str] | None) -> None:
        """A failure leaves all snapshots unknown, and what needs none goes on."""
        inventory = self.inventory
        try:
            found = await self.calls.pages(
                "list-snapshots", partial(cloud.list_snapshots, tags.SNAPSHOT, disks)
            )
        except CloudError as error:
            inventory.snapshot_error = str(error)
        else:
            if disks is None or not inventory.snapshot_error:
                inventory.put_snapshots(disks, found)
