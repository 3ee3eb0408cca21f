"""Drawing a plan: each verdict in the form that suits its cause, and the presets to consider."""

from collections.abc import Sequence
from textwrap import indent

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from gcd.cli.render.balancers import draw_balancers, is_balancer
from gcd.cli.render.disks import draw_disks, is_disk
from gcd.cli.render.expiries import draw_expiries
from gcd.cli.render.verdicts import draw_verdicts
from gcd.core.model.text import plural
from gcd.inspect.items import Listing
from gcd.inspect.suggestions import Suggestion
from gcd.inspect.timeline import OWNERLESS
from gcd.policy.preset_files import preset_summary


def draw_listing(out: Console, listing: Listing, *, everything: bool = False) -> None:
    timelines, now = listing.timelines, listing.now
    objects = [v for v in listing.verdicts if not (is_disk(v) or is_balancer(v))]
    owned = [v for v in objects if timelines[v.subject].cause not in OWNERLESS]
    ownerless = [v for v in objects if timelines[v.subject].cause in OWNERLESS]
    draw_verdicts(out, owned, now, everything=everything)
    draw_expiries(out, ownerless, timelines, listing.config, now, everything=everything)
    draw_disks(out, list(filter(is_disk, listing.verdicts)), now, everything=everything)
    draw_balancers(out, list(filter(is_balancer, listing.verdicts)), now, everything=everything)


def draw_suggestions(out: Console, suggestions: Sequence[Suggestion]) -> None:
    if not suggestions:
        return
    out.print("\nThese presets are off until a config names them. They would find:", style="bold")
    table = Table(box=None, pad_edge=False, show_header=False)
    table.add_column(no_wrap=True)
    table.add_column()
    table.add_column(style="dim")
    for each in suggestions:
        counts = [
            f"{count:,} {kind}es" if kind.endswith("s") and count > 1 else plural(count, kind)
            for kind, count in sorted(each.kinds.items())
        ]
        counts += [f"{each.unjudged:,} that can't be judged"] * bool(each.unjudged)
        table.add_row(each.preset, ", ".join(counts), preset_summary(each.preset))
    out.print(Padding.indent(table, 2))
    out.print("\nTo list them, save this as gcd.yaml and run `gcd plan -c gcd.yaml`:\n")
    lines = ["policies:", *(indent(each.config, "  ") for each in suggestions)]
    if any(each.needs_key for each in suggestions):
        lines.append("# An unused Secret is held until journal.keyFile is set.")
    out.print("\n".join(lines), style="green", soft_wrap=True)
