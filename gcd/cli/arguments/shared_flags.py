"""Giving each command that talks to a cluster the same flags, as one `Shell` argument."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from gcd.cli.arguments.options import ConfigPath, Context, Kubeconfig
from gcd.cli.arguments.values import checked_namespace
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.inspect.shell import Shell

_WHERE = "Which gcd, and as whom"


def _shell(
    config: ConfigPath = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    as_user: Annotated[
        str | None,
        typer.Option("--as", metavar="USER", help="Act as this user.", rich_help_panel=_WHERE),
    ] = None,
    as_groups: Annotated[
        list[str] | None,
        typer.Option(
            "--as-group", metavar="GROUP", help="A group of that user.", rich_help_panel=_WHERE
        ),
    ] = None,
    gcd_namespace: Annotated[
        str | None,
        typer.Option(help="Where gcd runs, if it can't be found.", rich_help_panel=_WHERE),
    ] = None,
    gcd_name: Annotated[
        str | None,
        typer.Option(help="Its instance.name, where several run.", rich_help_panel=_WHERE),
    ] = None,
) -> Shell:
    if as_user == "" or (as_groups and not as_user):
        raise CommandError("--as needs a user, and --as-group needs --as", BAD_USAGE)
    home, name = (checked_namespace(each) or None for each in (gcd_namespace, gcd_name))
    return Shell(kubeconfig, context, as_user, tuple(as_groups or ()), config, home, name)


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """In place of a command's `shell` parameter, show typer the flags that it is made from."""
    own = dict(inspect.signature(command).parameters)
    if own.pop("shell", None) is None:
        return command
    # A command may define one of them in its own way, as `report` does with --context.
    shared = {k: each for k, each in inspect.signature(_shell).parameters.items() if k not in own}

    @wraps(command)
    def run(**given: Any) -> None:
        command(_shell(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*own.values(), *shared.values()]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
