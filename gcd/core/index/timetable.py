"""When each object with a TTL needs a verdict, and what gcd has seen of expiry and disuse.

An object whose time is far off sleeps: it has no verdict and no timer, only a place in a list.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Container, Iterator

import msgspec

from gcd.core.index.wakeups import Change
from gcd.core.model.entry import Entry, Term
from gcd.core.model.refs import Ref, Topic
from gcd.core.model.stamps import NO_STAMPS
from gcd.core.references.needs import Key
from gcd.policy.duration import NEVER

# A time that is further off than two of these spans is filed under its span's start, and filed
# again then. So 100,000 sleepers share a few hundred lists.
SPANS = (3600, 60)
# How long the end of a use is remembered while no verdict rests on it, as on a standby.
LOSS_MEMORY = 600.0

Rank = tuple[float, float]  # when an object's time began, and when it was created


class Sighting(msgspec.Struct, frozen=True, gc=False):
    """What this process has concluded about one object. Its stamps tell the next process."""

    unused_since: float = 0.0  # 0: it has concluded nothing; NEVER: it was wanted at the last look
    found_due: dict[str, float] = {}  # by the basis of the wait


class Timetable:
    def __init__(self) -> None:
        self.awake: dict[Ref, None] = {}
        self.lookahead = 0.0  # a clock with no alarms can put nothing off, and has NEVER here
        self.sightings: dict[Ref, Sighting] = {}
        self.groups: dict[Topic, dict[Ref, Rank]] = {}  # for `keepNewest`
        self.may_fall_unused = 0  # a count of objects
        self.covered: Counter[str] = Counter()  # objects with a term, by policy
        self.running: Counter[str] = Counter()  # objects whose TTL runs, by policy
        self.lost_at: dict[Key, float] = {}  # when each key last lost a user
        self._sleepers: dict[float, list[Ref]] = {}
        self._times: list[float] = []  # a heap of those keys
        self._filed = self._filed_when_tidied = 0

    @property
    def next_time(self) -> float:
        return self._times[0] if self._times else NEVER

    def refile(self, old: Entry | None, new: Entry | None, now: float) -> list[Topic]:
        """Return the groups that have gained a member."""
        if old is not None:
            self._count(old, -1)
            for group, _ in groups_of(old):
                self.groups.get(group, {}).pop(old.ref, None)
                if not self.groups.get(group, True):
                    del self.groups[group]
            if new is None or (new.uid, new.may_fall_unused) != (old.uid, old.may_fall_unused):
                self.sightings.pop(old.ref, None)
            elif _shows_disuse(old) and not _shows_disuse(new):
                self.sightings[old.ref] = Sighting(NEVER)  # taking it off starts the time again
            elif new.terms != old.terms and old.ref in self.sightings:
                self.sightings[old.ref] = Sighting(self.sightings[old.ref].unused_since)
            if new is None:
                self.awake.pop(old.ref, None)
        if new is None:
            return []
        self._count(new, 1)
        groups = list(groups_of(new))
        for group, rank in groups:
            self.groups.setdefault(group, {})[new.ref] = rank
        same_times = old is not None and _times_of(old) == _times_of(new)
        self.file(new, now, is_filed=same_times)
        had = list(groups_of(old)) if old and groups else []
        return [group for group, rank in groups if (group, rank) not in had]

    def file(self, entry: Entry, now: float, *, is_filed: bool = False) -> None:
        """Wake an object or let it sleep, and note the next time at which that changes."""
        stir, _ = times = _times_of(entry)
        stamped = entry.terms and entry.traits.stamps is not NO_STAMPS
        if stamped or (stir <= now + self.lookahead and stir < NEVER):
            self.awake[entry.ref] = None
        else:
            self.awake.pop(entry.ref, None)
        time = min((each for each in times if each > now), default=NEVER)
        if time < NEVER and not is_filed:
            time = next((time // span * span for span in SPANS if time >= now + 2 * span), time)
            if time not in self._sleepers:
                heapq.heappush(self._times, time)
            self._sleepers.setdefault(time, []).append(entry.ref)
            self._filed += 1

    def take_due(self, now: float) -> list[Ref]:
        """Some of these may have changed or gone since they were filed."""
        due: dict[Ref, None] = {}
        while self._times and self._times[0] <= now:
            refs = self._sleepers.pop(heapq.heappop(self._times))
            self._filed -= len(refs)
            due.update(dict.fromkeys(refs))
        return list(due)

    def tidy(
        self, now: float, get: Callable[[Ref], Entry | None], awaited: Container[Change]
    ) -> None:
        self.lost_at = {
            key: at for key, at in self.lost_at.items() if now < at + LOSS_MEMORY or key in awaited
        }
        if self._filed > 2 * self._filed_when_tidied + 1000:
            overdue = {time: refs for time, refs in self._sleepers.items() if time <= now}
            later = {
                ref: None for time, refs in self._sleepers.items() if time > now for ref in refs
            }
            self._sleepers, self._times = overdue, sorted(overdue)
            self._filed = sum(map(len, overdue.values()))
            for entry in filter(None, map(get, later)):
                self.file(entry, now)
            self._filed_when_tidied = self._filed

    def _count(self, entry: Entry, change: int) -> None:
        self.may_fall_unused += change * entry.may_fall_unused
        for policy in {term.policy.name for term in entry.terms}:
            self.covered[policy] += change
        for policy in {x.policy.name for x in entry.terms if x.deadline(entry.created) < NEVER}:
            self.running[policy] += change


def group_of(ref: Ref, term: Term) -> Topic:
    return Topic("group", (term.policy.name, ref.kind, ref.namespace, term.group))


def rank_of(entry: Entry, term: Term) -> Rank:
    return term.began(entry.created), entry.created


def groups_of(entry: Entry) -> Iterator[tuple[Topic, Rank]]:
    """What has not finished, or is on its way out, takes no place among the newest."""
    for term in entry.terms:
        if term.policy.expire and term.policy.expire.keep_newest:
            if not (term.fault or entry.terminating or term.start == NEVER):
                yield group_of(entry.ref, term), rank_of(entry, term)


def _shows_disuse(entry: Entry) -> bool:
    return entry.traits.stamps.unused is not None and entry.traits.stamps.unused.shown is not None


def _times_of(entry: Entry) -> tuple[float, float]:
    """When its terms first call for a verdict, and when its `gcd/keep-until` ends."""
    stir = NEVER
    for term in entry.terms:
        at_once = term.fault or term.policy.unused
        stir = min(stir, 0.0 if at_once else term.deadline(entry.created) - term.policy.warn)
    return stir, entry.traits.keep_until or NEVER
