"""Go's durations, plus days and weeks."""

import math
import re

NEVER = math.inf
LONGEST = 3650 * 86400.0

_WHOLE = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_FRACTIONS = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_UNITS: dict[str, float] = {**_WHOLE, **_FRACTIONS}
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ms|us|µs|ns|w|d|h|m|s)")


def parse_duration(text: object) -> float:
    """Return seconds. A bare number other than 0 is refused: its unit would be a guess."""
    spelled = str(text).strip().replace(" ", "")
    if spelled == "0":
        return 0.0
    if re.search(r"[0-9]M$", spelled):
        raise ValueError(f"{text!r} could mean minutes or months; write m for minutes, or use d")
    spelled = spelled.lower()
    if not spelled or _PART.sub("", spelled):
        raise ValueError(f"{text!r} is not a duration; write it like 30s, 1h30m or 14d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(spelled))
    if seconds > LONGEST:
        raise ValueError(f"{text!r} is longer than the limit of 3650d")
    return seconds


def format_duration(seconds: float) -> str:
    """Spell a duration in its two largest units."""
    if seconds == NEVER:
        return "never"
    if 0 < seconds < 1:
        return f"{round(seconds * 1000)}ms"
    left = max(0, round(seconds))
    parts: list[str] = []
    for unit in "dhms":
        count, left = divmod(left, int(_UNITS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
