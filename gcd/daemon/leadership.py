"""Electing the one replica that writes, through a Lease."""

import asyncio
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from gcd.core.model import keys
from gcd.core.model.home import LEASES
from gcd.core.model.objects import Body, Object, dig
from gcd.daemon.presence import Presence
from gcd.engine.runtime import Runtime
from gcd.engine.sources.stream import Stream
from gcd.policy.schema import Instance
from gcd.ports.cluster import ClusterError, Event, NotFoundError, NotSentError

PLACE = "gcd/holder-place"


class LeaseError(Exception):
    pass


@dataclass(frozen=True)
class Timing:
    lease: int = 15  # a standby waits this long after the last renewal that it saw
    deadline: float = 10.0  # a leader stops this long after sending its last good renewal
    renew: float = 2.0
    call: float = 5.0


@dataclass(frozen=True)
class _Claim:
    holder: str = ""
    renewed: str = ""
    seconds: int = 0
    place: str = ""

    @classmethod
    def of(cls, lease: Object) -> "_Claim":
        spec = dig(lease.body, "spec") or {}
        return cls(
            spec.get("holderIdentity") or "",
            spec.get("renewTime") or "",
            spec.get("leaseDurationSeconds") or 0,
            (lease.metadata.annotations or {}).get(PLACE, ""),
        )


