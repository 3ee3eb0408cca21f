"""Drawing what a cloud charges for: one table, with its totals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gcd.cli.render.verdicts import STYLES
from gcd.core.model.verdict import Verdict

MOST_ROWS = 50

_FIGURES = ("AGE", "GIB", "A MONTH")
_LONG = ("LAST CLAIM", "MADE FOR", "WHY")


@dataclass(frozen=True)
class PricedTable:
    headings: Sequence[str]
    row: Callable[[Verdict, float], list[Text]]
    total: Callable[[Sequence[Verdict]], str]

    def draw(
        self, out: Console, verdicts: Sequence[Verdict], now: float, *, everything: bool = False
    ) -> bool:
        """What will go comes first, and then the dearest. Return whether some were left out."""
        if not verdicts:
            return False
        table = Table(box=None, pad_edge=False, header_style="dim")
        for heading in self.headings:
            table.add_column(
                heading,
                justify="right" if heading in _FIGURES else "left",
                no_wrap=heading not in _LONG,
                overflow="fold",
            )
        outcomes = list(STYLES)
        ranked = sorted(verdicts, key=lambda v: (outcomes.index(v.outcome), -(cost_of(v) or 0)))
        for verdict in ranked if everything else ranked[:MOST_ROWS]:
            table.add_row(*self.row(verdict, now))
        out.print(table)
        if cut := not everything and len(ranked) > MOST_ROWS:
            out.print(f"and {len(ranked) - MOST_ROWS:,} more")
        out.print(f"Total: {self.total(verdicts)}")
        if going := [verdict for verdict in verdicts if verdict.outcome == "collect"]:
            out.print(f"To collect: {self.total(going)}")
        out.print()
        return cut


def cost_of(verdict: Verdict) -> float | None:
    return (verdict.details or {}).get("monthlyCost")
