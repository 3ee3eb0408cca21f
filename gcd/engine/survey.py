"""The engine, run without writes: what `plan`, `explain` and `approve` show."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from contextlib import asynccontextmanager
from random import Random
from typing import Any, cast

from gcd.core.facts import World
from gcd.core.index.cascade import fallout
from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta, Object
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref, is_polled
from gcd.core.model.verdict import Verdict
from gcd.core.references.workloads import maker_of
from gcd.engine.controls import PretendedControls
from gcd.engine.engine import Engine
from gcd.engine.runtime import Clock, Runtime
from gcd.engine.sources.all_clouds import Providers
from gcd.policy.duration import NEVER
from gcd.policy.schema import Config
from gcd.ports.cluster import Cluster, ClusterError, NotFoundError, Page
from gcd.ports.observer import Observer

_RUNNING_OUT = (Reason.GRACE, Reason.TERMINATING, Reason.NOT_DUE)


class _StillRuntime(Runtime):
    """Sources that list once, and a clock with no alarms, which only a forecast moves on."""

    follows = False

    def alarm(self, delay: float, ring: Callable[[], object]) -> None:
        return None


class SurveyEngine(Engine):
    """Judges everything once, and writes nothing."""

    runtime_type = _StillRuntime
    controls_type = PretendedControls

    def may_write(self) -> bool:
        return False

    def _upkeep(self) -> list[Coroutine[Any, Any, None]]:
        return []


class _Without:
    """A cluster as it would read with some objects, and their built-in dependents, deleted."""

    def __init__(self, cluster: Cluster, unreadable: Mapping[str, ClusterError]) -> None:
        self.unreadable = unreadable
        self.gone: dict[str, Ref] = {}
        self.names: set[Ref] = set()
        self._cluster = cluster

    def __getattr__(self, name: str) -> Any:
        if name not in ("discover", "watch"):
            raise AttributeError(f"a survey makes no write, so it has no {name}")
        return getattr(self._cluster, name)

    async def get(self, kind: Kind, namespace: str, name: str, **options: Any) -> Object:
        found = await self._cluster.get(kind, namespace, name, **options)
        if self._went(found.metadata):
            raise NotFoundError(f"{name} would be gone", status=404)
        return found

    async def list_page(self, kind: Kind, namespace: str = "", **options: Any) -> Page:
        if kind.id in self.unreadable and not options.get("name"):
            raise self.unreadable[kind.id]
        page = await self._cluster.list_page(kind, namespace, **options)
        if self.gone:
            page.items = [item for item in page.items if not self._went(item.metadata)]
        return page

    def _went(self, meta: Meta) -> bool:
        if meta.uid in self.gone or Ref(kinds.NAMESPACE, "", meta.namespace) in self.names:
            return True
        return bool(meta.owner_references) and all(
            owner.uid in self.gone
            or maker_of(Ref(owner.kind_id, meta.namespace, owner.name)) in self.names
            for owner in meta.owner_references or ()
        )


class Survey:
    def __init__(
        self,
        config: Config,
        cluster: Cluster,
        clock: Clock,
        providers: Providers | None = None,
        observer: Observer | None = None,
        unreadable: Mapping[str, ClusterError] | None = None,
    ) -> None:
        """A list of any kind in `unreadable` fails, with that error."""
        self._cluster = _Without(cluster, unreadable or {})
        self._skipped = 0.0
        self.began = clock()
        self.taken_by: dict[Ref, Ref] = {}  # what is supposed gone, and with which deletion
        self.engine = SurveyEngine(
            config,
            cast(Cluster, self._cluster),
            clock=lambda: clock() + self._skipped,
            random=Random(),
            observer=observer,
            providers=providers,
        )
        self.world.index.timetable.lookahead = NEVER

    @property
    def world(self) -> World:
        return self.engine.world

    @asynccontextmanager
    async def taken(self) -> AsyncIterator["Survey"]:
        """Inside, `world.board` holds every verdict."""
        async with self.engine.running():
            await self.engine.until_judged()
            yield self

    async def suppose_deleted(self, objects: Iterable[tuple[Ref, str]]) -> None:
        """Judge again as if these, given with their UIDs, had just gone."""
        index, now = self.world.index, self.engine.runtime.now()
        for ref, uid in objects:
            entry = index.get(ref)
            taken = fallout(entry, index, self.world.rules.catalog).values() if entry else ()
            for each, own in [(ref, uid), *((child.ref, child.uid) for child in taken)]:
                self._cluster.gone[own] = each
                self._cluster.names.add(each)
                self.taken_by[each] = ref
                index.remove(each, now)
        await self._judge_again()

    async def forecast(self) -> list[list[Verdict]]:
        """Let every wait run out. Return what would go, in waves; the rest stays on the board.

        A TTL is no wait: what has yet to expire keeps the verdict that it has now.
        """
        waves: list[list[Verdict]] = []
        taken, board, rules = self._cluster.names, self.world.board, self.world.rules
        # Only the running gcd knows of these, so to judge them again would contradict it.
        later = {
            v.subject: (home, v)
            for home, own in board.cascades.items()
            for v in own.values()
            if v.reason is Reason.WRITE_FAILED
            or (is_polled(home) and not self.world.polled(home.polled_by))
        }
        if rules.warnings or rules.windows:
            rules.warnings, rules.windows = {}, {}
            await self._judge_again()
        later |= {
            v.subject: (home, v)
            for home, own in board.cascades.items()
            for v in own.values()
            if self._has_time_left(v)
        }
        while True:
            now, verdicts = self.engine.runtime.now(), [v for v in board if v.subject not in later]
            waits = [v.not_before or 0 for v in verdicts if v.reason in _RUNNING_OUT]
            if max(waits, default=0) > now:
                self._skipped += max(waits) - now
                await self._judge_again()
            elif wave := [v for v in verdicts if v.outcome == "collect" and v.subject not in taken]:
                waves.append(wave)
                await self.suppose_deleted((verdict.subject, verdict.uid) for verdict in wave)
            else:
                break
        for home, verdict in later.values():
            if verdict.subject not in taken:
                board.put_back(home, verdict)
        return waves

    def _has_time_left(self, verdict: Verdict) -> bool:
        policy = self.world.rules.policies.get(verdict.policy)
        expires = verdict.reason is Reason.NOT_DUE and policy is not None and policy.expire
        return bool(expires) or verdict.reason is Reason.DATA_KEPT

    async def _judge_again(self) -> None:
        await self.engine.scheduler.wake_all()
        await self.engine.until_judged()


def nothing_readable(world: World) -> str:
    """The first error, if every kind of dependent is failing."""
    states = [
        world.index.kinds[kind]
        for kind, interest in world.rules.interests.items()
        if interest.rules
    ]
    failing = states and all(state.status == "failing" for state in states)
    return states[0].error if failing else ""
