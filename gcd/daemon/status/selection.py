"""The board's verdicts that match a filter, split into the page's lists."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import chain

from gcd.core.balancers.model import BALANCER
from gcd.core.disks.model import DISK
from gcd.core.facts import World
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Owner
from gcd.core.model.verdict import Verdict
from gcd.daemon.status.filters import Filter
from gcd.daemon.status.folding import Folded, fold
from gcd.daemon.status.groups import Group
from gcd.daemon.status.slices import slices, sort_in_slices
from gcd.inspect.timeline import OWNERLESS, Timelines
from gcd.inspect.verdict_items import is_news
from gcd.telemetry.items import BALANCER_KINDS

LISTS = ("upcoming", "blocked", "kept", "disks", "balancers")
_UNDER_WAY = (
    *(Reason.IN_PROGRESS, Reason.SYNCING, Reason.SNAPSHOT_PENDING),
    *(Reason.DISK_DELETING, Reason.BALANCER_BUSY),
)

_GROUPED = (*OWNERLESS, "loadBalancers")

MOST_SELECTIONS = 8
# While the board keeps changing, a selection is reused for this many times what it cost.
REST_FACTOR = 10
LONGEST_REST = 10.0
FORGET_AFTER = 60.0


def list_of(verdict: Verdict) -> str:
    """A disk is under `disks` as well, and a load balancer under `balancers`."""
    if verdict.outcome == "keep" or (verdict.reason is Reason.DATA_KEPT and not verdict.not_before):
        return "kept"
    if verdict.outcome == "collect" or verdict.reason in _UNDER_WAY:
        return "upcoming"
    timed = verdict.outcome == "wait" and verdict.not_before and not verdict.blockers
    return "upcoming" if timed and verdict.reason != Reason.WRITE_FAILED else "blocked"


class Selection:
    def __init__(self, world: World) -> None:
        self.revision = world.board.revision
        self.made_at = time.monotonic()
        self.cost = 0.0
        self.lists: dict[str, list[Verdict]] = {name: [] for name in LISTS}
        self.by_policy: dict[str, Counter[str]] = defaultdict(Counter)
        # By class and currency: how many disks, their GiB and their monthly cost.
        self.disk_sums: dict[tuple[str, str], dict[str, float]] = {}
        self.balancer_sum = {"count": 0, "monthlyCost": 0.0}  # in USD, and without their parts
        self._timelines = Timelines(world)
        self._groups: dict[tuple[bool, str, str], Group] = defaultdict(Group)
        self._in_graphs: list[Verdict] = []  # the blocked ones that are in no group
        self._held_owners: set[Owner | None] = set()
        self._sorted: set[str] = set()
        self._cascade_starts: list[int] | None = None
        self._folded: dict[int, Folded] = {}

    def add(self, verdict: Verdict) -> None:
        name = list_of(verdict)
        self.lists[name].append(verdict)
        self.by_policy[verdict.policy][name] += 1
        if verdict.outcome == "hold":
            self._held_owners.add(verdict.owner)
        if verdict.subject.kind == DISK:
            self._add_disk(verdict)
        elif verdict.subject.kind in BALANCER_KINDS:
            self._add_balancer(verdict)
        if name == "blocked" and self._is_ownerless(verdict):
            self._groups[verdict.outcome != "hold", verdict.policy, verdict.reason].add(verdict)

    def groups_in_order(self) -> list[Group]:
        return [self._groups[key] for key in sorted(self._groups)]

    async def in_order(self, name: str) -> list[Verdict]:
        if name not in self._sorted:
            keys: dict[str, Callable[[Verdict], str]] = {
                "upcoming": self._soonest_first,
                "blocked": lambda v: f"{v.owner not in self._held_owners:d}{_by_owner(v)}",
                "kept": _by_owner,
                "disks": _dearest_first,
                "balancers": _dearest_first,
            }
            self.lists[name] = await sort_in_slices(self.lists[name], keys[name])
            self._sorted.add(name)
        return self.lists[name]

    async def cascade_starts(self) -> list[int]:
        """Where each owner's verdicts begin among the blocked ones."""
        if self._cascade_starts is None:
            self._in_graphs = blocked = [
                verdict
                async for some in slices(await self.in_order("blocked"))
                for verdict in some
                if not self._is_ownerless(verdict)
            ]
            self._cascade_starts = [
                n
                async for some in slices(range(len(blocked)))
                for n in some
                if not n or blocked[n].owner != blocked[n - 1].owner
            ]
        return self._cascade_starts

    async def cascade(self, position: int) -> Folded:
        if position not in self._folded:
            starts, blocked = await self.cascade_starts(), self._in_graphs
            end = starts[position + 1] if position + 1 < len(starts) else len(blocked)
            self._folded[position] = await fold(blocked[starts[position] : end])
        return self._folded[position]

    def _is_ownerless(self, verdict: Verdict) -> bool:
        return verdict.owner is None and self._timelines.cause(verdict) in _GROUPED

    def _soonest_first(self, verdict: Verdict) -> str:
        time = self._timelines.goes_at(verdict) or verdict.not_before or 0
        return f"{time:014.0f}{_by_owner(verdict)}"

    def _add_balancer(self, verdict: Verdict) -> None:
        self.lists["balancers"].append(verdict)
        self.balancer_sum["count"] += verdict.subject.kind == BALANCER
        self.balancer_sum["monthlyCost"] += (verdict.details or {}).get("monthlyCost") or 0

    def _add_disk(self, verdict: Verdict) -> None:
        self.lists["disks"].append(verdict)
        details = verdict.details or {}
        key = (details.get("class") or "", details.get("currency") or "")
        sums = self.disk_sums.setdefault(key, {"count": 0, "gib": 0, "monthlyCost": 0})
        sums["count"] += 1
        for field in ("gib", "monthlyCost"):
            sums[field] += details.get(field) or 0


