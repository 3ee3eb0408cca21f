"""Reading a dependent's links to its owners. No value leaves here unchecked."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gcd.core.model import keys
from gcd.core.model.catalog import Kind
from gcd.core.model.entry import Link
from gcd.core.model.kinds import RBAC_GROUP
from gcd.core.model.objects import Meta, OwnerReference
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref, Selection
from gcd.core.model.text import printable
from gcd.core.model.verdict import Finding, UnresolvedKind
from gcd.policy.expression import ExpressionError, expression
from gcd.policy.links import OwnerLink, Source, Value
from gcd.policy.pattern import PatternTooSlowError, first_group
from gcd.policy.schema import Policy
from gcd.policy.selector import Requirement, Selector, is_label_value

LONGEST_VALUE = 1024
MOST_OWNERS = 256

_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9.]{0,316}")
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_RBAC_NAME = re.compile(r"[A-Za-z0-9][-A-Za-z0-9._:@]{0,252}")
_UID = re.compile(r"[A-Za-z0-9][-A-Za-z0-9]{0,63}")


@dataclass(frozen=True)
class Subject:
    """A possible dependent, as links may read it."""

    meta: Meta
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    document: Any  # what `field` and `each` search
    secret: bool  # its values stay out of messages


class LinkError(Exception):
    def __init__(
        self, message: str, reason: Reason = Reason.MALFORMED_LINK, sort: type[Finding] = Finding
    ) -> None:
        self.finding = sort(reason, message)


class LinkReader:
    def __init__(
        self, policy: Policy, resolve: Callable[[str], Kind | None], unserved: Callable[[str], bool]
    ) -> None:
        self._unserved = unserved
        self._policy = policy
        self._resolve = resolve
        self._marks = _marks_of(policy)

    def may_link(self, labels: Mapping[str, str], annotations: Mapping[str, str]) -> bool:
        """False only where `read` would find nothing. It takes a small part of that time."""
        marks = self._marks
        return not (marks and marks.isdisjoint(labels) and marks.isdisjoint(annotations))

    def read(self, subject: Subject) -> tuple[tuple[Link, ...], Finding | None] | None:
        """The links that could be read and the first fault, or None for a non-dependent."""
        links: dict[Link, None] = {}
        fault = None
        for attempt in self._attempts(subject):
            try:
                if link := attempt():
                    links[link] = None
            except LinkError as error:
                fault = fault or error.finding
        if len(links) > MOST_OWNERS:
            return (), LinkError(f"it names more than {MOST_OWNERS} owners").finding
        return (tuple(links), fault) if links or fault else None

    def _attempts(self, subject: Subject) -> list[Callable[[], Link | None]]:
        from_policy = self._policy.owner
        if isinstance(from_policy, OwnerLink):
            return [
                attempt
                for link in from_policy.alternatives()
                for attempt in self._attempts_of(link, subject)
            ]
        if from_policy == "gcd-labels":
            return [lambda: self._from_gcd_labels(subject)]
        references = subject.meta.owner_references or ()
        if not any(self._followed(reference.kind_id) for reference in references):
            return []
        return [partial(self._from_reference, reference, subject) for reference in references]

    def _attempts_of(self, link: OwnerLink, subject: Subject) -> list[Callable[[], Link | None]]:
        if link.each is None:
            return [partial(self._from_link, link, subject)]
        try:
            elements = expression(link.each).search(subject.document)
        except ExpressionError as error:
            return [partial(_fail, str(error))]
        if elements is not None and not isinstance(elements, list):
            return [partial(_fail, f"{link.each!r} is not a list")]
        return [
            partial(self._from_element, link, replace(subject, document=element))
            for element in elements or ()
        ]

    def _from_element(self, link: OwnerLink, subject: Subject) -> Link:
        if found := self._from_link(link, subject):
            return found
        raise LinkError(f"an element of {link.each} names no owner", Reason.UNLINKED_ELEMENT)

    def _from_link(self, link: OwnerLink, subject: Subject) -> Link | None:
        wanted: Mapping[str, Value | None] = link.match_labels or {"": link.name or ""}
        values = {key: value_of(value, subject) for key, value in wanted.items()}
        read = [values[key] for key, value in wanted.items() if isinstance(value, Source)]
        if read and all(value is None for value in read):
            return None
        spelling = _required("kind", value_of(link.kind, subject))
        if link.if_served and self._unserved(spelling):
            return None
        kind = self._kind(spelling, subject, chosen=isinstance(link.kind, Source))
        if kind is None:
            return None
        namespace = "" if link.match_labels else subject.meta.namespace
        if link.namespace is not None and kind.namespaced:
            namespace = _required("namespace", value_of(link.namespace, subject) or None)
        if link.match_labels:
            return Link(_matching(kind, namespace, values, subject))
        uid = None if link.uid is None else _required("uid", value_of(link.uid, subject))
        if uid == "" and isinstance(link.uid, Source) and link.uid.default == "":
            uid = None
        return _named(kind, namespace, _required("name", values[""]), uid, subject)

    def _from_gcd_labels(self, subject: Subject) -> Link | None:
        name = _label_or_annotation(keys.OWNER_NAME, subject)
        if name is None or keys.OWNER_KIND not in subject.labels:
            return None
        spelling = _required("kind", _label_or_annotation(keys.OWNER_KIND, subject))
        kind = self._kind(spelling, subject, chosen=True)
        if kind is None:
            return None
        namespace = _label_or_annotation(keys.OWNER_NAMESPACE, subject)
        namespace = subject.meta.namespace if namespace is None else namespace
        return _named(kind, namespace, name, _label_or_annotation(keys.OWNER_UID, subject), subject)

    def _from_reference(self, reference: OwnerReference, subject: Subject) -> Link:
        kind = self._kind(reference.kind_id, subject, chosen=False)
        if kind is None or kind.id != reference.kind_id:
            raise LinkError(
                f"the cluster does not serve kind {reference.kind_id}", Reason.OWNER_UNKNOWN
            )
        return _named(kind, subject.meta.namespace, reference.name, reference.uid, subject)

    def _followed(self, spelling: str) -> str | None:
        """The spelling to resolve, or None for a kind that `ownerKinds` leaves out."""
        if self._policy.owner_kinds is None:
            return spelling
        for allowed in self._policy.owner_kinds:
            if spelling.lower() in (allowed.lower(), allowed.partition(".")[0].lower()):
                return allowed
            kind = self._resolve(allowed)
            if kind is not None and kind == self._resolve(spelling):
                return allowed
        return None

    def _kind(self, spelling: str, subject: Subject, *, chosen: bool) -> Kind | None:
        followed = (
            self._followed(_checked("kind", spelling, _KIND, subject)) if chosen else spelling
        )
        if followed is None:
            return None
        if kind := self._resolve(followed):
            return kind
        raise LinkError(printable(followed, 320), Reason.OWNER_UNKNOWN, UnresolvedKind)


def source_groups(policy: Policy) -> Iterator[list[Source]]:
    """For each of a policy's links, all that it reads from a dependent."""
    if policy.owner == "gcd-labels":
        names = (keys.OWNER_KIND, keys.OWNER_NAME, keys.OWNER_NAMESPACE, keys.OWNER_UID)
        yield [source for key in names for source in (Source(label=key), Source(annotation=key))]
    for link in plain_links(policy):
        values = (link.kind, link.name, link.namespace, link.uid)
        yield [v for v in (*values, *(link.match_labels or {}).values()) if isinstance(v, Source)]


