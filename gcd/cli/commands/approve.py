"""`gcd approve`"""

import sys
from collections.abc import Callable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.options import ConfigPath, Context, HomeNamespace, Kubeconfig
from gcd.cli.render.output import console
from gcd.cli.session import require_config, run_async
from gcd.core.model.text import plural

if TYPE_CHECKING:
    from gcd.core.model.state import State
    from gcd.inspect.items import Listing
    from gcd.policy.schema import Config


def approve(
    policy: Annotated[str, typer.Argument(help="The policy whose held deletions to release.")],
    config_path: ConfigPath = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")] = False,
    namespace: HomeNamespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Release what a breaker or a `never` holds: this wave, and no later one."""
    config = require_config(config_path)
    policies = {each.name: each for each in config.policies}
    if policy not in policies:
        near = get_close_matches(policy, policies, n=1)
        hint = f"did you mean {near[0]}?" if near else f"it has: {', '.join(policies)}"
        raise CommandError(f"the config has no policy {policy}; {hint}", BAD_USAGE)
    if not config.enforces(policies[policy]):
        raise CommandError(f"policy {policy} is in report mode, so it deletes nothing")

    from gcd.cli.render.plans import draw_listing
    from gcd.repair.approve import approve_wave

    listing, tripped = run_async(_held(config, policy, namespace, kubeconfig, context))
    wave, cutoff = listing.verdicts, listing.now
    if not wave and not tripped:
        print(f"Policy {policy} holds nothing for approval.")
        return
    draw_listing(console(), listing)
    if any(verdict.outcome == "keep" for verdict in wave):
        print("Those shown as kept have a controller in this wave, and go after it.")
    for loss in _losses(listing):
        print(loss)
    if not yes and not _agrees(f"Let gcd delete {plural(len(wave), 'object')}?"):
        raise CommandError("nothing was approved; answer y, or give --yes")

    def change(state: "State") -> "State":
        return approve_wave(state, config, policy, wave, cutoff)

    where = run_async(_store(config, change, namespace, kubeconfig, context))
    print(f"Approved {plural(len(wave), 'deletion')} for policy {policy}, in {where}.")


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
    config: "Config",
    policy: str,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> "tuple[Listing, bool]":
    from gcd.cli.surveying import surveyed
    from gcd.inspect.items import Listing
    from gcd.kube.connect import connect
    from gcd.repair.approve import whole_wave

    async with (
        connect(kubeconfig, context) as cluster,
        surveyed(config, cluster, namespace) as survey,
    ):
        if why := survey.engine.controls.unknown:
            raise CommandError(why)
        wave = whole_wave(survey.world, policy)
        tripped = survey.engine.controls.stored.of(policy).trip is not None
        return Listing.of(wave, survey.world, survey.engine.runtime.now()), tripped


async def _store(
    config: "Config",
    change: "Callable[[State], State]",
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> str:
    from gcd.cli.state import open_controls
    from gcd.kube.connect import connect

    async with connect(kubeconfig, context) as cluster:
        controls = await open_controls(config, cluster, namespace)
        await controls.update(change)
        return controls.title
