"""What made an object garbage, and the times that follow from that. Verdicts hold neither."""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

from gcd.core.facts import World
from gcd.core.model.entry import Entry
from gcd.core.model.objects import format_time, parse_time
from gcd.core.model.reasons import FOR_A_TIME, Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.policy.duration import NEVER
from gcd.policy.summary import Cause, cause_of
from gcd.policy.windows import Span, current_or_next
from gcd.telemetry.retained import gibibytes

# An object under one of these has no owner to be listed under.
OWNERLESS: tuple[Cause, ...] = ("expire", "unused", "csi", "keepData")

_WARNING = (Reason.WARNING_DUE, Reason.WARNED)
_REMEMBERED_SPANS = 64


@dataclass(frozen=True)
class Timeline:
    cause: Cause | None = None
    expires_at: float | None = None
    unused_since: float | None = None
    due_at: float | None = None  # when it turns into garbage, where that is known beforehand
    delete_after: float | None = None  # the time that its warning names
    goes_at: float | None = None  # the earliest, with its grace, its warning and its windows
    keep_until: float | None = None
    claim: Ref | None = None  # whose data a volume keeps
    root: Ref | None = None  # what gcd deleted to free that claim
    # These three are of a volume under a csi policy.
    released_at: float | None = None
    gib: float | None = None
    driver: str = ""

    def document(self) -> dict[str, str | float | None]:
        times = {
            "expiresAt": self.expires_at,
            "unusedSince": self.unused_since,
            "deleteAfter": self.delete_after,
            "goesAt": self.goes_at,
            "keepUntil": self.keep_until,
            "releasedAt": self.released_at,
        }
        found = {key: format_time(time) for key, time in times.items() if time is not None}
        claim = {"claim": f"{self.claim.namespace}/{self.claim.name}"} if self.claim else {}
        volume = {"gib": self.gib, "driver": self.driver} if self.driver else {}
        return {"cause": self.cause, **found, **claim, **volume}


def is_early(verdict: Verdict, timeline: Timeline, now: float) -> bool:
    """Whether it is no garbage yet, and is listed only because its time is running."""
    if verdict.reason in _WARNING:
        return now < (timeline.due_at or 0)
    return verdict.reason in (Reason.NOT_DUE, Reason.DATA_KEPT)


class Timelines:
    """Reads them from the index, so ask before a forecast has taken objects out of it."""

    def __init__(self, world: World) -> None:
        self._world = world
        # By policy: a time, and the window that was found for it. Cron is slow to search.
        self._spans: dict[str, deque[tuple[float, Span]]] = defaultdict(
            lambda: deque(maxlen=_REMEMBERED_SPANS)
        )

    def cause(self, verdict: Verdict) -> Cause | None:
        entry = self._world.index.get(verdict.subject) if verdict.owner is None else None
        if entry is not None and entry.data_hold:
            return "keepData"
        policy = self._world.rules.policies.get(verdict.policy)
        return cause_of(policy) if policy else None

    def of(self, verdict: Verdict) -> Timeline:
        cause, entry = self.cause(verdict), self._world.index.get(verdict.subject)
        if entry is None or entry.uid != verdict.uid:
            return Timeline(cause)
        expires_at = unused_since = due_at = claim = None
        terms = [term for term in entry.terms if term.policy.name == verdict.policy]
        if entry.traits.binding and entry.data_hold:
            claim, due_at = entry.traits.binding.claim, parse_time(entry.data_hold.until)
        elif terms and (unused := terms[0].policy.unused):
            sighting = self._world.index.timetable.sightings.get(entry.ref)
            unused_since = _finite(sighting.unused_since) if sighting else None
            due_at = unused_since and unused_since + unused.after
        elif terms and cause == "csi":
            due_at = None if terms[0].fault else _finite(terms[0].deadline(entry.created))
        elif terms:
            expires_at = due_at = _finite(min(term.deadline(entry.created) for term in terms))
        timeline = Timeline(
            cause,
            expires_at,
            unused_since,
            due_at,
            _warned_of(entry),
            self.goes_at(verdict),
            _finite(entry.traits.keep_until),
            claim,
            entry.data_hold.root if entry.data_hold else None,
        )
        if terms and cause == "csi" and (binding := entry.traits.binding):
            return replace(
                timeline,
                claim=binding.claim,
                released_at=None if terms[0].fault else _finite(terms[0].began(entry.created)),
                gib=gibibytes(binding.capacity),
                driver=binding.driver,
            )
        return timeline

    def goes_at(self, verdict: Verdict) -> float | None:
        """None unless only time stands between it and its end."""
        time, entry = verdict.not_before, self._world.index.get(verdict.subject)
        if not (time and entry and (verdict.reason in FOR_A_TIME or verdict.reason in _WARNING)):
            return None
        rules = self._world.rules
        policies = entry.policies if verdict.owner else (verdict.policy,)
        if verdict.reason is Reason.GRACE and _warned_of(entry) is None:
            time += max(rules.warnings.get(name, 0.0) for name in policies)
        for name in filter(rules.windows.__contains__, policies):
            time = max(time, self._window_for(name, time).opens) if time < NEVER else time
        return _finite(time)

    def _window_for(self, policy: str, time: float) -> Span:
        for asked, span in self._spans[policy]:
            if min(asked, span.opens) <= time < span.closes:
                return span
        span = current_or_next(self._world.rules.windows[policy], time)
        self._spans[policy].appendleft((time, span))
        return span


def _warned_of(entry: Entry) -> float | None:
    warning = entry.traits.stamps.warning
    return warning.shown if warning else None


def _finite(time: float) -> float | None:
    return time if 0 < time < NEVER else None
