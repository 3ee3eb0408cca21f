"""Keeping large lists from costing more memory and time than they must."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

REST_FACTOR = 10  # so that trimming takes at most a tenth of the time


class HeapTrimmer:
    """Gives freed memory back to the system before a watch can pin it. It needs glibc.

    uvloop takes a buffer of 256 KiB for each TLS connection, of which an idle watch touches little.
    In fresh memory the rest costs nothing, but where a list has just been freed it stays resident.
    """

    def __init__(self) -> None:
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        self._rests_until = 0.0

    async def trim(self, *_: object) -> None:
        if self._trim and (began := monotonic()) >= self._rests_until:
            self._trim(0)
            self._rests_until = began + REST_FACTOR * (monotonic() - began)


@contextmanager
def collector_paused() -> Iterator[None]:
    """JSON has no cycles, yet Python's search for them takes two thirds of a page's decoding."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
