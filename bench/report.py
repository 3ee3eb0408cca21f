"""Medians, spreads and ratios, as a table and as a chart."""

import statistics
import sys
from collections import defaultdict
from xml.sax.saxutils import escape

from rich import box
from rich.console import Console
from rich.table import Table

from bench.replay.runs import TYPED_WATCH
from bench.rig.contenders import BARE, BUILT_IN, GCD

_COLOURS = {GCD: "#1f6feb", BUILT_IN: "#8b949e", TYPED_WATCH: "#8b949e", BARE: "#d0d7de"}


class Results:
    def __init__(self):
        self.rows = defaultdict(lambda: defaultdict(list))  # (measure, unit) -> contender -> runs

    def add(self, measure, contender, figures):
        for unit, value in figures.items():
            self.rows[measure, unit][contender].append(value)

    def print(self):
        table = Table(box=box.MARKDOWN)
        for heading in ("Measure", "Unit", GCD, "Rival", "gcd ÷ rival", BARE, "gcd ÷ bare"):
            table.add_column(heading)
        for (measure, unit), runs in self.rows.items():
            rival = next((own for name, own in runs.items() if name not in (GCD, BARE)), None)
            cells = [_spread(runs.get(GCD))]
            for other in (rival, runs.get(BARE)):
                cells += [_spread(other), _ratio(runs.get(GCD), other)]
            table.add_row(measure, unit, *cells)
        Console(width=220).print(table)

    def chart(self):
        """One group of bars for each figure that has a rival."""
        parts, top = [], 10
        for (measure, unit), runs in self.rows.items():
            if len(runs.keys() & _COLOURS.keys()) < 2 or unit.endswith("/deletion"):
                continue
            medians = {name: statistics.median(runs[name]) for name in _COLOURS if name in runs}
            better = "more" if "/" in unit else "less"
            title = escape(f"{measure} ({unit}; {better} is better)")
            parts.append(f'<text x="12" y="{top + 14}" font-weight="600">{title}</text>')
            top += 21
            for name, value in medians.items():
                width, fill = 500 * value / max(medians.values()), _COLOURS[name]
                parts += [
                    f'<text x="136" y="{top + 11}" text-anchor="end">{name}</text>',
                    f'<rect x="144" y="{top}" width="{width:.0f}" height="13" fill="{fill}"/>',
                    f'<text x="{150 + width:.0f}" y="{top + 11}">{_number(value)}</text>',
                ]
                top += 16
            top += 8
        head = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{top}" '
            'font-family="sans-serif" font-size="12" fill="#1f2328">'
        )
        return "\n".join(
            [head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"]
        )


def progress(text):
    print(text, file=sys.stderr, flush=True)


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(runs):
    if not runs:
        return ""
    spread = f" ({_number(min(runs))} to {_number(max(runs))})" if len(runs) > 1 else ""
    return _number(statistics.median(runs)) + spread


def _ratio(ours, theirs):
    """Runs of one turn are paired, as the machine's speed drifts between turns."""
    pairs = zip(ours or (), theirs or (), strict=False)
    return _spread([mine / other for mine, other in pairs if other])
