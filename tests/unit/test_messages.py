"""What warnings and batches say, to whom, and that text from the cluster stays text."""

import asyncio
import html
import json
import re
import subprocess
from collections import Counter

import pytest
from structlog.testing import capture_logs

from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Action, Finding, Operation, Verdict
from gcd.sandbox import bodies
from gcd.telemetry import messages, outbox
from gcd.telemetry.events import LONGEST_NOTE
from gcd.telemetry.inert import inert_command, inert_text, plain_command
from gcd.telemetry.logs import MOST_LINES, LogObserver
from gcd.telemetry.messages import Sender, texts, webhook_bodies
from gcd.telemetry.metrics import Sources, snapshot
from tests.support.core import START
from tests.support.desk import WARN, Desk
from tests.support.receivers import LIVE_TEXT, http_receiver

SENDER = Sender("prod", "gcd")
DELETE = Action(Operation.DELETE)
RELEASED_KEYS = {"version", "event", "time", "cluster", "instance", "policies", "owner"} | {
    *("cascades", "deleted", "finished", "traceId", "message")
}
HOSTILE = [
    *("<!channel>", "<@U123>", "<https://a.example|b>", "@everyone", "@here", "<@&1>", "#general"),
    *("~town-square", "https://example.com/x", "example.com", "www.example.com", "10.0.0.1"),
    *("example\u3002com", r"example\.com", "example&period;com", "me@example.com", "tel:112"),
    *("[a](b)", "[a]@", "![a](//b)", "<a href=x>y</a>", "s3://b", "`a`", "a\n@b", "$(id) 'a' \"b"),
]


@pytest.mark.parametrize("text", HOSTILE)
def test_text_neither_mentions_nor_links_and_a_command_keeps_its_meaning(text):
    assert not LIVE_TEXT.search(html.unescape(inert_text(text)))
    command = ("printf", "%s", f"Role/{text}")
    assert not LIVE_TEXT.search(inert_command(command))
    for line in (inert_command(command), plain_command(command)):
        assert line.isprintable()
        assert subprocess.check_output(["bash", "-c", line]).decode() == f"Role/{text}"


def test_ordinary_text_is_left_alone():
    text = "Policy old_jobs: deleted Job/ci/a-1, as it expired at 2027-01-15T08:00:00Z. Done."
    assert inert_text(text) == text


async def test_no_part_of_any_message_is_live():
    desk = Desk()
    for name in HOSTILE:
        desk.write(Ref("ClusterRole.x", "", name), WARN, cause=Finding(Reason.EXPIRED, name))
    batch = await desk.batch()
    desk.cascades.breaker_tripped("my.policy", " ".join(HOSTILE))
    for notice in (batch, desk.notices[-1]):
        said = [body["message"] for body in webhook_bodies(notice, SENDER)]
        for limit in (500, 20_000):  # as names, and spelled out
            said += texts(notice, Sender("@all.example", "gcd"), limit)
        assert not LIVE_TEXT.search(" ".join(said))
    assert said[-1].endswith("To release it: gcd approve my'.'policy")


@pytest.mark.parametrize(
    ("result", "count"), [("done", 1), ("unknown", 1), ("failed", 0), ("conflict", 0)]
)
def test_a_warning_is_announced_if_it_may_be_on_the_object(result, count):
    desk = Desk()
    desk.write(Ref("Job.batch", "ci", "nightly"), WARN, result)
    warnings = [notice for notice in desk.notices if notice.topic == "warning"]
    assert len(warnings) == desk.cascades.warnings["p"] == count
    for notice in warnings:
        assert texts(notice, SENDER, 2000) == [
            "gcd in prod: Policy p will delete Job/ci/nightly after 2027-01-15T08:00:00Z:"
            " it expires at 2027-01-15T08:00:00Z\nTo keep it: gcd keep Job/nightly -n ci --for 7d"
        ]


