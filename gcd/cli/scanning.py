"""What the commands that scan a whole cluster share."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.render.output import console
from gcd.policy.duration import parse_duration

Timeout = Annotated[str, typer.Option(metavar="DURATION", help="How long to wait for each kind.")]

_NAMESPACE = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")


def seconds(flag: str, text: str, *, positive: bool = False) -> float:
    try:
        duration = parse_duration(text)
    except ValueError as error:
        raise CommandError(f"{flag}: {error}", BAD_USAGE) from None
    if positive and not duration:
        raise CommandError(f"{flag} must be more than 0", BAD_USAGE)
    return duration


def checked_namespace(namespace: str | None) -> str:
    """An empty flag is refused: an unset shell variable must not mean the whole cluster."""
    if namespace is not None and not _NAMESPACE.fullmatch(namespace):
        raise CommandError(f"{namespace!r} is not the name of a namespace", BAD_USAGE)
    return namespace or ""


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """One line of status on a terminal's standard error, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with console(stderr=True).status("Connecting") as status:
        yield status.update
