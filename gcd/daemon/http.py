"""Serving HTTP, on the engine's event loop or apart from it."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from aiohttp import web

# One answer needs the interpreter's lock a dozen times. In Python's usual 5 ms between two of
# those, the engine would often begin to decode a page, and hold the lock to its end.
SWITCH_INTERVAL = 0.0002


class ListenError(Exception):
    pass


@asynccontextmanager
async def serving(app: web.Application, address: str) -> AsyncIterator[None]:
    host, _, port = address.rpartition(":")
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host.strip("[]") or None, int(port)).start()
        except OSError as error:
            raise ListenError(f"can't listen on {address}: {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()


@asynccontextmanager
async def serving_apart(app: web.Application, address: str) -> AsyncIterator[None]:
    """On a thread of its own, so that it answers while the engine's event loop is busy."""
    sys.setswitchinterval(SWITCH_INTERVAL)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="http", daemon=True)
    thread.start()
    stack = AsyncExitStack()

    async def there(work: Coroutine[Any, Any, None]) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))

    try:
        await there(stack.enter_async_context(serving(app, address)))
        yield
    finally:
        await there(stack.aclose())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
