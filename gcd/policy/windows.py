"""The `windows` section: the hours in which gcd may delete."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from gcd.policy.fields import Duration, Section


class Window(Section):
    cron: str
    """When it opens: minute, hour, day of the month, month and day of the week."""
    length: Duration = Field(alias="for", gt=0)
    """How long it stays open, in elapsed time."""
    zone: str = "UTC"
    """The time zone of `cron`, such as Europe/Berlin."""

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, text: str) -> str:
        if len(text.split()) != 5:
            raise ValueError(f"{text!r} must have five fields, as in '0 9 * * 1-5'")
        try:
            next(CronSim(text, datetime(2000, 1, 1)))
        except CronSimError as error:
            hint = "; a range can't wrap around, so write 6-7 or 22-23,0-2" * ("-" in text)
            raise ValueError(f"{text!r} is not cron: {str(error).lower()}{hint}") from None
        except StopIteration:
            raise ValueError(f"{text!r} never comes") from None
        return text

    @field_validator("zone")
    @classmethod
    def _is_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone, such as Europe/Berlin") from None
        return name


class Span(NamedTuple):
    opens: float
    closes: float


def current_or_next(windows: Sequence[Window], now: float) -> Span:
    """The open window that lasts longest, or else the one that opens first."""
    spans = [_first_to_close_after(window, math.floor(now)) for window in windows]
    spans = [
        span if span.closes > now else _first_to_close_after(window, math.ceil(now))
        for window, span in zip(windows, spans, strict=True)
    ]
    return min(spans, key=lambda span: (max(span.opens, now), -span.closes))


@lru_cache(maxsize=256)
def _first_to_close_after(window: Window, moment: int) -> Span:
    earliest = datetime.fromtimestamp(moment - window.length, ZoneInfo(window.zone))
    # In an hour that the clocks repeat, cronsim may begin with a time that is past.
    for start in CronSim(window.cron, earliest):
        if start.timestamp() + window.length > moment:
            return Span(start.timestamp(), start.timestamp() + window.length)
    return Span(math.inf, math.inf)
