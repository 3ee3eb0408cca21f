"""The forms in which the table of references is written, and the walk that reads one row."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from sys import intern
from typing import Any

from gcd.core.model.objects import Body, dig
from gcd.core.model.refs import Ref
from gcd.core.references.needs import ANY_NAMESPACE, Bundle, Need, Relation, Target

# In place of the kind that a field names, where the user chooses it.
ANY_KIND = "*"
ANY_NAMESPACED_KIND = "*namespaced"
ANY_CUSTOM_KIND = "*custom"
ANY_CUSTOM_CLUSTER_KIND = "*custom-cluster"

# Where a named object is. Any other text is the key beside the name that gives its namespace.
OWN = "<own>"
CLUSTER = "<cluster>"


@dataclass(slots=True)
class Place:
    """Where in which object a value was found."""

    user: Ref
    body: Body
    holder: Body  # the mapping that has the value
    field: str


Reading = Callable[[Any, Place], Iterable[Need]]


@dataclass(frozen=True)
class Field:
    """One field that refers to objects. `[]` in its path marks a list."""

    path: str
    targets: tuple[str, ...]  # the kinds that can't be judged without reading it
    read: Reading

    def under(self, prefix: str) -> "Field":
        return Field(f"{prefix}.{self.path}", self.targets, self.read)


@dataclass
class _Branch:
    fields: list[Field] = field(default_factory=list)
    below: dict[str, "_Branch"] = field(default_factory=dict)


class Row:
    """Some fields of one kind of user. With `under`, they are those of a Pod spec there."""

    def __init__(
        self,
        user: str,
        *fields: Field,
        under: str = "",
        when: Callable[[Body], bool] | None = None,
        reads_body: bool = True,
    ) -> None:
        self.user = user
        self.fields = fields
        self.under = under
        self.reads_body = reads_body
        self.targets = frozenset(kind for each in fields for kind in each.targets)
        self._start = under.split(".") if under else []
        self._when = when
        self._root = _Branch()
        for each in fields:
            branch = self._root
            for key in filter(None, each.path.replace("[]", "").split(".")):
                branch = branch.below.setdefault(key, _Branch())
            branch.fields.append(each)

    def read(self, body: Body, user: Ref) -> Bundle:
        start = dig(body, *self._start)
        if not isinstance(start, dict) or not (self._when is None or self._when(body)):
            return ()
        found: dict[Need, None] = {}
        _walk(start, self._root, Place(user, body, start, ""), found)
        return tuple(found)


def _walk(value: Any, branch: _Branch, place: Place, found: dict[Need, None]) -> None:
    for each in branch.fields:
        place.field = each.path
        for need in each.read(value, place):
            found[need] = None
    if (branches := branch.below) and isinstance(value, dict):
        for key in value:
            if key in branches:
                below, child = branches[key], value[key]
                for item in child if isinstance(child, list) else (child,):
                    place.holder = value
                    _walk(item, below, place, found)


def text(document: Any, *path: str) -> str:
    """The string at a path, or an empty one for anything else."""
    value = dig(document, *path)
    return value if isinstance(value, str) else ""


def items(document: Any, *path: str) -> list[Any]:
    value = dig(document, *path)
    return value if isinstance(value, list) else []


def need(place: Place, kind: str, namespace: str, name: str) -> Iterator[Need]:
    if name:
        yield Need(Target(kind, intern(namespace), name), place.field)


def named(kind: str, where: str, *paths: str, relation: Relation = Relation.NAMES) -> list[Field]:
    """Fields whose value is an object's name. A namespace that is left out may be any."""

    def read(name: Any, place: Place) -> Iterator[Need]:
        if name and isinstance(name, str):
            if where in (OWN, CLUSTER):
                namespace = place.user.namespace if where == OWN else ""
            else:
                namespace = text(place.holder, where) or ANY_NAMESPACE
            yield Need(Target(kind, namespace, name, relation), place.field)

    return [Field(path, (kind,), read) for path in paths]


def kind_in(group: str, kind: str) -> str:
    return f"{kind}.{group}" if group and group != "core" else kind


def typed(*paths: str) -> list[Field]:
    """Fields that give a kind and a name, in the user's own namespace unless they state one."""

    def read(reference: Any, place: Place) -> Iterator[Need]:
        group = text(reference, "apiGroup") or text(reference, "apiVersion").rpartition("/")[0]
        namespace = text(reference, "namespace") or place.user.namespace or ANY_NAMESPACE
        kind = kind_in(group, text(reference, "kind"))
        return need(place, kind, namespace, text(reference, "name"))

    return [Field(path, (ANY_NAMESPACED_KIND,), read) for path in paths]


def default_if(path: str, test: Callable[[Any], object], label: str = "") -> Field:
    """A field that makes its own object the one that is used when no other is named."""

    def read(value: Any, place: Place) -> Iterator[Need]:
        if test(value):
            yield Need(Target.of(place.user, Relation.DEFAULT), label or path)

    return Field(path, (), read)


def default_if_annotated(*keys: str) -> list[Field]:
    def annotated(key: str) -> Field:
        return default_if(
            "metadata.annotations", lambda found: text(found, key) == "true", annotation(key)
        )

    return [annotated(key) for key in keys]


def annotation(key: str) -> str:
    """How a message names an annotation as a field."""
    return f"metadata.annotations.{key}"


def selector_text(selector: Any) -> str:
    """A LabelSelector as the server takes it in a query. An empty one matches everything."""
    labels = dig(selector, "matchLabels")
    terms = [f"{k}={v}" for k, v in labels.items()] if isinstance(labels, dict) else []
    for term in items(selector, "matchExpressions"):
        key, values = text(term, "key"), ",".join(map(str, items(term, "values")))
        forms = {"In": f"{key} in ({values})", "NotIn": f"{key} notin ({values})"}
        forms |= {"Exists": key, "DoesNotExist": f"!{key}"}
        terms += filter(None, [forms.get(text(term, "operator"))])
    return ",".join(terms)


def selecting(kind: str, selector: Any, place: Place) -> Need:
    return Need(Target(kind, "", "", Relation.SELECTS), place.field, selector_text(selector))
