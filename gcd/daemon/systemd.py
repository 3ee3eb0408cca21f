"""Telling systemd how the service is doing, as in sd_notify(3)."""

import asyncio
import os
import socket
import time
from contextlib import suppress
from typing import NoReturn

from gcd.core.model.text import printable


class Notifier:
    """Does nothing without $NOTIFY_SOCKET, and never blocks or raises."""

    def __init__(self) -> None:
        # Taken out of the environment, so that a credentials plugin can't speak for gcd.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def ready(self, status: str) -> None:
        self._send("READY=1", f"STATUS={printable(status, 500)}")

    def reloading(self) -> None:
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    async def feed_watchdog(self) -> NoReturn:
        """Runs on the event loop, so a stuck loop is noticed."""
        limit, pid = os.environ.get("WATCHDOG_USEC", ""), os.environ.get("WATCHDOG_PID")
        if not (limit.isdecimal() and int(limit) and pid in (None, str(os.getpid()))):
            await asyncio.Event().wait()
        while True:
            self._send("WATCHDOG=1")
            await asyncio.sleep(int(limit) / 1e6 / 3)

    def _send(self, *assignments: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.setblocking(False)
                sender.sendto("\n".join(assignments).encode(), self._address)
