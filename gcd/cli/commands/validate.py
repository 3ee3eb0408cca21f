"""`gcd validate`."""

from pathlib import Path
from typing import Annotated

import typer

from gcd.cli.options import ConfigPath, Format, Output
from gcd.cli.render.output import console, print_document, warn
from gcd.cli.session import require_config
from gcd.core.model.text import printable

_COLUMNS = {
    "policy": "POLICY",
    "mode": "MODE",
    "dependents": "OBJECTS",
    "when": "GARBAGE WHEN",
    "then": "THEN",
}


def validate(
    file: Annotated[Path | None, typer.Argument(help="The config, instead of -c.")] = None,
    config: ConfigPath = None,
    output: Output = Format.TABLE,
) -> None:
    """Check a config without a cluster, and say what each policy does."""
    from rich.table import Table

    from gcd.policy.summary import summarize

    path = file or config
    loaded = require_config(path)
    if any(each.format == "apprise" for each in loaded.notify):
        from gcd.telemetry.receiver_urls import check_receivers

        check_receivers(loaded.notify, files_needed=False)
    items = [summarize(policy, loaded) for policy in loaded.policies]
    if not items:
        warn("the config has no policies, so gcd would collect nothing")
    if output is not Format.TABLE:
        print_document({"items": items}, output)
        return
    enforcing = sum(item["mode"] == "enforce" for item in items)
    count = "1 policy" if len(items) == 1 else f"{len(items)} policies"
    print(f"{printable(str(path))} is valid: {count}, {enforcing} enforcing")
    if items:
        table = Table(box=None, pad_edge=False)
        for heading in _COLUMNS.values():
            table.add_column(heading, overflow="fold")
        for item in items:
            table.add_row(*(printable(item[key]) for key in _COLUMNS))
        console().print(table)
