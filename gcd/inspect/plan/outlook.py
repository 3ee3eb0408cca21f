"""All that enforcing would delete from here on: every stage, each chain, and Kubernetes' part.

It runs the one decision again and again on a copy of what gcd knows, and makes no request.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from gcd.core.decide import Need, decide
from gcd.core.facts import Answer, World
from gcd.core.index import cascade
from gcd.core.index.board import Board
from gcd.core.index.departures import Departures
from gcd.core.index.owners import Index, Node
from gcd.core.index.timetable import Timetable
from gcd.core.model import kinds
from gcd.core.model.entry import ANY_UID, Entry
from gcd.core.model.queries import Discovery, Lookup, Query
from gcd.core.model.reasons import UNSURE, USED, Reason
from gcd.core.model.refs import Owner, Ref, is_polled, verdict_topic
from gcd.core.model.verdict import Verdict

T = TypeVar("T")

_RUNNING_OUT = (Reason.GRACE, Reason.TERMINATING)
_NOT_YET = (Reason.NOT_DUE, Reason.DATA_KEPT)
_OWNERLESS = (Reason.OWNER_GONE, Reason.CONTROLLER_GONE)
# Only the server, or the running gcd, could tell when these end.
_STAYING = UNSURE | {Reason.WRITE_FAILED}
_CHANGING = (dict, list, set, Node, Timetable, Departures, Board)
_ENTRIES_AT_A_TIME = 1000


@dataclass(frozen=True)
class Casualty:
    """An object that Kubernetes deletes, once gcd has deleted its `root`."""

    ref: Ref
    uid: str
    root: Verdict
    remade: bool  # a controller made it, and would again after a restore


class Outlook:
    """It takes its copy at once, so the world may change while it `works`.

    Grace, warnings and windows run out. A TTL and `unused.after` don't. Nothing goes whose
    verdict of today `stays` picks.
    """

    def __init__(
        self, world: World, now: float, stays: Callable[[Verdict], bool] = lambda _: False
    ) -> None:
        self.deleted: dict[Ref, Verdict] = {}  # by gcd, in order
        self.second_hand: dict[Ref, Casualty] = {}
        self._now = now
        self._stays = stays
        self._today = {verdict.subject: verdict for verdict in world.board}
        self._gone_uids: set[str] = set()
        self._due_today: set[Ref] = set()
        rules = copy(world.rules)
        rules.warnings, rules.windows = {}, {}
        index = Index()
        for name in vars(index).keys() - {"graph", "wakeups"}:
            setattr(index, name, _copied(getattr(world.index, name)))
        self._world = replace(
            world, rules=rules, index=index, board=_copied(world.board), attempts={}
        )

    def goes(self, ref: Ref) -> bool:
        return ref in self.deleted or ref in self.second_hand

    def last_verdict(self, ref: Ref) -> Verdict | None:
        """On an object that is left in the end."""
        today = self._today.get(ref)
        return today if today and today.reason in _STAYING else self._world.board.get(ref)

    def works(self) -> Iterator[None]:
        """Work it out. It yields after each small step, so that a daemon can do other work."""
        index, board = self._world.index, self._world.board
        yield from self._file_needs()
        for owner in board.cascades:
            index.wakeups.wake(owner)
        yield from self._settle()
        self._due_today = {v.subject for v in board if v.reason not in _NOT_YET}
        while True:
            open_cases = [verdict for verdict in board if self._may_go(verdict)]
            ends = [v.not_before or 0 for v in open_cases if v.reason in _RUNNING_OUT]
            if wave := [verdict for verdict in open_cases if verdict.outcome == "collect"]:
                for verdict in sorted(wave, key=lambda v: (v.stage, v.subject)):
                    self._take(verdict)
                    yield
            elif max(ends, default=0) > self._now:
                self._now = max(ends)
                for owner, verdicts in board.cascades.items():
                    if any(verdict.not_before for verdict in verdicts.values()):
                        index.wakeups.wake(owner)
            else:
                return
            yield from self._settle()

    def suppose(self, deleted: Iterable[Verdict]) -> None:
        """In place of `works`, where a survey has found what gcd deletes: add Kubernetes' part."""
        deque(self._file_needs(), maxlen=0)
        for verdict in deleted:
            self._take(verdict)

    def _file_needs(self) -> Iterator[None]:
        index = self._world.index
        for objects in list(index.objects.values()):
            for count, entry in enumerate(objects.values(), 1):
                if entry.needs:
                    index.graph.refile(entry.ref, (), entry.needs)
                if not count % _ENTRIES_AT_A_TIME:
                    yield

    def _take(self, verdict: Verdict) -> None:
        """Delete one object from the copy, with what Kubernetes would then delete."""
        index = self._world.index
        if (root := index.get(verdict.subject)) is None:
            return
        self.deleted[root.ref] = verdict
        stack = [root]
        while stack:
            first = stack.pop()
            if index.get(first.ref) is None:
                continue
            sure = cascade.fallout(first, index, self._world.rules.catalog, sure=True).values()
            taken = [first, *(each for each in sure if not self._is_kept_data(each, verdict))]
            self._gone_uids.update(each.uid for each in taken)
            for each in taken:
                if each is not root:
                    remade = cascade.is_remade(each, index)
                    self.second_hand[each.ref] = Casualty(each.ref, each.uid, verdict, remade)
                # A child with several owners goes with the last of them.
                stack += filter(self._has_no_owner, cascade.children(each, index))
            for each in taken:
                index.remove(each.ref, self._now)
                self._world.board.drop(each.ref)
                index.wakeups.announce(verdict_topic(each.ref))

    def _settle(self) -> Iterator[None]:
        while due := self._world.index.wakeups.take():
            for owner in due:
                if not is_polled(owner):
                    self._judge(owner)
                    yield

    def _judge(self, owner: Owner) -> None:
        world, facts = self._world, cast(dict[Query, Answer], {})
        members, wakeups = world.members(owner), world.index.wakeups
        while isinstance(found := decide(owner, members, world, facts, self._now), Need):
            facts |= {query: self._answer(query) for query in found.queries}
        wakeups.subscribe(owner, found.notes.topics)
        world.index.timetable.sightings |= found.notes.sightings
        changed, dropped = world.board.record(owner, found.verdicts)
        for subject in (*(verdict.subject for verdict in changed), *dropped):
            wakeups.announce(verdict_topic(subject))

    def _answer(self, query: Query) -> Answer:
        if isinstance(query, Discovery):
            return self._world.rules.catalog
        none: Sequence[Entry] = ()
        return self._world.index.find(query.wanted) if isinstance(query, Lookup) else none

    def _may_go(self, verdict: Verdict) -> bool:
        ref, today = verdict.subject, self._today.get(verdict.subject)
        if self._world.index.get(ref) is None:
            return False  # it is in a cloud, where nothing waits for it
        if today and (today.reason in _STAYING or self._stays(today)):
            return False
        # The server may have shown a user that the index can't, such as a selector's.
        if today and today.reason in USED and any(map(self._world.index.get, today.blockers)):
            return False
        cause = verdict.cause.reason if verdict.cause else verdict.reason
        return cause in _OWNERLESS or ref in self._due_today

    def _has_no_owner(self, child: Entry) -> bool:
        uids = {each.uid for each in child.traits.references} - {ANY_UID}
        return bool(uids) and uids <= self._gone_uids

    def _is_kept_data(self, entry: Entry, root: Verdict) -> bool:
        """Whether it is a volume that outlives its claim. A Pod's scratch space never does."""
        binding = entry.traits.binding
        if binding is None or not entry.traits.freed_with:
            return False
        claim = self._world.index.get(binding.claim) if binding.claim else None
        owners = claim.traits.references if claim else ()
        scratch = any(each.controller and each.kind_id == kinds.POD for each in owners)
        policy = self._world.rules.policies.get(root.policy)
        return not scratch and policy is not None and policy.keeps_data_for > 0


def _copied(value: T) -> T:
    """A copy that shares only what never changes in place, as entries and verdicts."""
    if not isinstance(value, _CHANGING):
        return value
    twin: Any = copy(value)
    if isinstance(value, dict):
        # All the values of one of these are of one type.
        if isinstance(next(iter(value.values()), None), _CHANGING):
            for key, each in value.items():
                twin[key] = _copied(each)
    elif not isinstance(value, list | set):
        for name in Node.__struct_fields__ if isinstance(value, Node) else vars(value):
            setattr(twin, name, _copied(getattr(value, name)))
    return cast(T, twin)
