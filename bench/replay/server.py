"""`python -m bench.replay.server PORT large|families TEAMS` serves a made-up cluster.

It takes gcd's reads and writes, and checks no preconditions. Under /replay/ it can be asked
what is watched and deleted, and told to end its watches with a 410 or to send a burst of events.
"""

import asyncio
import itertools
import sys
import uuid
from collections import defaultdict
from contextlib import suppress
from functools import partial

import msgspec
import uvloop
from aiohttp import web

from bench.large import definitions, populations
from bench.large.series import VERSION, YESTERDAY, Kind, for_team
from bench.replay.store import Query, Store, event
from bench.rig import objects
from gcd.sandbox import bodies

LAST = "last-of-the-burst"
_ALWAYS_SERVED = (
    *(Kind("v1", name) for name in ("Event", "Pod", "Secret")),
    Kind("v1", "Namespace", namespaced=False),
    *(Kind("apps/v1", name) for name in ("DaemonSet", "StatefulSet")),
    Kind("batch/v1", "CronJob"),
    Kind("coordination.k8s.io/v1", "Lease"),
    Kind("events.k8s.io/v1", "Event"),
    *(
        Kind("admissionregistration.k8s.io/v1", f"{sort}WebhookConfiguration", namespaced=False)
        for sort in ("Mutating", "Validating")
    ),
)
_VERBS = ["get", "list", "watch", "create", "update", "patch", "delete"]


def _answer(body, status=200):
    encoded = body if isinstance(body, bytes) else msgspec.json.encode(body)
    return web.Response(body=encoded, status=status, content_type="application/json")


def _status(code, reason, **fields):
    outcome = "Success" if code < 300 else "Failure"
    return {"kind": "Status", "status": outcome, "code": code, "reason": reason, **fields}


