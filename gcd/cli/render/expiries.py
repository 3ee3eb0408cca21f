"""Drawing what has no owner: expired and unused objects and volumes, a table for each policy."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gcd.cli.render.verdicts import MOST_DEPENDENTS, STYLES, tally
from gcd.core.model.refs import Ref
from gcd.core.model.text import plural, printable
from gcd.core.model.verdict import Verdict
from gcd.inspect.timeline import Timeline, is_early
from gcd.policy.duration import format_duration
from gcd.policy.schema import Config
from gcd.policy.summary import summarize

_SINCE = {"expire": "EXPIRY", "unused": "UNUSED FOR", "keepData": "CLAIM", "csi": "CLAIM"}
_ORDER = ("collect", "hold", "wait", "keep")


def relative(time: float, now: float) -> str:
    if abs(time - now) < 1:
        return "now"
    return (
        f"in {format_duration(time - now)}" if time > now else f"{format_duration(now - time)} ago"
    )


def draw_expiries(
    out: Console,
    verdicts: Sequence[Verdict],
    timelines: Mapping[Ref, Timeline],
    config: Config,
    now: float,
    *,
    everything: bool = False,
) -> bool:
    """What goes comes first, then what needs a person, then the rest by its time.

    Return whether some were left out.
    """

    def rank(verdict: Verdict) -> tuple[int, float, float, Ref]:
        own = timelines[verdict.subject]
        return _ORDER.index(verdict.outcome), own.goes_at or 0, own.due_at or 0, verdict.subject

    groups: dict[tuple[str, str], list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        cause: str = timelines[verdict.subject].cause or ""
        groups["" if cause == "keepData" else verdict.policy, cause].append(verdict)
    rules = {policy.name: summarize(policy, config)["when"] for policy in config.policies}
    for (policy, cause), group in sorted(groups.items(), key=lambda each: not each[0][0]):
        title = f"policy {policy}" if policy else "kept data"
        rule = rules.get(policy, "volumes whose claims gcd deleted under keepData")
        out.print(Text.assemble((title, "bold"), (f"  {printable(rule)}", "dim")))
        group.sort(key=rank)
        shown = group if everything else group[:MOST_DEPENDENTS]
        out.print(Padding.indent(_table(shown, cause, timelines, now), 2))
        if rest := group[len(shown) :]:
            early = {v.subject for v in rest if is_early(v, timelines[v.subject], now)}
            out.print(f"  and {len(rest):,} more: {tally(rest, early)}")
        if cause == "csi":
            gib = round(sum(timelines[verdict.subject].gib or 0 for verdict in group), 3)
            out.print(f"  Total: {plural(len(group), 'volume')}, {gib:,} GiB")
        out.print()
    return not everything and any(len(group) > MOST_DEPENDENTS for group in groups.values())


def _table(
    verdicts: Sequence[Verdict], cause: str, timelines: Mapping[Ref, Timeline], now: float
) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    sized = cause == "csi"
    for heading in ("VERDICT", "OBJECT", _SINCE[cause], *["GIB"] * sized, "GOES", "WHY"):
        wraps = heading in ("OBJECT", "CLAIM", "WHY")
        side: Literal["left", "right"] = "right" if heading == "GIB" else "left"
        table.add_column(heading, no_wrap=not wraps, overflow="fold", justify=side)
    above = ""
    for verdict in verdicts:
        timeline = timelines[verdict.subject]
        goes = "later" if verdict.outcome == "collect" else "-"  # a forecast has no time for it
        table.add_row(
            Text(verdict.outcome, STYLES[verdict.outcome]),
            Text(printable(str(verdict.subject))),
            Text(printable(_since(timeline, now))),
            *[Text("-" if timeline.gib is None else f"{timeline.gib:,}")] * sized,
            Text(relative(timeline.goes_at, now) if timeline.goes_at else goes),
            Text("as above" if verdict.message == above else printable(verdict.message), "dim"),
        )
        above = verdict.message
    return table


def _since(timeline: Timeline, now: float) -> str:
    if timeline.claim:
        return f"{timeline.claim.namespace}/{timeline.claim.name}"
    if timeline.unused_since:
        return format_duration(int(now - timeline.unused_since))
    return relative(timeline.expires_at, now) if timeline.expires_at else "-"
