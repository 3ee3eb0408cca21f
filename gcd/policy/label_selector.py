"""Kubernetes' own form of a label selector, which is read into kubectl's."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gcd.policy.document import Items, Table, Text, folded, is_blank
from gcd.policy.fields import LabelKey, LabelValue, Section
from gcd.policy.reader import Reader
from gcd.policy.selector import OPERATORS, Requirement, format_selector


class LabelExpression(Section):
    key: LabelKey
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[LabelValue] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_values_to_suit(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            wants = "takes no values" if self.values else "needs values, as in values: [a, b]"
            raise ValueError(f"{self.operator} {wants}")
        return self


class LabelSelector(Section):
    match_labels: dict[LabelKey, LabelValue] = Field(default_factory=dict)
    match_expressions: list[LabelExpression] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if not (self.match_labels or self.match_expressions):
            raise ValueError("an empty selector would match everything; fill it in or remove it")
        return self

    def __str__(self) -> str:
        terms = [Requirement(key, "in", (value,)) for key, value in self.match_labels.items()]
        terms += [
            Requirement(each.key, OPERATORS[each.operator], tuple(each.values))
            for each in self.match_expressions
        ]
        return format_selector(terms)


def with_selectors_as_text(policy: Table, reader: Reader) -> Table:
    """Call it before a preset is expanded, which joins its own selectors to these as text."""
    entries = policy.get("dependents")
    if not isinstance(entries, Items):
        return policy
    items = tuple(_as_text(x, reader) if isinstance(x, Table) else x for x in entries.items)
    return policy.replacing(entries, Items(entries.place, items))


def _as_text(entry: Table, reader: Reader) -> Table:
    for value in (each.value for each in entry.entries if folded(each.key.text) == "selector"):
        if isinstance(value, Table):
            # One that can't be read has its fault, and a stand-in spares it a second.
            text = str(_read(value, reader) or "unread")
            entry = entry.replacing(value, Text(value.place, text))
    return entry


def _read(table: Table, reader: Reader) -> LabelSelector | None:
    pairs = [(e.key.text, e.value.text) for e in table.entries if isinstance(e.value, Text)]
    own_keys = table.get("matchLabels") or table.get("matchExpressions")
    if blank := [e.key for e in table.entries if is_blank(e.value)]:
        reader.fault(blank[0], f"{blank[0].text} is blank; fill it in or remove it")
        return None
    if own_keys or not pairs:
        return reader.section(LabelSelector, table)
    text = ",".join(f"{key}={value}" for key, value in pairs)
    labels = ", ".join(f"{key}: {value}" for key, value in pairs)
    reader.fault(table, f"write selector: {text}, or selector: {{matchLabels: {{{labels}}}}}")
    return None
