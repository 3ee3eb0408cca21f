"""Drawing load balancers and the parts that they left: one table, with what they cost."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gcd.cli.render.verdicts import STYLES, time_left
from gcd.core.balancers.model import BALANCER
from gcd.core.model.text import plural, printable
from gcd.core.model.verdict import Verdict
from gcd.policy.duration import format_duration
from gcd.telemetry.items import BALANCER_KINDS

MOST_BALANCERS = 50

_HEADINGS = ("VERDICT", "LOAD BALANCER", "TYPE", "MADE FOR", "AGE", "A MONTH", "WHY")


def is_balancer(verdict: Verdict) -> bool:
    return verdict.subject.kind in BALANCER_KINDS and verdict.details is not None


def draw_balancers(
    out: Console, verdicts: Sequence[Verdict], now: float, *, everything: bool = False
) -> None:
    """What will go comes first, and then the dearest."""
    if not verdicts:
        return
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in _HEADINGS:
        table.add_column(
            heading,
            justify="right" if heading in ("AGE", "A MONTH") else "left",
            no_wrap=heading not in ("MADE FOR", "WHY"),
            overflow="fold",
        )
    outcomes = list(STYLES)
    ranked = sorted(verdicts, key=lambda v: (outcomes.index(v.outcome), -(_cost(v) or 0)))
    for verdict in ranked if everything else ranked[:MOST_BALANCERS]:
        table.add_row(*_row(verdict, now))
    out.print(table)
    if not everything and len(ranked) > MOST_BALANCERS:
        out.print(f"and {len(ranked) - MOST_BALANCERS:,} more; gcd plan --all lists everything")
    out.print(f"Total: {_total(verdicts)}")
    if going := [verdict for verdict in verdicts if verdict.outcome == "collect"]:
        out.print(f"To collect: {_total(going)}")
    out.print()


def _total(verdicts: Sequence[Verdict]) -> str:
    balancers = [verdict for verdict in verdicts if verdict.subject.kind == BALANCER]
    costs = [cost for cost in map(_cost, balancers) if cost is not None]
    parts = [plural(len(balancers), "load balancer")] * bool(balancers)
    if costs:
        parts.append(f"about {sum(costs):,.2f} USD a month before traffic")
    if unpriced := len(balancers) - len(costs):
        parts.append(f"{unpriced:,} with no price")
    if left := len(verdicts) - len(balancers):
        parts.append(plural(left, "leftover part"))
    return ", ".join(parts)


def _cost(verdict: Verdict) -> float | None:
    return (verdict.details or {}).get("monthlyCost")


def _row(verdict: Verdict, now: float) -> list[Text]:
    details, cost = verdict.details or {}, _cost(verdict)
    age, why = details.get("ageSeconds"), verdict.message + time_left(verdict, now)
    cells = [
        verdict.subject.name,
        details.get("type") or verdict.subject.kind,
        details.get("madeFor") or details.get("loadBalancer") or "-",
        "-" if age is None else format_duration(age),
        "-" if cost is None else f"{cost:,.2f} {details['currency']}",
    ]
    outcome = Text(verdict.outcome, STYLES[verdict.outcome])
    return [outcome, *(Text(printable(cell)) for cell in cells), Text(printable(why), "dim")]
