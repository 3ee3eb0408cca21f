"""`gcd status`"""

from typing import TYPE_CHECKING

import typer

from gcd.cli.arguments.control_flags import SearchHint
from gcd.cli.arguments.options import AllNamespaces, ExitCode, Format, Output
from gcd.cli.arguments.values import checked_namespace
from gcd.cli.errors import FINDINGS, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import console, print_document, warn
from gcd.inspect.shell import Shell
from gcd.ports.cluster import ClusterError

if TYPE_CHECKING:
    from gcd.cli.access.session import Session
    from gcd.core.model.bulletin import Figures
    from gcd.inspect.installed.installation import Installation


def status(
    shell: Shell,
    output: Output = Format.TABLE,
    exit_code: ExitCode = False,
    namespace: SearchHint = None,
    all_namespaces: AllNamespaces = False,
) -> None:
    """Show how the installed gcd is, and what needs a person."""
    if run_async(_show(shell, output, checked_namespace(namespace))) and exit_code:
        raise typer.Exit(FINDINGS)


async def _show(shell: Shell, output: Format, hint: str) -> bool:
    """Return whether a person is needed."""
    from gcd.cli.access.session import opened
    from gcd.cli.render.status import draw_status
    from gcd.inspect.installed.health import concerns
    from gcd.inspect.installed.summary import status_document

    async with opened(shell, hint=hint, tell=False) as session:
        found = await session.installation()
        figures, counted_by = await _figures(session, found)
    listed = concerns(found, session.shell)
    document = status_document(found, listed, figures, counted_by)
    if output is Format.TABLE:
        draw_status(console(), found, listed, document)
    else:
        print_document(document, output)
    return bool(document["needsPerson"])


async def _figures(session: "Session", found: "Installation") -> "tuple[tuple[Figures, ...], str]":
    """Each policy's counts, and their source: the daemon, or a survey if it publishes none."""
    from gcd.cli.access.cluster_survey import surveyed
    from gcd.inspect.installed.figures import figures_of

    if found.bulletin and (found.current or found.config is None or found.config.writes):
        return found.bulletin.figures, "daemon"
    if session.config is not None:
        try:
            async with surveyed(session, tell_if_stopped=False) as survey:
                return figures_of(survey.world), "command"
        except (ClusterError, CommandError) as error:
            warn(f"nothing could be counted: {error}")
    return (), ""
