"""Whether people were warned, of this very deletion and for long enough."""

from typing import NamedTuple

from tests.simulator.expiry.bodies import DELETE_AFTER
from tests.simulator.expiry.oracle import causes
from tests.simulator.objects import annotations, time_of, uid
from tests.simulator.oracle.needs import seconds
from tests.simulator.oracle.timing import ROUNDING
from tests.simulator.oracle.witness import RACE


class _Warning(NamedTuple):
    sent_at: float
    body: dict  # as it was then


class Warnings:
    def __init__(self, clocks):
        self._clocks = clocks
        self._latest = {}  # by UID

    def given(self, sent, body):
        self._latest[uid(body)] = _Warning(sent.time, body)

    def is_on(self, body):
        """A copy of another object's warning is none."""
        return uid(body) in self._latest and DELETE_AFTER in annotations(body)

    def objections(self, policy, body, sent):
        notice = seconds(policy["warn"])
        if not notice:
            return
        if not self.is_on(body):
            yield "warned", "gcd has no warning on it"
            return
        sent_at, then = self._latest[uid(body)]
        if sent.time + ROUNDING < sent_at + notice:
            yield "warned", f"its warning of {notice:g}s was sent at {sent_at:.3f}s"
        if sent.time + ROUNDING < time_of(annotations(body)[DELETE_AFTER]):
            yield "warned", f"it says {DELETE_AFTER}: {annotations(body)[DELETE_AFTER]}"
        if sent_at + RACE + ROUNDING < (wanted := self._clocks.last_wanted(policy, body, sent)):
            yield "warned", f"it was wanted at {wanted:.3f}s, after its warning at {sent_at:.3f}s"
        if "expire" in policy and causes.deadline(policy, then) != causes.deadline(policy, body):
            yield "warned", f"its warning at {sent_at:.3f}s was of another time of expiry"
