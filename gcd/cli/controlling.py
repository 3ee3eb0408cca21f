"""What `approve`, `pause` and `resume` share."""

from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated

import typer

from gcd.cli.errors import BAD_USAGE, CommandError

if TYPE_CHECKING:
    from gcd.policy.schema import Config, Policy

LONGEST_REASON = 500

Why = Annotated[str, typer.Option("--reason", help="Why, for whoever looks next.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what it would do.")]
SearchHint = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", help="A namespace to look for gcd in first. It narrows nothing."
    ),
]


def policy_named(name: str, config: "Config") -> "Policy":
    policies = {each.name: each for each in config.policies}
    if name not in policies:
        near = get_close_matches(name, policies, n=1)
        hint = f"did you mean {near[0]}?" if near else f"it has: {', '.join(policies)}"
        raise CommandError(f"the config has no policy {name}; {hint}", BAD_USAGE)
    return policies[name]
