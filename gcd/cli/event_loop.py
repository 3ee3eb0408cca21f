"""Running a command's coroutine, on uvloop where that is installed."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from gcd.kube.heap import prepare_heap

T = TypeVar("T")


def run_async(coroutine: Coroutine[Any, Any, T]) -> T:
    prepare_heap()
    try:
        import uvloop
    except ImportError:
        return asyncio.run(coroutine)
    return uvloop.run(coroutine)
