"""A report's figures in words, the same in the table and on the page."""

from gcd.core.model.text import plural
from gcd.inspect.report.model import STATES, Report, Sum

NO_NAMESPACE = "(no namespace)"
UNPRICED = "unpriced"
FIGURES = ("Objects", "Due", "Waiting", "Held", "Reported", "GiB", "A month", "Unpriced")


def money(cents: int, currency: str) -> str:
    return f"{cents / 100:,.2f} {currency}"


def cost(total: Sum) -> str:
    return " + ".join(money(cents, name) for name, cents in total.cents.items()) or UNPRICED


def size(gib: float) -> str:
    return f"{gib:,.3f}".rstrip("0").rstrip(".")


def figures(total: Sum) -> list[str]:
    """One cell for each of FIGURES."""
    counts = [total.objects, *(total.states[state] for state in STATES)]
    return [
        *(f"{count:,}" if count else "-" for count in counts),
        size(total.gib) if total.gib else "-",
        cost(total) if total.objects else "-",
        f"{total.unpriced:,}" if total.unpriced else "-",
    ]


def summary(report: Report) -> str:
    total = report.total
    where = f" in the namespace {report.namespace}" if report.namespace else ""
    if not report.has_figures:
        return "No cluster could be read, so nothing is known."
    if not total.objects:
        return f"No waste was found{where}{'' if report.is_complete else ' in what was read'}."
    found = f"Waste{where}: {plural(total.objects, 'object')}"
    found += f", {size(total.gib)} GiB" if total.gib else ""
    found += f", about {cost(total)} a month." if total.cents else "."
    if total.unpriced:
        storage = f", with {size(total.unpriced_gib)} GiB" if total.unpriced_gib else ""
        unpriced = plural(total.unpriced, "object") + storage
        found += f" Left out of the cost, for lack of a price: {unpriced}."
    return found


def gaps(report: Report) -> list[str]:
    """What a reader must know before trusting the total."""
    return [
        f"{each.name} could not be read, and is in no figure: {each.error}"
        if each.error
        else f"{each.name} was read only in part, so it may have more waste."
        for each in report.clusters
        if each.status != "ok"
    ]
