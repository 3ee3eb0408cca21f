"""Keeping one policy's inventory current, by asking its cloud. Disks and balancers share this."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from gcd.core.facts import Answer, Notes, World
from gcd.core.index.polled import Polled
from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Selection, is_polled
from gcd.engine.attempts import LONGEST_BACKOFF
from gcd.engine.runtime import Runtime
from gcd.engine.sources.cloud_calls import Calls
from gcd.engine.workqueue import Line
from gcd.policy.balancers import LoadBalancers
from gcd.policy.schema import Policy
from gcd.policy.volumes import Volumes
from gcd.ports.cloud import CloudError
from gcd.ports.cluster import ClusterError
from gcd.ports.retry import backoff
from gcd.ports.writes import Write

GATHER = 0.05  # events that come together share a read
LONGEST_POLL = 120.0
# How long `--once` waits for one snapshot or deletion. The next run takes it from there.
PATIENCE = 600.0

_UNDER_WAY = (Reason.SNAPSHOT_PENDING, Reason.DISK_DELETING, Reason.BALANCER_BUSY)
_NAMESPACES = Kind("", "v1", kinds.NAMESPACE, "namespaces", namespaced=False)


def problem_source(policy: str, section: str = "volumes") -> str:
    return f"{section} policy {policy}"


@dataclass
class _Poll:
    reason: Reason
    count: int = 0
    timer: asyncio.TimerHandle | None = None


class CloudSource(ABC):
    """It sweeps now and then, and reads what has changed or what something waits for."""

    section: ClassVar[str]  # of its policy

    def __init__(
        self,
        runtime: Runtime,
        world: World,
        inventory: Polled,
        on_change: Callable[[], None],
    ) -> None:
        self.inventory = inventory
        self.calls = Calls(runtime, self.settings.requests_per_second)
        self.line = Line(world.index.wakeups.wake)
        self.failures: list[str] = []
        self.active = False  # a standby leaves the cloud alone
        self._runtime = runtime
        self._world = world
        self._on_change = on_change
        self._nudged = asyncio.Event()
        self._reading = asyncio.Lock()  # so that no older answer replaces a newer one
        self._timer: asyncio.TimerHandle | None = None
        self._sweep_due = True
        self._failed = 0  # reads in a row
        self._unwatched = ""
        self._polls: dict[str, _Poll] = {}
        self._in_doubt: set[str] = set()  # these are read whole
        self._under_way: dict[str, float] = {}  # since when

    @property
    @abstractmethod
    def settings(self) -> Volumes | LoadBalancers: ...

    @abstractmethod
    def configure(self, policy: Policy) -> None:
        """Take on the policy's settings, whose place is the same."""

    @abstractmethod
    async def send(self, name: str, write: Write) -> None:
        """Make one write, and note its effect until the cloud's reads show it."""

    @abstractmethod
    async def reread(self, name: str, *, whole: bool) -> tuple[Answer, float]:
        """Read one name now. Also say when."""

    @abstractmethod
    async def _sweep(self) -> None:
        """List everything into the inventory."""

    @abstractmethod
    async def _read(self, names: Collection[str], whole: Collection[str]) -> None: ...

    @property
    def title(self) -> str:
        return problem_source(self.inventory.policy, self.section)

    @property
    def _partial_error(self) -> str:
        """A failure that leaves the rest of its work going on."""
        return ""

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
        self.calls.limiter.per_second = self.settings.requests_per_second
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

    def follow(self, name: str, notes: Notes) -> None:
        """Poll for what a name's latest decision waits for, less often each time."""
        if notes.held_back or notes.poll in _UNDER_WAY:
            self._under_way.setdefault(name, self._runtime.now())
        else:
            self._under_way.pop(name, None)
        poll = self._polls.pop(name, None)
        if poll and poll.reason is not notes.poll and poll.timer:
            poll.timer.cancel()
        if notes.poll is not None:
            poll = self._polls[name] = (
                poll if poll and poll.reason is notes.poll else _Poll(notes.poll)
            )
            if poll.timer is None:
                delay = min(LONGEST_POLL, 0.25 * 1.5 ** min(poll.count, 30))
                poll.count += 1
                poll.timer = self._runtime.alarm(delay, partial(self._poll, name, poll))

    def wrote(self, name: str, write: Write) -> None:
        """Only a read shows what became of a write that didn't end cleanly."""
        if write.result in ("unknown", "gone", "failed"):
            self._in_doubt.add(name)
            self.inventory.unread.add(name)
            self._nudged.set()
        self.report()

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
            for kind in inventory.needed_kinds
        )
        errors = [inventory.unwatched if failing else "", inventory.error, self._partial_error]
        long_ago = self._runtime.now() - 2 * LONGEST_BACKOFF  # what is due has been tried since
        errors += [each.error for each in inventory.denied.values() if each.retry_at > long_ago]
        if (failures := list(dict.fromkeys(filter(None, errors)))) != self.failures:
            self.failures = failures
            self._runtime.observer.problem(self.title, "; ".join(failures) or None)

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
                await self._try(self._sweep_and_plan())
            else:
                await self._try(self._read(touched, in_doubt))
        if inventory.outdated:
            inventory.outdated = False
            self.wake_all(touched)
        else:
            self._wake(touched)
        self.report()

    def _wake(self, names: Collection[str]) -> None:
        for name in sorted(names):
            self._world.index.wakeups.wake(self.inventory.key(name), grew=True)
        self._on_change()

    def _poll(self, name: str, poll: _Poll) -> None:
        poll.timer = None
        if poll.reason in (Reason.SNAPSHOT_PENDING, Reason.SNAPSHOTS_UNKNOWN):
            self._in_doubt.add(name)
        self.inventory.unread.add(name)
        self._nudged.set()

    def _sweep_in(self, delay: float) -> None:
        def ring() -> None:
            self._sweep_due = True
            self._nudged.set()

        if self._timer:
            self._timer.cancel()
        self._timer = self._runtime.alarm(delay, ring)

    async def _try(self, read: Awaitable[None]) -> None:
        """After any failure nothing is known, until a whole sweep succeeds."""
        inventory, trace = (
            self.inventory,
            Selection(self.inventory.kind, "", f"policy={self.inventory.policy}"),
        )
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

    async def _sweep_and_plan(self) -> None:
        inventory, self._sweep_due = self.inventory, False
        await self._sweep()
        if self.active:  # unless it has stepped down meanwhile
            inventory.forget_all_but(inventory.ids(), self._runtime.now())
            inventory.error, inventory.outdated, self._failed = "", True, 0
            self._sweep_in(self.settings.sweep_every)

    async def _cluster_uid(self) -> str:
        get = partial(self._runtime.cluster.get, _NAMESPACES, "", "kube-system")
        return (await self._runtime.read("get kube-system", get)).metadata.uid
