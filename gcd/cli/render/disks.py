"""Drawing disks: one table, with what they cost."""

from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from gcd.cli.render.priced import PricedTable, cost_of
from gcd.cli.render.verdicts import STYLES, time_left
from gcd.core.disks.model import DISK
from gcd.core.model.text import plural, printable
from gcd.core.model.verdict import Verdict
from gcd.policy.duration import format_duration

_HEADINGS = ("VERDICT", "DISK", "CLASS", "LAST CLAIM", "AGE", "GIB", "A MONTH", "WHY")


def is_disk(verdict: Verdict) -> bool:
    return verdict.subject.kind == DISK and verdict.details is not None


def total(verdicts: Sequence[Verdict]) -> str:
    costs: Counter[str] = Counter()
    gib = unpriced = 0
    for verdict in verdicts:
        details = verdict.details or {}
        gib += details["gib"] or 0
        if (cost := cost_of(verdict)) is not None:
            costs[details["currency"]] += round(cost * 100)
        elif details["gib"]:
            unpriced += 1
    parts = [plural(len(verdicts), "disk"), f"{gib:,} GiB"]
    parts += [f"about {cents / 100:,.2f} {currency} a month" for currency, cents in costs.items()]
    return ", ".join(parts + ([f"{unpriced:,} with no price"] if unpriced else []))


def _row(verdict: Verdict, now: float) -> list[Text]:
    details, cost = verdict.details or {}, cost_of(verdict)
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


draw_disks = PricedTable(_HEADINGS, _row, total).draw
