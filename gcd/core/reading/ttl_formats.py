"""Each tool's spelling of a TTL and of a time. What a tool would misread is refused."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from gcd.policy.duration import NEVER, parse_duration
from gcd.policy.expiry import Format
from gcd.policy.moment import parse_moment


class Lifetime(NamedTuple):
    """How long an object lives, or until when."""

    after: float = NEVER
    at: float = NEVER


class Spelling(NamedTuple):
    """Both raise ValueError, whose text says what was expected and never repeats the value."""

    ttl: Callable[[str], Lifetime]
    moment: Callable[[str], float]


_DATE = r"\d{4}-\d\d-\d\d"
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_GO_UNITS = "ns|us|µs|ms|s|m|h"
_KYVERNO_WORDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), "m"),
    **dict.fromkeys(("h", "hr", "hour", "hours"), "h"),
    **dict.fromkeys(("d", "day", "days"), "d"),
    **dict.fromkeys(("w", "wk", "week", "weeks"), "w"),
}


def _fits(grammar: str, text: str) -> bool:
    return re.fullmatch(grammar, text, re.ASCII) is not None


def _read(parse: Callable[[str], float], text: str, expected: str, *, fits: bool = True) -> float:
    try:
        if fits:
            return parse(text)
    except ValueError:
        pass
    raise ValueError(expected)


@lru_cache(maxsize=256)
def _own_ttl(text: str) -> Lifetime:
    if text.strip().lower() in ("never", "forever"):
        return Lifetime()
    # A bare 0 means "never" to some tools and "at once" to others. An M may mean months.
    plain = text.strip() != "0" and not re.search(r"[0-9] *M(?![sS])", text)
    expected = "a duration such as 30m, 12h or 7d, up to 3650d, or never"
    return Lifetime(_read(parse_duration, text, expected, fits=plain))


def _own_moment(text: str) -> float:
    if text.strip().lower() in ("never", "forever"):
        return NEVER
    return _read(parse_moment, text, "a time such as 2027-02-25T09:30:00Z, or a date")


@lru_cache(maxsize=256)
def _janitor_ttl(text: str) -> Lifetime:
    if text.lower() == "forever":
        return Lifetime()
    expected = "one whole number with s, m, h, d or w, up to 3650d, or forever"
    return Lifetime(_read(parse_duration, text, expected, fits=_fits(r"\d+[smhdw]", text)) or NEVER)


def _janitor_moment(text: str) -> float:
    fits = _fits(rf"{_DATE}(T\d\d:\d\d(:\d\dZ)?)?", text)
    text += "Z" * _fits(rf"{_DATE}T\d\d:\d\d", text)
    expected = "a time such as 2027-02-25T09:30:00Z, 2027-02-25T09:30 or 2027-02-25"
    return _read(parse_moment, text, expected, fits=fits)


@lru_cache(maxsize=256)
def _kyverno_ttl(text: str) -> Lifetime:
    """Beyond Go's durations Kyverno skips what it doesn't know, and reads 1.5d as five days."""
    expected = "a duration such as 90m or 2d, with whole days and weeks, or 2027-02-25T093000Z"
    if _fits(rf"{_DATE}(T\d{{6}}Z)?", text):
        return Lifetime(at=_read(parse_moment, text, expected))
    if _fits(rf"0|({_NUMBER}({_GO_UNITS}))+", text):
        return Lifetime(_read(parse_duration, text, expected))
    parts = re.findall(r"([0-9]+)([A-Za-z]+)", text)
    known = all(unit != "M" and unit.lower() in _KYVERNO_WORDS for _, unit in parts)
    if not (known and _fits(r"(\d+[A-Za-z]+)+", text)):
        raise ValueError(expected)
    plain = "".join(number + _KYVERNO_WORDS[unit.lower()] for number, unit in parts)
    return Lifetime(_read(parse_duration, plain, expected))


@lru_cache(maxsize=256)
def _controller_ttl(text: str) -> Lifetime:
    fits = _fits(rf"0|({_NUMBER}({_GO_UNITS}|d|w))+", text)
    return Lifetime(_read(parse_duration, text, "a duration such as 90m or 1w2d12h", fits=fits))


def _rfc_3339(text: str) -> float:
    fits = _fits(rf"{_DATE}T\d\d:\d\d:\d\d.+", text)
    return _read(parse_moment, text, "a time such as 2027-02-25T09:30:00Z", fits=fits)


SPELLINGS: dict[Format, Spelling] = {
    "gcd": Spelling(_own_ttl, _own_moment),
    "kube-janitor": Spelling(_janitor_ttl, _janitor_moment),
    "kyverno": Spelling(_kyverno_ttl, _own_moment),
    "ttl-controller": Spelling(_controller_ttl, _rfc_3339),
}
