"""Showing that a long read is under way."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gcd.cli.render.output import console


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """One line of status on a terminal's standard error, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with console(stderr=True).status("Connecting") as status:
        yield status.update
