"""Regular expressions from the config, which no value can make slow."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import regex

# Seconds of CPU for one value. A sane pattern needs microseconds.
TIME_LIMIT = 0.05
# Giving up the interpreter's lock for a microsecond at a time would keep other threads from it.
_LIMITS: dict[str, Any] = {"timeout": TIME_LIMIT, "concurrent": False}


class PatternTooSlowError(Exception):
    pass


def check_pattern(text: str, *, needs_group: bool = True) -> None:
    """Raise ValueError unless Python's `re` takes the pattern, and it has a group."""
    import regex

    try:
        groups = re.compile(text).groups
        _compiled(text)
    except (re.error, regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None
    if needs_group and not groups:
        raise ValueError(f"{text!r} needs a (group) around the value")


def first_group(pattern: str, value: str) -> str | None:
    """What the pattern's first group finds in the value, or None if it doesn't match."""
    try:
        found = _compiled(pattern).search(value, **_LIMITS)
    except TimeoutError:
        raise PatternTooSlowError from None
    return None if found is None else found[1] or ""


def fits(pattern: str, value: str) -> bool:
    """Whether the pattern matches the whole value. One that takes too long does not."""
    try:
        return _compiled(pattern).fullmatch(value, **_LIMITS) is not None
    except TimeoutError:
        return False


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    import regex  # it takes 1.4 MiB, and many configs have no pattern

    return regex.compile(pattern, regex.VERSION0)
