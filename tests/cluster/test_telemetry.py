"""Traces, metrics, Events and notifications, as a running gcd sends them."""

import base64
import re
import signal
import socket
from collections import Counter

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.receivers import Scrape, grpc_receiver, http_receiver
from tests.support.scene import FINALIZER, Scene, name_of

PASSWORD = "correct-horse-battery-staple"
ENCODED = base64.b64encode(PASSWORD.encode()).decode()
SDK = re.compile(r"\| +(opentelemetry|prometheus_client|grpc|google\.protobuf)\b")


@pytest.fixture
def scene(api, namespace, unique):
    return Scene(api, namespace, unique)


@pytest.fixture
def receiver():
    with http_receiver() as running:
        yield running


def scrape(daemon):
    return Scrape(daemon.get("/metrics").data)


def events(scene, reason=None):
    found = scene.api.list("events.k8s.io/v1", "Event", scene.namespace)
    return [e for e in found if e["reportingController"] == "gcd" and reason in (None, e["reason"])]


def at_home(scene, config, **more):
    """With gcd's own objects in the test's namespace, so that its Events are there too."""
    return {**config, "instance": {"namespace": scene.namespace, "clusterName": "prod"}, **more}


@pytest.mark.parametrize(
    ("protocol", "listen"), [("http/protobuf", http_receiver), ("grpc", grpc_receiver)]
)
def test_a_cascade_is_one_connected_trace(api, scene, gcd, proxy, protocol, listen):
    tenant = scene.tenant()
    slow = scene.config_map("slow", tenant, finalizers=[FINALIZER])
    secret = scene.linked(bodies.secret("key", scene.namespace, data={"p": ENCODED}), tenant)
    proxy.on("DELETE", "/secrets/key", times=1).fail(503)
    with listen() as collector:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_RESOURCE_ATTRIBUTES": "team=platform",
        }
        config = at_home(scene, scene.config("ConfigMap", "Secret"))
        daemon = gcd.start(config, kubeconfig=proxy.kubeconfig, env=env)
        api.delete(tenant)
        daemon.wait_log("wait", name="slow")
        scene.finalize(slow)
        trace_id = daemon.wait_log("deleted", name="key")["trace_id"]
        wait_until(lambda: scrape(daemon).value("gcd_cascades") == 0, what="the cascade's end")
        assert daemon.stop() == 0

    spans = collector.spans(trace_id)
    by_id = {span.id: span for span in spans}
    [root] = [span for span in spans if span.parent not in by_id]
    assert (root.name, root.parent) == ("cascade", "")
    assert root.attributes["k8s.object.name"] == name_of(tenant)
    assert [name for name, _ in root.events] == ["owner gone"]
    wanted = {"service.name": "gcd", "k8s.cluster.name": "prod", "team": "platform"}
    assert wanted.items() <= root.resource.items()
    assert {span.name for span in spans} >= {"pass", "confirm", "stage", "journal", "wait"}
    assert Counter(span.name for span in spans)["pass"] > 1
    assert any(span.attributes.get("gcd.waiting.earlier-stage") == 1 for span in spans)

    deletes = {s.attributes["k8s.object.name"]: s for s in spans if s.name == "delete"}
    assert deletes.keys() == {"slow", "key"}
    wanted = {
        "k8s.namespace.name": scene.namespace,
        "k8s.object.uid": secret["metadata"]["uid"],
        "gcd.reason": "owner-gone",
        "gcd.result": "done",
    }
    assert wanted.items() <= deletes["key"].attributes.items()
    assert by_id[deletes["key"].parent].attributes["gcd.stage"] == 5
    assert [name for name, _ in deletes["key"].events] == ["retry"]

    assert daemon.logs("wait", name="slow")[0]["trace_id"] == trace_id
    assert sum(p.as_int for p in collector.metrics()["gcd.deletions"].sum.data_points) == 2


