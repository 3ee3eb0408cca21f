"""Warnings, and who hears of them, from a running gcd."""

import json
import shlex
import signal
from collections import Counter

import pytest

from gcd.core.model.keys import kept_until
from gcd.core.model.objects import parse_time
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.receivers import LIVE_TEXT, Scrape, http_receiver

LONG_AGO = "2020-01-01"


@pytest.fixture
def receiver():
    with http_receiver() as running:
        yield running


def expiry(kind, selector, **more):
    objects = [{"kind": kind, "selector": selector}]
    name = f"old-{kind.lower()}s"
    return {"name": name, "objects": objects, "expire": {"at": LONG_AGO}, "grace": "0s", **more}


def warning_events(api, namespace):
    found = api.list("events.k8s.io/v1", "Event", namespace)
    return {e["regarding"]["name"]: e for e in found if e["reason"] == "DeletionScheduled"}


def listed(receiver, path, event):
    messages = [message for message in receiver.messages(path) if message["event"] == event]
    return {each["name"]: each for message in messages for each in message["objects"]}


def test_each_team_is_warned_of_its_own(api, scene, new_namespace, unique, gcd, receiver):
    mark = unique("old")
    old = {mark: "yes"}
    ours, theirs = (new_namespace(annotations={"gcd/notify": team}) for team in ("a", "b"))
    lost = new_namespace(annotations={"gcd/notify": f"{receiver.url}/hush"})
    preview = new_namespace("preview", labels=old, annotations={"gcd/notify": "a"})
    site = api.create(bodies.config_map("example.com", ours, labels=old))
    for name, namespace in (("theirs", theirs), ("lost-1", lost), ("lost-2", lost)):
        api.create(bodies.config_map(name, namespace, labels=old))
    used = api.create(bodies.secret("used", theirs))
    api.create(bodies.pod("user", theirs, spec=bodies.pod_spec(secrets=["used"])))
    unused = {"name": "idle", "objects": [{"kind": "Secret", "namespaces": [theirs]}]}
    previews = expiry("Namespace", mark, warn="2s")
    previews["objects"][0]["contents"] = "delete"
    daemon = gcd.start(
        {
            "policies": [
                expiry("ConfigMap", mark, warn="1d"),
                previews,
                {**unused, "unused": {"after": "30d"}},
            ],
            "notify": [
                {"url": f"{receiver.url}/all"},
                {"name": "a", "url": f"{receiver.url}/a"},
                {"name": "a", "format": "slack", "url": f"{receiver.url}/slack"},
                {"name": "b", "format": "apprise", "url": f"json{receiver.url[4:]}/b"},
            ],
        },
        env={"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url},
    )
    for number in range(5):
        api.patch(used, {"metadata": {"labels": {"touched": str(number)}}})
    wait_until(lambda: listed(receiver, "/a", "collected"), what="the Namespace's end")

    # A reload can't bring in a receiver that would never work.
    daemon.config.update({"notify": [{"format": "apprise", "url": "nosuch://hush"}]})
    daemon.signal(signal.SIGHUP)
    assert "apprise refuses its URL" in daemon.wait_log("failing", source="config")["error"]

    # This one is still being gathered when gcd stops.
    api.create(bodies.config_map("last", theirs, labels=old))
    daemon.wait_log("warned", name="last")
    metrics = Scrape(daemon.get("/metrics").data)
    assert daemon.stop() == 0

    warned = listed(receiver, "/a", "warning")
    assert warned.keys() == {"example.com", preview}
    assert listed(receiver, "/a", "collected").keys() == {preview}
    assert len(listed(receiver, "/all", "warning")) == 6
    when = scene.annotations(site)["gcd/delete-after"]
    command = f"gcd keep ConfigMap/example.com -n {ours} --for 7d"
    assert (warned["example.com"]["deleteAfter"], warned["example.com"]["keep"]) == (when, command)
    event = warning_events(api, ours)["example.com"]
    assert (event["type"], event["regarding"]["uid"]) == ("Warning", site["metadata"]["uid"])
    assert event["note"] == (
        f"Policy old-configmaps will delete ConfigMap/{ours}/example.com after {when}:"
        f" it expired at {LONG_AGO}T00:00:00Z. To keep it: {command}"
    )
    assert preview in warning_events(api, "default")
    assert warning_events(api, theirs).keys() == {"theirs", "last"}

    in_slack = "\n".join(message["text"] for message in receiver.messages("/slack"))
    through_apprise = "\n".join(message["message"] for message in receiver.messages("/b"))
    [pasted] = [x.removeprefix("To keep it: ") for x in in_slack.splitlines() if f"-n {ours}" in x]
    assert gcd.run(*shlex.split(pasted)[1:]).returncode == 0
    assert "gcd/keep-until" in scene.annotations(site)
    assert f"gcd keep ConfigMap/last -n {theirs} --for 7d" in through_apprise
    assert not LIVE_TEXT.search(in_slack + through_apprise)
    assert theirs not in in_slack and ours not in through_apprise
    assert len(daemon.logs("unknown receiver")) == 1
    assert "hush" not in daemon.log() and not receiver.bodies("/hush")

    assert metrics.value("gcd_warnings_total", policy="old-configmaps") == 5
    assert metrics.value("gcd_expiring", policy="old-configmaps") == 5
    assert metrics.value("gcd_deletions_total", cause="expired") == 1
    assert metrics.value("gcd_deletions_total", cause="unused") == 0
    spans = receiver.spans(warned["example.com"]["traceId"])
    [warn] = [span for span in spans if span.name == "warn"]
    assert (warn.attributes["gcd.cause"], warn.attributes["gcd.delete_after"]) == ("expired", when)
    traced = {span.attributes.get("k8s.object.name") for span in receiver.spans()}
    assert "used" not in traced and not daemon.logs(name="used")


def test_once_tells_of_a_wave_in_a_few_messages(api, namespace, unique, gcd, receiver):
    mark = unique("old")
    api.create_many(
        make(f"n{number}", namespace, labels={mark: "yes"})
        for make in (bodies.config_map, bodies.secret)
        for number in range(60)
    )
    config = {
        "instance": {"namespace": namespace},
        "policies": [expiry("ConfigMap", mark, warn="1d"), expiry("Secret", mark)],
        "notify": [{"url": receiver.url}],
    }
    done = gcd.run("run", "--once", config)
    assert done.returncode == 0

    names = {f"n{number}" for number in range(60)}
    assert listed(receiver, "/", "warning").keys() == names
    assert listed(receiver, "/", "collected").keys() == names
    assert warning_events(api, namespace).keys() == names
    messages = receiver.messages("/")
    assert len(messages) <= 10
    assert sum(message["deleted"].get("Secret", 0) for message in messages) == 60
    lines = Counter(json.loads(line)["event"] for line in done.stderr.splitlines())
    assert lines["warned"] == lines["deleted"] == 60


def test_a_disk_is_warned_of(scene, gcd, moto, receiver):
    ec2, cluster = moto.client("ec2"), scene.unique("prod")
    region = ec2.meta.region_name
    tags = [{"Key": f"kubernetes.io/cluster/{cluster}", "Value": "owned"}]
    disk = ec2.create_volume(
        AvailabilityZone=f"{region}a",
        Size=1,
        TagSpecifications=[{"ResourceType": "volume", "Tags": tags}],
    )["VolumeId"]
    volumes = {"provider": "ebs", "region": region, "clusterName": cluster}
    policy = {"name": "disks", "warn": "1d", "volumes": {**volumes, "collect": {"stray": "0s"}}}
    home = {"namespace": scene.namespace}
    config = {"instance": home, "policies": [policy], "notify": [{"url": receiver.url}]}
    assert gcd.run("run", "--once", config).returncode == 0

    [(name, warning)] = listed(receiver, "/", "warning").items()
    assert (name, warning["cause"]) == (disk, "disk-stray")
    assert warning_events(scene.api, scene.namespace)[gcd.name]["note"].endswith(warning["keep"])
    tag = dict(part.split("=") for part in warning["keep"].split()[-1].split(","))
    assert kept_until({tag["Key"]: tag["Value"]}) > parse_time(warning["deleteAfter"])
