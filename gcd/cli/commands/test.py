"""`gcd test`"""

from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.arguments.options import At, ConfigPath, Format, Output
from gcd.cli.arguments.values import require_config
from gcd.cli.errors import BAD_USAGE, FAILED, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import print_document, say
from gcd.core.model import kinds
from gcd.core.model.text import plural

if TYPE_CHECKING:
    from gcd.cli.access.file_survey import Files
    from gcd.inspect.manifests.expectations import Result


def test(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files or folders, or - for standard input."),
    ],
    config: ConfigPath = None,
    at: At = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="For objects that name none.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Check that manifests get the verdicts in their gcd/expect annotations, with no cluster."""
    from gcd.cli.access.file_survey import Files

    results = run_async(checked(Files(paths, require_config(config), config, namespace, at)))
    failed = [result for result in results if not result.passed]
    counts = {"passed": len(results) - len(failed), "failed": len(failed)}
    if output is Format.TABLE:
        for each in failed:
            policy = f", policy {each.policy}" if each.policy else ""
            say(f"FAIL {each.manifest.place}: {each.subject}")
            say(f"  expected {each.expected}, got {each.outcome} ({each.reason}{policy})")
            say(f"  {each.message}")
        total = plural(len(results), "expectation")
        say(f"{total}: {counts['passed']:,} passed, {counts['failed']:,} failed")
    else:
        print_document({**counts, "items": [result.document() for result in results]}, output)
    if failed:
        raise typer.Exit(FAILED)


async def checked(files: "Files") -> "list[Result]":
    from gcd.inspect.manifests.errors import ManifestError
    from gcd.inspect.manifests.expectations import CHOICES, EXPECT, check, expectations

    expected = expectations(files.objects)
    if not expected:
        cause = f"no object has the annotation {EXPECT}, so nothing is tested"
        raise CommandError(f"{cause}; set it to {CHOICES}", BAD_USAGE)
    async with files.surveyed() as survey:
        clouds = [p.name for p in survey.world.rules.config.policies if p.cloud and p.volumes]
        for ref in (each for each in expected if clouds and each.kind == kinds.VOLUME):
            cause = f"{ref} can't be tested, as the policy {clouds[0]} would ask a cloud about it"
            raise ManifestError(files.objects[ref].place, cause)
        return await check(survey, files.objects, expected)
