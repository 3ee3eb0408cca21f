"""Following each cascade across its passes: its trace id, its counts, and what to announce."""

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from random import getrandbits

from gcd.core.facts import World
from gcd.core.model.reasons import APPROVABLE, Reason
from gcd.core.model.refs import Alone, Owner, Ref
from gcd.core.model.verdict import Operation, Verdict
from gcd.ports.observer import Observer
from gcd.ports.writes import Write
from gcd.telemetry import items
from gcd.telemetry.notices import EVERYONE, ItemTopic, Notice, deletions
from gcd.telemetry.routes import Routes

# A cascade that has not ended this long after a deletion is announced as far as it got.
LONGEST_SILENCE = 300.0
# Times to collect wait here for the next scrape, which may never come.
MOST_DURATIONS = 10_000
MOST_NAMES = 3

_DELETIONS = frozenset(
    {Operation.DELETE, Operation.DELETE_DISK, Operation.DELETE_SNAPSHOT}
    | {Operation.DELETE_BALANCER, Operation.DELETE_PART}
)
_QUEUE_CHANGES = {
    Operation.HOLD: "admits no new Workloads, as {why}",
    Operation.EVICT: "is evicting its Workloads, as {why}",
    Operation.UNHOLD: "has its earlier stopPolicy back",
}
# These hold everything at once, and say nothing about one cascade.
_GENERAL_HOLDS = (Reason.TRIPPED, Reason.PAUSED)


@dataclass(slots=True, eq=False)
class Cascade:
    owner: Owner
    trace_id: str
    policy: str = ""  # of its latest deletion
    orphaned_since: float = 0.0
    deleted_at: float = 0.0
    said: tuple[str, ...] = ()


@dataclass(slots=True)
class _Unannounced:
    since: float
    by_kind: dict[str, int]
    policies: dict[str, None]
    names: list[Ref]
    shows_owner: bool


_current: ContextVar[Cascade | None] = ContextVar("cascade", default=None)


class _Pass:
    __slots__ = ("_cascade", "_token")

    def __init__(self, cascade: Cascade) -> None:
        self._cascade = cascade

    def __enter__(self) -> None:
        self._token = _current.set(self._cascade)

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)


class AfterWrite:
    """A context that calls back once a write has its result. It is cheaper than a generator."""

    __slots__ = ("_callback", "_team", "_write")

    def __init__(self, callback: Callable[[Write, str], None], write: Write, team: str) -> None:
        self._callback = callback
        self._write = write
        self._team = team

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._write.result != "pending":
            self._callback(self._write, self._team)


