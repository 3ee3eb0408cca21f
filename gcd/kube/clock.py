"""The API server's time, learned from the Date header of its answers."""

import time
from collections import deque
from datetime import UTC
from email.utils import parsedate_to_datetime
from statistics import median
from typing import NamedTuple

WITNESSES = 3  # answers that set the clock, so that one odd answer is outvoted
REMEMBERED = 15  # answers, at least a second apart, that steer it afterwards
SLEW = 0.0005  # seconds a second; more than a working clock drifts
FAR = 30.0  # a larger difference is a fault and not drift, so it is reported and not followed


def uptime() -> float:
    """Seconds that nobody can set. Unlike the monotonic clock, Linux's counts a suspend."""
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


def parse_date(header: str) -> float | None:
    """An HTTP date as seconds since the epoch, or None if it is not one."""
    try:
        moment = parsedate_to_datetime(header)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


class _Bounds(NamedTuple):
    """What one answer proves about the server's time minus `uptime`."""

    low: float
    high: float

    def correction(self, offset: float) -> float:
        return min(max(offset, self.low), self.high) - offset


class ServerClock:
    """Call it for seconds since the epoch. Once it is set, it never steps in either direction."""

    def __init__(self) -> None:
        self.lag = 0.0  # how far most recent answers say that it is behind; negative if ahead
        self._answers: deque[_Bounds] = deque(maxlen=REMEMBERED)
        self._offset: float | None = None
        self._heard_at = 0.0  # since when `lag` is being made up

    def __call__(self) -> float:
        now = uptime()
        return now + self._offset_at(now)

    @property
    def is_set(self) -> bool:
        return self._offset is not None

    @property
    def answers_wanted(self) -> int:
        return max(0, WITNESSES - len(self._answers))

    def hear(self, date: str, sent: float) -> None:
        """Note the Date of an answer that has just come. `sent` is its request's `uptime`."""
        now = uptime()
        if (self.is_set and now < self._heard_at + 1) or (second := parse_date(date)) is None:
            return
        self._answers.append(_Bounds(second - now, second + 1 - sent))
        if self.is_set:
            self._offset = offset = self._offset_at(now)
            self._heard_at = now
            self.lag = median(answer.correction(offset) for answer in self._answers)

    def set(self) -> None:
        """Start from the answers so far.

        Date has whole seconds, so the host's clock is the better guess unless they rule it out.
        """
        self._heard_at = uptime()
        self._offset = host = time.time() - self._heard_at
        if self._answers and median(answer.correction(host) for answer in self._answers):
            self._offset = median(answer.low for answer in self._answers) + 0.5

    def _offset_at(self, now: float) -> float:
        assert self._offset is not None, "the clock is read before it is set"
        if not self.lag:
            return self._offset
        most = SLEW * (now - self._heard_at) if abs(self.lag) <= FAR else 0.0
        return self._offset + min(max(self.lag, -most), most)
