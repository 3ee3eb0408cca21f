"""A report as one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from importlib.resources import files

from gcd import __version__
from gcd.cli.render.report import words
from gcd.cli.render.report.chart import Bar, chart
from gcd.cli.render.report.markup import Markup, tag
from gcd.core.model.text import plural
from gcd.inspect.report.model import STATES, Report, Sum

MOST_ROWS = 500

_TITLE = "Kubernetes waste report"
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy"'
    " content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_TERMS = {
    "Waste": "What was left behind when its owner went, has expired, or has long been unused. "
    "A policy is a rule that finds one sort of it.",
    "Due": "Can be deleted now.",
    "Waiting": "Can be deleted once a safety wait is over, or something else has gone.",
    "Held": "Needs a person's decision.",
    "Reported": "A leaked disk or load balancer that is only counted.",
    "A month": "An estimate for disks and load balancers, from list prices or the prices in gcd's "
    "config. It is not a bill, and leaves out discounts, traffic and compute.",
    "Unpriced": "Has no known price. It is counted, but left out of the cost.",
}


def as_html(report: Report) -> str:
    """In ASCII, so that it survives any shell's encoding."""
    style = Markup(files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    head = tag("head", _HEAD, tag("title", _TITLE), tag("style", style))
    page = tag("html", head, tag("body", *_sections(report)), lang="en")
    return f"<!doctype html>\n{page}".encode("ascii", "xmlcharrefreplace").decode()


def _sections(report: Report) -> Iterator[Markup]:
    count, read = len(report.clusters), len(report.clusters) - len(report.failed)
    scope = report.clusters[0].name if count == 1 else f"{read} of {plural(count, 'cluster')} read"
    made = datetime.fromtimestamp(report.made_at, UTC)
    yield tag("h1", _TITLE)
    yield tag("p", f"{scope} · {made:%Y-%m-%d %H:%M} UTC · gcd {__version__}", class_="dim")
    if gaps := words.gaps(report):
        lines = (tag("p", gap) for gap in gaps)
        yield tag("section", tag("strong", "This report is incomplete"), *lines, class_="gaps")
    if report.total.objects:
        yield tag("section", *_headlines(report.total), class_="headlines")
    yield tag("p", words.summary(report))
    if report.total.objects:
        yield tag("section", *_charts(report), class_="charts")
        yield from _tables(report)
    yield tag("h2", "Clusters")
    yield _clusters(report)
    yield tag("h2", "How to read this")
    yield tag("dl", *(Markup(tag("dt", term) + tag("dd", text)) for term, text in _TERMS.items()))


def _headlines(total: Sum) -> Iterator[Markup]:
    yearly = " + ".join(f"{cents * 12 / 100:,.0f} {name}" for name, cents in total.cents.items())
    tiles = [
        (words.cost(total), f"a month, or about {yearly} a year" if yearly else "monthly cost")
    ]
    tiles += [(f"{words.size(total.gib)} GiB", "of storage")] * bool(total.gib)
    tiles.append((f"{total.objects:,}", f"objects, {total.unpriced:,} of them unpriced"))
    tiles.append((f"{total.states['due']:,}", "can be deleted now"))
    for figure, meaning in tiles:
        yield tag("div", tag("strong", figure), tag("span", meaning))


def _charts(report: Report) -> Iterator[Markup]:
    """Cost by namespace and by policy, and then the counts, which take in what is unpriced."""
    namespaces = [(name or words.NO_NAMESPACE, own) for name, own in report.by_namespace]
    groupings = {"namespace": namespaces, "policy": report.by_policy}
    for currency in report.total.cents:
        for noun, sums in groupings.items():
            bars = [
                Bar(
                    name,
                    [("cost", own.cents[currency])],
                    words.money(own.cents[currency], currency),
                )
                for name, own in sums
                if currency in own.cents
            ]
            yield chart(f"Monthly cost by {noun}", bars)
    states = [state for state in STATES if report.total.states[state]]
    legend = tag("p", *(tag("span", each.title(), class_=each) for each in states), class_="legend")
    for noun, sums in groupings.items():
        bars = [
            Bar(name, [(state, own.states[state]) for state in states], f"{own.objects:,}")
            for name, own in sums
        ]
        yield chart(f"Objects by {noun}", bars, legend)


def _tables(report: Report) -> Iterator[Markup]:
    several = len(report.clusters) > 1
    rows = [
        _row([row.cluster] * several + [row.namespace or words.NO_NAMESPACE, row.policy], row.sum)
        for row in report.rows[:MOST_ROWS]
    ]
    names = ["Cluster"] * several + ["Namespace", "Policy"]
    yield tag("h2", "By namespace and policy")
    yield _table(names, rows, _row(["Total", *[""] * (len(names) - 1)], report.total))
    if (left := len(report.rows) - MOST_ROWS) > 0:
        yield tag(
            "p", f"The total includes {left:,} smaller rows, which the CSV has.", class_="dim"
        )


def _clusters(report: Report) -> Markup:
    rows = []
    for each in report.clusters:
        if each.error:
            failed = tag("td", "Could not be read", colspan=len(words.FIGURES), class_="failed")
            rows.append(tag("tr", tag("td", each.name), failed))
        else:
            rows.append(_row([each.name + " (read in part)" * each.partial], each.total))
    notes = (
        tag("li", f"{each.name}: {note}")
        for each in report.clusters
        for note in [f"judged by {each.config}"] * bool(each.config) + each.notes
    )
    return tag("section", _table(["Cluster"], rows), tag("ul", *notes, class_="dim"))


def _table(names: Sequence[str], rows: Sequence[Markup], *foot: Markup) -> Markup:
    headings = [tag("th", name) for name in names]
    headings += [tag("th", name, class_="figure") for name in words.FIGURES]
    parts = tag("thead", tag("tr", *headings)), tag("tbody", *rows), tag("tfoot", *foot)
    return tag("div", tag("table", *parts), class_="scrolls")


def _row(names: Sequence[str], total: Sum) -> Markup:
    figures = (tag("td", figure, class_="figure") for figure in words.figures(total))
    return tag("tr", *(tag("td", name) for name in names), *figures)
