"""`gcd plan`"""

from dataclasses import replace as replace_flags
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from gcd.cli.arguments.options import AllNamespaces, At, ExitCode, Filenames, Format, Namespace
from gcd.cli.arguments.values import checked_namespace
from gcd.cli.errors import BAD_USAGE, FINDINGS, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import console, print_document, say, warn
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Verdict
from gcd.inspect.shell import Shell, spelled
from gcd.policy.selector import parse_selector

if TYPE_CHECKING:
    from gcd.cli.gather.plan import Plan, Request
    from gcd.inspect.plan.preview import Preview


class Form(StrEnum):
    TABLE = "table"
    WIDE = "wide"
    NAME = "name"
    JSON = "json"
    YAML = "yaml"


def plan(
    shell: Shell,
    installed: Annotated[
        bool, typer.Option("--installed", help="Use the config of the gcd that is installed.")
    ] = False,
    after_grace: Annotated[
        bool, typer.Option("--after-grace", help="Show the verdicts once all waits are over.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="Don't shorten a long list.")] = False,
    policies: Annotated[
        list[str] | None,
        typer.Option("--policy", metavar="POLICY", help="Only this policy. Repeatable."),
    ] = None,
    selector: Annotated[
        str, typer.Option("--selector", "-l", help="Only the objects with these labels.")
    ] = "",
    filenames: Filenames = None,
    at: At = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Annotated[
        Form, typer.Option("--output", "-o", case_sensitive=False, help="The output format.")
    ] = Form.TABLE,
    exit_code: ExitCode = False,
) -> None:
    """Show what would go, when, and why. With no config, use the presets that fit."""
    from gcd.cli.access.file_survey import files_for_plan
    from gcd.cli.gather.plan import Request, make_plan

    try:
        parse_selector(selector)
    except ValueError as error:
        raise CommandError(f"--selector: {error}", BAD_USAGE) from None
    within = "" if all_namespaces else checked_namespace(namespace or None)
    request = Request(installed, after_grace, within, selector.strip(), policies or [])
    files = files_for_plan(shell, filenames, at, namespace, installed)
    made = run_async(make_plan(shell, request, files))
    preview = made.preview
    if made.configured and not preview.listing.config.journal.key_file:
        _mark_secrets(preview)

    early = preview.listing.early()
    found = [v for v in preview.listing.verdicts if v.outcome != "keep" and v.subject not in early]
    if output is Form.NAME:
        for subject in dict.fromkeys(v.subject for v in (*found, *preview.following)):
            say(spelled(subject))
    elif output in (Form.JSON, Form.YAML):
        document = preview.document() | {"warnings": made.warnings}
        document["missingRights"] = made.rights.missing
        if not made.configured:
            document["suggestions"] = [each.document() for each in made.suggestions]
        print_document(document, Format(output))
    else:
        source = [f"--filename={path}" for path in filenames or ()] + [f"--at={at}"] * bool(at)
        source += [f"--namespace={namespace}", "-A"] * bool(files and namespace and all_namespaces)
        _draw(made, request, source, everything, output is Form.WIDE)
    if exit_code and found:
        raise typer.Exit(FINDINGS)


def _draw(
    made: "Plan", request: "Request", source: list[str], everything: bool, wide: bool
) -> None:
    """`source` has the flags that name the files, if it is of files."""
    from gcd.cli.render.paragraphs import draw_command
    from gcd.cli.render.plan_summary import draw_advice, draw_rights, draw_totals
    from gcd.cli.render.plans import draw_listing, draw_policies, draw_sequel, draw_suggestions

    out, preview = console(), made.preview
    cut = draw_listing(out, preview.listing, everything=everything, wide=wide)
    cut |= draw_sequel(out, preview, everything=everything, wide=wide)
    # With no config, most presets fit nothing, and nobody asked for them.
    rows = [row for row in preview.policies if made.configured or row.matched]
    draw_policies(out, rows, narrowed=bool(request.namespace or request.selector))
    draw_totals(out, made, request)
    draw_advice(out, made)
    draw_rights(out, made)
    piped = " with the same input" * ("--filename=-" in source)
    if cut:
        flags = [*source, *request.flags(), *["--output=wide"] * wide, "--all"]
        draw_command(out, f"To list everything{piped}:", made.shell.gcd("plan", *flags))
    saved = replace_flags(made.shell, config=Path("gcd.yaml"))
    draw_suggestions(out, made.suggestions, saved.gcd("plan", *source))


def _mark_secrets(preview: "Preview") -> None:
    """Say of each Secret that would go that the journal would not have its data."""
    lost = any(map(_is_leaving_secret, preview.verdicts))
    if lost or any(each.ref.kind == "Secret" for each in preview.casualties):
        warn("journal.keyFile is not set, so a deleted Secret can't be restored")
    for verdicts in (preview.listing.verdicts, preview.following):
        verdicts[:] = [_unrestorable(v) if _is_leaving_secret(v) else v for v in verdicts]


def _is_leaving_secret(verdict: Verdict) -> bool:
    return verdict.subject.kind == "Secret" and verdict.outcome != "keep"


def _unrestorable(verdict: Verdict) -> Verdict:
    said = verdict.reason is Reason.NOT_RESTORABLE
    message = verdict.message if said else f"{verdict.message}; it can't be restored"
    return replace(verdict, message=message, details={"restorable": False})
