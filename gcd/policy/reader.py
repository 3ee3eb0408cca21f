"""Turns a document into sections, led by their types, and gives each fault its line.

The node's shape picks the branch of a union, so a fault is reported once, for the form that the
user meant. pydantic then converts and checks the values.
"""

import json
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gcd.policy.checks import NEVER_BLANK, faults_of
from gcd.policy.document import Entry, Items, Node, Table, Text, duplicate_key, folded, is_blank
from gcd.policy.fields import Section

S = TypeVar("S", bound=Section)

_FALSE = ("false", "no", "off", "n")
_TRUE = ("true", "yes", "on", "y")
# What the other branches of a union say about a value.
_UNION_NOISE = ("literal_error", "model_type", "string_type", "list_type")
_OF_A_SELECTOR = ("labels", "matchlabels", "matchexpressions")
_EXPECTED = {
    "int_parsing": "a whole number",
    "float_parsing": "a number",
    "bool_parsing": "true or false",
}
# The form that works, for the keys that are most often given in another.
_EXAMPLES = {
    "an entry of dependents": "{kind: ConfigMap}",
    "an entry of matchExpressions": "{key: tier, operator: In, values: [cache]}",
    "dependents": "[{kind: ConfigMap}]",
    "expire": "{after: 7d}",
    "unused": "{after: 30d}",
    "matchLabels": "{tier: cache}",
    "matchExpressions": "[{key: tier, operator: In, values: [cache]}]",
    "owner": "{kind: Namespace, name: {label: team}}",
    "selector": "tier=cache,!pinned",
    "where": "spec.replicas == `0`",
}


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint that ends a fault: the closest choice, else all of them."""
    spellings = {folded(choice): choice for choice in choices}
    if near := get_close_matches(folded(word), spellings, n=1):
        return f"did you mean {spellings[near[0]]}?"
    return f"choose from {', '.join(spellings.values())}"


@cache
def _fields(model: type[Section]) -> dict[str, tuple[str, Any]]:
    """Each field's key and bare type, by its folded key."""
    types = get_type_hints(model)
    keys = {name: field.alias or name for name, field in model.model_fields.items()}
    return {folded(key): (key, types[name]) for name, key in keys.items()}


def _branches(hint: Any) -> list[Any]:
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return [option for option in options if option is not NoneType]


def _shape(hint: Any) -> type[Node]:
    if get_origin(hint) is list:
        return Items
    if get_origin(hint) is dict or (isinstance(hint, type) and issubclass(hint, Section)):
        return Table
    return Text


