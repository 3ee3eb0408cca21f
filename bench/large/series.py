"""One object for each of many teams, made by putting the team's number into a template.

That is a single `bytes.replace`, so a million objects cost seconds and no memory.
"""

import time
import zlib
from dataclasses import dataclass

import msgspec

from gcd.core.model.objects import format_time

FIRST_TEAM = 73_500_000  # every number has these eight digits' width, so it fits in protobuf too
TEAM = str(FIRST_TEAM)
TEAM_PATTERN = r"735\d{5}"
VERSION = 1000
YESTERDAY = format_time(time.time() - 86400)

_PLACEHOLDER = TEAM.encode()


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    namespaced: bool = True

    @property
    def group(self):
        return self.api_version.rpartition("/")[0]

    @property
    def plural(self):
        noun = self.name.lower()
        if noun.endswith("y"):
            return f"{noun[:-1]}ies"
        return f"{noun}es" if noun.endswith("s") else f"{noun}s"

    @property
    def path(self):
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{self.plural}"

    @classmethod
    def of(cls, body):
        return cls(body["apiVersion"], body["kind"], "namespace" in body["metadata"])


class Series:
    """`body` is the first team's object, and `teams` are counted from 0."""

    def __init__(self, body, teams, manager="kube-controller-manager"):
        self.kind, self.teams = Kind.of(body), teams
        self.metadata = body["metadata"] | {
            "uid": uid(body),
            "resourceVersion": str(VERSION),
            "creationTimestamp": YESTERDAY,
            "managedFields": _managed_fields(body, manager),
        }
        self.body = body | {"metadata": self.metadata}
        self.whole = msgspec.json.encode(self.body)
        self.partial = msgspec.json.encode(metadata_only(self.body))


def for_team(template, team):
    return template.replace(_PLACEHOLDER, b"%d" % (FIRST_TEAM + team))


def metadata_only(body):
    head = {"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1"}
    return head | {"metadata": body["metadata"]}


def uid(body):
    name = f"{body['kind']}/{body['metadata']['name']}".encode()
    return f"{TEAM}-0000-4000-8000-{zlib.crc32(name):012x}"


def controlled_by(body):
    identity = {key: body[key] for key in ("apiVersion", "kind")}
    name = body["metadata"]["name"]
    return [{**identity, "name": name, "uid": uid(body), "controller": True}]


def _managed_fields(body, manager):
    entry = {
        "operation": "Update",
        "apiVersion": body["apiVersion"],
        "time": YESTERDAY,
        "fieldsType": "FieldsV1",
    }
    written = {k: v for k, v in body.items() if k not in ("apiVersion", "kind", "status")}
    written["metadata"] = {k: v for k, v in body["metadata"].items() if not isinstance(v, str)}
    if body["kind"] == "CustomResourceDefinition":
        written["spec"] = body["spec"] | {"versions": None}  # that list is atomic
    entries = [entry | {"manager": manager, "fieldsV1": _fields(written)}]
    if "status" in body:
        fields = _fields({"status": body["status"]})
        entries += [entry | {"manager": "controller", "subresource": "status", "fieldsV1": fields}]
    return entries


def _fields(value):
    if isinstance(value, dict):
        return {f"f:{key}": _fields(inner) for key, inner in value.items()}
    for key in ("name", "type") if isinstance(value, list) else ():
        if value and all(isinstance(item, dict) and key in item for item in value):
            return {f'k:{{"{key}":"{item[key]}"}}': {".": {}, **_fields(item)} for item in value}
    return {}