class Cascades(Observer):
    """It only counts, in plain Python: every write of every run passes through here.

    Give it the engine's world with `follow` before the first pass.
    """

    def __init__(
        self, announce: Callable[[Notice], None], clock: Callable[[], float] = time.time
    ) -> None:
        self.open: dict[Owner, Cascade] = {}
        self.writes: Counter[tuple[str, str, str]] = Counter()  # by policy, operation and result
        self.deletions: Counter[tuple[str, str, str]] = Counter()  # by policy, kind and cause
        self.warnings: Counter[str] = Counter()  # by policy
        self.retries = 0
        self.durations: deque[tuple[str, float]] = deque(maxlen=MOST_DURATIONS)
        self._announce = announce
        self._clock = clock
        self._unannounced: dict[Cascade, dict[str, _Unannounced]] = {}  # then by team

    def follow(self, world: World) -> None:
        self._world, self.routes = world, Routes(world)

    def cascade(self, owner: Owner) -> AbstractContextManager[None]:
        self.routes.note(owner)
        cascade = self.open.get(owner)
        if cascade is None:
            about = owner.subject if isinstance(owner, Alone) else owner
            cascade = self.open[owner] = Cascade(about, f"{getrandbits(128):032x}")
        return _Pass(cascade)

    def cascade_ended(self, owner: Owner) -> None:
        cascade = self.open.pop(owner, None)
        if cascade is None:
            return
        if cascade.deleted_at and cascade.orphaned_since:
            took = max(0.0, cascade.deleted_at - cascade.orphaned_since)
            self.durations.append((cascade.policy, took))
        if cascade in self._unannounced:
            self._summarise(cascade, finished=True)

    def announce_unfinished(self, older_than: float = LONGEST_SILENCE) -> None:
        latest = self._clock() - older_than
        waiting = self._unannounced.items()
        for cascade in [each for each, news in waiting if news[EVERYONE].since <= latest]:
            self._summarise(cascade, finished=False)

    def trace_id(self) -> str:
        cascade = _current.get()
        return cascade.trace_id if cascade else ""

    def writing(self, write: Write) -> AbstractContextManager[None]:
        return AfterWrite(self.wrote, write, self.routes.team_of(write.verdict))

    def retrying(self, call: str, attempt: int, error: str) -> None:
        self.retries += 1

    def judged(self, verdicts: Sequence[Verdict]) -> None:
        held: dict[tuple[str, str], list[Verdict]] = {}
        for verdict in verdicts:
            if verdict.outcome == "hold" and verdict.reason not in _GENERAL_HOLDS:
                held.setdefault((verdict.policy, verdict.reason), []).append(verdict)
        for (policy, reason), (first, *others) in held.items():
            if self._is_news(f"{policy} {reason}"):
                more = f" (and {len(others):,} more)" if others else ""
                text = f"{first.subject}{more} is held ({reason}): {first.message}"
                notice = Notice("held", text, *self._about(first))
                if first.reason in APPROVABLE:
                    release = ("gcd", "approve", policy)
                    notice = replace(notice, text=f"{text}. To release it:", command=release)
                self._announce(notice)

    def breaker_tripped(self, policy: str, why: str) -> None:
        text = f"The breaker of policy {policy} tripped: {why}. To release it:"
        release = ("gcd", "approve", policy)
        self._announce(Notice("breaker-tripped", text, policies=(policy,), command=release))

    def wrote(self, write: Write, team: str) -> None:
        verdict, operation, result = write.verdict, write.action.operation, write.result
        self.writes[verdict.policy, operation, result] += 1
        # A warning that got no answer may be on the object, and then gcd gives no other.
        if write.action.delete_after and result in ("done", "unknown"):
            self.warnings[verdict.policy] += 1
            self._announce_item("warning", write, team)
        if result == "done":
            if operation in _DELETIONS:
                self._deleted(write, team)
            elif operation is Operation.RECLAIM:
                self._announce_item("reclaimed", write, team)
            elif operation in _QUEUE_CHANGES:
                why = "its owner is gone" if verdict.owner else items.cause_of(verdict).message
                text = f"{verdict.subject} {_QUEUE_CHANGES[operation].format(why=why)}"
                self._announce(Notice("queue-changed", text, *self._about(verdict)))
        elif result in ("failed", "unknown") and self._is_news(operation):
            text = f"{operation} of {verdict.subject} failed, and will be retried: {write.detail}"
            self._announce(Notice("write-failed", text, *self._about(verdict)))

    def _announce_item(self, topic: ItemTopic, write: Write, team: str) -> None:
        notice, owner = items.notice_of(topic, write, self._world), write.verdict.owner
        self._announce(notice)
        if team:
            # The cause's own words name every owner, and some may be another team's.
            named = f" {owner}" if owner and self.routes.may_hear_of(owner, team) else ""
            why = f"its owner{named} is gone" if owner else None
            self._announce(items.for_team(notice, team, why))

    def _deleted(self, write: Write, team: str) -> None:
        verdict, now = write.verdict, self._clock()
        policy, subject, cause = verdict.policy, verdict.subject, items.cause_label(verdict)
        self.deletions[policy, subject.kind, cause] += 1
        if cause in items.OWN_CAUSES:
            self.durations.append((policy, max(0.0, now - (verdict.orphaned_since or now))))
            self._announce_item("collected", write, team)
            return
        current = _current.get()
        cascade = current or Cascade(verdict.owner or subject, "")
        cascade.policy, cascade.deleted_at = policy, now
        cascade.orphaned_since = cascade.orphaned_since or verdict.orphaned_since or 0.0
        by_team = self._unannounced.setdefault(cascade, {})
        for audience in (EVERYONE, team) if team else (EVERYONE,):
            news = by_team.get(audience)
            if news is None:
                shows_owner = not audience or self.routes.may_hear_of(cascade.owner, audience)
                news = by_team[audience] = _Unannounced(now, {}, {}, [], shows_owner)
            news.by_kind[subject.kind] = news.by_kind.get(subject.kind, 0) + 1
            news.policies[policy] = None
            if len(news.names) < MOST_NAMES:
                news.names.append(subject)
        if current is None:
            self._summarise(cascade, finished=True)

    def _summarise(self, cascade: Cascade, *, finished: bool) -> None:
        for team, news in self._unannounced.pop(cascade).items():
            owner = cascade.owner if news.shows_owner else None
            more = ", …" if sum(news.by_kind.values()) > len(news.names) else ""
            whose = f" of {owner}" if owner and owner not in news.names else ""  # a disk has none
            text = (
                f"Policy {', '.join(news.policies)}: {deletions(news.by_kind)}{whose}"
                f"{'' if finished else ', and has not finished'}: "
                f"{', '.join(map(str, news.names))}{more}"
            )
            about = (owner, "", tuple(news.policies), cascade.trace_id)
            self._announce(Notice("cascade", text, *about, news.by_kind, finished, 1, team=team))

    def _about(self, verdict: Verdict) -> tuple[Ref, str, tuple[str, ...], str]:
        return verdict.subject, verdict.uid, (verdict.policy,), self.trace_id()

    def _is_news(self, what: str) -> bool:
        """Each cascade says each thing once."""
        cascade = _current.get()
        if cascade is None:
            return True
        if what in cascade.said:
            return False
        cascade.said += (what,)
        return True
