"""A loopback stand-in for Compute Engine's disks and snapshots, after its v1 discovery document.

A write answers 200 with a running operation, and takes effect or fails when that is first polled.
It grants only the permissions in config/gce-role.yaml, and those that a test adds to `granted`.
"""

import hashlib
import itertools
import json
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from ruamel.yaml import YAML

from tests.support.http_stand_in import HttpStandIn

ROLE = Path(__file__).parents[2] / "config/gce-role.yaml"
TO_RESTORE = {"compute.disks.create", "compute.snapshots.useReadOnly"}
PROJECT, REGION, ZONE = "my-project", "europe-west1", "europe-west1-b"
TOKEN = "made-up-token"
DRIVER = "pd.csi.storage.gke.io"
CLUSTER_ID = "a" * 52
# As with the real API, links name Google's host. No client may follow them.
LINKS = "https://compute.invalid/compute/v1/"
HOME = f"projects/{PROJECT}"
NAME = "[a-z]([-a-z0-9]{0,61}[a-z0-9])?"
SCOPE = "(?:zones|regions)/[^/]+"
ROUTES = {
    "disks.list": ("GET", "aggregated/disks"),
    "disks.get": ("GET", f"({SCOPE}/disks/[^/]+)"),
    "disks.setLabels": ("POST", f"({SCOPE}/disks/[^/]+)/setLabels"),
    "disks.delete": ("DELETE", f"({SCOPE}/disks/[^/]+)"),
    "disks.create": ("POST", f"({SCOPE})/disks"),
    "snapshots.list": ("GET", "global/snapshots"),
    "snapshots.get": ("GET", "(global/snapshots/[^/]+)"),
    "snapshots.create": ("POST", "global/snapshots"),
    "snapshots.delete": ("DELETE", "(global/snapshots/[^/]+)"),
    "zoneOperations.get": ("GET", "(zones/[^/]+/operations/[^/]+)"),
    "regionOperations.get": ("GET", "(regions/[^/]+/operations/[^/]+)"),
    "globalOperations.get": ("GET", "(global/operations/[^/]+)"),
}
# The fields that a request for a disk may have, of those that make sense for a data disk.
DISK_FIELDS = {
    *("name", "description", "sizeGb", "type", "labels", "sourceSnapshot", "replicaZones"),
    *("provisionedIops", "provisionedThroughput", "accessMode", "storagePool"),
    *("diskEncryptionKey", "enableConfidentialCompute", "physicalBlockSizeBytes"),
}


def gke_labels(name="prod", location=REGION, cluster_id=CLUSTER_ID):
    return {
        "goog-gke-volume": "",
        "goog-k8s-cluster-name": name,
        "goog-k8s-cluster-location": location,
        "goog-gke-cluster-id-base32": cluster_id,
    }


def path_of(disk):
    name, _, place = disk.partition("@")
    return f"{'regions' if place[-1].isdigit() else 'zones'}/{place}/disks/{name}"


class Refusal(Exception):
    def __init__(self, status, reason, message="injected"):
        self.status, self.reason, self.message = status, reason, message


def not_found(path):
    return Refusal(404, "notFound", f"The resource '{path}' was not found")


@dataclass
class Rule:
    action: str
    times: int | None
    error: Refusal | None = None
    answer: tuple[int, bytes] | None = None
    fails_with: str = ""  # the code with which its operation ends, after a 200
    before: object = None
    hits: int = 0


