"""The demo's voice: paced and coloured on a terminal, plain in a pipe."""

import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from gcd.core.model.text import printable

WIDTH = 100
BEAT = 0.25

# The mark on a terminal, the mark in a pipe, and the style of each kind of line.
_MARKS = {
    "step": ("·", "-", ""),
    "command": ("$", "$", "cyan"),
    "quote": (" ", " ", "dim"),
    "harm": ("✗", "[problem]", "red"),
    "good": ("✓", "[ok]", "green"),
    "failed": ("!", "[FAILED]", "bold red"),
}


class Narrator:
    def __init__(self, out: Console) -> None:
        self._out = out
        self._fancy = out.is_terminal and out.encoding.startswith("utf")
        self._width = max(40, min(out.width, WIDTH))

    def title(self, text: str, subtitle: str = "") -> None:
        self._pause(3)
        self._out.print()
        if self._fancy:
            rule = "━" * max(0, self._width - len(text) - 4)
            self._print(Text.assemble(("━━ ", "blue"), (text, "bold"), (f" {rule}", "blue")))
        else:
            self._print(Text(f"== {text}"))
        self.note(subtitle)

    def note(self, text: str, style: str = "dim") -> None:
        for line in self._wrapped(text, 0):
            self._print(Text(line, style))

    def act(self, text: str) -> None:
        self._pause()
        self._out.print()
        self._print(Text(text, "bold"))

    def say(self, kind: str, text: str) -> None:
        fancy, plain, style = _MARKS[kind]
        mark = fancy if self._fancy else plain
        self._pause()
        for line in self._wrapped(text, len(mark) + 3):
            self._print(Text(f"  {mark} {line}", style))
            mark = " " * len(mark)

    def verbatim(self, lines: Sequence[str], style: str = "") -> None:
        for line in lines:
            self._print(Text(f"  {printable(line)}", style))

    @contextmanager
    def waiting(self, text: str) -> Iterator[None]:
        if not self._fancy:
            yield
            return
        with self._out.status(Text(text, "dim")):
            yield

    def _wrapped(self, text: str, indent: int) -> list[str]:
        return textwrap.wrap(
            printable(text), self._width - indent, break_long_words=False, break_on_hyphens=False
        )

    def _print(self, text: Text) -> None:
        self._out.print(text, soft_wrap=True)

    def _pause(self, beats: int = 1) -> None:
        if self._out.is_terminal:
            time.sleep(BEAT * beats)
