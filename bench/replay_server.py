"""A stand-in API server that makes its objects up, for sizes that etcd here can't hold.

`python -m bench.replay_server PORT COUNT` serves COUNT objects: one Tenant to nine ConfigMaps.
POST /expire ends the watches with a 410, and POST /burst/N sends N ConfigMap events.
"""

import asyncio
import json
import sys
import uuid
from collections import defaultdict

import uvloop
from aiohttp import web

from bench.rig import objects

LAST = "last-of-the-burst"
_VERSION = "1000"
_FIELDS = {"f:data": {".": {}, "f:payload": {}}, "f:metadata": {"f:labels": {".": {}}}}


def _template(kind, whole):
    """JSON with slots for a name, a UID, a version and an owner's name."""
    metadata = {
        "name": "%(name)s",
        "uid": "%(uid)s",
        "resourceVersion": "%(version)s",
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "managedFields": [
            {"manager": "bench", "operation": "Update", "apiVersion": "v1", "fieldsV1": _FIELDS}
        ],
    }
    if kind == "configmaps":
        metadata |= {"namespace": objects.NAMESPACE, "labels": {objects.LABEL: "%(owner)s"}}
    body = {"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": metadata}
    if whole:
        body |= {"kind": "ConfigMap", "apiVersion": "v1", "data": {"payload": objects.PAYLOAD}}
    return json.dumps(body, separators=(",", ":"))


def _fill(template, kind, number, version=_VERSION):
    return template % {
        "name": f"{kind[:-1]}-{number}",
        "uid": uuid.UUID(int=2 * number + (kind == "tenants")),
        "version": version,
        "owner": f"tenant-{number // 9}",
    }


def _discovery(group, kind, scope):
    resource = {
        "resource": f"{kind.lower()}s",
        "responseKind": {"kind": kind},
        "scope": scope,
        "verbs": ["get", "list", "watch", "patch", "delete"],
    }
    item = {"metadata": {"name": group}, "versions": [{"version": "v1", "resources": [resource]}]}

    async def handle(_):
        return web.json_response({"kind": "APIGroupDiscoveryList", "items": [item]})

    return handle


class Replay:
    def __init__(self, count):
        self._sizes = {"tenants": count // 10, "configmaps": count // 10 * 9}
        self._watches = defaultdict(set)
        self._bursts = 0

    async def collection(self, request):
        kind = request.match_info["kind"]
        size = 0 if "fieldSelector" in request.query else self._sizes[kind]
        whole = "as=Partial" not in request.headers.get("Accept", "")
        template = _template(kind, whole)
        if request.query.get("watch"):
            return await self._watch(request, kind if size else "", template)
        start = int(request.query.get("continue") or 0)
        end = min(size, start + int(request.query["limit"]))
        metadata = json.dumps({"resourceVersion": _VERSION, "continue": str(end) * (end < size)})
        items = ",".join(_fill(template, kind, number) for number in range(start, end))
        name = "ConfigMap" if whole else "PartialObjectMetadata"
        text = f'{{"kind":"{name}List","apiVersion":"v1","metadata":{metadata},"items":[{items}]}}'
        return web.Response(text=text, content_type="application/json")

    async def _watch(self, request, kind, template):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        outbox = asyncio.Queue()
        self._watches[kind].add((outbox, template))
        try:
            while chunk := await outbox.get():
                await response.write(chunk)
        finally:
            self._watches[kind].discard((outbox, template))
        return response

    async def watching(self, _):
        return web.json_response({kind: len(watches) for kind, watches in self._watches.items()})

    async def expire(self, _):
        status = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}
        for kind in self._sizes:
            for outbox, _ in self._watches.pop(kind, ()):
                outbox.put_nowait(json.dumps({"type": "ERROR", "object": status}).encode() + b"\n")
                outbox.put_nowait(b"")
        return web.Response()

    async def burst(self, request):
        """Its last event has a broken link, which gcd logs."""
        self._bursts += 1
        version, size = str(int(_VERSION) + self._bursts), self._sizes["configmaps"]
        for outbox, template in self._watches["configmaps"]:
            numbers = range(int(request.match_info["count"]) - 1)
            bodies = [_fill(template, "configmaps", n % size, version) for n in numbers]
            bodies.append(
                template % {"name": LAST, "uid": version, "version": version, "owner": ""}
            )
            for start in range(0, len(bodies), 50):
                lines = (
                    f'{{"type":"MODIFIED","object":{b}}}\n' for b in bodies[start : start + 50]
                )
                outbox.put_nowait("".join(lines).encode())
        return web.Response()


def serve(port, count):
    replay, app = Replay(count), web.Application()
    app.add_routes(
        [
            web.get("/api", _discovery("", "ConfigMap", "Namespaced")),
            web.get("/apis", _discovery(objects.GROUP, "Tenant", "Cluster")),
            web.get("/{prefix:apis?/.*}/{kind:tenants|configmaps}", replay.collection),
            web.get("/watching", replay.watching),
            web.post("/expire", replay.expire),
            web.post("/burst/{count}", replay.burst),
        ]
    )
    loop = uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=port, loop=loop, handler_cancellation=True)


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