class ComputeServer(HttpStandIn):
    """`calls` has each request's action. `items` has disks and snapshots, by their paths."""

    def __init__(self):
        self.calls, self.rules, self.items = [], [], {}
        self.granted = set(YAML().load(ROLE)["includedPermissions"])
        self.token = TOKEN
        self.page_size = 500
        self.snapshot_status = "READY"  # of new ones; their operation runs until they end
        self.stalled = False  # no operation ends
        self.list_extras, self.scope_extras = {}, {}
        self._operations = {}
        self._ids = itertools.count(9_007_199_254_740_993)  # more than a float can hold
        self._lock = threading.RLock()
        server = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with server._lock:
                    status, data = server._answer(self, json.loads(body or "{}"))
                self.send_response(status)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_DELETE = answer

            def log_message(self, *_):
                pass

        self.url = f"http://{self._bind(Handler)}"

    def on(self, action, times=None, **effect):
        self.rules.append(Rule(action, times, **effect))
        return self.rules[-1]

    def put(self, path, **fields):
        """Make a disk or a snapshot, in place of any that has this path."""
        *scope, collection, name = path.split("/")
        item = {
            "kind": f"compute#{collection[:-1]}",
            "id": str(next(self._ids)),
            "name": name,
            "status": "READY",
            "creationTimestamp": stamp(time.time()),
            "selfLink": f"{LINKS}{HOME}/{path}",
        }
        if collection == "disks":
            item[scope[0][:-1]] = f"{LINKS}{HOME}/{'/'.join(scope)}"
        with self._lock:
            self.items[path] = item | fields
            return self.items[path]

    def _answer(self, request, body):
        url = urlsplit(request.path)
        project, _, path = url.path.removeprefix("/compute/v1/projects/").partition("/")
        try:
            if request.headers["Authorization"] != f"Bearer {self.token}":
                raise Refusal(401, "authError", "Invalid Credentials")
            if project != PROJECT:
                raise not_found(f"projects/{project}")
            action, args = _route(request.command, path)
            self.calls.append(action)
            self._need(action, path)
            rules = (r for r in self.rules if re.fullmatch(r.action, action) and r.hits != r.times)
            rule = next(rules, Rule("", None))
            rule.hits += 1
            if rule.before:
                rule.before()
            if rule.error:
                raise rule.error
            if rule.answer:
                return rule.answer
            name = "poll" if "Operations" in action else action.replace(".", "_").lower()
            given = dict(parse_qsl(url.query)) if request.command == "GET" else body
            answer = getattr(self, f"_{name}")(given, *args)
            if callable(answer):
                answer = self._start(path, answer, rule.fails_with)
            return 200, json.dumps(answer).encode()
        except Refusal as refusal:
            errors = [{"domain": "global", "reason": refusal.reason, "message": refusal.message}]
            error = {"code": refusal.status, "message": refusal.message, "errors": errors}
            return refusal.status, json.dumps({"error": error}).encode()

    def _need(self, permission, path):
        if f"compute.{permission}" not in self.granted:
            message = f"Required 'compute.{permission}' permission for '{HOME}/{path}'"
            raise Refusal(403, "forbidden", message)

    def _start(self, path, effect, fails_with):
        scope = re.match(f"global|{SCOPE}", path)[0]
        name = f"operation-{next(self._ids)}"
        operation = {"kind": "compute#operation", "name": name, "status": "RUNNING"}
        operation["selfLink"] = f"{LINKS}{HOME}/{scope}/operations/{name}"
        self._operations[f"{scope}/operations/{name}"] = operation, effect, fails_with
        return operation

    def _poll(self, _, path):
        if path not in self._operations:
            raise not_found(f"{HOME}/{path}")
        operation, effect, fails_with = self._operations[path]
        if operation["status"] != "DONE" and not self.stalled:
            code = fails_with or effect()
            operation["status"] = "RUNNING" if code == "RUNNING" else "DONE"
            if code and code != "RUNNING":
                operation["error"] = {"errors": [{"code": code, "message": "it failed"}]}
        return operation

    def _page(self, query, collection):
        """The filter comes after the paging, so a page may be empty and yet not the last."""
        items = [(path, x) for path, x in sorted(self.items.items()) if f"/{collection}/" in path]
        start = int(query.get("pageToken", 0))
        end = start + min(self.page_size, int(query.get("maxResults", 500)))
        more = {"nextPageToken": str(end)} if end < len(items) else {}
        matches = _filter(query.get("filter"))
        return [(p, _shown(x)) for p, x in items[start:end] if matches(x)], more | self.list_extras

    def _disks_list(self, query):
        found, rest = self._page(query, "disks")
        scopes = {}
        for path, item in found:
            scopes.setdefault(path.partition("/disks/")[0], {"disks": []})["disks"].append(item)
        scopes["zones/us-east1-b"] = {"warning": {"code": "NO_RESULTS_ON_PAGE"}}
        return {"kind": "compute#diskAggregatedList", "items": scopes | self.scope_extras, **rest}

    def _snapshots_list(self, query):
        found, rest = self._page(query, "snapshots")
        items = {"items": [item for _, item in found]} if found else {}
        return {"kind": "compute#snapshotList", **items, **rest}

    def _item(self, path):
        if path not in self.items:
            raise not_found(f"{HOME}/{path}")
        return self.items[path]

    def _disks_get(self, _, path):
        return _shown(self._item(path))

    _snapshots_get = _disks_get

    def _disks_setlabels(self, body, path):
        item = self._item(path)
        check_labels(body["labels"])
        if body.get("labelFingerprint") != _shown(item)["labelFingerprint"]:
            raise Refusal(412, "conditionNotMet", "Labels fingerprint is not current")
        return lambda: item.update(labels=body["labels"])

    def _disks_delete(self, _, path):
        item = self._item(path)

        def delete():
            if item.get("users"):
                return "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"
            return None if self.items.pop(path, None) else "RESOURCE_NOT_FOUND"

        return delete

    _snapshots_delete = _disks_delete

    def _check_new(self, path, body):
        _require(re.fullmatch(NAME, body["name"]), "name")
        check_labels(body.get("labels", {}))
        if path in self.items:
            raise Refusal(409, "alreadyExists", f"The resource '{HOME}/{path}' already exists")

    def _snapshots_create(self, body):
        path, source = f"global/snapshots/{body['name']}", body["sourceDisk"]
        self._check_new(path, body)
        self._need("disks.createSnapshot", source)
        self._need("snapshots.setLabels", path)
        if "/regions/" in source:
            self._need("instances.useReadOnly", source)
        disk = self._item(source.removeprefix(f"{HOME}/"))
        fields = {"sourceDisk": LINKS + source, "sourceDiskId": disk["id"]}

        def take():
            item = self.items.get(path) or self.put(
                path, **body | fields, status=self.snapshot_status, diskSizeGb=disk["sizeGb"]
            )
            return {"READY": None, "FAILED": "INTERNAL_ERROR"}.get(item["status"], "RUNNING")

        return take

    def _disks_create(self, body, scope):
        path, source = f"{scope}/disks/{body['name']}", body["sourceSnapshot"]
        self._check_new(path, body)
        self._need("snapshots.useReadOnly", source)
        snapshot = self._item(source.removeprefix(f"{HOME}/"))
        kind = body["type"].removeprefix(f"{HOME}/{scope}/diskTypes/")
        key = body.get("diskEncryptionKey", {}).get("kmsKeyName", "")
        _require(body.keys() <= DISK_FIELDS and "/" not in kind, "type or field")
        _require(snapshot["status"] == "READY", "sourceSnapshot")
        _require(int(body["sizeGb"]) >= int(snapshot["diskSizeGb"]), "sizeGb")
        _require(len(body.get("replicaZones", ())) == 2 * ("regions" in scope), "replicaZones")
        _require("provisionedIops" not in body or re.search("extreme|k-balanced", kind), "IOPS")
        _require("provisionedThroughput" not in body or "extreme" not in kind, "throughput")
        _require("cryptoKeyVersions" not in key, "kmsKeyName")
        links = {"type": LINKS + body["type"], "sourceSnapshot": LINKS + source}

        def make():
            self.put(path, **body | links)

        return make


