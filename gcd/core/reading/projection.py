"""Turning objects of one kind into index entries, under all policies at once."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from sys import intern
from typing import Any

import msgspec

from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.entry import (
    Entry,
    Linkage,
    Reading,
    Rule,
    Term,
)
from gcd.core.model.objects import (
    Body,
    Meta,
    Object,
    has_condition,
    parse_time,
)
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Finding
from gcd.core.reading.authorship import copied_marks
from gcd.core.reading.exclusion import excluded_owner
from gcd.core.reading.links import LinkReader, Subject, plain_links, sources
from gcd.core.reading.terms import TermReader
from gcd.core.reading.traits import TraitReader
from gcd.core.references.mentions import MentionReader
from gcd.core.references.needs import Bundle
from gcd.core.rules import Interest, Rules
from gcd.policy.expiry import FINISHING
from gcd.policy.expression import ExpressionError, expression
from gcd.policy.pattern import fits
from gcd.policy.selector import Selector, parse_selector

_TOO_DEEP = Finding(Reason.TOO_DEEP, "it is nested too deeply to be read or journaled")
_SHARED_READINGS = 20_000
_RECENT_READINGS = 2000  # a list has siblings close together
_NONE: Mapping[str, str] = {}
_UNREAD: Any = object()


class Projector:
    """Also says whether its stream must carry whole objects: `full`."""

    def __init__(self, rules: Rules, kind: Kind) -> None:
        interest = rules.interests.get(kind.id, Interest())
        self.kind = kind
        self._rules = rules
        self._readers = [
            (
                rule,
                parse_selector(rule.entry.selector),
                LinkReader(rule.policy, self._resolve, self._unserved),
            )
            for rule in interest.rules
            if not rule.policy.has_terms
        ]
        self._term_readers = [
            (parse_selector(rule.entry.selector), TermReader(rule))
            for rule in interest.rules
            if rule.policy.has_terms
        ]
        self._traits = TraitReader(rules, kind, interest)
        has_rows = rules.follows_users or kind.id in kinds.QUEUES
        self._rows = rules.table.rows_of(kind.id) if has_rows else []
        mentions = rules.reads_mentions(kind)
        self._mentions = MentionReader(kind, rules.link_keys) if mentions else None
        self._resolutions: dict[str, object] = {}
        self._readings: dict[object, Linkage | None] = {}
        self._shared: dict[Linkage, Linkage] = {}
        self._shared_terms: dict[tuple[int, ...], tuple[Term, ...]] = {}

        texts = [each for rule in interest.rules for each in _expressions(rule)]
        staged_by_status = kind.id == kinds.API_SERVICE and bool(interest.rules)
        self.full = any(row.reads_body for row in self._rows) or staged_by_status
        self.full |= kind.id in rules.storage_kinds
        self.full |= self._mentions is not None and self._mentions.reads_body
        self.full |= any(expression(each).reads_body for each in texts)
        self.full |= any(_term_reads_body(rule, kind) for rule in interest.rules)
        self._searches = bool(texts)
        # Otherwise a reading depends only on the namespace and a few labels and annotations.
        self._one_by_one = self._searches or staged_by_status or kind.id == kinds.NAMESPACE
        self._one_by_one |= any(
            rule.policy.owner == "ownerReferences"
            or rule.policy.written_by
            or rule.entry.name_pattern
            for rule in interest.rules
        )
        read = [source for rule in interest.rules for source in sources(rule.policy)]
        selected = {item.key for _, selector, _ in self._readers for item in selector}
        self._label_keys = sorted(selected | {source.label for source in read if source.label})
        self._annotation_keys = tuple({source.annotation for source in read if source.annotation})
        self._one_by_one &= bool(self._readers)

        # Two projectors with one signature make the same entries.
        self.signature = (
            *(kind, self.full, tuple(interest.rules), self._traits.shapes, interest.controllers),
            *(len(self._rows), rules.own_uses.get(kind.id), mentions and rules.link_keys),
            kind.id in rules.storage_kinds and rules.clouds,
            rules.has_terms,
            kind.id == kinds.VOLUME and tuple(rules.data_keepers.values()),
        )

    @property
    def outdated(self) -> bool:
        """An owner's kind has appeared or changed its scope since some link was read."""
        return any(
            self._meaning(spelling) != meaning for spelling, meaning in self._resolutions.items()
        )

    def entry(self, obj: Object, now: float) -> Entry:
        meta = obj.metadata
        labels, annotations = meta.labels or _NONE, meta.annotations or _NONE
        namespace = intern(meta.namespace)
        linkage = None
        if self._one_by_one or obj.too_deep:
            linkage = self._read(obj, labels)
        elif self._readers:
            key = (
                namespace,
                *map(labels.get, self._label_keys),
                *map(annotations.get, self._annotation_keys),
            )
            linkage = self._readings.get(key, _UNREAD)
            if linkage is _UNREAD:
                if len(self._readings) >= _RECENT_READINGS:
                    self._readings.clear()
                linkage = self._readings[key] = self._read(obj, labels)

        ref = Ref(self.kind.id, namespace, meta.name)
        traits = self._traits.read(ref, obj, now)
        terms: tuple[Term, ...] = ()
        if traits.binding and traits.binding.hold:
            linkage = self._rules.data_keeper(traits.binding.hold)  # and no other policy
        elif self._term_readers:
            terms = self._terms(ref, obj, linkage)
        dated = linkage is not None or terms or self.kind.id == kinds.CRD
        created = _shared_time(meta.creation_timestamp) if dated else 0.0
        entry = Entry(ref, meta.uid, meta.resource_version, created, linkage, traits, now)
        entry.terms = terms
        if self._rows or (self._mentions and (meta.annotations or obj.body)):
            entry.needs = self._needs(obj, ref)
        return entry

    def tidy(self) -> None:
        """Forget the shared readings, whose owners may be long gone."""
        self._readings, self._shared = {}, {}
        self._shared_terms.clear()

    def _needs(self, obj: Object, ref: Ref) -> tuple[Bundle, ...]:
        body = obj.body or {"metadata": {"annotations": obj.metadata.annotations}}
        bundles = [row.read(body, ref) for row in self._rows]
        if self._mentions is not None:
            bundles += self._mentions.read(obj, ref)
        return tuple(filter(None, bundles))

    def _resolve(self, spelling: str) -> Kind | None:
        if spelling not in self._resolutions:
            self._resolutions[spelling] = self._meaning(spelling)
        return self._rules.resolve(spelling)

    def _unserved(self, spelling: str) -> bool:
        return self._resolve(spelling) is None and self._rules.surely_unserved(spelling)

    def _meaning(self, spelling: str) -> object:
        kind = self._rules.resolve(spelling)
        return (kind.id, kind.namespaced) if kind else self._rules.surely_unserved(spelling)

    def _read(self, obj: Object, labels: Mapping[str, str]) -> Linkage | None:
        annotations = obj.metadata.annotations or _NONE
        readers = [each for each in self._readers if each[2].may_link(labels, annotations)]
        if not readers:
            return None
        (subject, document), each = self._subject(obj), []
        for rule, selector, reader in readers:
            if self._selects(rule, selector, obj.metadata) and (found := reader.read(subject)):
                links, fault = found
                passes, failure = _where(rule, document)
                fault = _barred(rule, obj) or copied_marks(obj, rule.policy) or failure or fault
                if rule.entry.exclude_namespaces:
                    fault = fault or excluded_owner(rule, links, self._resolve)
                each += [Reading(rule, links, fault)] * passes
        if not each:
            return None
        links = each[0].links
        if len(each) > 1:
            links = tuple(dict.fromkeys(link for reading in each for link in reading.links))
        owners = tuple(dict.fromkeys(link.owner for link in links))
        policies = _names_of(*(reading.rule for reading in each))
        read = tuple((key, labels[key]) for key in self._label_keys if key in labels)
        linkage = Linkage(tuple(each), links, owners, policies, self._stage(each, obj.body), read)
        if len(self._shared) >= _SHARED_READINGS:
            self._shared.clear()
        return self._shared.setdefault(linkage, linkage)

    def _terms(self, ref: Ref, obj: Object, linkage: Linkage | None) -> tuple[Term, ...]:
        meta = obj.metadata
        readers = [
            reader
            for selector, reader in self._term_readers
            if reader.may_cover(meta.labels or _NONE, meta.annotations or _NONE)
            and self._selects(reader.rule, selector, meta)
        ]
        if not readers:
            return ()
        (subject, document), terms = self._subject(obj), []
        stage = linkage.stage if linkage else kinds.default_stage(self.kind)
        for reader in readers:
            passes, failure = _where(reader.rule, document)
            fault = _barred(reader.rule, obj) or failure
            if passes and (term := reader.read(ref, obj, subject, stage, fault)):
                terms.append(term)
        if len(self._shared_terms) >= _SHARED_READINGS:
            self._shared_terms.clear()
        return self._shared_terms.setdefault(tuple(map(id, terms)), tuple(terms))

    def _subject(self, obj: Object) -> tuple[Subject, Body | None]:
        """What links and TTLs may read, and the document that `where` searches."""
        meta, secret = obj.metadata, self.kind.id == kinds.SECRET
        document = (obj.body or self._metadata_document(meta)) if self._searches else None
        labels, annotations = meta.labels or _NONE, meta.annotations or _NONE
        return Subject(meta, labels, annotations, _without_data(document, secret), secret), document

    def _selects(self, rule: Rule, selector: Selector, meta: Meta) -> bool:
        labels, pattern = meta.labels or _NONE, rule.entry.name_pattern
        if not self._in_scope(rule, meta) or not all(each.matches(labels) for each in selector):
            return False
        return pattern is None or fits(pattern, meta.name)

    def _metadata_document(self, meta: Meta) -> Body:
        """What an expression that reads no body would find in the whole object."""
        references = meta.owner_references
        metadata = {
            "name": meta.name,
            "namespace": meta.namespace or None,
            "uid": meta.uid,
            "labels": meta.labels,
            "annotations": meta.annotations,
            "finalizers": meta.finalizers and list(meta.finalizers),
            "ownerReferences": references and msgspec.to_builtins(list(references)),
        }
        return {"apiVersion": self.kind.api_version, "kind": self.kind.name, "metadata": metadata}

    def _in_scope(self, rule: Rule, meta: Meta) -> bool:
        namespace = meta.name if self.kind.id == kinds.NAMESPACE else meta.namespace
        if not namespace:
            return rule.entry.namespaces is None
        limited = rule.entry.namespaces or rule.entry.exclude_namespaces
        return not limited or _takes_in(rule, namespace)

    def _stage(self, each: list[Reading], body: Body | None) -> int:
        if orders := [
            reading.rule.entry.order for reading in each if reading.rule.entry.order is not None
        ]:
            return max(orders)
        if self.kind.id == kinds.API_SERVICE and not has_condition(body, "Available"):
            return kinds.FIRST_STAGE
        return kinds.default_stage(self.kind)


