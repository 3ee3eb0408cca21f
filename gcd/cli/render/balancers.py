"""Drawing load balancers and the parts that they left: one table, with what they cost."""

from collections.abc import Sequence

from rich.text import Text

from gcd.cli.render.priced import PricedTable, cost_of
from gcd.cli.render.verdicts import STYLES, time_left
from gcd.core.balancers.model import BALANCER
from gcd.core.model.text import plural, printable
from gcd.core.model.verdict import Verdict
from gcd.policy.duration import format_duration
from gcd.telemetry.items import BALANCER_KINDS

_HEADINGS = ("VERDICT", "LOAD BALANCER", "TYPE", "MADE FOR", "AGE", "A MONTH", "WHY")


def is_balancer(verdict: Verdict) -> bool:
    return verdict.subject.kind in BALANCER_KINDS and verdict.details is not None


def _total(verdicts: Sequence[Verdict]) -> str:
    balancers = [verdict for verdict in verdicts if verdict.subject.kind == BALANCER]
    costs = [cost for cost in map(cost_of, balancers) if cost is not None]
    parts = [plural(len(balancers), "load balancer")] * bool(balancers)
    if costs:
        parts.append(f"about {sum(costs):,.2f} USD a month before traffic")
    if unpriced := len(balancers) - len(costs):
        parts.append(f"{unpriced:,} with no price")
    if left := len(verdicts) - len(balancers):
        parts.append(plural(left, "leftover part"))
    return ", ".join(parts)


def _row(verdict: Verdict, now: float) -> list[Text]:
    details, cost = verdict.details or {}, cost_of(verdict)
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


draw_balancers = PricedTable(_HEADINGS, _row, _total).draw
