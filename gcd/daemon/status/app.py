"""The routes: static files, and JSON for them to show. None serves an object's body."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from importlib.resources import files
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from gcd.core.model.objects import Body
from gcd.core.model.text import printable
from gcd.daemon.publishing import Publisher
from gcd.daemon.status.addresses import parse_address
from gcd.daemon.status.directory import Directory
from gcd.daemon.status.filters import BadQueryError, Filter, paging, parse_offset
from gcd.daemon.status.graph import cascade_graph
from gcd.daemon.status.guard import add_headers, host_check
from gcd.daemon.status.history import History
from gcd.daemon.status.keepers import described, keepers
from gcd.daemon.status.overview import overview
from gcd.daemon.status.replica import Replica
from gcd.daemon.status.rows import rows
from gcd.daemon.status.selection import LISTS, Selections
from gcd.engine.engine import Engine
from gcd.inspect.shell import Shell, spelled

FORMAT = 1
ROWS = 50
GRAPHS = 10
LONGEST_TEXT = 2000

# These are escaped already. Cut short, they would name another object, or none.
_EXACT = ("command", "address")
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}

View = Callable[[Filter, int], Awaitable[Body]]


def status_app(
    engine: Engine,
    server: str,
    problems: Mapping[str, str],
    address: str,
    replica: Replica | None = None,
) -> web.Application:
    """`server` is the API server's URL, and `address` our own. `problems` is read each time."""
    world = engine.world
    own = replica or Replica(
        engine, Publisher(engine, problems, lambda: True, None, once=False), None, Shell()
    )
    selections, history = Selections(world), History(lambda: engine.journal, own.shell)
    directory = Directory(world)

    async def status(wanted: Filter, _: int) -> Body:
        async with selections.using(wanted) as selection:
            return overview(engine, server, problems, selection, own)

    async def listed(name: str, wanted: Filter, offset: int) -> Body:
        async with selections.using(wanted) as selection:
            verdicts = await selection.in_order(name)
        page: Body = paging(len(verdicts), offset, ROWS)
        page["items"] = rows(verdicts[page["offset"] : page["offset"] + ROWS], world)
        if name == "disks":
            page["sums"] = [
                {"class": disk_class, "currency": currency, **sums}
                for (disk_class, currency), sums in sorted(selection.disk_sums.items())
            ]
        elif name == "balancers":
            page["sum"] = selection.balancer_sum | {"currency": "USD"}
        return page

    async def graphs(wanted: Filter, offset: int) -> Body:
        async with selections.using(wanted) as selection:
            owners = range(len(await selection.cascade_starts()))
            page = paging(len(owners), offset, GRAPHS)
            cascades = [await selection.cascade(n) for n in owners[page["offset"] :][:GRAPHS]]
        groups = [] if page["offset"] else selection.groups_in_order()
        return page | {
            "items": [cascade_graph(cascade, world) for cascade in cascades],
            "groups": [group.document(world) for group in groups],
        }

    async def objects(wanted: Filter, offset: int) -> Body:
        found, matches = await directory.find(wanted)
        page, now = paging(len(found), offset, ROWS), engine.runtime.now()
        items = []
        for ref in found[page["offset"] :][:ROWS]:
            items.append(described(ref, world, now))
            await asyncio.sleep(0)  # a verdict on an object with many users takes a while
        return page | {"matches": matches, "items": items}

    async def one_object(request: web.Request) -> web.Response:
        ref = parse_address(request.query.get("object", ""))
        command = own.shell.gcd("explain", spelled(ref))
        return _document(keepers(ref, world, engine.runtime.now()) | {"command": command})

    async def close(_: web.Application) -> None:
        history.close()

    views: dict[str, View] = {name: partial(listed, name) for name in LISTS}
    views |= {"status": status, "graph": graphs, "history": partial(history.page, size=ROWS)}
    views["objects"] = objects
    app = web.Application(middlewares=[host_check(address), _refuse_bad_queries])
    app.router.add_get("/api/object", one_object)
    app.on_response_prepare.append(add_headers)
    app.on_cleanup.append(close)
    for name, view in views.items():
        app.router.add_get(f"/api/{name}", partial(_answer, view))
    for file in (files(__package__) / "static").iterdir():
        if content_type := _TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/static/{file.name}"
            app.router.add_get(path, partial(_send, file.read_bytes(), content_type))
    return app


async def _send(content: bytes, content_type: str, _: web.Request) -> web.Response:
    return web.Response(body=content, content_type=content_type, charset="utf-8")


@web.middleware
async def _refuse_bad_queries(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except BadQueryError as error:
        raise web.HTTPBadRequest(text=f"{error}\n") from None


async def _answer(view: View, request: web.Request) -> web.Response:
    return _document(await view(Filter.parse(request.query), parse_offset(request.query)))


def _document(body: Body) -> web.Response:
    return web.json_response(text=json.dumps(_legible({"version": FORMAT} | body)))


def _legible(value: Any) -> Any:
    """Spell out what would be invisible or reorder the text around it, and cut what is huge."""
    if isinstance(value, str):
        return printable(value, LONGEST_TEXT)
    if isinstance(value, dict):
        return {key: each if key in _EXACT else _legible(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_legible(each) for each in value]
    return value
