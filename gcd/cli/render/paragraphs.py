"""Drawing prose, and commands to paste."""

import textwrap

from rich.console import Console

from gcd.core.model.text import printable

WIDEST = 100
LONGEST = 20_000


def draw_paragraph(
    out: Console,
    text: str,
    indent: int = 0,
    style: str = "",
    *,
    hanging: int = 0,
    longest: int = LONGEST,
) -> None:
    """No name is cut in two, so that it can be copied."""
    margin = " " * indent
    for line in textwrap.wrap(
        printable(text, longest),
        max(20, min(out.width, WIDEST)),
        initial_indent=margin,
        subsequent_indent=margin + " " * hanging,
        break_long_words=False,
        break_on_hyphens=False,
    ):
        out.print(line, style=style, soft_wrap=True)


def draw_command(out: Console, lead: str, command: str) -> None:
    """The command has a line of its own, and is never wrapped."""
    draw_paragraph(out, lead)
    out.print(f"  {command}", style="green", soft_wrap=True)
