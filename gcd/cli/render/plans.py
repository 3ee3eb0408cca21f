"""Drawing a plan: each verdict in the form that suits its cause, and the presets to consider."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from textwrap import indent

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from gcd.cli.render.balancers import draw_balancers, is_balancer
from gcd.cli.render.disks import draw_disks, is_disk
from gcd.cli.render.expiries import draw_expiries
from gcd.cli.render.paragraphs import draw_command, draw_paragraph
from gcd.cli.render.verdicts import MOST_DEPENDENTS, draw_verdicts
from gcd.core.model.refs import Ref
from gcd.inspect.plan.preview import PolicyRow, Preview
from gcd.inspect.plan.suggestions import Suggestion
from gcd.inspect.timeline import OWNERLESS
from gcd.inspect.verdict_items import Listing
from gcd.policy.duration import NEVER
from gcd.policy.preset_files import preset_summary


def draw_listing(
    out: Console, listing: Listing, *, everything: bool = False, wide: bool = False
) -> bool:
    """Return whether some were left out."""
    timelines, now, verdicts = listing.timelines, listing.now, listing.verdicts
    objects = [v for v in verdicts if not (is_disk(v) or is_balancer(v))]
    owned = [v for v in objects if timelines[v.subject].cause not in OWNERLESS]
    ownerless = [v for v in objects if timelines[v.subject].cause in OWNERLESS]
    cut = draw_verdicts(out, owned, now, everything=everything, wide=wide)
    cut |= draw_expiries(out, ownerless, timelines, listing.config, now, everything=everything)
    cut |= draw_disks(out, list(filter(is_disk, verdicts)), now, everything=everything)
    return cut | draw_balancers(
        out, list(filter(is_balancer, verdicts)), now, everything=everything
    )


def draw_sequel(out: Console, preview: Preview, *, everything: bool, wide: bool) -> bool:
    """What follows from today's verdicts. Return whether some of it was left out."""
    if preview.following:
        out.print("Once those have gone, gcd would delete these too:\n", style="bold")
    cut = draw_verdicts(out, preview.following, NEVER, everything=everything, later=True)
    by_root: dict[Ref, list[Ref]] = defaultdict(list)
    for each in preview.casualties:
        by_root[each.root.subject].append(each.ref)
    taken = [f"with {root}: {_by_kind(refs)}" for root, refs in by_root.items()]
    if wide:
        taken = [f"{ref}, with {root}" for root, refs in by_root.items() for ref in sorted(refs)]
    staying = [f"{verdict.subject}: {verdict.message}" for verdict in preview.staying]
    cut |= _draw_lines(out, "Kubernetes would then delete:", taken, everything)
    return cut | _draw_lines(out, "These would stay when their turn comes:", staying, everything)


def draw_policies(out: Console, rows: Sequence[PolicyRow], *, narrowed: bool) -> None:
    if rows:
        out.print("Policies" + ", counted over the whole cluster" * narrowed, style="bold")
    for row in rows:
        words = {"collect": "due", "wait": "waiting", "hold": "held"}
        counts = [f"{row.matched:,} matched", f"{row.counts['keep']:,} kept"]
        counts += [f"{row.counts[key]:,} {word}" for key, word in words.items() if row.counts[key]]
        name = f"{row.name} ({'enforce' if row.enforces else 'report'})"
        if row.matched or row.in_a_cloud:
            draw_paragraph(out, f"{name}: {', '.join(counts)}", 2)
        else:
            draw_paragraph(out, f"{name}: 0 matched, as no object fits it", 2, "yellow")
        draw_paragraph(out, row.sentence, 4, "dim")
        draw_paragraph(out, row.hint, 4, "yellow")
        if row.would_trip:
            trips = f"Its breaker would trip, and wait for an approval: {row.would_trip}."
            draw_paragraph(out, trips, 4, "yellow")
    if rows:
        out.print()


def _draw_lines(out: Console, heading: str, lines: Sequence[str], everything: bool) -> bool:
    if not lines:
        return False
    out.print(heading, style="bold")
    shown = lines if everything else lines[:MOST_DEPENDENTS]
    for line in shown:
        draw_paragraph(out, line, 2, hanging=2)
    if len(shown) < len(lines):
        out.print(f"  and {len(lines) - len(shown):,} more")
    out.print()
    return len(shown) < len(lines)


def _by_kind(refs: Iterable[Ref]) -> str:
    return ", ".join(_counted(Counter(ref.kind.partition(".")[0] for ref in refs)))


def _counted(kinds: Counter[str]) -> list[str]:
    def spelled(kind: str, count: int) -> str:
        if count == 1 or kind == "Endpoints":
            return f"{count:,} {kind}"
        stem = re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", kind))
        return f"{count:,} {stem}s"

    return [spelled(kind, count) for kind, count in sorted(kinds.items())]


def draw_suggestions(out: Console, suggestions: Sequence[Suggestion], command: str) -> None:
    """`command` is the plan of gcd.yaml."""
    if not suggestions:
        return
    out.print("\nThese presets are off until a config names them. They would find:", style="bold")
    table = Table(box=None, pad_edge=False, show_header=False)
    table.add_column(no_wrap=True)
    table.add_column()
    table.add_column(style="dim")
    for each in suggestions:
        counts = _counted(each.kinds)
        counts += [f"{each.unjudged:,} that can't be judged"] * bool(each.unjudged)
        table.add_row(each.preset, ", ".join(counts), preset_summary(each.preset))
    out.print(Padding.indent(table, 2))
    out.print()
    draw_command(out, "To list them, save the lines below as gcd.yaml, and run:", command)
    out.print()
    lines = ["policies:", *(indent(each.config, "  ") for each in suggestions)]
    if any(each.needs_key for each in suggestions):
        lines.append("# An unused Secret is held until journal.keyFile is set.")
    out.print("\n".join(lines), style="green", soft_wrap=True)
