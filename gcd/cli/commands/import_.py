"""`gcd import`."""

import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.render.output import warn

_NAME = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


class Tool(StrEnum):
    KUBE_JANITOR = "kube-janitor"


def _flag(text: str, metavar: str = "A,B") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="As you run kube-janitor")


def import_(
    tool: Annotated[Tool, typer.Argument(metavar="TOOL", help="Whose rules: kube-janitor.")],
    rules: Annotated[Path, typer.Argument(help="Its rules file, or - for standard input.")],
    kind: Annotated[
        list[str] | None,
        typer.Option(metavar="PLURAL=KIND.GROUP", help="What a custom plural means. Repeatable."),
    ] = None,
    include_resources: Annotated[str, _flag("Plurals to cover.")] = "all",
    exclude_resources: Annotated[str, _flag("Plurals to leave.")] = "events,controllerrevisions",
    include_namespaces: Annotated[str, _flag("Namespaces to cover.")] = "all",
    exclude_namespaces: Annotated[str, _flag("Namespaces to leave.")] = "kube-system",
    deployment_time_annotation: Annotated[str, _flag("What restarts a TTL.", "KEY")] = "",
    delete_notification: Annotated[int, _flag("Warn this long ahead.", "SECONDS")] = 0,
) -> None:
    """Print a config with the meaning of another tool's rules."""
    from gcd.policy.duration import LONGEST
    from gcd.policy.kube_janitor.config_text import config_text
    from gcd.policy.kube_janitor.rules_file import read_rules
    from gcd.policy.kube_janitor.scope import Scope
    from gcd.policy.kube_janitor.translation import translate
    from gcd.policy.loader import parse_config
    from gcd.policy.selector import is_label_key

    scope = Scope(
        _names("--include-resources", include_resources, required=True),
        _names("--exclude-resources", exclude_resources),
        _names("--include-namespaces", include_namespaces, required=True),
        _names("--exclude-namespaces", exclude_namespaces),
        _kinds(kind or []),
    )
    if (key := deployment_time_annotation) and not is_label_key(key):
        raise CommandError(f"--deployment-time-annotation: {key!r} is not a key", BAD_USAGE)
    if not 0 <= delete_notification <= LONGEST:
        raise CommandError(f"--delete-notification takes 0 to {LONGEST:.0f} seconds", BAD_USAGE)
    found = read_rules(*_content(rules))
    results = translate(found, scope, deployed_at=key, warn=delete_notification)
    text = config_text(results)
    parse_config(text, "the imported config")  # it may be over a config's limits of size
    print(text, end="")
    for result in results:
        for note in result.notes:
            warn(f"{result.subject}: {note}")


def _content(path: Path) -> tuple[bytes, str]:
    from gcd.policy.document import MAX_BYTES

    if str(path) == "-":
        return sys.stdin.buffer.read(MAX_BYTES + 1), "standard input"
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1), str(path)
    except OSError as error:
        raise CommandError(f"{path}: can't read the rules: {error.strerror}", BAD_USAGE) from None


def _names(flag: str, text: str, *, required: bool = False) -> list[str]:
    """kube-janitor compares whole names, so a glob or a stray space would change the meaning."""
    names = list(dict.fromkeys(text.split(","))) if text or required else []
    for name in names:
        if not re.fullmatch(_NAME, name):
            cause = "give lower-case names between commas, with no spaces or globs"
            raise CommandError(f"{flag}: {name!r} is not a name; {cause}", BAD_USAGE)
    return names


def _kinds(pairs: list[str]) -> dict[str, list[str]]:
    kinds: dict[str, list[str]] = {}
    for pair in pairs:
        plural, _, kind = pair.partition("=")
        if not re.fullmatch(rf"{_NAME}=[A-Z][A-Za-z0-9]*\.[-a-z0-9.]+", pair):
            example = "stacksets=StackSet.zalando.org"
            raise CommandError(f"--kind: write {pair!r} like {example}", BAD_USAGE)
        kinds.setdefault(plural, []).append(kind)
    return kinds
