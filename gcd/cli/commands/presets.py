"""`gcd presets`."""

from typing import Annotated, Any

import typer

from gcd.cli.arguments.options import Format, Output
from gcd.cli.render.output import console, print_document


def presets(
    name: Annotated[str | None, typer.Argument(help="Print this one, as a config to edit.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """List the ready-made policies, or print one."""
    from ruamel.yaml import YAML

    from gcd.policy.preset_files import preset_text

    if name is None:
        _list_presets(output)
    elif output is Format.JSON:
        print_document(YAML(typ="safe", pure=True).load(preset_text(name)), output)
    else:
        print(preset_text(name), end="")


def _list_presets(output: Format) -> None:
    from rich.table import Table

    from gcd.policy.preset_files import preset_names

    items = [_describe(name) for name in preset_names()]
    if output is not Format.TABLE:
        print_document({"items": items}, output)
        return
    table = Table("PRESET", "MODE", "COLLECTS", box=None, pad_edge=False)
    for item in items:
        table.add_row(item["name"], item["mode"], item["description"])
    console().print(table)
    console(stderr=True).print(
        "\nAdd `- preset: NAME` under policies, or edit the output of `gcd presets NAME`."
    )


def _describe(name: str) -> dict[str, Any]:
    from gcd.policy.loader import preset_config
    from gcd.policy.preset_files import preset_summary

    policies = preset_config([name]).policies
    return {
        "name": name,
        "mode": policies[0].mode or "inherited",
        "description": preset_summary(name),
        "policies": [policy.name for policy in policies],
    }