def stamp(seconds):
    """Compute Engine gives Pacific times."""
    zone = timezone(timedelta(hours=-8))
    return datetime.fromtimestamp(seconds, zone).isoformat(timespec="milliseconds")


def check_labels(labels):
    _require(len(labels) <= 64, "labels")
    for key, value in labels.items():
        _require(re.fullmatch("[a-z][-_a-z0-9]{0,62}", key), f"label key {key}")
        _require(re.fullmatch("[-_a-z0-9]{0,63}", value), f"label value {value}")


def _require(holds, what):
    if not holds:
        raise Refusal(400, "invalid", f"Invalid value for {what}")


def _route(method, path):
    for action, (verb, pattern) in ROUTES.items():
        if verb == method and (match := re.fullmatch(pattern, path)):
            return action, match.groups()
    raise Refusal(404, "notFound", "Not Found")


def _filter(text):
    if text is None:
        return lambda item: True
    if has := re.fullmatch(r"labels\.([-_a-z0-9]+):\*", text):
        return lambda item: has[1] in item.get("labels", {})
    equals = re.fullmatch(r'(\w+) eq "([^"]+)"', text)
    _require(equals, "filter")
    return lambda item: re.fullmatch(equals[2], item.get(equals[1], ""))


def _shown(item):
    """Empty fields are left out."""
    labels = json.dumps(item.get("labels", {}), sort_keys=True)
    fingerprint = hashlib.sha256(labels.encode()).hexdigest()[:12]
    return {key: value for key, value in item.items() if value} | {"labelFingerprint": fingerprint}


