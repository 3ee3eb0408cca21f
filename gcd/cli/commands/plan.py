"""`gcd plan`"""

from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from gcd.cli.errors import FINDINGS
from gcd.cli.options import ConfigPath, Context, ExitCode, Format, Kubeconfig, Namespace, Output
from gcd.cli.render.output import console, print_document, warn
from gcd.cli.session import require_config, run_async
from gcd.core.model.reasons import Reason
from gcd.core.model.text import printable
from gcd.core.model.verdict import Verdict
from gcd.inspect.items import in_order, verdict_item

if TYPE_CHECKING:
    from gcd.policy.schema import Config


def plan(
    config_path: ConfigPath = None,
    after_grace: Annotated[
        bool, typer.Option("--after-grace", help="Show the verdicts once all waits are over.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="Don't shorten a long tree.")] = False,
    namespace: Namespace = None,
    output: Output = Format.TABLE,
    exit_code: ExitCode = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show what would go, in which order, and why. With no config, use the presets that fit."""
    config = require_config(config_path) if config_path else None
    verdicts, enforcing, now = run_async(_verdicts(config, kubeconfig, context, after_grace))
    if namespace:
        verdicts = [
            verdict
            for verdict in verdicts
            if namespace in (verdict.subject.namespace, verdict.owner and verdict.owner.namespace)
        ]
    keyless = config is not None and not config.journal.key_file
    if keyless and any(map(_is_leaving_secret, verdicts)):
        verdicts = [_unrestorable(v) if _is_leaving_secret(v) else v for v in verdicts]
        warn("journal.keyFile is not set, so a deleted Secret can't be restored")

    if output is Format.TABLE:
        from gcd.cli.render.disks import draw_disks, is_disk
        from gcd.cli.render.verdicts import draw_verdicts, tally

        out = console()
        draw_verdicts(out, [v for v in verdicts if not is_disk(v)], now, everything=everything)
        draw_disks(out, list(filter(is_disk, verdicts)), now, everything=everything)
        out.print(tally(verdicts) or _nothing(namespace))
        if any(
            v.reason is Reason.GRACE and v.policy in enforcing and not is_disk(v) for v in verdicts
        ):
            out.print("A running gcd that saw the owner waits only `grace`, so may delete sooner.")
        if reported := sorted({v.policy for v in verdicts if v.policy} - enforcing):
            out.print(f"In report mode, so `gcd run` would not act on: {', '.join(reported)}")
    else:
        print_document({"items": [verdict_item(verdict) for verdict in verdicts]}, output)
    if exit_code and any(verdict.outcome != "keep" for verdict in verdicts):
        raise typer.Exit(FINDINGS)


async def _verdicts(
    config: "Config | None", kubeconfig: str | None, context: str | None, after_grace: bool
) -> tuple[list[Verdict], set[str], float]:
    from gcd.cli.surveying import surveyed
    from gcd.kube.connect import connect

    async with connect(kubeconfig, context) as cluster, surveyed(config, cluster) as survey:
        waves = await survey.forecast() if after_grace else []
        verdicts = {verdict.subject: verdict for verdict in survey.world.board}
        verdicts |= {verdict.subject: verdict for wave in waves for verdict in wave}
        used = survey.world.rules.config
        enforcing = {policy.name for policy in used.policies if used.enforces(policy)}
        return in_order(verdicts.values()), enforcing, (await cluster.clock())()


def _nothing(namespace: str | None) -> str:
    where = f" in the namespace {printable(namespace)}" if namespace else ""
    return f"Nothing to collect{where}: no dependent has lost its owner."


def _is_leaving_secret(verdict: Verdict) -> bool:
    return verdict.subject.kind == "Secret" and verdict.outcome != "keep"


def _unrestorable(verdict: Verdict) -> Verdict:
    message = f"{verdict.message}; it can't be restored"
    return replace(verdict, message=message, details={"restorable": False})
