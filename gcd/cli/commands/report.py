"""gcd report"""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.arguments.options import AllNamespaces, ExitCode, Format, Namespace
from gcd.cli.arguments.values import checked_namespace, require_config, seconds
from gcd.cli.errors import FINDINGS, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import console, print_document
from gcd.cli.render.progress import progress
from gcd.inspect.shell import Shell

if TYPE_CHECKING:
    from gcd.inspect.report.model import Report


class ReportFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"
    CSV = "csv"
    HTML = "html"


def report(
    shell: Shell,
    context: Annotated[
        list[str] | None,
        typer.Option("--context", help="A kubeconfig context to read. Repeatable."),
    ] = None,
    all_contexts: Annotated[
        bool, typer.Option("--all-contexts", help="Read every context of the kubeconfig.")
    ] = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Annotated[
        ReportFormat,
        typer.Option("--output", "-o", case_sensitive=False, help="The output format."),
    ] = ReportFormat.TABLE,
    everything: Annotated[bool, typer.Option("--all", help="Don't shorten a long table.")] = False,
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="How long to wait for each cluster.")
    ] = "2m",
    exit_code: ExitCode = False,
) -> None:
    """Sum up waste and its monthly cost by namespace and policy. Changes nothing."""
    from gcd.cli.gather.report import chosen_contexts, read_report

    scope = "" if all_namespaces else checked_namespace(namespace)
    patience = seconds("--timeout", timeout, positive=True)
    if shell.config:
        require_config(shell.config)  # a bad one is no fault of any cluster
    contexts = chosen_contexts(shell.kubeconfig, context or [], all_contexts)
    with progress() as show:
        made = run_async(read_report(shell, contexts, scope, patience, show))
    _print(made, output, everything)
    if made.failed:
        lines = (f"could not read {each.name}: {each.error}" for each in made.failed)
        raise CommandError("\n".join(lines))
    if exit_code and made.total.objects:
        raise typer.Exit(FINDINGS)


def _print(made: "Report", output: ReportFormat, everything: bool) -> None:
    from gcd.cli.render.report import data, page, table

    match output:
        case ReportFormat.TABLE:
            table.draw(console(), made, everything=everything)
        case ReportFormat.CSV:
            print(data.as_csv(made), end="")
        case ReportFormat.HTML:
            print(page.as_html(made))
        case _:
            print_document(data.document(made), Format(output.value))
