"""A report for a terminal."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console

from gcd.cli.render.report import words
from gcd.core.model.text import printable
from gcd.inspect.report.model import Report, Sum

MOST_ROWS = 50


def draw(out: Console, report: Report, *, everything: bool = False) -> None:
    several = len(report.clusters) > 1
    shown = report.rows if everything else report.rows[:MOST_ROWS]
    rows = [
        ([row.cluster] * several + [row.namespace or words.NO_NAMESPACE, row.policy], row.sum)
        for row in shown
    ]
    _table(out, ["Cluster"] * several + ["Namespace", "Policy"], rows)
    if left := len(report.rows) - len(shown):
        out.print(f"and {left:,} more rows; --all or -o csv shows them\n")
    if 1 < len(report.by_policy) < len(report.rows):
        _table(out, ["Policy"], [([name], total) for name, total in report.by_policy])
    if several:
        _table(out, ["Cluster"], [([c.name], c.total) for c in report.clusters if c.waste])
    for cluster in report.clusters:
        origin = [f"judged by {cluster.config}"] * bool(cluster.config)
        for line in (*origin, *cluster.notes):
            out.print(printable(f"{cluster.name}: {line}", 4000), style="dim", soft_wrap=True)
    out.print(words.summary(report), style="bold", soft_wrap=True)
    for gap in words.gaps(report):
        out.print(printable(gap), style="red", soft_wrap=True)


def _table(out: Console, names: Sequence[str], rows: Sequence[tuple[list[str], Sum]]) -> None:
    """rich would cut figures short to fit a narrow terminal, so lines run on instead."""
    if not rows:
        return
    lines = [[heading.upper() for heading in (*names, *words.FIGURES)]]
    lines += [[*map(printable, cells), *words.figures(total)] for cells, total in rows]
    columns = [column for column in zip(*lines, strict=True) if set(column[1:]) != {"-"}]
    widths = [max(map(cell_len, column)) for column in columns]
    for number, line in enumerate(zip(*columns, strict=True)):
        cells = []
        for position, (cell, width) in enumerate(zip(line, widths, strict=True)):
            space = " " * (width - cell_len(cell))
            cells.append(cell + space if position < len(names) else space + cell)
        out.print("  ".join(cells), style=None if number else "dim", soft_wrap=True)
    out.print()
