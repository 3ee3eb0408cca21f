"""gcd doctor"""

from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.errors import FINDINGS
from gcd.cli.options import ExitCode, Format, Namespace, Output
from gcd.cli.render.output import console, print_document, warn
from gcd.cli.scanning import Timeout, checked_namespace, progress, seconds
from gcd.cli.session import run_async
from gcd.core.model.text import plural, printable
from gcd.inspect.shell import Shell

if TYPE_CHECKING:
    from rich.console import Console

    from gcd.inspect.doctor.examination import Options
    from gcd.inspect.doctor.findings import Finding, Report, Skipped
    from gcd.policy.schema import Config

_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}


def doctor(
    shell: Shell,
    namespace: Namespace = None,
    output: Output = Format.TABLE,
    exit_code: ExitCode = False,
    limit: Annotated[
        int, typer.Option(min=0, help="Findings to show for each check; 0 shows all. JSON has all.")
    ] = 5,
    stuck_after: Annotated[
        str, typer.Option(metavar="DURATION", help="How long Terminating or Released is normal.")
    ] = "1m",
    interval: Annotated[
        str,
        typer.Option(metavar="DURATION", help="The time between two looks at an orphan or a 404."),
    ] = "2s",
    timeout: Timeout = "30s",
) -> None:
    """Find why garbage is piling up, each finding with its fix. Changes nothing."""
    from gcd.inspect.doctor.examination import Options

    options = Options(
        namespace=checked_namespace(namespace),
        timeout=seconds("--timeout", timeout, positive=True),
        stuck_after=seconds("--stuck-after", stuck_after),
        interval=seconds("--interval", interval),
        shell=shell,
        config=_config_if_sound(shell.config),
    )
    report = run_async(_examine(shell, options))
    if output is Format.TABLE:
        _print_report(report, limit or None)
    else:
        print_document(report.document(), output)
    if exit_code and report.findings:
        raise typer.Exit(FINDINGS)


def _config_if_sound(path: Path | None) -> "Config | None":
    """Only two checks look at it, so a bad one must not stop the rest."""
    from gcd.policy.errors import ConfigError
    from gcd.policy.loader import load_config

    try:
        return load_config(path) if path else None
    except ConfigError as error:
        warn(f"going on without the config: {str(error).splitlines()[0]}")
        return None


async def _examine(shell: Shell, options: "Options") -> "Report":
    from gcd.inspect.doctor.diagnose import diagnose

    async with shell.connect() as cluster:
        with progress() as show:
            return await diagnose(cluster, options, show)


def _print_report(report: "Report", limit: int | None) -> None:
    from gcd.inspect.doctor.checks import CHECKS

    out = console()
    for check in CHECKS:
        findings = [finding for finding in report.findings if finding.check == check.name]
        if not findings:
            continue
        out.print(f"{check.title} ({check.name}): {len(findings):,}", style="bold")
        for finding in findings[:limit]:
            _print_finding(out, finding)
        _print_rest(out, len(findings), limit)
        out.print()
    if report.skipped:
        _print_skipped(out, report.skipped, limit)
    counts: Counter[str] = Counter(finding.severity for finding in report.findings)
    tally = ", ".join(
        f"{counts[each]:,} info" if each == "info" else plural(counts[each], each)
        for each in _COLOURS
        if each in counts
    )
    found = f"{plural(len(report.findings), 'finding')} ({tally})" if tally else "No findings"
    partly = ", but some checks were skipped" if report.skipped else ""
    out.print(
        f"{found} in {plural(report.objects, 'object')} of {plural(report.kinds, 'kind')}{partly}."
    )


def _print_finding(out: "Console", finding: "Finding") -> None:
    import textwrap

    out.print(f"  {finding.severity}", style=_COLOURS[finding.severity], end="  ")
    out.print(printable(finding.subject), soft_wrap=True)
    for line in textwrap.wrap(
        printable(finding.message, 1500),
        max(20, min(out.width, 100) - 4),
        break_long_words=False,
        break_on_hyphens=False,
    ):
        out.print(f"    {line}", soft_wrap=True)
    # Never wrapped or cut: it must paste as it is. Its quoting leaves no control character.
    out.print(f"    fix: {finding.fix}", style="green", soft_wrap=True)


def _print_skipped(out: "Console", skipped: "list[Skipped]", limit: int | None) -> None:
    checks: dict[str, list[str]] = defaultdict(list)
    for each in skipped:
        checks[each.reason].append(each.check)
    out.print("Skipped, in whole or in part", style="bold")
    for reason, names in list(checks.items())[:limit]:
        out.print(f"  {', '.join(names)}: {printable(reason, 300)}", soft_wrap=True)
    _print_rest(out, len(checks), limit)
    out.print()


def _print_rest(out: "Console", count: int, limit: int | None) -> None:
    if limit and count > limit:
        out.print(f"  … and {count - limit:,} more; --limit 0 or -o json shows all")
