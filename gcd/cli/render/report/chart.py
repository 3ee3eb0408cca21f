"""A chart of horizontal bars, as inline SVG."""

from collections.abc import Sequence
from typing import NamedTuple

from gcd.cli.render.report.markup import Markup, tag
from gcd.core.model.text import printable

MOST_BARS = 10

_WIDTH, _LABELS, _FIGURES, _ROW, _BAR = 500, 180, 112, 28, 18
_LONGEST_LABEL = 22


class Bar(NamedTuple):
    label: str
    parts: Sequence[tuple[str, float]]  # each with the class that colours it
    figure: str

    @property
    def value(self) -> float:
        return sum(value for _, value in self.parts)


def chart(title: str, bars: Sequence[Bar], *below: str) -> Markup:
    """The longest bars, with a line on how many more there are."""
    ranked = sorted(bars, key=lambda bar: bar.value, reverse=True)
    shown, left = ranked[:MOST_BARS], len(ranked) - MOST_BARS
    scale = (_WIDTH - _LABELS - _FIGURES) / (shown[0].value or 1)
    rows = (_row(bar, position, scale) for position, bar in enumerate(shown))
    box = f"0 0 {_WIDTH} {len(shown) * _ROW}"
    drawing = tag("svg", *rows, viewBox=box, role="img", aria_label=title)
    more = [tag("p", f"The {MOST_BARS} largest of {len(ranked):,}.", class_="dim")] * (left > 0)
    return tag("figure", tag("figcaption", title), drawing, *below, *more)


def _row(bar: Bar, position: int, scale: float) -> Markup:
    top, left, boxes = position * _ROW + (_ROW - _BAR) // 2, float(_LABELS), []
    for colour, value in bar.parts:
        width = max(value * scale, 1.5) if value else 0
        place = {"x": f"{left:.1f}", "y": top, "width": f"{width:.1f}", "height": _BAR}
        boxes += [tag("rect", class_=colour, **place)] * bool(value)
        left += width
    baseline, label = top + _BAR - 4, printable(bar.label, _LONGEST_LABEL)
    return tag(
        "g",
        tag("title", f"{bar.label}: {bar.figure}"),
        tag("text", label, x=_LABELS - 8, y=baseline, text_anchor="end"),
        *boxes,
        tag("text", bar.figure, x=f"{left + 6:.1f}", y=baseline, class_="figure"),
    )
