"""`gcd keep`"""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.arguments.options import Namespace
from gcd.cli.arguments.values import checked_namespace, one_target, parse_target, seconds
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import warn
from gcd.core.model import keys
from gcd.core.model.objects import format_time
from gcd.core.model.refs import Ref
from gcd.core.model.text import printable
from gcd.inspect.shell import Shell

if TYPE_CHECKING:
    from gcd.repair.keep import Keeping

_TIMEOUT = 30.0


def keep(
    shell: Shell,
    target: Annotated[
        str, typer.Argument(metavar="KIND/NAME", help="Or KIND NAME, or KIND/NAMESPACE/NAME.")
    ],
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", hidden=True)] = None,
    duration: Annotated[
        str | None,
        typer.Option(
            "--for", metavar="DURATION", help="How long from now, such as 7d. By default, for good."
        ),
    ] = None,
    shorten: Annotated[
        bool,
        typer.Option("--shorten", help="Replace a keep that ends later. With --for 0, end it."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the change.")] = False,
    namespace: Namespace = None,
) -> None:
    """Stop gcd from deleting an object, for a time or for good."""
    from gcd.inspect.doctor.reader import Reader
    from gcd.repair.keep import ENDED, FOR_GOOD, write_keep

    given = checked_namespace(namespace)
    length = FOR_GOOD if duration is None else seconds("--for", duration)
    if shorten and duration is None:
        raise CommandError("--shorten needs --for; --for 0 ends the keep", BAD_USAGE)
    if not length and not shorten:
        raise CommandError("--for 0 would end its keep; add --shorten to do that", BAD_USAGE)
    text = one_target(target, name)

    async def run() -> None:
        async with shell.connect() as cluster:
            reader = Reader(cluster, _TIMEOUT)
            catalog = await reader.call(cluster.discover)
            kind, ref = parse_target(text, catalog, given or cluster.namespace)
            if given and ref.namespace not in ("", given):
                raise CommandError(f"-n says {given}, but {ref} is elsewhere", BAD_USAGE)
            now = (await cluster.clock())()
            until = math.ceil(now + length) if 0 < length < FOR_GOOD else length or ENDED
            done = await write_keep(reader, kind, ref, until, now, shorten=shorten, dry_run=dry_run)
            if done is None:
                undo = shell.gcd("restore", str(ref))
                raise CommandError(f"{ref} does not exist; if gcd deleted it: {undo}")
            _report(ref, done, until, duration or "", dry_run, shell)

    run_async(run())


def _report(
    ref: Ref, done: "Keeping", until: float, duration: str, dry_run: bool, shell: "Shell"
) -> None:
    earlier = _kept(done.earlier)
    if done.unreadable is not None:
        earlier += f", as {keys.KEEP_UNTIL} '{printable(done.unreadable, 40)}' is not a time"
    if done.changes:
        before = f" (it was {earlier})" if done.earlier else ""
        state = _kept(until) if until else "no longer kept"
        verb = "would be" if dry_run else "is now" if until else "is"
        lines = [f"{ref} {verb} {state}{before}"]
    else:
        lines = [f"{ref} is {'already ' if done.earlier else ''}{earlier}; nothing was changed"]
    if until < done.earlier and not done.changes:
        again = shell.gcd("keep", str(ref), f"--for={duration}", "--shorten")
        lines.append(f"To shorten that: {again}")
    elif until == math.inf and not dry_run:
        lines.append(f"To end that: {shell.gcd('keep', str(ref), '--for=0', '--shorten')}")
    print("\n".join(map(printable, lines)))
    if done.other_opt_out and until < math.inf:
        warn(f"{ref} also opts out with {done.other_opt_out}, which has no end")


def _kept(until: float) -> str:
    if not until:
        return "not kept"
    return "kept for good" if until == math.inf else f"kept until {format_time(until)}"
