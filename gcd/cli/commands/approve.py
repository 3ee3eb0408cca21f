"""`gcd approve`"""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.arguments.control_flags import LONGEST_REASON, DryRun, Why
from gcd.cli.arguments.values import checked_namespace, policy_named
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.event_loop import run_async
from gcd.cli.render.output import console, say, warn
from gcd.core.model.text import plural
from gcd.inspect.shell import Shell, spelled

if TYPE_CHECKING:
    from gcd.core.model.state import State
    from gcd.inspect.verdict_items import Listing

_MOST_NAMED = 3


@dataclass(frozen=True)
class _Wave:
    listing: "Listing"
    tripped: bool
    chosen: list[str]  # the owners, if it is only part of what is held
    left: int  # objects that stay held
    shell: Shell  # reaches the very instance that was surveyed


def approve(
    shell: Shell,
    policy: Annotated[str, typer.Argument(help="The policy whose held deletions to release.")],
    owners: Annotated[
        list[str] | None,
        typer.Option(
            "--owner",
            metavar="KIND/NAME",
            help="Release only this owner's, or this expired or unused object. Repeatable.",
        ),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")] = False,
    dry_run: DryRun = False,
    reason: Why = "",
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", help="The objects' namespace. gcd's own namespace narrows nothing."
        ),
    ] = None,
) -> None:
    """Release the deletions that wait for approval now, as after a tripped breaker."""
    from gcd.cli.render.plans import draw_listing

    wave = run_async(_held(shell, policy, owners or [], checked_namespace(namespace), dry_run))
    verdicts = wave.listing.verdicts
    if not verdicts and not wave.tripped:
        print(f"Policy {policy} holds nothing for approval.")
        return
    flags = [f"--owner={each}" for each in owners or ()]
    flags += [f"--namespace={namespace}"] * bool(namespace)
    if draw_listing(console(), wave.listing, everything=dry_run):
        say(f"To list all: {shell.gcd('approve', policy, *flags, '--dry-run')}")
    if any(verdict.outcome == "keep" for verdict in verdicts):
        print("Those shown as kept have a controller in this wave, and go after it.")
    for loss in _losses(wave.listing):
        print(loss)
    rest = f" The other {wave.left:,} stay held." if wave.left else ""
    if dry_run:
        print(f"This would let gcd delete {plural(len(verdicts), 'object')}.{rest}")
        say(f"To do that: {shell.gcd('approve', policy, *flags)}")
        return
    if not yes and not _agrees(f"Let gcd delete {plural(len(verdicts), 'object')}?"):
        raise CommandError("nothing was approved; answer y, or give --yes")
    where = run_async(_store(wave, policy, reason[:LONGEST_REASON]))
    print(f"Approved {plural(len(verdicts), 'deletion')} for policy {policy}, in {where}.{rest}")


def _losses(listing: "Listing") -> list[str]:
    """What in this wave no restore brings back."""
    losses = {
        "csi": "The driver deletes each volume's data with no snapshot. That can't be undone.",
        "loadBalancers": "A deleted load balancer's DNS name is lost for good.",
    }
    causes = {timeline.cause for timeline in listing.timelines.values()}
    return [loss for cause, loss in losses.items() if cause in causes]


def _agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


async def _held(
    shell: Shell, policy: str, owners: list[str], namespace: str, dry_run: bool
) -> _Wave:
    from dataclasses import replace

    from gcd.cli.access.cluster_survey import surveyed
    from gcd.cli.access.session import opened
    from gcd.cli.waves.choice import heads_within, named_heads, refuse_strays
    from gcd.cli.waves.unseen import unseen_part
    from gcd.inspect.verdict_items import Listing
    from gcd.repair.approve import held_wave, whole_wave

    async with opened(shell, hint=namespace) as session:
        config = session.require_config()
        settings = policy_named(policy, config)
        if not config.enforces(settings):
            raise CommandError(f"policy {policy} is in report mode, so it deletes nothing")
        if not config.instance.namespace:
            session.require_found()
        published = session.found.current if session.found else None
        if settings.cloud and session.from_cluster and not (published and published.ready):
            raise CommandError(f"no running gcd tells what policy {policy} holds; give -c FILE")
        async with surveyed(session) as survey:
            world, now = survey.world, survey.engine.runtime.now()
            if why := survey.engine.controls.unknown:
                raise CommandError(why)
            held, heads = Listing.of(held_wave(world.board, policy), world, now), None
            if why := unseen_part(session, world, policy, len(held.verdicts)):
                if not dry_run:
                    raise CommandError(f"nothing was approved: {why}")
                warn(f"this can't be approved: {why}")
            narrows = namespace not in ("", session.home.namespace)
            if owners:
                heads = named_heads(owners, held, world.rules.catalog, namespace)
                if narrows:
                    refuse_strays(heads, namespace, held)
            elif narrows:
                heads = heads_within(namespace, held)
            listing = Listing.of(whole_wave(world, policy, heads), world, now)
            going = {verdict.subject for verdict in listing.verdicts}
            left = sum(not (v.subject in going or v.approved) for v in held.verdicts)
            chosen = sorted(map(spelled, heads or ()))
            tripped = survey.engine.controls.stored.of(policy).trip is not None
    home = session.home
    aimed = replace(shell, gcd_namespace=home.namespace, gcd_name=home.name)
    return _Wave(listing, tripped, chosen, left, aimed)


async def _store(wave: _Wave, policy: str, why: str) -> str:
    from gcd.cli.access.session import opened
    from gcd.core.model.state import Act
    from gcd.kube.whoami import whoami
    from gcd.repair.approve import approve_wave

    listing, chosen = wave.listing, wave.chosen
    what = f"approved {plural(len(listing.verdicts), 'deletion')} for policy {policy}"
    what += f", of {', '.join(chosen[:_MOST_NAMED])}"[:LONGEST_REASON] * bool(chosen)
    what += f" and {len(chosen) - _MOST_NAMED:,} more" * (len(chosen) > _MOST_NAMED)
    async with opened(wave.shell, tell=False) as session:
        controls = await session.controls()
        act = Act((await session.cluster.clock())(), await whoami(session.cluster), what, why)

        def change(state: "State") -> "State":
            wanted = (listing.config, policy, listing.verdicts, listing.now)
            return approve_wave(state, *wanted, in_part=bool(chosen)).noting(act)

        try:
            await controls.update(change)
        except ValueError as error:
            raise CommandError(f"nothing was approved: {error}", BAD_USAGE) from None
        if pause := controls.state.pause_of([policy]):
            say(f"Nothing goes yet, as {pause.headline}.")
        return controls.title
