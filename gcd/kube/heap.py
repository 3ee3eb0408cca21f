"""Keeping large lists from costing more memory and time than they must."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_M_MMAP_THRESHOLD = -3
LARGE_BLOCK = 2**17
YOUNG_OBJECTS = 10_000


def prepare_heap() -> None:
    """Call it once the imports are done.

    glibc learns to keep large blocks on its heap, where what a list has freed stays resident, and
    where the 256 KiB buffer of each idle watch does too. A fixed threshold stops that learning.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, LARGE_BLOCK)
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)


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
