"""A loopback shim in front of moto, which adds what moto lacks, and a scene to test disks in."""

import threading
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

import pytest
import urllib3

from gcd.sandbox import bodies
from gcd.sandbox.api import ApiError
from gcd.sandbox.aws import REGION
from gcd.sandbox.waiting import wait_until
from tests.support.http_stand_in import HttpStandIn

OWNED = {"kubernetes.io/cluster/prod": "owned"}


@dataclass
class Rule:
    action: str
    times: int | None
    error: tuple[int, str] | None = None
    before: object = None  # called with the request's parameters
    after: object = None  # the same, once moto has acted
    lose_answer: bool = False
    hits: int = 0


class Ec2Shim(HttpStandIn):
    """`calls` has each request's parameters. Lists come in pages, as MaxResults asks."""

    def __init__(self, upstream):
        self.calls = []
        self.rules = []
        self.states = {}  # by a disk's or snapshot's id, or "snap" for all snapshots
        self.hidden = set()  # ids, or "snap", that lists don't show yet
        self.linger = False  # a deleted disk stays in lists, as `deleting`
        self.copies = 0  # lists of all disks show each so many more times, under new ids
        self.page_size = None
        self.closing = threading.Event()
        self._upstream = upstream
        self._seen = {}
        self._lists = {}
        shim = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if answer := shim._answer(body, dict(self.headers)):
                    self.send_response(answer[0])
                    self.send_header("Content-Length", str(len(answer[1])))
                    self.end_headers()
                    self.wfile.write(answer[1])

            def log_message(self, *_):
                pass

        self.url = f"http://{self._bind(Handler)}"
        self._server.handle_error = lambda *_: None  # gcd is often killed in mid-request

    def __exit__(self, *_):
        self.closing.set()
        super().__exit__()

    def on(self, action, times=None, **effect):
        self.rules.append(Rule(action, times, **effect))
        return self.rules[-1]

    def seen(self, action):
        return [call for call in self.calls if call["Action"] == action]

    def writes(self):
        return [call for call in self.calls if not call["Action"].startswith("Describe")]

    def _answer(self, body, headers):
        call = dict(parse_qsl(body.decode(), keep_blank_values=True))
        self.calls.append(call)
        rules = [r for r in self.rules if r.action == call["Action"] and r.hits != r.times]
        rule = rules[0] if rules else Rule("", None)
        rule.hits += 1
        if rule.before:
            rule.before(call)
        if rule.error:
            status, code = rule.error
            error = f"<Error><Code>{code}</Code><Message>injected</Message></Error>"
            return status, f"<Response><Errors>{error}</Errors></Response>".encode()
        if "NextToken" in call:
            return 200, self._page(call, *self._lists[call["NextToken"]])
        answer = urllib3.request("POST", self._upstream, body=body, headers=headers, timeout=60)
        data = answer.data
        if call["Action"].startswith("Describe") and answer.status == 200:
            data = self._page(call, self._items(call, data), 0)
        if rule.after:
            rule.after(call)
        return None if rule.lose_answer else (answer.status, data)

    def _items(self, call, data):
        root = ET.fromstring(data)
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        of_disks = call["Action"] == "DescribeVolumes"
        key = "volumeId" if of_disks else "snapshotId"
        items = {i.findtext(key): i for i in root.find("volumeSet" if of_disks else "snapshotSet")}
        whole = "Filter.1.Name" not in call
        if of_disks:
            self._seen |= deepcopy(items)
            for name, item in list(self._seen.items()) if self.linger else ():
                if name not in items and (whole or name in call.values()):
                    items[name] = deepcopy(item)
                    items[name].find("status").text = "deleting"
        shown = []
        for name, item in items.items():
            if state := self.states.get(name) or self.states.get(name.partition("-")[0]):
                item.find("status").text = state
            if self.hidden.isdisjoint((name, name.partition("-")[0])):
                text = ET.tostring(item, encoding="unicode")
                shown.append(text)
                copies = range(self.copies if of_disks and whole else 0)
                shown += [text.replace(name, f"{name}{n:04x}") for n in copies]
        return shown

    def _page(self, call, items, start):
        end = start + (self.page_size or int(call.get("MaxResults", len(items))))
        more = ""
        if end < len(items):
            token = f"page-{len(self.calls)}"
            self._lists[token] = items, end
            more = f"<nextToken>{token}</nextToken>"
        name = "volumeSet" if call["Action"] == "DescribeVolumes" else "snapshotSet"
        return f"<Response><{name}>{''.join(items[start:end])}</{name}>{more}</Response>".encode()


