"""`gcd help`"""

from typing import Annotated

import typer


def help(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(metavar="[COMMAND]")] = None,
) -> None:
    """Show the list of commands, or the flags of one."""
    root = context.find_root()
    root.command.main([*(words or ()), "--help"], prog_name=root.info_name)
