"""What a decision may know, and how it asks for what it lacks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

import msgspec

from gcd.core.board import Board
from gcd.core.breaker import State
from gcd.core.catalog import Catalog
from gcd.core.entry import Entry
from gcd.core.index.owners import Index
from gcd.core.objects import Ref
from gcd.core.rights import missing_rule
from gcd.core.rules import Rules
from gcd.core.wakeups import CATALOG, Topic, kind_topic

T = TypeVar("T")


class Lookup(msgspec.Struct, frozen=True):
    """Is this object there, or one that matches? With neither name nor selector: is any?"""

    ref: Ref


class Current(msgspec.Struct, frozen=True):
    """Does the index have every change to this kind so far? The answer is empty, or Unknown."""

    kind: str


class Selected(msgspec.Struct, frozen=True):
    """Which objects match this label selector?"""

    kind: str
    namespace: str
    selector: str


class Contents(msgspec.Struct, frozen=True):
    kind: str
    namespace: str


class Discovery(msgspec.Struct, frozen=True):
    pass


class Unknown(msgspec.Struct, frozen=True):
    """The third value. It never deletes."""

    why: str
    syncing: bool = False


Query = Lookup | Current | Selected | Contents | Discovery
Answer = Sequence[Entry] | frozenset[Ref] | Catalog | Unknown
Facts = Mapping[Query, Answer]


@dataclass
class World:
    rules: Rules
    index: Index = field(default_factory=Index)
    board: Board = field(default_factory=Board)
    controls: State = field(default_factory=State)
    # A survey shows what a running daemon would do, so it doesn't wait again after its start.
    surveying: bool = False


class Inquiry:
    """One decision's access to facts. It notes what was lacking, and what should wake it."""

    def __init__(self, world: World, facts: Facts, now: float) -> None:
        self.world = world
        self.index = world.index
        self.rules = world.rules
        self.catalog = world.rules.catalog
        self.now = now
        self.needs: dict[Query, None] = {}
        self.topics: dict[Topic, None] = {}
        self.recheck_at: float | None = None
        self.retry = False  # it rests on a fact whose change no watch is sure to show
        self._facts = facts

    def ask(self, query: Query, meanwhile: T) -> T | Unknown:
        """A lacking fact reads as `meanwhile`, so that one round finds all that is needed.

        Whatever is concluded from it is thrown away: see `decide`.
        """
        answer = self._facts.get(query)
        if answer is None:
            self.needs[query] = None
            return meanwhile
        if isinstance(answer, Unknown):
            self.retry = True
        return cast("T | Unknown", answer)

    def wake_on(self, *topics: Topic) -> None:
        for topic in topics:
            self.topics[topic] = None

    def wake_at(self, time: float) -> None:
        if self.recheck_at is None or time < self.recheck_at:
            self.recheck_at = time

    def follow(self, ref: Ref) -> None:
        """Wake when an object changes."""
        self.wake_on(ref, kind_topic(ref.kind))
        if not self.index.find(ref):
            self.retry = True

    def indexed(self, ref: Ref) -> Sequence[Entry] | Unknown:
        """What the index has for an owner. Only a healthy stream can say that there is none."""
        if found := self.index.find(ref):
            return found
        if unserved := self._unserved(ref):
            return unserved
        return self._unwatched(ref.kind) or ()

    def unseen(self, names: Iterable[str], *, prove: bool) -> Unknown | None:
        """Why the index may lack objects of these kinds. With `prove`, the server is asked."""
        served = [name for name in names if name in self.catalog.kinds]
        if doubts := [doubt for name in served if (doubt := self._unwatched(name))]:
            forbidden = [name for name in served if self._is_forbidden(name)]
            if len(forbidden) > 1:
                rule = missing_rule(self.catalog.kinds[name] for name in forbidden)
                return Unknown(f"{len(forbidden)} kinds can't be watched; {rule}")
            return min(doubts, key=lambda doubt: doubt.syncing)
        answers = [self.ask(Current(name), ()) for name in served] if prove else []
        return next((answer for answer in answers if isinstance(answer, Unknown)), None)

    def newly_served(self, spellings: Sequence[str]) -> Unknown | None:
        """Whether fresh discovery has, or may be hiding, a kind that the catalog lacks."""
        fresh = self.fresh_catalog() if spellings else self.catalog
        if isinstance(fresh, Unknown):
            return fresh
        for spelling in spellings:
            if fresh.candidates(spelling) or spelling.partition(".")[2] in fresh.stale_groups:
                self.wake_on(CATALOG)
                self.retry = True
                return Unknown(self.catalog.why_unresolved(spelling))
        return None

    def live(self, ref: Ref) -> Sequence[Entry] | Unknown:
        none: Sequence[Entry] = ()
        return self._unserved(ref) or self.ask(Lookup(ref), none)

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

    def _unserved(self, ref: Ref) -> Unknown | None:
        kind = self.catalog.kinds.get(ref.kind)
        everywhere = not ref.name and not ref.namespace
        if kind is not None and (everywhere or kind.namespaced == bool(ref.namespace)):
            return None
        self.wake_on(CATALOG)
        if kind is None:
            return Unknown(self.catalog.why_unresolved(ref.kind))
        return Unknown(f"{ref} does not fit the scope of its kind")
