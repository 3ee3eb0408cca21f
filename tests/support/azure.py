"""A stand-in for Azure Resource Manager on loopback: disks, snapshots, tags and locks.

It follows the published schema, with the habits that trip clients: ids whose case changes, empty
pages, and writes that are accepted and then fail. It allows only the actions in `rights`.
"""

import itertools
import json
import re
import threading
import time
import uuid
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from gcd.core.model.objects import format_time
from gcd.sandbox.certificates import self_signed
from tests.support.http_stand_in import HttpStandIn

SUBSCRIPTION = "0a1b2c3d-1111-4222-8333-abcdefabcdef"
GROUP, DATA, BACKUPS = "MC_Shop_prod_eastus", "Data(EU)", "Backups"
TOKEN = "made-up-token"
ROLE = json.loads((Path(__file__).parents[2] / "config/azure-role.json").read_text())["Actions"]
RESTORING = "Microsoft.Compute/disks/write"
EXPORTING = "Microsoft.Compute/disks/beginGetAccess/action"
READING_KEYS = "Microsoft.Compute/diskEncryptionSets/read"
OWNED = {"kubernetes.io_cluster.prod": "owned"}

_PATH = re.compile(
    r"/subscriptions/([^/]+)/resourcegroups/([^/]+)/providers/microsoft\.(?:compute|authorization)"
    r"/(disks|snapshots|locks)(?:/([^/]+))?(/providers/microsoft\.resources/tags/default)?",
    re.IGNORECASE,
)
_VERBS = {"GET": "read", "PUT": "write", "PATCH": "write", "DELETE": "delete"}
_COPIED_LATER = ("PremiumV2_LRS", "UltraSSD_LRS")


def resource_id(short, collection="disks", subscription=SUBSCRIPTION):
    name, _, group = short.partition("@")
    group_id = f"/subscriptions/{subscription}/resourceGroups/{group}"
    return f"{group_id}/providers/Microsoft.Compute/{collection}/{name}"


def made_for(volume, namespace="default"):
    """The tags that the CSI driver writes."""
    return {
        "k8s-azure-created-by": "kubernetes-azure-dd",
        "kubernetes.io-created-for-pv-name": volume,
        "kubernetes.io-created-for-pvc-name": "data",
        "kubernetes.io-created-for-pvc-namespace": namespace,
    }


class Refusal(Exception):
    def __init__(self, status, code, message="said the stand-in"):
        self.answer = status, {"error": {"code": code, "message": message}}, {}


@dataclass
class Rule:
    """What happens to the next calls whose action ends in `action`."""

    action: str
    times: int | None = 1
    error: tuple | None = None  # a status and a code
    answer: tuple | None = None  # a status, and a body as bytes or as JSON
    headers: dict = field(default_factory=dict)
    fails_later: str = ""  # the write is accepted, and its operation ends with this code
    lose_answer: bool = False
    before: object = None  # called as the request arrives


class _Server(HttpStandIn):
    def _listen(self, answer):
        """`answer(request, data)` gives a status, a body and headers, or None to hang up."""

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                found = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
                if found is None:
                    return
                status, data, headers = found
                self.send_response(status)
                own = {"Content-Type": "application/json", "Content-Length": len(data)}
                for key, value in (own | headers).items():
                    self.send_header(key, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_PUT = do_PATCH = do_POST = do_DELETE = serve

            def log_message(self, *_):
                pass

        return self._bind(Handler)


class Entra(_Server):
    """Where workload identity gets its tokens. `answer` is a status and a body, or None."""

    def __init__(self, folder):
        self.answer, self.forms = None, []
        self.certificate = self_signed(folder, "entra")
        self.url = f"https://{self._listen(self._serve)}"
        context = self.certificate.server_context()
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)

    def _serve(self, _, data):
        self.forms.append(dict(parse_qsl(data.decode())))
        return self.answer and (self.answer[0], json.dumps(self.answer[1]).encode(), {})