class Election:
    """Times are all read from this process's clock, so the replicas' clocks need not agree."""

    def __init__(
        self,
        runtime: Runtime,
        instance: Instance,
        *,
        on_change: Callable[[], None],
        may_take: Callable[[], bool] = lambda: True,
        timing: Timing | None = None,
    ) -> None:
        assert instance.namespace is not None
        self.identity = f"{socket.gethostname()}_{secrets.token_hex(6)}"
        self.title = f"the Lease {instance.namespace}/{instance.name}"
        self._runtime = runtime
        self._namespace, self._name = instance.namespace, instance.name
        self._on_change = on_change
        self._may_take = may_take
        self._timing = timing or Timing()
        self._presence = Presence(self.identity)
        self._claim = _Claim()
        self._free_at = 0.0
        self._leads_until = 0.0
        self._announced = False
        self._has_bid = False
        self._hint = asyncio.Event()
        self._log = structlog.get_logger()

    def is_leader(self) -> bool:
        return self._runtime.now() < self._leads_until

    @property
    def other_leader(self) -> str:
        """The replica that holds the Lease, if that is another one and it has not run out."""
        holder = self._claim.holder
        return holder if holder != self.identity and self._runtime.now() < self._free_at else ""

    def hint(self) -> None:
        self._hint.set()

    async def run(self) -> None:
        """Take the Lease whenever it is free, and renew it, until cancelled."""
        watch = Stream(self._runtime, LEASES, self, self._namespace, name=self._name, full=True)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(watch.run())
            while True:
                self._hint.clear()
                try:
                    await self._step()
                except ClusterError as error:
                    self._runtime.observer.problem("lease", self._unusable(error))
                else:
                    self._runtime.observer.problem("lease", None)
                self._announce()
                await self._rest()

    async def take(self) -> None:
        """Become the leader, or raise LeaseError as soon as the holder proves to be alive."""
        first, patience = None, self._runtime.now() + 2 * self._timing.lease
        while True:
            try:
                await self._runtime.retrying("take the Lease", self._step)
            except ClusterError as error:
                raise LeaseError(self._unusable(error)) from None
            if self.is_leader():
                return
            if self._claim.holder not in ("", self.identity):
                first = first or self._claim
                if first != self._claim or self._free_at > patience:
                    raise LeaseError(
                        f"another gcd, {self._claim.holder}, holds {self.title} and is collecting;"
                        " stop it first, or look without writing by --dry-run"
                    )
            await self._rest()

    async def release(self) -> None:
        """Let a standby take over at once. `run` must have ended, and every write too."""
        self._leads_until = 0.0
        self._announce()
        self._runtime.observer.problem("lease", None)
        if not self._has_bid:
            return
        self._has_bid = False
        try:
            async with asyncio.timeout(self._timing.call):
                while (lease := await self._read()) and self._claim.holder == self.identity:
                    # A renewal that was cut short may still land in between.
                    if await self._write(lease, {"holderIdentity": None}):
                        return
        except (ClusterError, TimeoutError) as error:
            self._log.warning("the Lease is left to expire", error=str(error) or "no answer")

    def close(self) -> None:
        self._presence.close()

    async def _step(self) -> None:
        try:
            async with asyncio.timeout(self._timing.call):
                lease = await self._read()
                free = self._runtime.now() >= self._free_at and self._may_take()
                if free or self._claim.holder == self.identity:
                    await self._bid(lease)
        except TimeoutError:
            raise ClusterError(f"no answer in {self._timing.call:g}s") from None

    async def _read(self) -> Object | None:
        try:
            lease = await self._runtime.cluster.get(LEASES, self._namespace, self._name, full=True)
        except NotFoundError:
            # Deleting the Lease doesn't stop its holder, so the last claim stands.
            return None
        self._observe(_Claim.of(lease))
        return lease

    def _observe(self, claim: _Claim) -> None:
        if claim == self._claim:
            return
        is_new, self._claim = claim.holder != self._claim.holder, claim
        self._free_at = self._runtime.now() + (claim.seconds or self._timing.lease)
        if claim.holder == self.identity:
            return
        self._leads_until, self._has_bid = 0.0, False
        if not claim.holder or self._presence.has_ended(claim.holder, claim.place):
            self._free_at = 0.0
        elif is_new:
            self._log.info("standing by", leader=claim.holder)

    async def _bid(self, lease: Object | None) -> None:
        sent = self._runtime.now()
        moment = datetime.fromtimestamp(sent, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec: Body = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self._timing.lease,
            "renewTime": moment,
        }
        if lease is None or self._claim.holder != self.identity:
            before = (dig(lease.body, "spec", "leaseTransitions") or 0) if lease else -1
            spec |= {"acquireTime": moment, "leaseTransitions": before + 1}
        self._has_bid = True
        if written := await self._write(lease, spec):
            self._observe(_Claim.of(written))
            self._announce()  # a lapse is a change too, however short
            self._leads_until = sent + self._timing.deadline
            self._announce()
        else:
            self.hint()

    async def _write(self, lease: Object | None, spec: Body) -> Object | None:
        """None if it must be read again: someone else wrote first, or the write was not sent."""
        cluster = self._runtime.cluster
        metadata: Body = {
            "labels": {keys.APP_NAME: "gcd"},
            "annotations": {PLACE: self._presence.place},
        }
        body = {"metadata": metadata, "spec": spec}
        try:
            if lease is None:
                metadata |= {"name": self._name, "namespace": self._namespace}
                return await cluster.create(LEASES, body)
            metadata["resourceVersion"] = lease.metadata.resource_version
            return await cluster.patch(LEASES, self._namespace, self._name, body)
        except NotSentError:
            return None
        except ClusterError as error:
            if error.status == 409 or (lease and isinstance(error, NotFoundError)):
                return None
            raise

    async def _rest(self) -> None:
        now = self._runtime.now()
        moments = (now + self._timing.renew, self._free_at, self._leads_until)
        with suppress(TimeoutError):
            async with asyncio.timeout(min(moment for moment in moments if moment > now) - now):
                await self._hint.wait()
        self._hint.clear()
        await asyncio.sleep(0.02)  # so that a quarrel over the Lease can't become a busy loop
        self._announce()

    def _announce(self) -> None:
        if (leads := self.is_leader()) != self._announced:
            self._announced = leads
            self._log.info("leading" if leads else "no longer leading", identity=self.identity)
            self._on_change()

    def _unusable(self, error: ClusterError) -> str:
        return f"can't use {self.title}: {error}"

    # The watch only hints. What counts is read anew, so a broken watch costs one `renew` at most.
    def changed(self, events: list[Event]) -> None:
        for event in events:
            ours = event.type != "DELETED" and _Claim.of(event.object).holder == self.identity
            if event.type != "BOOKMARK" and not ours:
                self.hint()

    def list_began(self) -> None: ...

    def listed(self, objects: list[Object]) -> None: ...

    async def list_ended(self) -> None: ...

    def ready(self) -> None: ...

    def failed(self, error: ClusterError) -> None: ...
