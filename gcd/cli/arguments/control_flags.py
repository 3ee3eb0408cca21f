"""The flags that `approve`, `pause`, `resume` and `status` share."""

from typing import Annotated

import typer

LONGEST_REASON = 500

Why = Annotated[str, typer.Option("--reason", help="Why, for whoever looks next.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what it would do.")]
SearchHint = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", help="A namespace to look for gcd in first. It narrows nothing."
    ),
]
