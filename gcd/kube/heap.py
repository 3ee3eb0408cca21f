"""Keeping large lists from costing more memory and time than they must."""

import asyncio
import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

# A larger block goes back to the system once it is freed. Each TLS read takes half as much.
RETURNED_AT_ONCE = 2**19
YOUNG_OBJECTS = 40_000
FREEZE_EVERY = 1.0
REST_FACTOR = 10  # so that trimming takes at most a tenth of the time

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_libc = ctypes.CDLL(None)


def prepare_heap() -> None:
    """Tune glibc and Python's collector for large lists. Call it once the imports are done."""
    if hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_MMAP_THRESHOLD, RETURNED_AT_ONCE)
        _libc.mallopt(_M_TRIM_THRESHOLD, 2 * RETURNED_AT_ONCE)
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)


async def lean_until(ready: asyncio.Event) -> None:
    """Look after the heap while the first lists are read.

    The index is hidden from Python's collector as it grows, as one search of it stops every thread.
    In between, that collector is off, or it would search every decoded page.
    """
    with collector_paused():
        while not ready.is_set():
            await asyncio.sleep(FREEZE_EVERY)
            gc.collect(1)  # a full one would have the index's large dicts searched again
            gc.freeze()


class HeapTrimmer:
    """Gives freed memory back to the system before a watch can pin it. It needs glibc.

    uvloop takes a buffer of 256 KiB for each TLS connection, of which an idle watch touches little.
    In fresh memory the rest costs nothing, but where a list has just been freed it stays resident.
    """

    def __init__(self) -> None:
        self._trim = getattr(_libc, "malloc_trim", None)
        self._rests_until = 0.0

    async def trim(self, *_: object) -> None:
        if self._trim and (began := monotonic()) >= self._rests_until:
            self._trim(0)
            self._rests_until = began + REST_FACTOR * (monotonic() - began)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turn Python's collector off for a while.

    JSON has no cycles, yet Python's search for them takes two thirds of a page's decoding.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
