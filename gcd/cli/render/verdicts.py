"""Drawing verdicts: each owner with its dependents, as a tree."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from gcd.core.model.refs import Ref
from gcd.core.model.text import printable
from gcd.core.model.verdict import Verdict
from gcd.policy.duration import format_duration

STYLES = {"collect": "bold red", "wait": "yellow", "hold": "bold magenta", "keep": "green"}
MOST_OWNERS = 50
MOST_DEPENDENTS = 20


def time_left(verdict: Verdict, now: float) -> str:
    """`now` is the API server's time, as the verdict's own is."""
    left = (verdict.not_before or 0) - now
    return f" ({format_duration(left)} left)" if left >= 1 else ""


def verdict_line(verdict: Verdict, now: float) -> Text:
    return Text.assemble(
        (f"{verdict.outcome:<8}", STYLES[verdict.outcome]),
        (f"stage {verdict.stage}  " if verdict.stage else "", "dim"),
        printable(str(verdict.subject)),
        (f"  {printable(verdict.message)}{time_left(verdict, now)}", "dim"),
    )


def draw_verdicts(
    out: Console, verdicts: Sequence[Verdict], now: float, *, everything: bool = False
) -> None:
    """`verdicts` are in order of policy and owner."""
    groups = [(key, list(group)) for key, group in groupby(verdicts, lambda v: (v.policy, v.owner))]
    for (policy, owner), group in groups if everything else groups[:MOST_OWNERS]:
        title = printable(str(owner)) if owner else "(no owner)"
        tree = Tree(Text.assemble((title, "bold"), (f"  policy {policy}" if policy else "", "dim")))
        for verdict in group if everything else group[:MOST_DEPENDENTS]:
            tree.add(verdict_line(verdict, now))
        if not everything and len(group) > MOST_DEPENDENTS:
            tree.add(
                Text(f"and {len(group) - MOST_DEPENDENTS:,} more: {tally(group[MOST_DEPENDENTS:])}")
            )
        out.print(tree)
        out.print()
    if not everything and len(groups) > MOST_OWNERS:
        out.print(
            f"and {len(groups) - MOST_OWNERS:,} more owners; gcd plan --all lists everything\n"
        )


def tally(verdicts: Sequence[Verdict], early: Container[Ref] = ()) -> str:
    counts: Counter[str] = Counter("early" if v.subject in early else v.outcome for v in verdicts)
    words = {"collect": "to collect", "wait": "waiting", "hold": "held"}
    words |= {"early": "not due yet", "keep": "kept"}
    return ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if key in counts)