def test_a_secrets_data_reaches_no_log_trace_event_or_message(api, scene, gcd, proxy, receiver):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": f'{{"data": "{ENCODED}"}}'}
    body = bodies.secret("key", scene.namespace, data={"p": ENCODED}, annotations=applied)
    secret = scene.linked(body, "nobody")
    echo = {"kind": "Status", "code": 403, "message": f"denied: {PASSWORD} {ENCODED}"}
    proxy.on("DELETE", "/secrets/key", times=1).fail(403, body=echo)
    notify = [{"url": f"{receiver.url}/hook"}, {"url": f"{receiver.url}/slack", "format": "slack"}]
    daemon = gcd.start(
        at_home(scene, scene.config("Secret"), notify=notify),
        "--log-level=debug",
        kubeconfig=proxy.kubeconfig,
        env={"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url},
    )
    api.wait_gone(secret)
    wait_until(lambda: receiver.bodies("/slack"), what="the message")
    metrics = scrape(daemon)
    assert daemon.stop() == 0

    [failed] = events(scene, "WriteFailed")
    assert failed["regarding"]["uid"] == secret["metadata"]["uid"]
    assert [span.failed for span in receiver.spans() if span.name == "delete"] == [True, False]
    assert metrics.value("gcd_failed_writes_total", policy="tenants") == 1
    said = f"{daemon.log()} {events(scene)} {receiver.requests} {metrics.text}"
    assert PASSWORD not in said
    assert ENCODED not in said


def test_once_sends_one_event_and_one_message_for_a_cascade(api, scene, gcd, receiver, tmp_path):
    """The owner's namespace is gone, so the Event falls back to gcd's own."""
    scene.config_maps(12, "nobody")
    owner = {"kind": "Secret", "name": {"label": scene.key}, "namespace": scene.unique("gone")}
    url_file = tmp_path / "url"
    url_file.write_text(f"{receiver.url}/T000/hush\n")
    config = at_home(scene, scene.config(owner=owner), notify=[{"urlFile": str(url_file)}])
    config["instance"]["leaderElection"] = True
    receiver.statuses.append(503)

    done = gcd.run("run", "--once", config, env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert done.returncode == 0
    refused, message = receiver.messages("/T000/hush")
    assert refused == message
    assert (message["event"], message["cluster"]) == ("cascade", "prod")
    assert (message["deleted"], message["finished"]) == ({"ConfigMap": 12}, True)
    [event] = events(scene)
    assert (event["reason"], event["regarding"]["name"]) == ("Collected", gcd.name)
    assert "deleted 12 objects (12 ConfigMap)" in event["note"]
    assert "hush" not in done.stderr

    # With no exporter there is still one trace id, and none of the SDK is loaded.
    trace_id = message["traceId"]
    assert re.fullmatch("[0-9a-f]{32}", trace_id)
    assert event["metadata"]["annotations"]["gcd/trace-id"] == trace_id
    assert done.stderr.count(f'"trace_id":"{trace_id}"') == 12
    assert {item["traceId"] for item in gcd.json("history")["items"]} == {trace_id}
    assert re.search(r"\| +aiohttp\b", done.stderr)
    assert not SDK.search(done.stderr)


def test_a_trip_and_a_hold_are_announced_but_not_in_a_pause(api, scene, gcd, receiver):
    notify = [{"url": f"{receiver.url}/slack", "format": "slack"}]
    policy = scene.config(breaker={"maxDeletes": 2})
    policy["policies"][0]["owner"]["uid"] = {"annotation": "owner-uid"}
    tenant = scene.tenant()
    for name in "abc":
        scene.config_map(name, tenant, annotations={"owner-uid": tenant["metadata"]["uid"]})
    daemon = gcd.start(at_home(scene, policy, notify=notify), env={"OTEL_SDK_DISABLED": "true"})
    assert scrape(daemon).value("gcd_breaker_tripped", policy="tenants") == 0
    other = scene.tenant()
    scene.config_map("restored", other, annotations={"owner-uid": "another"})
    [held] = wait_until(lambda: events(scene, "Held"), what="the hold's Event")
    assert (held["type"], held["regarding"]["name"]) == ("Warning", "restored")

    api.delete(tenant)
    [message] = wait_until(lambda: receiver.messages("/slack"), what="the message")
    assert "in prod: The breaker of policy tenants tripped" in message["text"]
    wait_until(lambda: events(scene, "BreakerTripped"), what="the trip's Event")
    wait_until(
        lambda: scrape(daemon).value("gcd_verdicts", reason="breaker-tripped") == 3, what="holds"
    )
    metrics = scrape(daemon)
    assert metrics.value("gcd_breaker_tripped", policy="tenants") == 1
    assert metrics.value("gcd_watch_healthy", kind="ConfigMap") == 1
    assert metrics.value("gcd_tasks") > 5
    assert metrics.value("gcd_deletions_total", policy="tenants", kind="ConfigMap") == 0
    assert (metrics.value("gcd_leader"), metrics.value("gcd_paused")) == (1, 0)

    assert gcd.run("pause").returncode == 0
    wait_until(lambda: scrape(daemon).value("gcd_paused") == 1, what="the pause")
    scene.config_map("later", scene.tenant(), annotations={"owner-uid": "another"})
    daemon.wait_log("hold", name="later")
    assert daemon.stop() == 0
    assert sorted(event["reason"] for event in events(scene)) == ["BreakerTripped", "Held"]
    assert len(receiver.requests) == 1


def test_report_mode_announces_nothing(scene, gcd, receiver):
    policy = scene.config(mode="report")
    policy["policies"][0]["owner"]["uid"] = {"annotation": "owner-uid"}
    scene.config_map("restored", scene.tenant(), annotations={"owner-uid": "another"})
    enforcing = scene.policy("ServiceAccount", name="other")
    config = {"policies": [*policy["policies"], enforcing]}
    done = gcd.run("run", "--once", at_home(scene, config, notify=[{"url": receiver.url}]))
    assert done.returncode == 0
    assert '"reason":"owner-replaced"' in done.stderr
    assert events(scene) == receiver.requests == []


def test_a_burst_makes_few_requests_and_a_403_is_said_once(scene, gcd, proxy, receiver):
    scene.api.create_many(
        bodies.config_map(f"c{n}", scene.namespace, labels=scene.link(f"nobody-{n}"))
        for n in range(150)
    )
    proxy.on("POST", "/events$").fail(403)
    config = at_home(scene, scene.config(), notify=[{"url": f"{receiver.url}/hook"}])
    config |= {"limits": {"workers": 4}}  # on a busy machine, the proxy can't serve more in time
    done = gcd.run("run", "--once", config, kubeconfig=proxy.kubeconfig)
    assert done.returncode == 0
    assert not scene.remaining()
    assert 2 <= len(proxy.seen("POST", "/events$")) < 75
    assert done.stderr.count("can't emit Events") == 1
    messages = receiver.messages("/hook")
    assert len(messages) < 40
    assert messages[-1]["event"] == "digest"
    assert sum(message["deleted"]["ConfigMap"] for message in messages) == 150


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_collector_that_never_answers_holds_nothing_up(scene, gcd, protocol):
    scene.config_maps(60, "nobody")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_EXPORTER_OTLP_TIMEOUT": "3600",  # far longer than `run` waits
            "OTEL_BSP_MAX_QUEUE_SIZE": "8",
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "4",
        }
        once = gcd.start("--once", scene.config(), env=env, ready=False)
        scene.wait_empty()
        assert once.wait(timeout=25) == 0
    assert once.log().count("can't export telemetry") == 1
    assert all(line.startswith("{") for line in once.log().splitlines())


def test_a_leaked_disk_is_priced_and_its_aws_calls_are_traced(scene, gcd, moto, receiver):
    ec2, cluster = moto.client("ec2"), scene.unique("prod")
    tags = [{"Key": f"kubernetes.io/cluster/{cluster}", "Value": "owned"}]
    disk = ec2.create_volume(
        AvailabilityZone=f"{ec2.meta.region_name}a",
        Size=100,
        VolumeType="gp3",
        TagSpecifications=[{"ResourceType": "volume", "Tags": tags}],
    )["VolumeId"]
    volumes = {"provider": "ebs", "region": ec2.meta.region_name, "clusterName": cluster}
    policy = {"name": "disks", "volumes": volumes}
    config = gcd.config(at_home(scene, {"policies": [policy]}, notify=[{"url": receiver.url}]))
    daemon = gcd.start(config, env={"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url})
    wait_until(lambda: scrape(daemon).value("gcd_leaked_gibibytes") == 100, what="the leak")
    assert scrape(daemon).value("gcd_leaked_monthly_cost", **{"class": "stray"}) > 0

    config.update({"policies": [{**policy, "volumes": {**volumes, "collect": {"stray": "0s"}}}]})
    daemon.signal(signal.SIGHUP)
    trace_id = daemon.wait_log("deleted disk", name=disk)["trace_id"]
    wait_until(lambda: scrape(daemon).value("gcd_leaked_disks") == 0, what="the leak's end")
    assert daemon.stop() == 0

    spans = {span.id: span for span in receiver.spans(trace_id)}
    assert [span.name for span in spans.values() if span.parent not in spans] == ["cascade"]
    callers = {spans[s.parent].name for s in spans.values() if s.name.startswith("cloud ")}
    assert callers >= {"snapshot-disk", "delete-disk"}
    [message] = receiver.messages("/")
    assert (message["deleted"], message["traceId"]) == ({"Disk": 1}, trace_id)
