"""Counts the bytes that a client reads from the API server, by passing them on."""

import asyncio
import threading
from contextlib import suppress

import uvloop

# A compressed answer would hide how much the client has to decode.
UNCOMPRESSED = "--feature-gates=APIResponseCompression=false"


class Relay:
    """A loopback port that leads to the plane's. TLS passes through it, and is counted too."""

    def __init__(self, plane):
        self.bytes_read = 0
        self._port = plane.port
        self._listening = threading.Event()
        self._thread = threading.Thread(target=lambda: uvloop.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._listening.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    async def _serve(self):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connect, "127.0.0.1", 0, backlog=2048)
        self.url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self._listening.set()
        await self._stopping.wait()
        server.close()

    async def _connect(self, from_client, to_client):
        with suppress(asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(
                self._copy(from_client, to_server, counted=False),
                self._copy(from_server, to_client, counted=True),
            )

    async def _copy(self, reader, writer, *, counted):
        try:
            with suppress(ConnectionError, RuntimeError):  # uvloop's error for a closed socket
                while chunk := await reader.read(1 << 18):
                    self.bytes_read += counted * len(chunk)
                    writer.write(chunk)
                    await writer.drain()
        finally:
            writer.close()