@lru_cache(maxsize=256)
def _names_of(*rules: Rule) -> tuple[str, ...]:
    return tuple(dict.fromkeys(rule.policy.name for rule in rules))


@lru_cache(maxsize=1024)
def _takes_in(rule: Rule, namespace: str) -> bool:
    if any(fnmatchcase(namespace, glob) for glob in rule.entry.exclude_namespaces):
        return False
    return any(fnmatchcase(namespace, glob) for glob in rule.entry.namespaces or ["*"])


@lru_cache(maxsize=1024)
def _shared_time(text: str | None) -> float:
    return parse_time(text) or 0.0


def _where(rule: Rule, document: Body | None) -> tuple[bool, Finding | None]:
    """Whether an object passes a rule's `where`. One on which that fails passes, and is held."""
    try:
        return not rule.entry.where or expression(rule.entry.where).holds(document), None
    except ExpressionError as error:
        return True, Finding(Reason.WHERE_FAILED, str(error))


def _barred(rule: Rule, obj: Object) -> Finding | None:
    """Why a rule can't take an object that it covers, whatever its cause."""
    namespace = obj.metadata.namespace
    if namespace in kinds.SYSTEM_NAMESPACES and namespace not in (rule.entry.namespaces or ()):
        return Finding(Reason.PROTECTED, "it is in a system namespace")
    return _TOO_DEEP if obj.too_deep else None


def _term_reads_body(rule: Rule, kind: Kind) -> bool:
    """A Secret's type says whether it is read through the API."""
    policy = rule.policy
    if policy.expire is not None:
        return policy.expire.start == "finished" and kind.id in FINISHING
    return policy.unused is not None and kind.id == kinds.SECRET


def _expressions(rule: Rule) -> list[str]:
    """The expressions that search the whole object; under `each`, a field searches an element."""
    links = plain_links(rule.policy)
    texts = [rule.entry.where, *(link.each for link in links)]
    if not links or not all(link.each for link in links):
        texts += [source.field for source in sources(rule.policy)]
    if expire := rule.policy.expire:
        texts += [expire.group_by, *(source.field for source in expire.sources)]
    return list(filter(None, texts))


def _without_data(document: Body | None, secret: bool) -> Body | None:
    """An owner's name is logged, so no link may read it from a Secret's data."""
    if document is None or not secret:
        return document
    return {key: value for key, value in document.items() if key not in ("data", "stringData")}
