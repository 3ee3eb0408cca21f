"""The breaker's arithmetic, and the formats that a release has stored."""

import msgspec
import pytest

from gcd.core import breaker
from gcd.core.model import keys
from gcd.core.model.marks import read_hold
from gcd.policy.schema import Config
from gcd.sandbox import bodies
from tests.support.core import POLICY, START, Table

SETTINGS = Config().breaker.model_copy(update={"max_deletes": 500})


@pytest.mark.parametrize(
    ("deleted", "pending", "missing", "named", "trips"),
    [
        (200, 300, 1, 1, False),
        (200, 301, 1, 1, True),
        (900, 0, 0, 1, False),
        (0, 9, 9, 9, False),
        (0, 10, 10, 20, False),
        (0, 10, 10, 19, True),
    ],
)
def test_when_it_trips(deleted, pending, missing, named, trips):
    why = breaker.overload(SETTINGS, deleted=deleted, pending=pending, missing=missing, named=named)
    assert bool(why) is trips


def test_deletions_count_for_their_whole_window_and_the_state_stays_small():
    state = breaker.State()
    for second in range(3000):
        state = breaker.spend(state, "p", SETTINGS, 1, START + second)
    assert 600 <= breaker.deleted_in_window(state.of("p"), SETTINGS, START + 2999) <= 610
    assert len(state.of("p").deletions) <= 61
    state = breaker.spend(state, "p", SETTINGS, -10_000, START + 3000)
    assert state.of("p").deletions == ()


def test_format_1_of_the_state_opens_whole():
    stored = (
        '{"version":1,"pause":{"at":1.0,"why":"x"},"policies":{"p":{"trip":{"at":2.0,"why":"y"},'
        '"approvals":[{"cutoff":3.0,"remaining":4,"expires":5.0,"owners":["ab"]}],'
        '"deletions":[[6.0,7]]}},"controllersSeen":["Deployment.apps/a/b"]}'
    )
    again = msgspec.json.encode(msgspec.json.decode(stored, type=breaker.State))
    added = {"memos": {}, "pauses": [], "acts": [], "sideNotes": {}}
    assert msgspec.json.decode(again) == msgspec.json.decode(stored) | added


def test_format_1_of_a_mark_and_of_a_hold_still_count():
    marks = {
        keys.ORPHANED_SINCE: "2020-01-01T00:00:00Z",
        keys.ORPHANED_PROOF: "v1:gcd:seen:0e5c29648c54b4a6",
    }
    body = bodies.config_map("cache", "ns", labels={"tenant": "a"}, annotations=marks)
    table = Table(POLICY | {"unseenGrace": "never"})
    table.put(body, inherited=True)
    assert table.judge()["cache"].not_before == table.now + 30
    hold = '{"version":1,"instance":"gcd","previous":"None","set":"Hold",'
    hold += '"since":"2020-01-01T00:00:00Z"}'
    assert read_hold({keys.QUEUE_HOLD: hold}, "gcd").previous == "None"
    assert read_hold({keys.QUEUE_HOLD: hold}, "another") is None