class Scene:
    """Disks in moto and their PersistentVolumes, which `close` removes."""

    def __init__(self, api, moto, unique):
        self.api = api
        self.ec2 = moto.client("ec2")
        self.cluster = api.get("v1", "Namespace", "kube-system")["metadata"]["uid"]
        self._unique = unique
        self._volumes = []

    def close(self):
        for volume in self._volumes:
            with suppress(ApiError):
                self.api.delete(volume)
                self.api.patch(volume, {"metadata": {"finalizers": None}})

    def disk(self, tags=OWNED, size=10, **options):
        pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
        tagging = {"TagSpecifications": [{"ResourceType": "volume", "Tags": pairs}]} if tags else {}
        options = {"VolumeType": "gp3", **tagging, **options}
        return self.ec2.create_volume(AvailabilityZone=f"{REGION}a", Size=size, **options)[
            "VolumeId"
        ]

    def volume(self, disk, reclaim="Delete", **extra):
        """An Available one, which no other test's claim can take."""
        spec = {"storageClassName": self._unique("class"), **extra.pop("spec", {})}
        body = bodies.pv(self._unique("pv"), disk, reclaim, spec=spec, **extra)
        self._volumes.append(self.api.create(body))
        return self._volumes[-1]

    def adopt(self, name):
        self._volumes.append(self.api.get("v1", "PersistentVolume", name))
        return self._volumes[-1]

    def released(self, disk, reclaim="Delete", **extra):
        return self.release(self.volume(disk, reclaim, **extra))

    def release(self, volume):
        """The real controller finds the claim missing, and releases the volume."""
        claim = {"namespace": "default", "name": self._unique("data"), "uid": self._unique("uid")}
        self.api.patch(volume, {"spec": {"claimRef": claim}})
        wait_until(lambda: self.api.get(volume)["status"]["phase"] in ("Released", "Failed"))
        return self.api.get(volume)

    def bound(self, claim):
        def nudged():
            # After a conflict, the binder would otherwise wait 15 s to look again.
            live = self.api.patch(claim, {"metadata": {"annotations": {"nudge": self._unique()}}})
            return live["status"]["phase"] == "Bound" and live

        return wait_until(nudged)

    def remove(self, volume):
        self.api.delete(volume)
        self.api.wait_gone(volume)

    def attach(self, disk):
        placed = {"Placement": {"AvailabilityZone": f"{REGION}a"}, "MinCount": 1, "MaxCount": 1}
        instance = self.ec2.run_instances(ImageId="ami-12345678", **placed)["Instances"][0]
        self.ec2.attach_volume(VolumeId=disk, InstanceId=instance["InstanceId"], Device="/dev/sdf")

    def tag(self, resource, tags):
        pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
        self.ec2.create_tags(Resources=[resource], Tags=pairs)

    def disks(self):
        """Each disk's tags, by its id."""
        return {
            each["VolumeId"]: {tag["Key"]: tag.get("Value", "") for tag in each.get("Tags", ())}
            for each in self.ec2.describe_volumes()["Volumes"]
        }

    def record(self, disk):
        return self.disks()[disk].get(f"gcd/cluster/{self.cluster}", "")

    def snapshots(self, disk):
        found = self.ec2.describe_snapshots(Filters=[{"Name": "volume-id", "Values": [disk]}])
        return [snapshot["SnapshotId"] for snapshot in found["Snapshots"]]

    def wait_gone(self, *disks):
        wait_until(lambda: self.disks().keys().isdisjoint(disks), what=f"{disks} to go")


def policy(collect=None, breaker=None, **settings):
    volumes = {"region": REGION, "clusterName": "prod", "requestsPerSecond": 200, **settings}
    volumes["collect"] = {"released": "0s"} if collect is None else collect
    own = {"breaker": breaker} if breaker else {}
    return {"policies": [{"name": "disks", "volumes": volumes, **own}]}


def together(*commands):
    """Most of a command's time is its start, so those that only read run side by side."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda command: command(), commands))


def verdicts(gcd, *args, **options):
    return {item["name"]: item for item in gcd.plan(*args, **options)}


@pytest.fixture
def shim(moto, monkeypatch):
    """gcd reaches moto through it."""
    with Ec2Shim(moto.url) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL", running.url)
        yield running


@pytest.fixture
def aws(api, moto, shim, unique):
    scene = Scene(api, moto, unique)
    yield scene
    scene.close()
