"""`gcd schema`."""

from gcd.cli.arguments.options import Format, Output
from gcd.cli.render.output import print_document


def schema(output: Output = Format.JSON) -> None:
    """Print the config's JSON Schema, for an editor or CI."""
    from gcd.policy.json_schema import json_schema

    print_document(json_schema(), output)
