"""The scalar types of the config, and the base of its sections."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel

from gcd.policy.duration import NEVER, parse_duration
from gcd.policy.expression import expression
from gcd.policy.moment import parse_moment
from gcd.policy.pattern import check_pattern
from gcd.policy.selector import is_label_key, is_label_value, parse_selector


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        defer_build=True,
    )


def _checked_by(check: Callable[[str], object]) -> AfterValidator:
    def validate(text: str) -> str:
        check(text)
        return text

    return AfterValidator(validate)


def _label_key(text: str) -> None:
    if not is_label_key(text):
        raise ValueError(f"{text!r} is not a label or annotation key")


def _label_value(text: str) -> None:
    if not is_label_value(text):
        raise ValueError(f"{text!r} is not a label value")


def _dns_label(text: str) -> None:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise ValueError(f"{text!r} must be 1 to 63 lower-case letters, digits and dashes")


def _policy_name(text: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][-A-Za-z0-9_.]{0,62}", text):
        raise ValueError(f"{text!r} must be 1 to 63 letters, digits, dashes, dots and underscores")


def _kind(text: str) -> None:
    if not re.fullmatch(r"\*|[A-Za-z][-A-Za-z0-9.]{0,316}", text):
        raise ValueError(f"{text!r} is not a kind; write Kind, Kind.group, a plural or short name")


def _address(text: str) -> None:
    _, colon, port = text.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise ValueError(f"{text!r} is not an address such as 127.0.0.1:8080")


def _wait(value: Any) -> float:
    return NEVER if str(value).lower() == "never" else parse_duration(value)


def _spelled(example: str) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [{"type": "string"}, {"const": 0}], "examples": [example]})


def _as_text(spell: Callable[[float], str]) -> PlainSerializer:
    """In JSON a number is written as a config would have it, so that it can be read again."""
    return PlainSerializer(lambda v: spell(v) if isinstance(v, float) else v, when_used="json")


_IN_SECONDS = _as_text(
    lambda s: "never" if s == NEVER else f"{s:.9f}".rstrip("0").rstrip(".") + "s"
)

Duration = Annotated[float, BeforeValidator(parse_duration), _IN_SECONDS, _spelled("1h30m")]
DurationOrNever = Annotated[float, BeforeValidator(_wait), _IN_SECONDS, _spelled("never")]
Address = Annotated[str, _checked_by(_address)]
DnsLabel = Annotated[str, _checked_by(_dns_label)]
JmesPath = Annotated[str, _checked_by(expression)]
KindName = Annotated[str, _checked_by(_kind)]
LabelKey = Annotated[str, _checked_by(_label_key)]
LabelValue = Annotated[str, _checked_by(_label_value)]
Pattern = Annotated[str, _checked_by(check_pattern)]
PolicyName = Annotated[str, _checked_by(_policy_name)]
SelectorText = Annotated[str, _checked_by(parse_selector)]
WholePattern = Annotated[str, _checked_by(partial(check_pattern, needs_group=False))]
Moment = Annotated[
    float,
    BeforeValidator(parse_moment),
    _as_text(lambda time: datetime.fromtimestamp(time, UTC).isoformat()),
    WithJsonSchema({"type": "string", "examples": ["2027-02-25T09:30:00Z"]}),
]