def _describe(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return " or ".join("false" if value is False else str(value) for value in get_args(hint))
    return {Items: "a list", Table: "a mapping", Text: "a single value"}[_shape(hint)]


def _example(key: str, branches: list[Any], given: Node) -> str:
    """The words that end a fault with the form that works, or none."""
    example = _EXAMPLES.get(key)
    if example is None and isinstance(given, Text) and Items in map(_shape, branches):
        of_text = all(_shape(get_args(b)[0]) is Text for b in branches if _shape(b) is Items)
        words = (word.strip() for word in given.text.split(","))
        example = json.dumps(list(words)) if of_text else None
    return f"; write it like this: {example}" if example else ""


class Reader:
    """Reads as much as it can, so that one run reports many faults."""

    def __init__(self) -> None:
        self.faults: list[str] = []

    def fault(self, node: Node, message: str) -> None:
        self.faults.append(f"{node.place}: {message}")

    def section(self, model: type[S], table: Table) -> S | None:
        before = len(self.faults)
        values: dict[str, Any] = {}
        nodes: dict[str, Node] = {}
        for key, entry in self._known_entries(model, table).items():
            if not is_blank(entry.value):
                nodes[key] = entry.value
                values[key] = self._value(_fields(model)[folded(key)][1], entry.value, key)
            elif key in NEVER_BLANK.get(model, ()):
                cause = f"{key} is blank, and its default may be unsafe; fill it in or remove it"
                self.fault(entry.key, cause)
        complete = len(self.faults) == before
        try:
            section = model.model_validate({k: v for k, v in values.items() if v is not None})
        except ValidationError as error:
            self._report(error.errors(), table, nodes, complete=complete)
            return None
        if complete:
            for key, message in faults_of(section):
                self.fault(nodes.get(key, table), message)
        return section if len(self.faults) == before else None

    def _known_entries(self, model: type[Section], table: Table) -> dict[str, Entry]:
        fields = _fields(model)
        entries: dict[str, Entry] = {}
        for entry in table.entries:
            if folded(entry.key.text) not in fields:
                keys = [key for key, _ in fields.values()]
                keys += ["preset", "objects"] if "dependents" in keys else []
                hint = nearest(entry.key.text, keys)
                if "selector" in keys and folded(entry.key.text) in _OF_A_SELECTOR:
                    hint = "write it like this: selector: {matchLabels: {tier: cache}}"
                self.fault(entry.key, f"unknown key {entry.key.text!r}; {hint}")
                continue
            key = fields[folded(entry.key.text)][0]
            if key in entries and not entries[key].inherited:
                self.faults.append(duplicate_key(entry.key, entries[key].key))
            entries[key] = entry
        return entries

    def _value(self, hint: Any, node: Node, key: str) -> Any:
        """None after a fault."""
        branches = _branches(hint)
        fitting = [branch for branch in branches if isinstance(node, _shape(branch))]
        if is_blank(node):
            self.fault(node, f"{key} is blank")
        elif not fitting:
            expected = " or ".join(dict.fromkeys(_describe(branch) for branch in branches))
            self.fault(node, f"{key} must be {expected}{_example(key, branches, node)}")
        elif isinstance(node, Text):
            return self._scalar(branches, node, key)
        elif isinstance(node, Items):
            item_hint, label = get_args(fitting[0])[0], f"an entry of {key}"
            items = [self._value(item_hint, item, label) for item in node.items]
            return None if None in items else items
        elif isinstance(node, Table) and get_origin(fitting[0]) is dict:
            return self._mapping(fitting[0], node, key)
        elif isinstance(node, Table):
            return self.section(fitting[0], node)
        return None

    def _mapping(self, hint: Any, table: Table, key: str) -> dict[str, Any] | None:
        before = len(self.faults)
        key_hint, value_hint = get_args(hint)
        entries: dict[str, Entry] = {}
        for entry in table.entries:
            name = self._value(key_hint, entry.key, f"a key of {key}")
            if name in entries and not entries[name].inherited:
                self.faults.append(duplicate_key(entry.key, entries[name].key))
            if name is not None:
                entries[name] = entry
        values = {n: self._value(value_hint, e.value, f"{key}: {n}") for n, e in entries.items()}
        return values if len(self.faults) == before else None

    def _scalar(self, branches: list[Any], node: Text, key: str) -> Any:
        text = node.text.strip()
        choices = [
            v for branch in branches if get_origin(branch) is Literal for v in get_args(branch)
        ]
        for choice in choices:
            if folded(text) in (_FALSE if choice is False else (folded(str(choice)),)):
                return choice
        if any(_shape(b) is Text and get_origin(b) is not Literal for b in branches):
            return text
        words = [choice for choice in choices if isinstance(choice, str)]
        if words:
            other = f", or write it like this: {_EXAMPLES[key]}" if key in _EXAMPLES else ""
            hint = nearest(text, words)
            self.fault(node, f"{key} can't be {text!r}; {hint}{other * ('?' not in hint)}")
        elif any(choice is False for choice in choices) and folded(text) in _TRUE:
            return {}  # a section that is on, with its defaults
        else:
            expected = " or ".join(_describe(branch) for branch in branches)
            self.fault(node, f"{key} must be {expected}, not {text!r}")
        return None

    def _report(
        self, errors: list[ErrorDetails], table: Table, nodes: dict[str, Node], *, complete: bool
    ) -> None:
        for error in [e for e in errors if e["type"] not in _UNION_NOISE] or errors[:1]:
            key = str(error["loc"][0]) if error["loc"] else ""
            # A key that was misspelled or unreadable is not also missing.
            if complete or (key and error["type"] != "missing"):
                node = _descend(nodes.get(key, table), error["loc"][1:])
                self.fault(node, _message(key, error))


def _descend(node: Node, path: tuple[int | str, ...]) -> Node:
    for step in path:
        if isinstance(node, Items) and isinstance(step, int):
            node = node.items[step]
        elif isinstance(node, Table):
            node = next((e.value for e in node.entries if e.key.text == step), node)
    return node


def _message(key: str, error: ErrorDetails) -> str:
    match error["type"]:
        case "missing":
            return f"{key} is missing"
        case "too_short":
            return f"{key} is empty; fill it in or remove it"
        case kind if kind in _EXPECTED:
            return f"{key} must be {_EXPECTED[kind]}, not {error['input']!r}"
        case "value_error":
            cause = error["msg"].removeprefix("Value error, ")
            return f"{key}: {cause}" if key else cause
    # The value is left out, since a URL may be a secret.
    return f"{key} {error['msg'].removeprefix('Input ').removeprefix('String ')}"
