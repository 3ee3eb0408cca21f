"""The observers on their own: bounds, escaping and the OTEL_* variables."""

import asyncio

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from gcd.core.coverage import gaps
from gcd.core.facts import World
from gcd.core.index.owners import KindState
from gcd.core.model.catalog import Catalog
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Alone, Ref
from gcd.core.model.verdict import Action, Operation, Verdict
from gcd.core.rules import Rules
from gcd.daemon.observing import Observing
from gcd.engine.sources.cloud import problem_source
from gcd.policy.errors import ConfigError
from gcd.policy.schema import Config
from gcd.ports.observer import Observers
from gcd.ports.writes import Write
from gcd.sandbox.processes import reserved_port
from gcd.telemetry import otlp, traces
from gcd.telemetry.cascades import LONGEST_SILENCE, Cascades
from gcd.telemetry.events import LONGEST_NOTE, Events
from gcd.telemetry.messages import Sender, slack_bodies
from gcd.telemetry.meters import Meters
from gcd.telemetry.metrics import Sources, snapshot
from gcd.telemetry.notices import Notice
from gcd.telemetry.notify import Notifier
from gcd.telemetry.outbox import Outbox, Pace, no_results
from tests.support.core import CATALOG
from tests.support.receivers import Scrape, http_receiver

OWNER = Ref("Tenant.example.com", "", "acme")
ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318"}
DISKS = {"name": "disks", "volumes": {"provider": "ebs", "region": "r", "clusterName": "prod"}}


def config(**settings):
    home = {"instance": {"namespace": "home"}}
    return Config.model_validate({"version": 1, "mode": "enforce", **home, **settings})


def verdict(name="a", outcome="collect", reason="owner-gone", kind="Pod", policy="p", **more):
    return Verdict(
        Ref(kind, "ns", name), "uid", "v1", policy, OWNER, outcome, Reason(reason), "", **more
    )


def write(observer, subject, operation=Operation.DELETE, result="done"):
    sent = Write(subject, Action(operation))
    with observer.writing(sent):
        sent.result = result


async def drain(events):
    events.close()
    await events.run()


def following(*arguments):
    cascades = Cascades(*arguments)
    cascades.follow(World(Rules(config(), CATALOG)))
    return cascades


@pytest.mark.parametrize(
    ("env", "for_traces", "for_metrics"),
    [
        ({}, None, None),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, None, None),
        (ENDPOINT, "http/protobuf", "http/protobuf"),
        ({**ENDPOINT, "OTEL_SDK_DISABLED": "TRUE"}, None, None),
        ({**ENDPOINT, "OTEL_TRACES_EXPORTER": "none"}, None, "http/protobuf"),
        ({**ENDPOINT, "OTEL_METRICS_EXPORTER": "prometheus"}, "http/protobuf", None),
        ({**ENDPOINT, "OTEL_EXPORTER_OTLP_METRICS_PROTOCOL": "grpc"}, "http/protobuf", "grpc"),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1/t"}, "http/protobuf", None),
    ],
)
def test_the_variables_choose_what_is_sent(env, for_traces, for_metrics):
    assert otlp.protocol_for("traces", env) == for_traces
    assert otlp.protocol_for("metrics", env) == for_metrics


def test_a_bad_url_file_stops_the_start_only_if_gcd_enforces(tmp_path):
    missing = config(notify=[{"urlFile": str(tmp_path / "url")}])
    Observing(missing.as_report(), "prod")
    with pytest.raises(ConfigError, match=r"notify\[0\]: can't read its urlFile"):
        Observing(missing, "prod")


class Traced:
    def __init__(self, waiting=()):
        self.exporter, self.cascades = InMemorySpanExporter(), following(lambda notice: None)
        self.traces = traces.Traces(
            self.exporter,
            Resource({}),
            self.cascades,
            lambda _: waiting,
            lambda owner: isinstance(owner, Alone),
        )
        self.observer = Observers(self.cascades, self.traces)

    def spans(self):
        self.traces.provider.force_flush()
        return self.exporter.get_finished_spans()


def test_a_blocked_cascade_is_exported_before_it_ends_and_stays_one_trace():
    traced = Traced([verdict(outcome="wait", reason="in-use", blockers=(Ref("Job", "ns", "j"),))])
    with traced.observer.cascade(OWNER):
        trace_id = traced.observer.trace_id()
    traced.traces.end_old_roots(0)
    _, root = traced.spans()
    assert (root.name, root.attributes["gcd.finished"]) == ("cascade", False)

    with traced.observer.cascade(OWNER):
        write(traced.observer, verdict())
    traced.observer.cascade_ended(OWNER)
    _, _, wait, delete, second, _, end = spans = traced.spans()
    assert {f"{span.context.trace_id:032x}" for span in spans} == {trace_id}
    assert {span.parent.span_id for span in (wait, second, end)} == {root.context.span_id}
    assert (wait.attributes["gcd.blocker"], end.name) == ("Job/ns/j", "cascade ended")
    assert delete.attributes["k8s.pod.name"] == "a"

    with traced.observer.cascade(OWNER):
        assert traced.observer.trace_id() != trace_id


