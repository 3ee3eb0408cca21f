"""Reading the values of flags and arguments. A bad one ends the command with a usage error."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.refs import Ref
from gcd.policy.duration import parse_duration

if TYPE_CHECKING:
    from gcd.policy.schema import Config, Policy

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
    """The namespace, or "" for all. An empty flag is refused, as it may be an unset variable."""
    if namespace is not None and not _NAMESPACE.fullmatch(namespace):
        raise CommandError(f"{namespace!r} is not the name of a namespace", BAD_USAGE)
    return namespace or ""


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


def policy_named(name: str, config: "Config") -> "Policy":
    policies = {each.name: each for each in config.policies}
    if name not in policies:
        near = get_close_matches(name, policies, n=1)
        hint = f"did you mean {near[0]}?" if near else f"it has: {', '.join(policies)}"
        raise CommandError(f"the config has no policy {name}; {hint}", BAD_USAGE)
    return policies[name]
