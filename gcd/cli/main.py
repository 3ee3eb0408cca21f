"""The `gcd` command. Commands import their clients only when they run, so help is quick."""

import io
import os
import sys
from importlib import import_module
from keyword import iskeyword
from typing import Annotated, NoReturn

import typer

from gcd import __version__
from gcd.cli.arguments import switches
from gcd.cli.arguments.shared_flags import with_shared_flags
from gcd.cli.errors import BAD_USAGE, FAILED, CommandError
from gcd.core.model.text import printable
from gcd.policy.errors import ConfigError
from gcd.ports.cluster import ClusterError
from gcd.ports.journal import JournalError

# Each is a module of `commands`, with a function of the same name.
COMMANDS = {
    "Collect": ("run", "sweep"),
    "Inspect": ("status", "plan", "explain", "doctor", "report"),
    "Link": ("link", "migrate"),
    "Control and undo": ("approve", "pause", "resume", "keep", "history", "restore"),
    "Configure": ("validate", "test", "schema", "presets", "import", "rbac"),
    "Try": ("demo",),
    "About": ("version", "help", "completion"),
    "": ("answer",),  # for gcd's own use, and hidden from help
}
SHARED_FLAGS = (
    "-c",
    "--config",
    "-n",
    "--namespace",
    "-o",
    "--output",
    "--kubeconfig",
    "--context",
    "--as",
)

app = typer.Typer(
    cls=switches.Group,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gcd {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Collect the garbage that Kubernetes' own collector can't reach."""


def _register_commands() -> None:
    asked = sys.argv[1] if len(sys.argv) > 1 else ""
    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    for name in [asked] if asked in panels and asked != "help" else panels:
        own = name + "_" * iskeyword(name)
        command = getattr(import_module(f"gcd.cli.commands.{own}"), own)
        app.command(
            name, cls=switches.Command, rich_help_panel=panels[name], hidden=not panels[name]
        )(with_shared_flags(command))


def _refuse_leading_flag() -> None:
    """kubectl takes these before the command too, and "no such option" would mislead."""
    flag = sys.argv[1].partition("=")[0] if len(sys.argv) > 1 else ""
    if flag in SHARED_FLAGS:
        raise CommandError(f"put {flag} after the command: gcd COMMAND {flag} ...", BAD_USAGE)


def _fail(error: Exception, status: int) -> NoReturn:
    for line in str(error).splitlines():
        print(f"gcd: {printable(line)}", file=sys.stderr)
    if isinstance(error, CommandError) and error.command:
        print(f"  {error.command}", file=sys.stderr)
    sys.exit(status)


def _buffer_output() -> None:
    """Under PYTHONUNBUFFERED, Python drops the rest of a write that a signal cuts short."""
    out = sys.__stdout__
    if out is not None and out is sys.stdout and isinstance(out.buffer, io.RawIOBase):
        whole = io.BufferedWriter(io.FileIO(out.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(whole, out.encoding, out.errors, line_buffering=True)


def main() -> None:
    _buffer_output()
    _register_commands()
    try:
        _refuse_leading_flag()
        app(prog_name="kubectl gcd" if os.path.basename(sys.argv[0]) == "kubectl-gcd" else "gcd")
    except ConfigError as error:
        _fail(error, BAD_USAGE)
    except CommandError as error:
        _fail(error, error.status)
    except (ClusterError, JournalError) as error:
        _fail(error, FAILED)
