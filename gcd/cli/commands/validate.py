"""`gcd validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.arguments.options import ConfigPath, Context, Format, Kubeconfig, Output
from gcd.cli.arguments.values import require_config
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import console, print_document, warn
from gcd.core.model.text import printable

if TYPE_CHECKING:
    from gcd.policy.schema import Config


def validate(
    file: Annotated[Path | None, typer.Argument(help="The config, instead of -c.")] = None,
    config: ConfigPath = None,
    cluster: Annotated[
        bool,
        typer.Option(
            "--cluster", help="Also look up fixed owner names. --kubeconfig and --context imply it."
        ),
    ] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    output: Output = Format.TABLE,
) -> None:
    """Check a config, and say what each policy does. It needs no cluster."""
    from gcd.cli.render.paragraphs import draw_paragraph
    from gcd.inspect.config.likely_mistakes import suspected_slips
    from gcd.policy.sentence import sentence
    from gcd.policy.summary import summarize

    path = file or config
    loaded = require_config(path)
    if any(each.format == "apprise" for each in loaded.notify):
        from gcd.telemetry.receiver_urls import check_receivers

        check_receivers(loaded.notify, files_needed=False)
    items = [summarize(p, loaded) | {"sentence": sentence(p, loaded)} for p in loaded.policies]
    if cluster or kubeconfig or context:
        warnings = run_async(_slips_in_cluster(loaded, kubeconfig, context))
    else:
        warnings = list(suspected_slips(loaded))
    if not items:
        warnings.append("the config has no policies, so gcd would collect nothing")
    if output is Format.TABLE:
        enforcing = sum(item["mode"] == "enforce" for item in items)
        count = "1 policy" if len(items) == 1 else f"{len(items)} policies"
        print(f"{printable(str(path))} is valid: {count}, {enforcing} enforcing")
        out = console()
        for item in items:
            out.print(f"\n{item['policy']} ({item['mode']})", style="bold")
            draw_paragraph(out, item["sentence"], 2)
    else:
        print_document({"items": items, "warnings": warnings}, output)
    for warning in warnings:
        warn(warning)


async def _slips_in_cluster(
    config: "Config", kubeconfig: str | None, context: str | None
) -> list[str]:
    from gcd.core.rules import Rules
    from gcd.inspect.config.likely_mistakes import SlipFinder
    from gcd.kube.connect import connect
    from gcd.ports.retry import retrying

    async with connect(kubeconfig, context) as cluster:
        rules = Rules(config, await retrying(cluster.discover))
        unknown = [
            f"policy {p.name}: {why}" for p in config.policies for why in rules.unresolved(p)
        ]
        return unknown + await SlipFinder(cluster, rules).fixed_owners()
