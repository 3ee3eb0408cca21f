"""Keeping large lists from costing more memory and time than they must."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

# glibc's options. A block of over 512 KiB goes back to the system as soon as it is freed. With a
# lower limit, the 256 KiB that each TLS read takes would cost two system calls.
_MALLOC_OPTIONS = {-3: 2**19, -1: 2**22}  # M_MMAP_THRESHOLD, M_TRIM_THRESHOLD
YOUNG_OBJECTS = 10_000
REST_FACTOR = 10  # so that trimming takes at most a tenth of the time

_libc = ctypes.CDLL(None)


def prepare_heap() -> None:
    """Call it once the imports are done."""
    for option in _MALLOC_OPTIONS.items() if hasattr(_libc, "malloc_trim") else ():
        _libc.mallopt(*option)
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)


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
    """JSON has no cycles, yet Python's search for them takes two thirds of a page's decoding."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