async def test_a_disks_warning_goes_to_its_volume_and_its_claims_team():
    desk, tag = Desk(), Action(Operation.TAG, delete_after=START)
    volume = desk.table.put(bodies.resource("v1", "PersistentVolume", "pv"))
    details = {"persistentVolume": "pv", "lastClaim": "of-a/data"}
    desk.write(Ref("Disk", "", "vol-1"), tag, policy="disks", details=details)
    desk.write(Ref("Disk", "", "vol-2"), tag, policy="disks", details={})
    desk.write(Ref("Disk", "", "vol-3"), Action(Operation.TAG), policy="disks", details={})
    bound, stray = await desk.events()
    assert bound["regarding"]["uid"] == volume["metadata"]["uid"]
    assert bound["note"].endswith("of-a/data. To keep it: gcd keep PersistentVolume/pv --for 7d")
    assert stray["note"].endswith(
        "aws ec2 create-tags --region r1 --resources vol-2"
        " --tags Key=gcd/keep-until,Value=2027-01-22"
    )
    assert [notice.items[0].ref.name for notice in desk.told("a")] == ["vol-1"]


async def test_warnings_have_events_of_their_own_up_to_a_bound_and_keep_their_command():
    desk = Desk()
    desk.many(1000, DELETE)
    long = Ref("ConfigMap", "n" * 63, "a" * 253)
    desk.write(long, WARN, cause=Finding(Reason.EXPIRED, "é" * 900))
    desk.many(999, WARN, "of-a")
    events = await desk.events()
    counts = Counter(event["reason"] for event in events)
    assert counts == {"DeletionScheduled": 200, "Collected": 10, "Summarized": 2}
    [note] = [event["note"] for event in events if event["regarding"]["name"] == long.name]
    assert note.endswith(f"{long.name} -n {long.namespace} --for 7d")
    assert len(note.encode()) <= LONGEST_NOTE
    summaries = " ".join(event["note"] for event in events if event["reason"] == "Summarized")
    assert "800 more warning" in summaries and "deleted 990 objects" in summaries


@pytest.mark.parametrize("limit", [160, 2000, 4000])
@pytest.mark.parametrize("count", [2, 100, 1000, 4000])
async def test_each_warning_is_named_or_counted_within_the_limit(count, limit):
    desk = Desk()
    desk.many(count, WARN)
    parts = texts(await desk.batch(), SENDER, limit)
    assert len(parts) <= messages.MOST_PARTS
    assert max(len(part.encode()) for part in parts) <= limit
    said = "\n".join(parts)
    named = set(re.findall(r"ConfigMap/ns/map-\d+", said))
    rest = re.search(r"([\d,]+) more. To list them: gcd plan$", said)
    assert len(named) + (int(rest[1].replace(",", "")) if rest else 0) == count
    if limit >= 2000:
        assert len(named) >= min(count, 400)
        assert "gcd keep ConfigMap/map-0 -n ns --for 7d" in said


@pytest.mark.parametrize("count", [1, 1000, 4000])
async def test_a_webhooks_parts_keep_the_released_keys_and_add_up(count):
    desk = Desk()
    desk.many(count, DELETE)
    parts = webhook_bodies(await desk.batch(), SENDER)
    assert len(parts) <= messages.MOST_PARTS
    assert all(part.keys() > RELEASED_KEYS and len(json.dumps(part)) < 250_000 for part in parts)
    assert sum(part["deleted"]["ConfigMap"] for part in parts) == count
    names = {each["name"] for part in parts for each in part["objects"]}
    assert len(names) == count - parts[-1]["omitted"] == min(count, outbox.MOST_ITEMS)


async def test_a_batch_goes_by_itself_and_what_comes_meanwhile_joins_the_next(monkeypatch):
    monkeypatch.setattr(outbox, "QUIET", 0.01)
    desk, sent = Desk(), asyncio.Queue()

    async def send(notice):
        sent.put_nowait(len(notice.items))
        return "sent"

    paces = {"warning": outbox.Pace(1, 3600)}
    box = outbox.Outbox(send, outbox.Pace(9, 1), capacity=0, results=Counter(), batched=paces)
    running = asyncio.create_task(box.run())
    desk.many(5, WARN)
    for notice in desk.notices[:2]:
        box.put(notice)
    assert await sent.get() == 2
    for notice in desk.notices[2:] * 2:
        box.put(notice)
        await asyncio.sleep(2 * outbox.QUIET)
    assert sent.empty() and box.holds("warning")
    box.close()
    await running
    assert (sent.get_nowait(), box.holds("warning")) == (3, False)