def _marks_of(policy: Policy) -> frozenset[str]:
    """Keys of which each dependent has some, as labels or annotations. Empty if none is needed."""
    if policy.owner == "gcd-labels":
        return frozenset({keys.OWNER_KIND, keys.OWNER_NAME})  # a name alone may be a fault
    marks: set[str] = set()
    for link in plain_links(policy):
        values = link.match_labels.values() if link.match_labels else [link.name]
        read = [value for value in values if isinstance(value, Source)]
        if link.each or not read or any(x.field or x.default is not None for x in read):
            return frozenset()
        marks.update(x.label or x.annotation or "" for x in read)
    return frozenset(marks)


def sources(policy: Policy) -> Iterator[Source]:
    return (source for group in source_groups(policy) for source in group)


def plain_links(policy: Policy) -> list[OwnerLink]:
    return policy.owner.alternatives() if isinstance(policy.owner, OwnerLink) else []


def required_labels(policy: Policy) -> Selector:
    """Labels that every dependent has, so that a list by them finds few others."""
    if policy.owner == "gcd-labels":
        return frozenset({Requirement(keys.OWNER_KIND, "exists")})
    required = []
    for link in plain_links(policy):
        values = link.match_labels.values() if link.match_labels else [link.name]
        read = [value for value in values if isinstance(value, Source)]
        if len(read) != 1 or link.each or not read[0].label or read[0].default is not None:
            return frozenset()
        required.append(frozenset({Requirement(read[0].label, "exists")}))
    return frozenset.intersection(*required) if required else frozenset()


