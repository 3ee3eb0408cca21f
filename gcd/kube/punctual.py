"""Connections for writes that must go out at once, and only once."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import aiohttp
from aiohttp.connector import Connection

from gcd.kube.clock import uptime
from gcd.ports.cluster import NotSentError

LONGEST_DELAY = 0.5


@dataclass
class _Write:
    began: float
    sent: bool = False


_current: ContextVar[_Write] = ContextVar("write")


def begin_write() -> None:
    """Start the time in which this task's next write may go out."""
    _current.set(_Write(uptime()))


class PunctualConnector(aiohttp.TCPConnector):
    """Gives each write one connection, and none once it is late."""

    async def connect(self, *args: Any, **options: Any) -> Connection:
        write = _current.get()
        if write.sent:  # aiohttp repeats a DELETE whose connection broke
            raise aiohttp.ServerDisconnectedError
        connection = await super().connect(*args, **options)
        if (waited := uptime() - write.began) > LONGEST_DELAY:
            connection.release()  # it stays open, so the next attempt need not wait
            raise NotSentError(f"not sent: it waited {waited:.1f}s for credentials or a connection")
        write.sent = True
        return connection
