"""Reading an object's TTL, its start and its group, under an `expire`, `unused` or `csi` rule."""

import json
from collections.abc import Callable, Mapping
from sys import intern
from typing import TypeVar

from gcd.core.model.entry import Linkage, Reading, Rule, Term
from gcd.core.model.marks import digest
from gcd.core.model.objects import Object, parse_time
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.text import printable
from gcd.core.model.verdict import Finding
from gcd.core.reading.api_read import reader_of
from gcd.core.reading.finishing import finished_at
from gcd.core.reading.links import LinkError, Subject, value_of
from gcd.core.reading.released import retained
from gcd.core.reading.ttl_formats import SPELLINGS, Lifetime
from gcd.policy.duration import NEVER
from gcd.policy.expiry import Expire, places
from gcd.policy.expression import ExpressionError, expression
from gcd.policy.links import Source
from gcd.policy.summary import origin

T = TypeVar("T")

MOST_SHARED = 20_000
# A longer value on a Secret is no TTL, and may hold its data.
_LONGEST_SHOWN_OF_A_SECRET = 40
_PROPAGATION = "cleanup.kyverno.io/propagation-policy"


class _UnreadableError(Exception):
    pass


class TermReader:
    """Reads one kind's objects under one rule."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self._shared: dict[object, Term] = {}
        expire = rule.policy.expire
        values = (
            [value for value in (expire.after, expire.at) if value is not None] if expire else []
        )
        read = [source for value in values for source in places(value)]
        optional = all(map(places, values)) and not any(x.field or x.default for x in read)
        # The labels and annotations without all of which an object is not covered.
        self._marks = frozenset(x.label or x.annotation or "" for x in read if optional)

    def may_cover(self, labels: Mapping[str, str], annotations: Mapping[str, str]) -> bool:
        return not self._marks or any(key in labels or key in annotations for key in self._marks)

    def read(
        self, ref: Ref, obj: Object, subject: Subject, stage: int, fault: Finding | None
    ) -> Term | None:
        """None for an object that has no TTL. `fault` is the caller's own objection, if any."""
        expire, lifetime, start, group = self.rule.policy.expire, Lifetime(), None, ""
        if volumes := self.rule.policy.volumes:
            if (released := retained(obj, volumes)) is None:
                return None
            lifetime, start = Lifetime(volumes.collect.get("retained", NEVER)), released.since
            fault = fault or released.fault
        elif expire is None:
            if reader := reader_of(ref, obj, self.rule.entry.namespaces or []):
                message = f"{reader} may read it, which no reference would show"
                fault = fault or Finding(Reason.READ_THROUGH_API, message)
        else:
            try:
                if (found := _lifetime(expire, subject)) is None:
                    return None
                if found.at <= 0:
                    raise _UnreadableError("its time is 0001-01-01 or 1970-01-01, as if unset")
                lifetime, start = found, _start(expire, ref, obj, subject)
                group = _group(expire, subject)
                fault = fault or _orphaning(expire, subject)
            except _UnreadableError as error:
                fault = fault or Finding(Reason.MALFORMED_EXPIRY, str(error))
        plain = self._share((stage, fault), lambda: Term(self._linkage(stage, fault)))
        if fault or self.rule.policy.unused:
            return plain
        term = Term(plain.linkage, *lifetime, start, group)
        one_of_many = lifetime.at == NEVER and start in (None, NEVER)
        return self._share((stage, *lifetime, start, group), lambda: term) if one_of_many else term

    def _linkage(self, stage: int, fault: Finding | None) -> Linkage:
        return Linkage(
            (Reading(self.rule, (), fault),), (), (), (self.rule.policy.name,), stage, ()
        )

    def _share(self, key: object, make: Callable[[], Term]) -> Term:
        if (term := self._shared.get(key)) is None:
            if len(self._shared) >= MOST_SHARED:
                self._shared.clear()
            term = self._shared[key] = make()
        return term


def _lifetime(expire: Expire, subject: Subject) -> Lifetime | None:
    spelling = SPELLINGS[expire.format]
    after, at = expire.after, expire.at
    ttl = (
        Lifetime(after)
        if isinstance(after, float)
        else _agreed(expire, after, spelling.ttl, subject)
    )
    end = at if isinstance(at, float) else _agreed(expire, at, spelling.moment, subject)
    if end is None:
        return ttl
    return Lifetime(at=end) if ttl is None else Lifetime(ttl.after, min(ttl.at, end))


def _start(expire: Expire, ref: Ref, obj: Object, subject: Subject) -> float | None:
    if expire.start == "finished":
        if (finished := finished_at(ref.kind, obj)) is None:
            raise _UnreadableError("it has finished, but its status doesn't say when")
        return finished
    if not isinstance(expire.start, Source):
        return None
    created = parse_time(obj.metadata.creation_timestamp) or NEVER
    source, moment = expire.start, SPELLINGS[expire.format].moment
    from_creation = source.default == "created"
    if from_creation:
        source = source.model_copy(update={"default": None})
    if (start := _agreed(expire, source, moment, subject)) is None:
        return None if from_creation else NEVER
    if start <= 0:
        raise _UnreadableError(f"{origin(source)} has no real time to count from")
    return max(start, created) if expire.format == "kube-janitor" else start


def _group(expire: Expire, subject: Subject) -> str:
    if expire.group_by is None:
        return ""
    try:
        value = expression(expire.group_by).search(subject.document)
    except ExpressionError as error:
        raise _UnreadableError(f"groupBy: {error}") from None
    return intern(digest([json.dumps(value, sort_keys=True, default=str)]))


def _orphaning(expire: Expire, subject: Subject) -> Finding | None:
    """gcd's deletions always take an object's children along."""
    asked = subject.annotations.get(_PROPAGATION, "").strip().lower()
    if expire.format == "kyverno" and asked == "orphan":
        return Finding(Reason.ASKS_TO_ORPHAN, f"it has {_PROPAGATION}: Orphan")
    return None


def _agreed(expire: Expire, value: object, parse: Callable[[str], T], subject: Subject) -> T | None:
    """The one value that the object has in these places, if it has any."""
    found: dict[T, tuple[Source, str]] = {}
    for source in places(value):
        try:
            text = value_of(source, subject)
        except LinkError as error:
            raise _UnreadableError(error.finding.message) from None
        if text is None or (not text and expire.format == "kube-janitor"):
            continue
        try:
            found[parse(text)] = source, text
        except ValueError as error:
            raise _UnreadableError(f"{_named(source, text, subject)} is not {error}") from None
    if len(found) > 1:
        named = (_named(source, text, subject) for source, text in found.values())
        raise _UnreadableError(f"{' and '.join(named)} disagree")
    return next(iter(found), None)


def _named(source: Source, text: str, subject: Subject) -> str:
    hidden = subject.secret and len(text) > _LONGEST_SHOWN_OF_A_SECRET
    return origin(source) + ("" if hidden else f" '{printable(text, 80)}'")