def test_a_pass_that_finds_nothing_to_do_leaves_no_span_and_one_that_writes_has_them_all():
    traced, lone = Traced(), Alone(Ref("Pod", "ns", "a"))
    for news in ([], [verdict(outcome="wait", reason="not-due")], [verdict(outcome="keep")]):
        with traced.observer.cascade(lone):
            with traced.observer.step("confirm", {}):
                pass
            traced.observer.judged(news)
        traced.observer.cascade_ended(lone)
    assert traced.spans() == ()

    with traced.observer.cascade(lone):
        with traced.observer.step("confirm", {"gcd.reads": 2}):
            pass
        write(traced.observer, verdict(reason="expired"))
    traced.observer.cascade_ended(lone)
    confirm, delete, one_pass, root = spans = traced.spans()
    assert [span.name for span in spans] == ["confirm", "delete", "pass", "cascade"]
    assert confirm.parent.span_id == delete.parent.span_id == one_pass.context.span_id
    assert root.start_time <= one_pass.start_time <= confirm.start_time <= delete.start_time
    assert (confirm.attributes["gcd.reads"], root.attributes["gcd.passes"]) == (2, 1)
    assert "gcd.owner" not in root.attributes


def test_only_so_many_roots_stay_open(monkeypatch):
    monkeypatch.setattr(traces, "MOST_OPEN_ROOTS", 5)
    traced = Traced()
    for number in range(20):
        with traced.observer.cascade(Ref("Tenant", "", str(number))):
            pass
    roots = [span for span in traced.spans() if span.name == "cascade"]
    assert [span.attributes["k8s.object.name"] for span in roots] == list(map(str, range(15)))


async def test_cascades_that_interleave_keep_their_own_traces():
    traced = Traced()

    async def work(name):
        with traced.observer.cascade(Ref("Tenant", "", name)):
            await asyncio.sleep(0)
            write(traced.observer, verdict(name))
            return name, int(traced.observer.trace_id(), 16)

    ids = dict(await asyncio.gather(work("a"), work("b")))
    deletes = [span for span in traced.spans() if span.name == "delete"]
    assert {s.attributes["k8s.object.name"]: s.context.trace_id for s in deletes} == ids
    assert ids["a"] != ids["b"]


def test_a_blocked_cascade_announces_its_deletions_and_each_failure_once():
    notices, now = [], [1000.0]
    cascades = following(notices.append, lambda: now[0])
    for name in "abc":
        with cascades.cascade(OWNER):
            write(cascades, verdict(name, orphaned_since=970.0))
            write(cascades, verdict("stuck"), result="failed")
    cascades.announce_unfinished()
    assert [notice.topic for notice in notices] == ["write-failed"]
    now[0] += LONGEST_SILENCE
    cascades.announce_unfinished()
    cascades.cascade_ended(OWNER)
    _, summary = notices
    assert (summary.deleted, summary.finished) == ({"Pod": 3}, False)
    assert list(cascades.durations) == [("p", 30.0)]
    assert not cascades.open


async def test_an_outbox_paces_folds_and_puts_a_trip_first():
    sent = []

    async def send(notice):
        sent.append(notice)
        return "sent"

    outbox = Outbox(send, Pace(3, 3600), capacity=10, results=no_results())
    for _ in range(1000):
        outbox.put(Notice("cascade", "", deleted={"Pod": 2}))
    outbox.put(Notice("breaker-tripped", ""))
    running = asyncio.create_task(outbox.run())
    for _ in range(50):
        await asyncio.sleep(0)
    assert [notice.topic for notice in sent] == ["breaker-tripped", "cascade", "cascade"]
    outbox.close()
    await running
    assert len(sent) == 7
    assert sent[-1].text.endswith("995 more cascades deleted 1,990 objects (1,990 Pod)")