async def test_a_team_hears_of_its_own_objects_alone_even_in_a_digest():
    with http_receiver() as receiver:
        desk = Desk(receiver.url)
        for number in range(40):
            owner = Ref("Secret", "of-b", f"owner-{number}")
            with desk.cascades.cascade(owner):
                desk.write(Ref("Pod", "of-a", "x"), DELETE, owner=owner)
                desk.write(Ref("Service", "of-b", "y"), DELETE, owner=owner, policy="for-b")
                desk.write(Ref("Job.batch", "nobodys", "z"), DELETE, owner=owner)
            desk.cascades.cascade_ended(owner)
        desk.write(Ref("Pod", "of-a", "warned"), WARN, owner=owner)
        desk.write(Ref("Service", "of-b", "warned"), WARN, owner=owner)
        desk.cascades.breaker_tripped("p", "of-b")
        await desk.deliver()

    def totals(path):
        return sum((Counter(message["deleted"]) for message in receiver.messages(path)), Counter())

    assert totals("/all") == {"Pod": 40, "Service": 40, "Job.batch": 40}
    assert (totals("/a"), totals("/b")) == ({"Pod": 40}, {"Service": 40})
    assert {m["event"] for m in receiver.messages("/a")} == {"warning", "cascade", "digest"}
    assert not re.search("of-b|for-b|owner-\\d|Service|nobodys", str(receiver.messages("/a")))
    assert "of-a" not in str(receiver.messages("/b"))
    assert "its owner Secret/of-b/owner-39 is gone" in receiver.messages("/b")[0]["message"]


def test_a_namespace_is_still_its_teams_once_it_is_gone():
    desk, ref = Desk(), Ref("Namespace", "", "preview")
    preview = desk.namespace("preview", "a")
    desk.write(ref, DELETE, meanwhile=lambda: desk.table.delete(preview))
    desk.write(Ref("ClusterRole.x", "", "left"), DELETE, owner=ref)
    assert [notice.deleted for notice in desk.told("a")] == [{"Namespace": 1}, {"ClusterRole.x": 1}]

    desk.table.put(bodies.namespace("preview"))  # somebody else's, of the same name
    desk.write(Ref("Pod", "preview", "x"), DELETE)
    assert (len(desk.told("a")), len(desk.told(""))) == (2, 3)


def test_an_annotation_that_names_no_receiver_is_logged_once_and_a_url_never():
    desk = Desk()
    desk.namespace("typo", "team-c")
    desk.namespace("url", "http://127.0.0.1:1/hush")
    with capture_logs() as logs:
        desk.many(3, WARN, "typo")
        desk.many(3, WARN, "url")
    assert [(log["namespace"], log["receiver"]) for log in logs] == [
        ("typo", "team-c"),
        ("url", "(not a name)"),
    ]
    assert len(desk.told("")) == len(desk.notices) == 6


def test_many_objects_with_no_owner_share_a_log_line():
    with capture_logs() as lines:
        logs = LogObserver()
        for number in range(1000):
            ref = Ref("Pod", "ns", str(number))
            logs.judged([Verdict(ref, "", "v1", "p", None, "wait", Reason.GRACE, "")])
        logs.log_the_rest()
        logs.log_the_rest()
    assert len(lines) == MOST_LINES + 1
    assert len(lines) + lines[-1]["more"] == 1000


async def test_a_reclaimed_volume_is_counted_and_told_to_its_claims_team():
    desk = Desk(policy={"name": "p", "objects": [{"kind": "Namespace"}], "expire": {"after": "1d"}})
    claim = {"claimRef": {"namespace": "of-b", "name": "data"}}
    desk.table.put(bodies.resource("v1", "PersistentVolume", "pv", spec=claim))

    def counted():
        sources = Sources(desk.world, desk.cascades, (), {}, 0, 0, True, True)
        return snapshot(sources)["gcd.reclaimed_volumes"]

    assert counted() == {("p",): 0}
    desk.write(Ref("PersistentVolume", "", "pv"), Action(Operation.RECLAIM))
    assert counted() == {("p",): 1}
    [notice] = desk.told("b")
    assert "handed PersistentVolume/pv back to its driver" in texts(notice, SENDER, 500)[0]
    assert [event["reason"] for event in await desk.events()] == ["Reclaimed"]
