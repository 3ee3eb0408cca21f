"""gcd doctor"""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.arguments.options import AllNamespaces, ExitCode, Format, Namespace, Output, Timeout
from gcd.cli.arguments.values import checked_namespace, seconds
from gcd.cli.errors import FINDINGS, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import console, print_document, warn
from gcd.cli.render.progress import progress
from gcd.core.model.text import plural, printable
from gcd.inspect.shell import Shell

if TYPE_CHECKING:
    from rich.console import Console

    from gcd.inspect.doctor.examination import Options
    from gcd.inspect.doctor.findings import Finding, Report, Skipped
    from gcd.kube.cluster import KubeCluster
    from gcd.policy.schema import Config

_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}


def doctor(
    shell: Shell,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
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

    config = _config_if_sound(shell.config)
    options = Options(
        namespace="" if all_namespaces else checked_namespace(namespace),
        timeout=seconds("--timeout", timeout, positive=True),
        stuck_after=seconds("--stuck-after", stuck_after),
        interval=seconds("--interval", interval),
        shell=shell if config else replace(shell, config=None),
        config=config,
    )
    report = run_async(_examine(options))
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


async def _examine(options: "Options") -> "Report":
    from gcd.inspect.doctor.diagnose import diagnose

    async with options.shell.connect() as cluster:
        options, own = await _examine_gcd(cluster, options)
        with progress() as show:
            report = await diagnose(cluster, options, show)
    return replace(
        report, findings=own.findings + report.findings, skipped=own.skipped + report.skipped
    )


async def _examine_gcd(cluster: "KubeCluster", options: "Options") -> "tuple[Options, Report]":
    """The installed gcd's troubles, and options that hold its config for the other checks."""
    from gcd.cli.access.session import session_on
    from gcd.inspect.doctor.findings import Report, Skipped
    from gcd.inspect.doctor.own_troubles import OWN_CHECK, own_troubles
    from gcd.inspect.doctor.reader import Reader
    from gcd.policy.errors import ConfigError
    from gcd.ports.cluster import ClusterError

    find = partial(session_on, cluster, options.shell, options.config, hint=options.namespace)
    try:
        session = await Reader(cluster, options.timeout).bounded(find)
    except (ClusterError, CommandError, ConfigError) as error:
        return options, Report(skipped=[Skipped(OWN_CHECK, str(error).splitlines()[0])])
    own = own_troubles(session.found, session.shell) if session.found else Report()
    return replace(options, shell=session.shell, config=session.config), own


def _print_report(report: "Report", limit: int | None) -> None:
    from gcd.inspect.doctor.checks import CHECKS
    from gcd.inspect.doctor.own_troubles import OWN_CHECK

    out = console()
    if own := [finding for finding in report.findings if finding.concern]:
        place = printable(f"{own[0].namespace}/{own[0].name}")
        out.print(f"The gcd at {place} ({OWN_CHECK}): {len(own):,}", style="bold")
        for finding in own:
            _print_finding(out, finding)
        out.print()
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
    from gcd.cli.render.paragraphs import draw_paragraph

    out.print(f"  {finding.severity}", style=_COLOURS[finding.severity], end="  ")
    heading, body = finding.subject, finding.message
    if concern := finding.concern:
        heading, body = f"{concern.title} ({concern.code})", f"{concern.detail} {concern.remedy}"
    out.print(printable(heading), soft_wrap=True)
    draw_paragraph(out, body.strip(), 4, longest=1500)
    if finding.deletes:
        out.print(
            f"    deletes: {printable('; '.join(finding.deletes), 4000)}",
            style="red",
            soft_wrap=True,
        )
    label = "look" if finding.effect == "look" else "fix"
    # Never wrapped or cut: it must paste as it is. Its quoting leaves no control character.
    out.print(f"    {label}: {finding.fix}", style="green", soft_wrap=True)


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