async def test_an_event_is_cut_to_size_and_needs_leave_when_it_is_sent():
    created, leading = [], [True]

    class Cluster:
        async def create(self, kind, body):
            created.append(body)
            leading[0] = False

    events = Events(Cluster(), World(Rules(config(), Catalog())), lambda: leading[0])
    events.announce(Notice("held", "\x1b" + "é" * 900))
    events.announce(Notice("held", "after the Lease was lost"))
    await drain(events)
    [event] = created
    assert event["note"].startswith("\\x1bé")
    assert len(event["note"].encode()) == LONGEST_NOTE

    turned_off = Events(Cluster(), World(Rules(config(events=False), Catalog())), lambda: True)
    turned_off.announce(Notice("held", ""))
    await drain(turned_off)
    assert len(created) == 1


def test_text_from_the_cluster_stays_text_in_slack():
    [message] = slack_bodies(Notice("cascade", "<!channel> <a|b> &\n*x*"), Sender("<prod>", "gcd"))
    assert (
        message["text"]
        == "gcd in &lt;prod&gt;: &lt;!channel&gt; &lt;a\xa6b&gt; &amp;\\n\u2217x\u2217"
    )
    assert message["mrkdwn"] is False


async def test_a_failing_receiver_is_named_by_its_place_and_stops_no_other():
    problems = {}
    with http_receiver() as good, http_receiver() as bad, reserved_port() as closed:
        bad.statuses.append(404)
        urls = [bad.url, "http://[", f"http://127.0.0.1:{closed}", good.url]
        settings = config(notify=[{"url": f"{url}/hush"} for url in urls])
        notifier = Notifier(lambda: settings, lambda: "prod", problems.__setitem__)
        notifier.announce(Notice("cascade", "gone"))
        notifier.announce(Notice("held", "only an Event"))
        await notifier.flush()
    assert len(good.requests) == len(bad.requests) == 1
    first, second, third = problems["notify"].split("; ")
    assert first == "notify[0]: it answered 404"
    assert second.startswith("notify[1]: its URL is malformed")
    assert third.startswith("notify[2]: it can't be reached")
    assert "hush" not in problems["notify"]


def test_metrics_follow_the_state_and_keep_their_labels_bounded():
    world = World(Rules(config(policies=[DISKS]), Catalog()))
    cascades = Cascades(lambda notice: None)
    meters = Meters(Resource({}), cascades.durations)

    def scrape(*problems):
        sources = Sources(
            world, cascades, problems, {}, queue_depth=7, tasks=1, leader=True, ready=True
        )
        return Scrape(meters.scrape(snapshot(sources)))

    details = {"class": "stray", "gib": 100, "monthlyCost": 8.5}
    disks = [verdict(name, "keep", kind="Disk", policy="disks", details=details) for name in "ab"]
    world.board.record(OWNER, disks)
    world.index.set_kind("Pod", KindState("failing"))
    before = scrape("Pod", "policy one", "policy two", problem_source("disks"), "new")
    assert before.value("gcd_leaked_gibibytes", **{"class": "stray"}) == 200
    assert (before.value("gcd_leaked_monthly_cost"), before.value("gcd_leaked_disks")) == (17, 2)
    assert before.value("gcd_watch_healthy", kind="Pod") == 0
    problems = {s.labels["source"]: s.value for s in before.samples if s.name == "gcd_problems"}
    assert {k: n for k, n in problems.items() if n} == {"policy": 2, "cloud": 1, "other": 1}

    world.board.record(OWNER, [])
    world.index.set_kind("Pod", None)
    after = scrape()
    assert after.value("gcd_leaked_gibibytes") == after.value("gcd_problems") == 0
    assert after.value("gcd_watch_healthy") is None
    assert after.value("gcd_queue_depth") == 7


def test_a_kind_that_is_only_not_checked_is_no_failing_watch():
    policy = {"name": "p", "dependents": [{"kind": "ConfigMap"}], "owner": "gcd-labels"}
    world = World(Rules(config(policies=[policy]), CATALOG))
    for kind in ("Pod", "Widget.example.com"):
        assert kind in world.rules.watched
        world.index.set_kind(kind, KindState("failing", forbidden=True))
    found = snapshot(Sources(world, Cascades(print), gaps(world), {}, 0, 0, True, True))
    assert found["gcd.watch.healthy"] == {("Pod",): 0}
    assert [key for key, count in found["gcd.problems"].items() if count] == [
        ("rights",),
        ("not checked",),
    ]


@pytest.mark.parametrize(("mode", "count"), [("enforce", 1), ("report", 0)])
def test_an_unreadable_state_is_a_problem_only_while_a_policy_enforces(mode, count):
    world = World(Rules(config(mode=mode, policies=[DISKS]), Catalog()))
    sources = Sources(world, Cascades(print), ["state", "config"], {}, 0, 0, True, True)
    problems = snapshot(sources)["gcd.problems"]
    assert (problems["state",], problems["config",]) == (count, 1)