class Azure(_Server):
    def __init__(self, folder):
        self.groups = {group.lower() for group in (GROUP, DATA, BACKUPS, "elsewhere")}
        self.disks, self.snapshots = {}, {}  # by NAME@GROUP, in lower case
        self.locks = {}  # their names, by the id of what they are on
        self.rights = {*ROLE}
        self.calls, self.bodies, self.rules = [], [], []  # a call is an action and a name
        self.page_size = 100
        self.polls = 0  # how often an operation says that it is in progress
        self.slow_snapshots = False  # as those of Premium SSD v2 and Ultra always are
        self.token = TOKEN
        self.token_file = folder / "azure-token"
        self.token_file.write_text(TOKEN + "\n")
        self._operations, self._serial = {}, itertools.count()
        self._lock = threading.RLock()
        self.url = self.links = f"http://{self._listen(self._serve)}"

    def settings(self, **changes):
        """A policy's `volumes`."""
        return {
            "provider": "azure",
            "subscription": SUBSCRIPTION.upper(),
            "resourceGroups": [GROUP, DATA],
            "snapshotResourceGroup": BACKUPS,
            "endpoint": self.url,
            "tokenFile": str(self.token_file),
            "requestsPerSecond": 500,
        } | changes

    def on(self, action, **effect):
        self.rules.append(Rule(action, **effect))

    def writes(self):
        return [call for call in self.calls if not call[0].endswith("/read")]

    def disk(self, name, tags=None, group=GROUP, sku="Premium_LRS", zone="1", **properties):
        """Make one, in place of any namesake, and return gcd's id for it."""
        body = {"location": "eastus", "sku": {"name": sku}, "tags": dict(tags or {})}
        body["properties"] = {
            "creationData": {"createOption": "Empty"},
            "diskSizeGB": 10,
            "encryption": {"type": "EncryptionAtRestWithPlatformKey"},
            "networkAccessPolicy": "DenyAll",
            "publicNetworkAccess": "Disabled",
            "timeCreated": format_time(time.time() - 30),
            **properties,
        }
        if zone and not sku.endswith("_ZRS"):
            body["zones"] = [zone]
        with self._lock:
            return self._store("disks", f"{name}@{group}", body)

    def attach(self, disk, state="Attached"):
        self.disks[disk]["managedBy"] = resource_id(f"node@{GROUP}", "virtualMachines")
        self.disks[disk]["properties"]["diskState"] = state

    def snapshots_of(self, disk):
        source = resource_id(disk).lower()
        with self._lock:
            return [
                short
                for short, each in self.snapshots.items()
                if each["properties"]["creationData"]["sourceResourceId"].lower() == source
            ]

    def _store(self, collection, short, body):
        name, _, group = short.partition("@")
        defaults = {
            "uniqueId": str(uuid.uuid4()),
            "timeCreated": format_time(time.time()).replace("Z", ".1234567+00:00"),
            "provisioningState": "Succeeded",
            "diskState": "Unattached",
        }
        if collection == "disks":
            defaults |= {"diskIOPSReadWrite": 120, "diskMBpsReadWrite": 25}
        getattr(self, collection)[short.lower()] = body | {
            "id": resource_id(f"{name}@{group.upper()}", collection),
            "name": name,
            "type": f"Microsoft.Compute/{collection}",
            "properties": defaults | body["properties"],
        }
        return short.lower()

    def _serve(self, request, data):
        with self._lock:
            if (answer := self._answer(request, json.loads(data) if data else None)) is None:
                return None
            status, body, headers = answer
            return status, body if isinstance(body, bytes) else json.dumps(body).encode(), headers

    def _answer(self, request, body):
        url = urlsplit(request.path)
        path, query = unquote(url.path), dict(parse_qsl(url.query))
        match = _PATH.fullmatch(path)
        action, short = "Microsoft.Compute/locations/diskOperations/read", path.split("/")[-1]
        if match:
            short = f"{match[4] or ''}@{match[2]}".lower()
            owner = "Authorization" if match[3] == "locks" else "Compute"
            kind = "Microsoft.Resources/tags" if match[5] else f"Microsoft.{owner}/{match[3]}"
            action = f"{kind}/{_VERBS[request.command]}"
        self.calls.append((action, short))
        self.bodies += [deepcopy(body)] * bool(body)
        rule = self._rule(action)
        if rule.before:
            rule.before()
        try:
            if request.headers.get("Authorization") != f"Bearer {self.token}":
                raise Refusal(401, "InvalidAuthenticationToken")
            if "api-version" not in query:
                raise Refusal(400, "MissingApiVersionParameter")
            self._need(action)
            if rule.error:
                raise Refusal(*rule.error)
            if rule.answer:
                answer = (*rule.answer, {})
            elif rule.fails_later:
                answer = self._accept(lambda: None, rule.fails_later)
            elif match:
                answer = self._resource(request.command, match, short, query, body)
            else:
                answer = self._operation(short, query)
        except Refusal as refusal:
            answer = refusal.answer
        return None if rule.lose_answer else (*answer[:2], answer[2] | rule.headers)

    def _rule(self, action):
        for rule in self.rules:
            if action.endswith(rule.action) and rule.times != 0:
                rule.times = rule.times and rule.times - 1
                return rule
        return Rule("")

    def _need(self, action):
        if action not in self.rights:
            raise Refusal(403, "AuthorizationFailed")

    def _need_linked(self, action, scope):
        """A right on what a request refers to. Azure names it only late in a long text."""
        if action not in self.rights:
            text = (
                f"The client '{SUBSCRIPTION}' with object id '{SUBSCRIPTION}' has permission to "
                f"perform action 'Microsoft.Compute/snapshots/write' on scope '{scope}'; however, "
                f"it does not have permission to perform action(s) '{action}' on the linked scope"
            )
            raise Refusal(403, "LinkedAuthorizationFailed", text)

    def _resource(self, method, match, short, query, body):
        subscription, group, collection, name, of_tags = match.groups()
        if subscription.lower() != SUBSCRIPTION:
            raise Refusal(404, "SubscriptionNotFound")
        if group.lower() not in self.groups:
            raise Refusal(404, "ResourceGroupNotFound")
        if not name:
            return self._list(match, query)
        if method == "PUT":
            return self._create(collection, f"{name}@{group}", body)
        store = getattr(self, collection)
        if short not in store:
            if method == "DELETE":
                return 204, b"", {}
            raise Refusal(404, "ResourceNotFound")
        if method == "GET":
            return 200, store[short], {}
        if method == "DELETE":
            return self._delete(store, short)
        if not of_tags or body["operation"] != "Merge":
            raise Refusal(400, "BadRequest")
        changes = body["properties"]["tags"]
        spelled = {key.lower(): key for key in store[short]["tags"]}
        tags = store[short]["tags"] | {spelled.get(k.lower(), k): v for k, v in changes.items()}
        _check_tags(tags)
        if self.polls:
            return self._accept(lambda: store[short].update(tags=tags), by_location=True)
        store[short]["tags"] = tags
        return 200, {"properties": {"tags": tags}}, {}

    def _list(self, match, query):
        group, collection = match[2].lower(), match[3]
        if collection == "locks":
            here = f"/subscriptions/{SUBSCRIPTION}/resourcegroups/{group}/"
            items = [
                {
                    "id": f"{scope}/providers/Microsoft.Authorization/locks/{name}",
                    "name": name,
                    "properties": {"level": "CanNotDelete"},
                }
                for scope, name in self.locks.items()
                if here.startswith(f"{scope.lower()}/") or scope.lower().startswith(here)
            ]
        else:
            store = getattr(self, collection)
            items = [store[short] for short in sorted(store) if short.endswith(f"@{group}")]
        pages = [items[at : at + self.page_size] for at in range(0, len(items), self.page_size)]
        pages[1:1] = [[]] * (len(pages) != 1)
        number = int(query.get("$skiptoken", 0))
        body = {"value": pages[number]}
        if number + 1 < len(pages):
            more = f"api-version={query['api-version']}&%24skiptoken={number + 1}"
            body["nextLink"] = f"{self.links}{match[0]}?{more}"
        return 200, body, {}

    def _create(self, collection, short, body):
        name, facts = short.partition("@")[0], body["properties"]
        if not re.fullmatch(r"\w([-\w.]{0,78}\w)?", name):
            raise Refusal(400, "InvalidParameter")
        _check_tags(body.get("tags", {}))
        origin = _PATH.fullmatch(facts["creationData"]["sourceResourceId"])
        source = getattr(self, origin[3]).get(f"{origin[4]}@{origin[2]}".lower())
        if source is None:
            raise Refusal(404, "NotFound")
        if source["location"] != body["location"]:
            raise Refusal(400, "BadRequest")
        facts["creationData"]["sourceUniqueId"] = source["properties"]["uniqueId"]
        if collection == "snapshots":
            scope = resource_id(short, collection)
            self._need_linked(EXPORTING, scope)
            if "diskEncryptionSetId" in facts.get("encryption", {}):
                self._need_linked(READING_KEYS, scope)
            facts["diskSizeGB"] = source["properties"]["diskSizeGB"]
            if self.slow_snapshots or source["sku"]["name"] in _COPIED_LATER:
                if not facts.get("incremental"):
                    raise Refusal(400, "BadRequest")
                facts["completionPercent"] = 0.0
        else:
            sku = body["sku"]["name"]
            tuned = "diskIOPSReadWrite" in facts and sku not in _COPIED_LATER
            if tuned or (sku.endswith("_ZRS") and body.get("zones")):
                raise Refusal(400, "InvalidParameter")
            if source["properties"].get("completionPercent", 100) < 100:
                raise Refusal(409, "OperationNotAllowed")
        facts["provisioningState"] = "Updating"
        made = getattr(self, collection)[self._store(collection, short, body)]
        answer = self._accept(lambda: made["properties"].update(provisioningState="Succeeded"))
        return 202, {"name": name, "location": body["location"]}, answer[2]

    def _delete(self, store, short):
        target = store[short]["id"].lower() + "/"
        if any(target.startswith(f"{scope.lower()}/") for scope in self.locks):
            raise Refusal(409, "ScopeLocked")
        if store[short].get("managedBy"):
            raise Refusal(409, "OperationNotAllowed")
        store[short]["properties"]["provisioningState"] = "Deleting"
        return self._accept(lambda: store.pop(short, None))

    def _accept(self, finish, failure="", by_location=False):
        """An operation ends after `polls` reads of it, or with none, at once."""
        number = str(next(self._serial))
        self._operations[number] = {"left": self.polls, "finish": finish, "failure": failure}
        if not self.polls:
            finish()
        place = f"subscriptions/{SUBSCRIPTION}/providers/Microsoft.Compute/locations/eastus"
        link = f"{self.links}/{place}/DiskOperations/{number}?api-version=2026-03-02"
        headers = {"Location": f"{link}&monitor=true", "Retry-After": 0}
        return 202, b"", headers if by_location else headers | {"Azure-AsyncOperation": link}

    def _operation(self, number, query):
        if (operation := self._operations.get(number)) is None:
            raise Refusal(404, "NotFound")
        if operation["left"]:
            operation["left"] -= 1
            if not operation["left"]:
                operation["finish"]()
            return (202, b"", {}) if "monitor" in query else (200, {"status": "InProgress"}, {})
        if code := operation["failure"]:
            return 200, {"status": "Failed", "error": {"code": code, "message": "it broke"}}, {}
        return 200, b"" if "monitor" in query else {"status": "Succeeded"}, {}


