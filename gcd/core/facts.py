"""What a decision may know, and how it asks for what it lacks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from gcd.core.balancers.inventory import BalancerInventory
from gcd.core.disks.inventory import Inventory
from gcd.core.disks.storage import Storage
from gcd.core.index.board import Board
from gcd.core.index.owners import Index
from gcd.core.index.polled import Polled
from gcd.core.index.timetable import Sighting
from gcd.core.index.wakeups import Change
from gcd.core.model.candidate import Cascade
from gcd.core.model.catalog import Catalog
from gcd.core.model.entry import Entry
from gcd.core.model.queries import Current, Discovery, Lookup, Query, Reread, Selected, Unknown
from gcd.core.model.rbac import missing_rule
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import CATALOG, Alone, Linked, Owner, Ref, Selection, is_polled, kind_topic
from gcd.core.model.state import State
from gcd.core.model.verdict import Attempt
from gcd.core.rules import Rules

T = TypeVar("T")

Answer = Sequence[Entry] | Catalog | Storage | Unknown
Facts = Mapping[Query, Answer]


@dataclass
class World:
    """All that gcd knows without asking."""

    rules: Rules
    index: Index = field(default_factory=Index)
    inventories: dict[str, Inventory] = field(default_factory=dict)  # by their policy
    board: Board = field(default_factory=Board)
    controls: State = field(default_factory=State)
    attempts: dict[Ref, Attempt] = field(default_factory=dict)
    balancers: dict[str, BalancerInventory] = field(default_factory=dict)  # by their policy

    def polled(self, policy: str) -> Polled | None:
        return self.inventories.get(policy) or self.balancers.get(policy)

    def members(self, owner: Owner) -> list[Entry]:
        """The entries of a cascade, or none if there is nothing to decide."""
        if not isinstance(owner, Alone):
            node = self.index.node(owner)
            return [] if not node or self.index.is_quiet(owner) else list(node.members.values())
        if not owner.polled_by:
            return list(self.index.find(owner.subject)) if owner.subject in self.index.alone else []
        inventory = self.polled(owner.polled_by)
        return inventory.members(owner.subject, self.board.get(owner.subject)) if inventory else []


@dataclass
class Notes:
    """What a decision lacked, and what should make gcd decide again."""

    needs: dict[Query, None] = field(default_factory=dict)
    topics: dict[Change, None] = field(default_factory=dict)
    recheck_at: float | None = None
    retry: bool = False  # it rests on a fact whose change no watch is sure to show
    poll: Reason | None = None  # it waits for this to change in a cloud, which sends no events
    held_back: bool = False  # a write waits a moment, and not because of an error
    memory: object = None  # what its inventory should remember of something in a cloud
    sightings: dict[Ref, Sighting] = field(default_factory=dict)  # and of objects with terms


class Inquiry:
    """One decision's access to facts, in two views.

    `in_index` answers from memory, so that what is blocked costs no requests. `on_server` is
    `live`: it asks the server, and so confirms a write.
    """

    def __init__(
        self,
        world: World,
        facts: Facts,
        now: float,
        cascade: Cascade | None = None,
        in_index: "Inquiry | None" = None,
    ) -> None:
        self.world = world
        self.index = world.index
        self.rules = world.rules
        self.catalog = world.rules.catalog
        self.now = now
        self.cascade = cascade or Cascade(Selection(""), [])
        self.live = in_index is not None
        self.notes: Notes = in_index.notes if in_index else Notes()
        self.in_index: Inquiry = in_index or self
        self.on_server: Inquiry = self if in_index else Inquiry(world, facts, now, cascade, self)
        self._facts = facts
        self._helpers: dict[object, Any] = {}

    def helper(self, make: Callable[["Inquiry"], T]) -> T:
        """This view's one instance of a class that remembers answers from member to member."""
        if (found := self._helpers.get(make)) is None:
            found = self._helpers[make] = make(self)
        return cast(T, found)

    def close(self) -> None:
        """Break the reference cycles, so that a large cascade's memory is freed at once."""
        for view in (self.on_server, self):
            view.__dict__.clear()

    def ask(self, query: Query, meanwhile: T) -> T | Unknown:
        """A lacking fact reads as `meanwhile`, so that one round finds all that is needed.

        Whatever is concluded from it is thrown away: see `decide`.
        """
        answer = self._facts.get(query)
        if answer is None:
            self.notes.needs[query] = None
            return meanwhile
        if isinstance(answer, Unknown):
            self.notes.retry = True
        return cast("T | Unknown", answer)

    def wake_on(self, *topics: Change) -> None:
        for topic in topics:
            self.notes.topics[topic] = None

    def wake_at(self, time: float) -> None:
        if self.notes.recheck_at is None or time < self.notes.recheck_at:
            self.notes.recheck_at = time

    def follow(self, wanted: Linked) -> None:
        """Wake when an object changes."""
        self.wake_on(wanted, kind_topic(wanted.kind))
        if not self.index.find(wanted):
            self.notes.retry = True

    def look_up(self, wanted: Linked) -> Sequence[Entry] | Unknown:
        """What there is of an owner. In the index, only a healthy stream can say: nothing."""
        if not self.live and (found := self.index.find(wanted)):
            return found
        if unserved := self._unserved(wanted):
            return unserved
        none: Sequence[Entry] = ()
        return self.ask(Lookup(wanted), none) if self.live else self._unwatched(wanted.kind) or ()

    def select(self, wanted: Selection) -> Sequence[Entry] | Unknown:
        """All that match, from the server."""
        none: Sequence[Entry] = ()
        return self.ask(Selected(wanted), none)

    def unseen(self, names: Iterable[str]) -> Unknown | None:
        """Why the index may lack objects of these kinds. The live view asks for proof."""
        served = [name for name in names if name in self.catalog.kinds]
        behind = [name for name in served if name not in self.index.ready]
        if doubts := list(filter(None, map(self._unwatched, behind))):
            forbidden = [name for name in served if self._is_forbidden(name)]
            if len(forbidden) > 1:
                rule = missing_rule(self.catalog.kinds[name] for name in forbidden)
                return Unknown(f"{len(forbidden)} kinds can't be watched; {rule}")
            return min(doubts, key=lambda doubt: doubt.syncing)
        answers = [self.ask(Current(name), ()) for name in served] if self.live else []
        return next((answer for answer in answers if isinstance(answer, Unknown)), None)

    def newly_served(self, spellings: Sequence[str]) -> Unknown | None:
        """Whether fresh discovery has, or may be hiding, a kind that the catalog lacks."""
        fresh = self.fresh_catalog() if spellings else self.catalog
        if isinstance(fresh, Unknown):
            return fresh
        for spelling in spellings:
            if fresh.candidates(spelling) or spelling.partition(".")[2] in fresh.stale_groups:
                self.wake_on(CATALOG)
                self.notes.retry = True
                return Unknown(self.catalog.why_unresolved(spelling))
        return None

    def reread(self, *, whole: bool) -> str:
        """Have the cascade's cloud read it again. Return why that failed, or nothing."""
        key = self.cascade.owner
        assert is_polled(key)
        answer = self.ask(Reread(key, whole), ())
        return answer.why if isinstance(answer, Unknown) else ""

    def fresh_catalog(self) -> Catalog | Unknown:
        return self.ask(Discovery(), self.catalog)

    def _unwatched(self, name: str) -> Unknown | None:
        if self.index.is_ready(name):
            return None
        state = self.index.kinds.get(name)
        self.wake_on(kind_topic(name))
        if name not in self.rules.watched:
            return Unknown(f"{name} can't be watched")
        if state is None or state.status != "failing":
            return Unknown(f"{name} is still being listed", syncing=True)
        rule = f"; {missing_rule([self.catalog.kinds[name]])}" if state.forbidden else ""
        return Unknown(f"{name} can't be watched: {state.error}{rule}")

    def _is_forbidden(self, name: str) -> bool:
        state = self.index.kinds.get(name)
        return state is not None and state.forbidden

    def _unserved(self, wanted: Linked) -> Unknown | None:
        kind = self.catalog.kinds.get(wanted.kind)
        everywhere = isinstance(wanted, Selection) and not wanted.namespace
        if kind is not None and (everywhere or kind.namespaced == bool(wanted.namespace)):
            return None
        self.wake_on(CATALOG)
        if kind is None:
            return Unknown(self.catalog.why_unresolved(wanted.kind))
        return Unknown(f"{wanted} does not fit the scope of its kind")