def _merged(body, patch):
    if not isinstance(patch, dict):
        return patch
    body = body if isinstance(body, dict) else {}
    merged = body | {key: _merged(body.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


class Replay:
    def __init__(self, population, empty_kinds):
        kinds = dict.fromkeys([*(s.kind for s in population), *empty_kinds, *_ALWAYS_SERVED])
        self._stores = {kind.path: Store(kind) for kind in kinds}
        for series in population:
            self._stores[series.kind.path].series.append(series)
        self._version, self._deleted = VERSION, 0

    async def discovery(self, request):
        groups = defaultdict(lambda: defaultdict(list))
        for kind in (store.kind for store in self._stores.values()):
            if bool(kind.group) == (request.path == "/apis"):
                scope = "Namespaced" if kind.namespaced else "Cluster"
                named = {"resource": kind.plural, "responseKind": {"kind": kind.name}}
                version = kind.api_version.rpartition("/")[2]
                groups[kind.group][version].append(named | {"scope": scope, "verbs": _VERBS})
        items = [
            {
                "metadata": {"name": group},
                "versions": [{"version": v, "resources": found} for v, found in versions.items()],
            }
            for group, versions in groups.items()
        ]
        return _answer({"kind": "APIGroupDiscoveryList", "items": items})

    async def resource(self, request):
        parts, namespace = request.match_info["rest"].split("/"), ""
        if parts[0] == "namespaces" and len(parts) > 2:
            _, namespace, *parts = parts
        plural, name = [*parts, ""][:2]
        if not (store := self._stores.get(f"/{request.match_info['root']}/{plural}")):
            raise web.HTTPNotFound
        query = Query(
            namespace,
            name or request.query.get("fieldSelector", "").removeprefix("metadata.name="),
            request.query.get("labelSelector", ""),
            whole="as=Partial" not in request.headers.get("Accept", ""),
        )
        if name:
            return await self._one(request, store, query)
        if request.method == "POST":
            return self._create(store, await request.json())
        if request.query.get("watch"):
            return await self._watch(request, store, query)
        return self._list(request, store, query)

    async def _one(self, request, store, query):
        given = await request.json() if request.method in ("PUT", "PATCH") else None
        if not (body := store.get(query.namespace, query.name)):
            details = {"name": query.name, "kind": store.kind.plural}
            return _answer(_status(404, "NotFound", details=details), 404)
        if request.method == "DELETE":
            self._deleted += 1
            self._write(store, "DELETED", body)
            return _answer(_status(200, ""))
        if isinstance(given, list):
            raise web.HTTPUnsupportedMediaType(text="the stand-in takes no JSON patch")
        if given:
            body = self._write(store, "MODIFIED", _merged(body, given))
        return _answer(query.encode(body))

    def _create(self, store, body):
        uid = str(uuid.uuid4())
        metadata = {"name": uid} | body["metadata"] | {"uid": uid, "creationTimestamp": YESTERDAY}
        if store.get(metadata.get("namespace", ""), metadata["name"]):
            return _answer(_status(409, "AlreadyExists"), 409)
        return _answer(self._write(store, "ADDED", body | {"metadata": metadata}), 201)

    def _write(self, store, change, body):
        self._version += 1
        return store.write(change, body, self._version)

    def _list(self, request, store, query):
        # Later pages keep the first one's version, so that the watch replays what came between.
        start, version = map(int, request.query.get("continue", f"0:{self._version}").split(":"))
        items, following = store.page(query, start, int(request.query.get("limit", 0)))
        token = f"{following}:{version}" if following else ""
        head = {
            "kind": f"{store.kind.name if query.whole else 'PartialObjectMetadata'}List",
            "apiVersion": store.kind.api_version if query.whole else "meta.k8s.io/v1",
            "metadata": {"resourceVersion": str(version), "continue": token},
        }
        return _answer(head | {"items": list(map(msgspec.Raw, items))})

    async def _watch(self, request, store, query):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        outbox = asyncio.Queue()
        for line in store.events_after(int(request.query.get("resourceVersion", 0)), query):
            outbox.put_nowait(line)
        store.watches.add((query, outbox))
        seconds = int(request.query.get("timeoutSeconds", 3600))
        # A real server sends its last bookmark two seconds before the end, or else not at all.
        end = partial(self._end, store, query) if seconds > 2 else lambda box: box.put_nowait(b"")
        ending = asyncio.get_running_loop().call_later(seconds, end, outbox)
        try:
            with suppress(ConnectionError):
                while chunk := await outbox.get():
                    await response.write(chunk)
        finally:
            ending.cancel()
            store.watches.discard((query, outbox))
        return response

    def _end(self, store, query, outbox):
        head = {"kind": store.kind.name, "apiVersion": store.kind.api_version}
        bookmark = head | {"metadata": {"resourceVersion": str(self._version)}}
        outbox.put_nowait(event("BOOKMARK", query.encode(bookmark)))
        outbox.put_nowait(b"")

    async def state(self, _):
        watched = [
            path
            for path, store in self._stores.items()
            if any(not query.name for query, _ in store.watches)
        ]
        return _answer({"watched": watched, "deleted": self._deleted})

    async def expire(self, _):
        line = event("ERROR", msgspec.json.encode(_status(410, "Expired", message="too old")))
        for store in self._stores.values():
            while store.watches:
                _, outbox = store.watches.pop()
                outbox.put_nowait(line)
                outbox.put_nowait(b"")
        return web.Response()

    async def burst(self, request):
        """Updates of ConfigMaps that change no link. The last has a broken one, which gcd logs."""
        store, count = self._stores["/api/v1/configmaps"], int(request.match_info["count"])
        self._version += 1
        fresh = {"metadata": {"resourceVersion": str(self._version)}}
        for query, outbox in (watch for watch in store.watches if not watch[0].name):
            lines = (
                for_team(template, team)
                for series in itertools.cycle(store.series)
                for template in [event("MODIFIED", query.encode(_merged(series.body, fresh)))]
                for team in series.teams
            )
            lines = itertools.islice(lines, count - 1)
            while chunk := b"".join(itertools.islice(lines, 50)):
                outbox.put_nowait(chunk)
        self._create(store, bodies.config_map(LAST, objects.NAMESPACE, labels={objects.LABEL: ""}))
        return web.Response()


def serve(port, population, teams):
    if population == "large":
        replay = Replay(
            [*populations.large(teams, 300), *populations.wave(teams)],
            [*definitions.WELL_KNOWN, *definitions.made_up(300)],
        )
    else:
        replay = Replay(populations.families(teams), [])
    app = web.Application()
    app.add_routes(
        [
            web.get("/{_:apis?}", replay.discovery),
            web.route("*", "/{root:api/v1|apis/[^/]+/[^/]+}/{rest:.+}", replay.resource),
            web.get("/replay/state", replay.state),
            web.post("/replay/expire", replay.expire),
            web.post("/replay/burst/{count}", replay.burst),
        ]
    )
    loop = uvloop.new_event_loop()
    options = {"loop": loop, "handler_cancellation": True, "backlog": 2048}
    web.run_app(app, host="127.0.0.1", port=port, **options)


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
