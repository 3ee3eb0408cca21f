"""Giving freed memory back to the system before a watch can pin it.

uvloop takes a buffer of 256 KiB for each TLS connection, of which an idle watch touches little.
In fresh memory the rest costs nothing, but in memory that a list has just freed it stays resident.
"""

import ctypes
from time import monotonic

REST_FACTOR = 10  # so that trimming takes at most a tenth of the time


class HeapTrimmer:
    """Does nothing where the C library is not glibc."""

    def __init__(self) -> None:
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        self._rests_until = 0.0

    async def trim(self, *_: object) -> None:
        if self._trim and (began := monotonic()) >= self._rests_until:
            self._trim(0)
            self._rests_until = began + REST_FACTOR * (monotonic() - began)