class Selections:
    """Makes them on request, one at a time, and forgets them when nobody looks."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._board = world.board
        self._recent: dict[Filter, Selection] = {}
        self._lock = asyncio.Lock()
        self._forgetting: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def using(self, wanted: Filter) -> AsyncIterator[Selection]:
        """The work done in the block counts towards the selection's cost."""
        async with self._lock:
            began = time.monotonic()
            selection = self._recent.pop(wanted, None)
            if selection is None or not self._will_do(selection):
                selection = await self._select(wanted)
            self._remember(wanted, selection)
            yield selection
            selection.cost += time.monotonic() - began

    def _will_do(self, selection: Selection) -> bool:
        rest = min(selection.cost * REST_FACTOR, LONGEST_REST)
        unchanged = selection.revision == self._board.revision
        return unchanged or time.monotonic() - selection.made_at < rest

    async def _select(self, wanted: Filter) -> Selection:
        selection = Selection(self._world)
        # Copied in one step, as the board changes between slices.
        verdicts = list(chain.from_iterable(map(dict.values, self._board.cascades.values())))
        async for some in slices(verdicts):
            for verdict in some:
                if is_news(verdict) and _matches(verdict, wanted):
                    selection.add(verdict)
        return selection

    def _remember(self, wanted: Filter, selection: Selection) -> None:
        self._recent[wanted] = selection
        if len(self._recent) > MOST_SELECTIONS:
            del self._recent[next(iter(self._recent))]
        if self._forgetting:
            self._forgetting.cancel()
        self._forgetting = asyncio.get_running_loop().call_later(FORGET_AFTER, self._recent.clear)


def _matches(verdict: Verdict, wanted: Filter) -> bool:
    if not wanted.covers(verdict.policy, verdict.owner):
        return False
    return not wanted.words or wanted.finds(
        verdict.subject,
        verdict.owner,
        verdict.policy,
        verdict.outcome,
        verdict.reason,
        verdict.message,
        *verdict.blockers,
        *(value for value in (verdict.details or {}).values() if isinstance(value, str)),
    )


def _by_owner(verdict: Verdict) -> str:
    owner, subject = verdict.owner, verdict.subject
    head = "\0".join(owner.parts) if owner else ""
    rank = f"{verdict.outcome != 'hold':d}{verdict.stage:04d}"
    return f"{head}\0{rank}{subject.kind}\0{subject.namespace}\0{subject.name}"


def _dearest_first(verdict: Verdict) -> str:
    cost = (verdict.details or {}).get("monthlyCost") or 0
    return f"{1e12 - cost:016.2f}{verdict.subject.name}"
