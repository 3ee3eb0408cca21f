"""What every command that talks to a cluster does first."""

import asyncio
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.refs import Ref
from gcd.kube.heap import prepare_heap

if TYPE_CHECKING:
    from gcd.policy.schema import Config

T = TypeVar("T")


def run_async(coroutine: Coroutine[Any, Any, T]) -> T:
    prepare_heap()
    try:
        import uvloop
    except ImportError:
        return asyncio.run(coroutine)
    return uvloop.run(coroutine)


def require_config(path: Path | None) -> "Config":
    from gcd.policy.loader import load_config

    if path is None:
        raise CommandError("no config: give -c FILE, or set GCD_CONFIG", BAD_USAGE)
    return load_config(path)


def parse_target(text: str, catalog: Catalog, namespace: str) -> tuple[Kind, Ref]:
    """Read KIND/NAME, or KIND/NAMESPACE/NAME as gcd prints it."""
    spelling, *rest = text.split("/")
    if len(rest) not in (1, 2) or not all(rest) or {".", ".."} & set(rest):
        raise CommandError(f"{text!r} is not KIND/NAME or KIND/NAMESPACE/NAME", BAD_USAGE)
    kind = catalog.resolve(spelling)
    if kind is None:
        raise CommandError(catalog.why_unresolved(spelling), BAD_USAGE)
    if len(rest) == 2:
        namespace = rest[0]
    return kind, Ref(kind.id, namespace if kind.namespaced else "", rest[-1])


def one_target(first: str, name: str | None) -> str:
    """KIND NAME, as KIND/NAME."""
    if name is not None and "/" in first + name:
        raise CommandError("give one object, as KIND/NAME or as KIND NAME", BAD_USAGE)
    return first if name is None else f"{first}/{name}"