def is_namespace(text: str) -> bool:
    return _NAMESPACE.fullmatch(text) is not None


def match_selector(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={labels[key]}" for key in sorted(labels))


def _fail(message: str) -> None:
    raise LinkError(message)


def value_of(value: Value | None, subject: Subject) -> str | None:
    if not isinstance(value, Source):
        return value
    origin = value.label or value.annotation or value.field
    if value.field:
        try:
            text = expression(value.field).search(subject.document)
        except ExpressionError as error:
            raise LinkError(str(error)) from None
    else:
        text = (subject.labels if value.label else subject.annotations).get(origin or "")
    if text is None:
        return value.default
    if not isinstance(text, str) or len(text) > LONGEST_VALUE:
        raise LinkError(f"{origin} is not a text of at most {LONGEST_VALUE} characters")
    if value.pattern is None:
        return text
    try:
        found = first_group(value.pattern, text)
    except PatternTooSlowError:
        raise LinkError(f"{value.pattern!r} takes too long on {origin}") from None
    if found is None:
        raise LinkError(f"{origin}{_quoted(text, subject)} does not match {value.pattern!r}")
    return found or value.default or ""


def _label_or_annotation(key: str, subject: Subject) -> str | None:
    label, annotation = subject.labels.get(key), subject.annotations.get(key)
    if label is None or (label == keys.SEE_ANNOTATION and key == keys.OWNER_KIND):
        return annotation
    if annotation is not None and annotation != label:
        raise LinkError(f"the label and the annotation {key} disagree")
    return label


def _required(part: str, value: str | None) -> str:
    if value is None:
        raise LinkError(f"its link lacks the owner's {part}", Reason.INCOMPLETE_LINK)
    return value


def _quoted(value: str, subject: Subject) -> str:
    return "" if subject.secret else f" '{printable(value, 80)}'"


def _checked(part: str, value: str, grammar: re.Pattern[str], subject: Subject) -> str:
    if not grammar.fullmatch(value):
        raise LinkError(f"the owner's {part}{_quoted(value, subject)} is not valid")
    return value


def _named(kind: Kind, namespace: str, name: str, uid: str | None, subject: Subject) -> Link:
    # No owner could have a name outside its kind's grammar, so its absence would prove nothing.
    _checked("name", name, _RBAC_NAME if kind.group == RBAC_GROUP else _NAME, subject)
    if kind.namespaced:
        _checked("namespace", _required("namespace", namespace or None), _NAMESPACE, subject)
    if uid is not None:
        _checked("uid", uid, _UID, subject)
    return Link(Ref(kind.id, namespace if kind.namespaced else "", name), uid or "")


def _matching(
    kind: Kind, namespace: str, values: dict[str, str | None], subject: Subject
) -> Selection:
    labels = {key: _required(f"label {key}", value) for key, value in values.items()}
    for key, value in labels.items():
        if not is_label_value(value):
            raise LinkError(f"the owner's label {key}{_quoted(value, subject)} is not valid")
    if namespace:
        _checked("namespace", namespace, _NAMESPACE, subject)
    return Selection(kind.id, namespace, match_selector(labels))
