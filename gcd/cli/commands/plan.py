"""`gcd plan`"""

from contextlib import AsyncExitStack
from dataclasses import replace as replace_flags
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from gcd.cli.controlling import policy_named
from gcd.cli.errors import FINDINGS
from gcd.cli.options import AllNamespaces, At, ExitCode, Filenames, Format, Namespace, Output
from gcd.cli.render.output import console, print_document, warn
from gcd.cli.session import run_async
from gcd.core.model.reasons import Reason
from gcd.core.model.text import printable
from gcd.core.model.verdict import Verdict
from gcd.inspect.shell import Shell

if TYPE_CHECKING:
    from gcd.cli.file_survey import Files
    from gcd.engine.survey import Survey
    from gcd.inspect.items import Listing
    from gcd.inspect.suggestions import Suggestion
    from gcd.policy.schema import Config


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
    filenames: Filenames = None,
    at: At = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TABLE,
    exit_code: ExitCode = False,
) -> None:
    """Show what would go, when, and why. With no config, use the presets that fit."""
    from gcd.cli.file_survey import files_for_plan

    files = files_for_plan(shell, filenames, at, namespace, installed)
    namespace = None if all_namespaces else namespace
    config, listing, suggestions, unread = run_async(
        _survey(shell, installed, namespace or "", after_grace, files)
    )
    if namespace:
        listing.verdicts = [v for v in listing.verdicts if namespace in listing.namespaces_of(v)]
    if chosen := {policy_named(name, listing.config).name for name in policies or ()}:
        listing.verdicts = [v for v in listing.verdicts if v.policy in chosen]
    keyless = config is not None and not config.journal.key_file
    if keyless and any(map(_is_leaving_secret, listing.verdicts)):
        listing.verdicts = [
            _unrestorable(v) if _is_leaving_secret(v) else v for v in listing.verdicts
        ]
        warn("journal.keyFile is not set, so a deleted Secret can't be restored")

    if output is Format.TABLE:
        _draw(listing, suggestions, namespace, everything, unread)
    else:
        more = {} if config else {"suggestions": [each.document() for each in suggestions]}
        print_document({"items": listing.items(), **more}, output)
    early = listing.early()
    if exit_code and any(v.outcome != "keep" and v.subject not in early for v in listing.verdicts):
        raise typer.Exit(FINDINGS)


async def _survey(
    shell: Shell, installed: bool, namespace: str, after_grace: bool, files: "Files | None"
) -> "tuple[Config | None, Listing, list[Suggestion], list[str]]":
    """Also the policies whose cloud could not be read."""
    from gcd.cli.installed import opened
    from gcd.cli.surveying import surveyed
    from gcd.inspect.items import Listing
    from gcd.inspect.suggestions import take_suggestions

    suggestions: list[Suggestion] = []

    async def suggest(survey: "Survey") -> None:
        suggestions.extend(await take_suggestions(survey, namespace))

    async with AsyncExitStack() as stack:
        if files:
            config, survey = files.config, await stack.enter_async_context(files.surveyed(suggest))
        else:
            given = replace_flags(shell, config=None) if installed else shell
            session = await stack.enter_async_context(opened(given, installed=installed))
            config = session.require_config() if installed else session.config
            survey = await stack.enter_async_context(surveyed(session, suggest=suggest))
        world = survey.world
        listing = Listing.of(world.board, world, survey.engine.runtime.now())
        if after_grace:
            waves = await survey.forecast()
            listing.revise([*world.board, *(v for wave in waves for v in wave)], world)
        sources = survey.engine.clouds.sources.items()
        if files:
            listing.verdicts = [v for v in listing.verdicts if v.subject not in files.implied]
        return (
            config,
            listing,
            suggestions,
            [name for name, each in sources if each.inventory.unknown],
        )


def _draw(
    listing: "Listing",
    suggestions: "list[Suggestion]",
    namespace: str | None,
    everything: bool,
    unread: list[str],
) -> None:
    from gcd.cli.render.plans import draw_listing, draw_suggestions
    from gcd.cli.render.verdicts import tally

    out, verdicts, config = console(), listing.verdicts, listing.config
    enforcing = {policy.name for policy in config.policies if config.enforces(policy)}
    draw_listing(out, listing, everything=everything)
    out.print(tally(verdicts, listing.early()) or _nothing(namespace, config, unread))
    if unread:
        out.print(f"The cloud could not be read, so this leaves out: {', '.join(unread)}")
    graced = {
        listing.timelines[v.subject].cause
        for v in verdicts
        if v.reason is Reason.GRACE and v.policy in enforcing
    }
    if "owner" in graced:
        out.print("A running gcd that saw the owner waits only `grace`, so may delete sooner.")
    if reported := sorted({v.policy for v in verdicts if v.policy} - enforcing):
        out.print(f"In report mode, so `gcd run` would not act on: {', '.join(reported)}")
    draw_suggestions(out, suggestions)


def _nothing(namespace: str | None, config: "Config", unread: list[str]) -> str:
    where = f" in the namespace {printable(namespace)}" if namespace else ""
    facts = ["no dependent has lost its owner"] * (
        not config.policies or any(policy.owner for policy in config.policies)
    )
    read = [policy for policy in config.policies if policy.cloud and policy.name not in unread]
    facts += ["no disk has leaked"] * any(policy.volumes for policy in read)
    facts += ["no volume is retained"] * any(p.hands_back_volumes for p in config.policies)
    facts += ["no load balancer is left"] * any(policy.load_balancers for policy in read)
    facts += ["no TTL is running"] * any(policy.expire for policy in config.policies)
    facts += ["nothing is unused"] * any(policy.unused for policy in config.policies)
    return f"Nothing to collect{where}{': ' * bool(facts)}{', and '.join(facts)}."


def _is_leaving_secret(verdict: Verdict) -> bool:
    return verdict.subject.kind == "Secret" and verdict.outcome != "keep"


def _unrestorable(verdict: Verdict) -> Verdict:
    said = verdict.reason is Reason.NOT_RESTORABLE
    message = verdict.message if said else f"{verdict.message}; it can't be restored"
    return replace(verdict, message=message, details={"restorable": False})
