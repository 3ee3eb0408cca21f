"""Writing translated rules as a config, with their notes as comments."""

import io
from collections.abc import Sequence
from textwrap import indent, wrap
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.scalarstring import LiteralScalarString

from gcd.policy.kube_janitor.translation import Translated

_HEAD = """\
# Imported from kube-janitor. Check it with `gcd plan`, and then set `mode: enforce`.
# Each policy acts on its own, so its `where` leaves out what an earlier rule matches.
version: 1
mode: report
"""


def config_text(results: Sequence[Translated]) -> str:
    parts = []
    for result in results:
        remarks = result.notes or ["it only shields objects from later rules"] * result.shields
        lines = [line for remark in remarks for line in _comment(f"{result.subject}: {remark}")]
        parts.append("".join(lines) + (_dumped([result.policy]) if result.policy else ""))
    key = "policies:\n" if any(result.policy for result in results) else "policies: []\n"
    return _HEAD + key + "\n".join(indent(part, "  ") for part in parts)


def _comment(text: str) -> list[str]:
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return [f"# {line}\n" for line in wrap(shown, 96, break_on_hyphens=False)]


def _dumped(document: Any) -> str:
    yaml, out = YAML(pure=True), io.StringIO()
    yaml.width = 1_000_000  # folding a line could change the text in an expression
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(_styled(document), out)
    return "".join(line.removeprefix("  ") for line in out.getvalue().splitlines(keepends=True))


def _styled(value: Any) -> Any:
    """A `where` has a line for each clause, and a list of names is on one line."""
    if isinstance(value, dict):
        return {key: _styled(each) for key, each in value.items()}
    if isinstance(value, list):
        items = CommentedSeq(map(_styled, value))
        if all(isinstance(each, str) for each in value):
            items.fa.set_flow_style()
        return items
    is_block = "\n" in value and value.replace("\n", "").isprintable()
    return LiteralScalarString(value) if is_block else value
