"""Windows, also across a change of the clocks."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from gcd.policy.windows import Window, current_or_next
from gcd.sandbox import bodies
from tests.support.core import POLICY, tenant
from tests.support.timed import DAY, HOUR, TimedTable, moment

OFFICE = {"cron": "0 9 * * 1-5", "for": "8h", "zone": "Europe/Berlin"}


def window(cron, length, zone="Europe/Berlin"):
    return Window.model_validate({"cron": cron, "for": length, "zone": zone})


@pytest.mark.parametrize(
    ("cron", "length", "now", "opens", "closes"),
    [
        ("0 9 * * 1-5", "8h", "2027-03-26T16:00Z", "2027-03-29T07:00Z", "2027-03-29T15:00Z"),
        ("0 9 * * 1-5", "8h", "2027-03-26T08:00Z", "2027-03-26T08:00Z", "2027-03-26T16:00Z"),
        # The clocks skip 02:30, and it opens as they jump.
        ("30 2 * * *", "1h", "2027-03-28T01:59Z", "2027-03-28T01:00Z", "2027-03-28T02:00Z"),
        # They repeat 02:30, and it opens once.
        ("30 2 * * *", "20m", "2027-10-31T00:40Z", "2027-10-31T00:30Z", "2027-10-31T00:50Z"),
        ("30 2 * * *", "20m", "2027-10-31T01:35Z", "2027-11-01T01:30Z", "2027-11-01T01:50Z"),
        # Its length is elapsed time.
        ("0 22 * * 6", "8h", "2027-03-28T04:30Z", "2027-03-27T21:00Z", "2027-03-28T05:00Z"),
    ],
)
def test_when_it_opens_and_closes(cron, length, now, opens, closes):
    assert current_or_next([window(cron, length)], moment(now)) == (moment(opens), moment(closes))


def test_it_agrees_with_counting_every_opening_from_long_before():
    changes = {"Europe/Berlin": "2027-10-31T01:00Z", "America/New_York": "2027-03-14T07:00Z"}
    changes |= {"Australia/Lord_Howe": "2027-04-03T15:00Z"}
    for seed in range(1500):
        chance = random.Random(seed)
        zone, change = chance.choice(list(changes.items()))
        cron = f"{chance.choice([0, 30, 45])} {chance.choice(['*', 1, 2, 3, '1-3'])} * * *"
        length, now = (
            chance.choice([600, HOUR, 9000]),
            moment(change) + chance.uniform(-4, 4) * HOUR,
        )
        starts = CronSim(cron, datetime.fromtimestamp(now - DAY, ZoneInfo(zone)))
        first = next(at for at in map(datetime.timestamp, starts) if at + length > now)
        assert current_or_next([window(cron, f"{length}s", zone)], now).opens == first, seed


def test_what_is_due_waits_for_its_policys_window_and_is_not_sent_after_it():
    ttl = {"name": "ttl", "objects": [{"kind": "Secret"}], "expire": {"after": "1h"}, "grace": "0s"}
    table = TimedTable(POLICY | {"unseenGrace": "0s"}, ttl | {"windows": []}, windows=[OFFICE])
    table.now = moment("2027-03-27T12:00Z")
    table.create(bodies.config_map("orphan", "shop", labels={"tenant": "gone"}))
    table.create(bodies.secret("any-time", "shop"), age=DAY)
    verdict = table.settle()["orphan"]
    assert list(table.deleted) == ["any-time"]
    assert (verdict.outcome, verdict.reason) == ("wait", "outside-window")
    assert verdict.not_before == moment("2027-03-29T07:00Z")
    table.now = verdict.not_before
    action = table.judge()["orphan"].action
    assert (action.operation, action.valid_until) == ("delete", moment("2027-03-29T15:00Z"))


def test_a_queue_is_not_held_outside_the_window():
    table = TimedTable(POLICY | {"unseenGrace": "0s", "windows": [OFFICE]})
    table.now = moment("2027-03-27T12:00Z")
    queue = bodies.resource("kueue.x-k8s.io/v1beta2", "ClusterQueue", "gpu", labels={"tenant": "x"})
    table.create(queue)
    assert table.reasons() == {"gpu": "outside-window"}
    assert "spec" not in table.current(queue)


def test_no_job_is_evicted_outside_the_window_from_a_queue_that_somebody_deleted():
    table = TimedTable(POLICY | {"queues": {"evictAfter": "1m"}}, windows=[OFFICE])
    table.now, kueue = moment("2027-03-27T12:00Z"), "kueue.x-k8s.io/v1beta2"
    table.create(tenant("alive"))
    queue = bodies.resource(kueue, "ClusterQueue", "gpu", labels={"tenant": "alive"})
    queue["metadata"]["deletionTimestamp"] = "2027-03-27T11:00:00Z"
    table.create(queue)
    reserved = [{"type": "QuotaReserved", "status": "True"}]
    status = {"admission": {"clusterQueue": "gpu"}, "conditions": reserved}
    table.create(bodies.resource(kueue, "Workload", "job", "shop", status=status))
    assert table.judge()["gpu"].action is None
    table.now = moment("2027-03-29T07:00Z")
    assert table.judge()["gpu"].action.operation == "evict-queue"
