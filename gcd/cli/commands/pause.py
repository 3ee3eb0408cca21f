"""`gcd pause`"""

from typing import Annotated

import typer

from gcd.cli.arguments.control_flags import LONGEST_REASON, DryRun, SearchHint, Why
from gcd.cli.arguments.values import checked_namespace, policy_named, seconds
from gcd.cli.errors import CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import say, warn
from gcd.core.model.objects import format_time
from gcd.inspect.shell import Shell


def pause(
    shell: Shell,
    policy: Annotated[
        str | None, typer.Option(metavar="NAME", help="Pause only this policy.")
    ] = None,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", help="Go on after this long, such as 2h."),
    ] = None,
    reason: Why = "",
    dry_run: DryRun = False,
    namespace: SearchHint = None,
) -> None:
    """Stop gcd's writes, until `gcd resume` or for a time."""
    length = None if duration is None else seconds("--for", duration, positive=True)
    hint = checked_namespace(namespace)
    run_async(_pause(shell, policy, length, reason[:LONGEST_REASON], dry_run, hint))


async def _pause(
    shell: Shell, policy: str | None, length: float | None, why: str, dry_run: bool, hint: str
) -> None:
    from gcd.cli.access.session import opened
    from gcd.cli.render.pauses import pause_line
    from gcd.core.model.state import Pause
    from gcd.inspect.installed.installation import Presence
    from gcd.kube.whoami import whoami
    from gcd.repair.pause import TooManyPausesError, paused

    async with opened(shell, hint=hint) as session:
        found = session.found
        if policy is not None:
            # A misspelt name would pause nothing. It is the daemon's names that count.
            running = found.config if found and found.current else None
            policy_named(policy, running or session.require_config())
        controls, by = await session.controls(), await whoami(session.cluster)
        now = (await session.cluster.clock())()
        wanted = Pause(now, why, by, now + length if length else None, policy or "")
        try:
            if not dry_run:
                await controls.update(lambda state: paused(state, wanted))
        except TooManyPausesError as error:
            raise CommandError(f"{error}; see: {session.shell.gcd('status')}") from None

    scope = f" policy {policy}" if policy else ""
    until = f" until {format_time(wanted.until)}" if wanted.until else ""
    say(f"{'Would pause' if dry_run else 'Paused'}{scope}{until}, in {controls.title}.")
    for other in controls.state.all_pauses:
        if other != wanted:
            say(f"Also: {pause_line(other)}")
    if not dry_run:
        say(f"To go on: {session.shell.gcd('resume', *[f'--policy={policy}'] * bool(policy))}")
    if found and found.presence is Presence.STOPPED:
        warn(f"gcd is not running in {found.home}; the pause holds once it does, and for no other")
    if found and found.leader and found.bulletin is None and (policy or length):
        warn("the running gcd may be of an earlier release: it would stop all writes until resumed")
