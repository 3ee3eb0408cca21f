"""kubectl's label selectors, and the grammar of label keys and values."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_VALUE = re.compile(_WORD)
_KEY = re.compile(rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_WORD}")
_SET = re.compile(r"(\S+)\s+(in|notin)\s*\((.*)\)", re.IGNORECASE)
_COMPARISON = re.compile(r"([^=!<>\s]+)\s*(==|=|!=|<|>)\s*(\S*)")
# A LabelSelector's operators, as a Requirement names them.
OPERATORS = {"In": "in", "NotIn": "notin", "Exists": "exists", "DoesNotExist": "absent"}


def is_label_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


def is_label_value(text: str) -> bool:
    """True for a value that is legal and not empty."""
    return _VALUE.fullmatch(text) is not None


@dataclass(frozen=True, order=True)
class Requirement:
    key: str
    operator: str  # exists, absent, in, notin, < or >
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "exists":
                return value is not None
            case "absent":
                return value is None
            case "in":
                return value in self.values
            case "notin":
                return value not in self.values
        if value is None or not value.isdecimal():
            return False
        bound = int(self.values[0])
        return int(value) < bound if self.operator == "<" else int(value) > bound

    def __str__(self) -> str:
        if self.operator in ("exists", "absent"):
            return self.key if self.operator == "exists" else f"!{self.key}"
        if len(self.values) == 1:
            sign = {"in": "=", "notin": "!="}.get(self.operator, self.operator)
            return f"{self.key}{sign}{self.values[0]}"
        return f"{self.key} {self.operator} ({','.join(self.values)})"


Selector = frozenset[Requirement]


def parse_selector(text: str) -> Selector:
    if not text.strip():
        return frozenset()
    return frozenset(_parse_term(term.strip()) for term in re.split(r",(?![^(]*\))", text))


def format_selector(requirements: Iterable[Requirement]) -> str:
    return ",".join(str(requirement) for requirement in sorted(requirements))


def _parse_term(term: str) -> Requirement:
    if found := _SET.fullmatch(term):
        values = tuple(sorted({value.strip() for value in found[3].split(",")}))
        requirement = Requirement(found[1], found[2].lower(), values)
    elif found := _COMPARISON.fullmatch(term):
        operator = {"=": "in", "==": "in", "!=": "notin"}.get(found[2], found[2])
        requirement = Requirement(found[1], operator, (found[3],))
        if operator in "<>" and not found[3].isdecimal():
            raise ValueError(f"{term!r} must compare with a whole number")
    elif term.startswith("!"):
        requirement = Requirement(term[1:].strip(), "absent")
    else:
        requirement = Requirement(term, "exists")
    if not is_label_key(requirement.key):
        raise ValueError(f"{term!r} is not a selector term such as a=b, a in (b, c), a or !a")
    for value in requirement.values:
        if value and not is_label_value(value):
            raise ValueError(f"{value!r} is not a label value")
    return requirement