class GceStandIn:
    """See stand_ins.py. `disk` also takes a name, a place, labels and any field of the API's."""

    reuses_names = True

    def __init__(self, server, token_file):
        self.server = server
        self.settings = {
            "provider": "gce",
            "project": PROJECT,
            "endpoint": server.url,
            "tokenFile": str(token_file),
            "clusterName": f"prod@{REGION}",
        }
        self._serial = itertools.count()

    def disk(self, gib=10, volume="pvc-1", *, name=None, place=ZONE, labels=None, **fields):
        disk = f"{name or f'disk-{next(self._serial)}'}@{place}"
        scope = path_of(disk).partition("/disks/")[0]
        notes = {"pv/name": volume, "pvc/name": "data", "pvc/namespace": "shop"}
        notes = {f"kubernetes.io/created-for/{key}": value for key, value in notes.items()}
        defaults = {
            "sizeGb": str(gib),
            "labels": gke_labels() | {"team": "data"} if labels is None else labels,
            "description": volume and json.dumps(notes | {"storage.gke.io/created-by": DRIVER}),
            "type": f"{LINKS}{HOME}/{scope}/diskTypes/{fields.pop('type', 'pd-balanced')}",
        }
        if scope.startswith("regions"):
            defaults["replicaZones"] = [f"{LINKS}{HOME}/zones/{place}-{z}" for z in "bc"]
        self.server.put(path_of(disk), **defaults | fields)
        return disk

    def item(self, disk):
        return self.server.items[path_of(disk)]

    def source(self, disk):
        return {"csi": {"driver": DRIVER, "volumeHandle": f"{HOME}/{path_of(disk)}"}}

    def disks(self):
        paths = (path.split("/") for path in list(self.server.items) if "/disks/" in path)
        return {f"{name}@{place}" for _, place, _, name in paths}

    def made_from(self, disk):
        return self.item(disk)["sourceSnapshot"].rpartition("/")[2]

    def attach(self, disk):
        self.item(disk)["users"] = [f"{LINKS}{HOME}/zones/{ZONE}/instances/node"]

    def keep(self, disk, until=""):
        self.item(disk)["labels"].update(
            {"gcd-keep-until": until} if until else {"gcd-keep": "true"}
        )

    def replace(self, disk):
        name, _, place = disk.partition("@")
        self.disk(name=name, place=place)

    def page_by(self, size):
        self.server.page_size = size

    def slow_snapshots(self):
        self.server.snapshot_status = "UPLOADING"

    def end_snapshot(self, snapshot, *, well):
        self.server.items[f"global/snapshots/{snapshot}"]["status"] = "READY" if well else "FAILED"

    def refuse(self, cause):
        errors = {
            "denied": Refusal(403, "forbidden"),
            "throttled": Refusal(403, "rateLimitExceeded"),
            "unanswered": Refusal(503, "backendError"),
        }
        self.server.on(".*", error=errors[cause])


@contextmanager
def stand_in(request):
    token_file = request.getfixturevalue("tmp_path") / "gce-token"
    token_file.write_text(f"{TOKEN}\n")
    with ComputeServer() as server:
        server.granted |= TO_RESTORE
        yield GceStandIn(server, token_file)
