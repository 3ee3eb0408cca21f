"""The read-only routes of `http.listen`, which are served apart from the engine's event loop."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

from aiohttp import web

# Judging a very large cascade takes seconds. An event loop that is busy for this long is stuck.
STUCK_AFTER = 30.0


class _Pulse:
    """Tells another thread whether this event loop still turns."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._asked_at: float | None = None

    def is_stuck(self) -> bool:
        asked_at = self._asked_at
        if asked_at is None:
            self._asked_at = time.monotonic()
            self._loop.call_soon_threadsafe(self._answer)
        return asked_at is not None and time.monotonic() - asked_at > STUCK_AFTER

    def _answer(self) -> None:
        self._asked_at = None


def health_app(
    is_ready: Callable[[], bool], scrape: Callable[[], Coroutine[Any, Any, bytes]]
) -> web.Application:
    """Make it on the engine's event loop, where `scrape` is then run."""
    loop, pulse = asyncio.get_running_loop(), _Pulse()

    async def healthz(_: web.Request) -> web.Response:
        return _answer(not pulse.is_stuck(), "stuck")

    async def readyz(_: web.Request) -> web.Response:
        return _answer(is_ready(), "syncing")

    async def metrics(_: web.Request) -> web.Response:
        body = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(scrape(), loop))
        exposition = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=body, headers=exposition)

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics)])
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz)])
    return app


def _answer(well: bool, otherwise: str) -> web.Response:
    return web.Response(text="ok\n") if well else web.Response(status=503, text=f"{otherwise}\n")