def _check_tags(tags):
    if len(tags) > 50 or len({key.lower() for key in tags}) < len(tags):
        raise Refusal(400, "InvalidTag")
    if any(re.search(r"[<>%&\\?/]", key) or len(key) > 512 for key in tags):
        raise Refusal(400, "InvalidTagNameCharacters")
    if any(len(value) > 256 for value in tags.values()):
        raise Refusal(400, "InvalidTagValueLength")


class AzureStandIn:
    """As tests/support/stand_ins.py describes."""

    reuses_names = True

    def __init__(self, azure):
        azure.rights.add(RESTORING)
        self._azure = azure
        self.settings = azure.settings(clusterName="prod")
        self.attach = azure.attach

    def disk(self, gib=10, volume="pvc-1"):
        tags = made_for(volume, "shop") | OWNED | {"team": "data"}
        return self._azure.disk(f"{uuid.uuid4().hex[:8]}-dynamic-{volume}", tags, diskSizeGB=gib)

    def source(self, disk):
        return {"csi": {"driver": "disk.csi.azure.com", "volumeHandle": resource_id(disk)}}

    def disks(self):
        return set(self._azure.disks)

    def made_from(self, disk):
        origin = self._azure.disks[disk]["properties"]["creationData"]
        match = _PATH.fullmatch(origin["sourceResourceId"])
        return f"{match[4]}@{match[2]}".lower()

    def keep(self, disk, until=""):
        self._azure.disks[disk]["tags"] |= (
            {"gcd-keep-until": until} if until else {"gcd-keep": "true"}
        )

    def replace(self, disk):
        self._azure.disk(disk.partition("@")[0])

    def page_by(self, size):
        self._azure.page_size = size

    def slow_snapshots(self):
        self._azure.slow_snapshots = True

    def end_snapshot(self, snapshot, *, well):
        end = {"completionPercent": 100.0} if well else {"provisioningState": "Failed"}
        self._azure.snapshots[snapshot]["properties"] |= end

    def refuse(self, cause):
        errors = {
            "denied": (403, "AuthorizationFailed"),
            "throttled": (429, "SubscriptionRequestsThrottled"),
            "unanswered": (503, "ServerBusy"),
        }
        self._azure.on("", times=None, error=errors[cause])


@contextmanager
def stand_in(request):
    with Azure(request.getfixturevalue("tmp_path")) as azure:
        yield AzureStandIn(azure)
