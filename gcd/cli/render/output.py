"""Results go to standard output; progress and warnings go to standard error."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from gcd.cli.arguments.options import Format
from gcd.core.model.text import printable

if TYPE_CHECKING:
    from rich.console import Console

_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup, so text from the cluster stays text."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 200
    terminal = None if _collected.get() is None else False
    return Console(
        stderr=stderr,
        force_terminal=terminal,
        markup=False,
        highlight=False,
        emoji=False,
        width=width,
    )


def print_document(document: Any, output: Format) -> None:
    if output is Format.YAML:
        from gcd.cli.render.yaml_output import write_yaml

        write_yaml(json.loads(json.dumps(document)), sys.stdout)
    else:
        print(json.dumps(document, indent=2))


def say(line: str) -> None:
    """One line of a result. It is never cut, as it may hold a command."""
    print(printable(line, len(line)))


def warn(message: str) -> None:
    if (collected := _collected.get()) is not None:
        collected.append(message)
    else:
        print(f"warning: {printable(message)}", file=sys.stderr)


@contextmanager
def collected_warnings(into: list[str]) -> Iterator[None]:
    """For one of several tasks: its warnings go into a list, and it draws no progress."""
    token = _collected.set(into)
    try:
        yield
    finally:
        _collected.reset(token)
