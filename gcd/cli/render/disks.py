"""Drawing disks: one table, with what they cost."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gcd.cli.render.verdicts import STYLES, time_left
from gcd.core.disks.model import DISK
from gcd.core.model.text import plural, printable
from gcd.core.model.verdict import Verdict
from gcd.policy.duration import format_duration

MOST_DISKS = 50

_HEADINGS = ("VERDICT", "DISK", "CLASS", "LAST CLAIM", "AGE", "GIB", "A MONTH", "WHY")
_FIGURES = ("AGE", "GIB", "A MONTH")


def is_disk(verdict: Verdict) -> bool:
    return verdict.subject.kind == DISK and verdict.details is not None


def draw_disks(
    out: Console, verdicts: Sequence[Verdict], now: float, *, everything: bool = False
) -> None:
    """What will go comes first, and then the dearest."""
    if not verdicts:
        return
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in _HEADINGS:
        table.add_column(
            heading,
            justify="right" if heading in _FIGURES else "left",
            no_wrap=heading not in ("LAST CLAIM", "WHY"),
            overflow="fold",
        )
    outcomes = list(STYLES)
    ranked = sorted(verdicts, key=lambda v: (outcomes.index(v.outcome), -(_cost(v) or 0)))
    for verdict in ranked if everything else ranked[:MOST_DISKS]:
        table.add_row(*_row(verdict, now))
    out.print(table)
    if not everything and len(ranked) > MOST_DISKS:
        out.print(f"and {len(ranked) - MOST_DISKS:,} more; gcd plan --all lists everything")
    out.print(f"Total: {total(verdicts)}")
    if going := [verdict for verdict in verdicts if verdict.outcome == "collect"]:
        out.print(f"To collect: {total(going)}")
    out.print()


def total(verdicts: Sequence[Verdict]) -> str:
    costs: Counter[str] = Counter()
    gib = unpriced = 0
    for verdict in verdicts:
        details = verdict.details or {}
        gib += details["gib"] or 0
        if (cost := _cost(verdict)) is not None:
            costs[details["currency"]] += round(cost * 100)
        elif details["gib"]:
            unpriced += 1
    parts = [plural(len(verdicts), "disk"), f"{gib:,} GiB"]
    parts += [f"about {cents / 100:,.2f} {currency} a month" for currency, cents in costs.items()]
    return ", ".join(parts + ([f"{unpriced:,} with no price"] if unpriced else []))


def _cost(verdict: Verdict) -> float | None:
    cost: float | None = (verdict.details or {})["monthlyCost"]
    return cost


def _row(verdict: Verdict, now: float) -> list[Text]:
    details, cost = verdict.details or {}, _cost(verdict)
    age, why = details["ageSeconds"], verdict.message + time_left(verdict, now)
    cells = [
        verdict.subject.name,
        details["class"],
        details["lastClaim"] or "-",
        "-" if age is None else format_duration(age),
        "-" if details["gib"] is None else f"{details['gib']:,}",
        "-" if cost is None else f"{cost:,.2f} {details['currency']}",
    ]
    outcome = Text(verdict.outcome, STYLES[verdict.outcome])
    return [outcome, *(Text(printable(cell)) for cell in cells), Text(printable(why), "dim")]
