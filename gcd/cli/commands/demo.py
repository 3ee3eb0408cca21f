"""`gcd demo`"""

import os
import sys
from difflib import get_close_matches
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.errors import BAD_USAGE, FAILED, CommandError
from gcd.cli.render.output import console
from gcd.core.model.text import printable

if TYPE_CHECKING:
    from gcd.sandbox.demo.lifetime import Linger


def demo(
    scenes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCENE]...",
            help="karpenter, intel, kaiwo, flyte, arc or preview. By default, all.",
        ),
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave the control plane up, and print its kubeconfig.")
    ] = False,
) -> None:
    """Show six ways in which garbage piles up, and gcd's answer, on a throwaway cluster."""
    if sys.platform == "win32":
        raise CommandError("the demo's control plane does not run on Windows; try WSL")
    from gcd.sandbox.demo.lifetime import in_background

    names = _chosen(scenes or [])
    if "karpenter" in names:
        _require("moto", "flask", "flask_cors")
    status = in_background(lambda linger: _show(names, linger)) if keep else _show(names, None)
    raise typer.Exit(status)


def _chosen(asked: list[str]) -> list[str]:
    from gcd.sandbox.demo.scenes import SCENES

    words = [word.lower() for word in asked]
    for word in words:
        if word not in SCENES:
            near = get_close_matches(word, SCENES, n=1)
            hint = f"did you mean {near[0]}?" if near else f"choose from {', '.join(SCENES)}"
            raise CommandError(f"there is no scene {word!r}; {hint}", BAD_USAGE)
    return [name for name in SCENES if name in words or not words]


def _require(*modules: str) -> None:
    from gcd.sandbox.errors import missing_extra

    for module in modules:
        if find_spec(module) is None:
            raise CommandError(str(missing_extra(module)))


def _show(names: list[str], linger: "Linger | None") -> int:
    from gcd.sandbox.demo.lifetime import INTERRUPTED, end_in_order
    from gcd.sandbox.demo.narrator import Narrator
    from gcd.sandbox.demo.show import invite, play, staged
    from gcd.sandbox.errors import SandboxError

    end_in_order()
    try:
        with staged(names, Narrator(console())) as stage:
            status = 0 if play(stage, names) else FAILED
            if linger:
                invite(stage, os.getpid())
                linger(status)
            else:
                stage.narrator.note("Next, on your own cluster and read-only: gcd doctor, gcd plan")
            return status
    except KeyboardInterrupt:
        print("\ngcd: stopped; the control plane and its files are gone", file=sys.stderr)
        return INTERRUPTED
    except SandboxError as error:
        for line in str(error).splitlines():
            print(f"gcd: {printable(line)}", file=sys.stderr)
        return FAILED
