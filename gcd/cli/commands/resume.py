"""`gcd resume`"""

from typing import Annotated

import typer

from gcd.cli.arguments.control_flags import LONGEST_REASON, DryRun, SearchHint, Why
from gcd.cli.arguments.values import checked_namespace
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import say
from gcd.inspect.shell import Shell


def resume(
    shell: Shell,
    policy: Annotated[
        str | None, typer.Option(metavar="NAME", help="End only this policy's own pause.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="End each policy's own pause too.")
    ] = False,
    reason: Why = "",
    dry_run: DryRun = False,
    namespace: SearchHint = None,
) -> None:
    """Let gcd write again after `gcd pause`."""
    if policy == "" or (policy and everything):
        raise CommandError("give --policy with a name, or --all, or neither", BAD_USAGE)
    scope = None if everything else policy or ""
    run_async(_resume(shell, scope, reason[:LONGEST_REASON], dry_run, checked_namespace(namespace)))


async def _resume(shell: Shell, policy: str | None, why: str, dry_run: bool, hint: str) -> None:
    from gcd.cli.access.session import opened
    from gcd.cli.render.pauses import pause_line
    from gcd.kube.whoami import whoami
    from gcd.repair.pause import lifted_by, resumed, resumption

    async with opened(shell, hint=hint) as session:
        controls, by = await session.controls(), await whoami(session.cluster)
        act = resumption((await session.cluster.clock())(), by, policy, why)
        lifted, after = lifted_by(controls.state, policy), resumed(controls.state, policy, act)
        if not dry_run:
            await controls.update(lambda state: resumed(state, policy, act))
            after = controls.state

    if lifted:
        say(f"{'Would resume' if dry_run else 'Resumed'}, in {controls.title}.")
    for each in lifted:
        say(f"{'Would end' if dry_run else 'Ended'}: {pause_line(each)}")
    for each in after.all_pauses:
        command = session.shell.gcd("resume", *[f"--policy={each.policy}"] * bool(each.policy))
        say(f"Still in force: {pause_line(each)}")
        say(f"  To end it: {command}")
    if not lifted and (policy or after.all_pauses):
        whose = (
            f"policy {policy} has no pause of its own" if policy else "gcd as a whole is not paused"
        )
        raise CommandError(f"nothing was resumed: {whose}")
    if not lifted:
        say(f"Nothing is paused, in {controls.title}.")
