"""`gcd completion`"""

from enum import StrEnum
from typing import Annotated

import typer
from typer.completion import get_completion_script  # type: ignore[attr-defined]


class ShellName(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"
    POWERSHELL = "powershell"


def completion(
    name: Annotated[ShellName, typer.Argument(metavar="SHELL", case_sensitive=False)],
) -> None:
    """Print the script that completes gcd's commands in bash, zsh, fish or powershell."""
    print(get_completion_script(prog_name="gcd", complete_var="_GCD_COMPLETE", shell=name.value))
