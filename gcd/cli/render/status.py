"""Drawing `gcd status`: how gcd is, what needs a person, the policies, and who did what."""

from functools import partial
from typing import Any

from rich.console import Console
from rich.table import Table

from gcd.cli.render.paragraphs import draw_paragraph
from gcd.core.model.objects import format_time
from gcd.core.model.text import printable
from gcd.inspect.installed.health import Concern
from gcd.inspect.installed.installation import Installation, Presence
from gcd.inspect.installed.summary import mode_of
from gcd.policy.duration import format_duration

MOST_ACTS = 5
_COUNTS = ("matched", "due", "waiting", "held", "kept")
_PRESENCES = {
    Presence.RUNNING: ("is running", "bold green"),
    Presence.NO_LEADER: ("has no leader", "bold red"),
    Presence.STOPPED: ("is not running", "bold red"),
    Presence.BETWEEN_RUNS: ("runs with --once, and its last run has ended", "bold"),
    Presence.UNKNOWN: ("may or may not be running: the cluster shows no sign", "bold yellow"),
}
_draw_text = partial(draw_paragraph, longest=4000)


def draw_status(
    out: Console, found: Installation, listed: list[Concern], document: dict[str, Any]
) -> None:
    _draw_header(out, found, document)
    for heading, wanted in (("Needs a person", True), ("Worth knowing", False)):
        if own := [each for each in listed if each.needs_person is wanted]:
            out.print(f"\n{heading}", style="bold")
            for concern in own:
                draw_concern(out, concern, found.now)
    if not document["needsPerson"] and found.current:
        out.print("\nNothing needs a person.", style="green")
    _draw_policies(out, found, document)
    if found.state.acts:
        out.print("\nWho did what", style="bold")
    for act in reversed(found.state.acts[-MOST_ACTS:]):
        line = f"{format_time(act.at)}  {act.by} {act.what}{': ' * bool(act.why)}{act.why}"
        _draw_text(out, line, 2, hanging=2)


def draw_concern(out: Console, concern: Concern, now: float) -> None:
    since = f" ({_ago(concern.since, now)})" if concern.since else ""
    colour = "red" if concern.needs_person else "yellow"
    _draw_text(out, concern.title + since, 2, colour, hanging=2)
    _draw_text(out, concern.detail, 4)
    _draw_text(out, concern.remedy, 4)
    # Never wrapped or cut: it must paste as it is. Its quoting leaves no control character.
    out.print(f"      {concern.command}", style="green", soft_wrap=True)


def _draw_header(out: Console, found: Installation, document: dict[str, Any]) -> None:
    words, style = _PRESENCES[found.presence]
    out.print(printable(f"gcd {found.home} {words}"), style=style, soft_wrap=True)
    starting = found.current is not None and not found.current.ready
    facts = {
        "mode": mode_of(found) + ", still listing the cluster" * starting,
        "leader": document["leader"],
        "release": document["release"],
        "config": found.origin,
        "last seen": None if found.current or not found.last_seen else format_time(found.last_seen),
    }
    for name, value in facts.items():
        if value:
            out.print(printable(f"  {name:<10}{value}"), soft_wrap=True)
    if found.leader and not found.current:
        note = "It has published nothing: it has just started, or is of an earlier release."
        _draw_text(out, note, 2, "yellow")


def _draw_policies(out: Console, found: Installation, document: dict[str, Any]) -> None:
    rows = document["policies"]
    if not rows:
        return
    table = Table("POLICY", "MODE", box=None, pad_edge=False)
    for key in _COUNTS:
        table.add_column(key.upper(), justify="right")
    table.columns[0].overflow = "fold"
    for row in rows:
        states = [key for key in ("paused", "tripped") if row[key]] or [row["mode"]]
        counts = ("-" if row[key] is None else f"{row[key]:,}" for key in _COUNTS)
        table.add_row(printable(row["policy"]), ", ".join(states), *counts)
    out.print()
    out.print(table)
    if document["countedBy"] == "command":
        out.print("This command counted these just now, as gcd publishes no counts.", style="dim")
    elif found.bulletin and not found.current:
        old = f"These counts are old: gcd published them {_ago(found.bulletin.at, found.now)}."
        out.print(old, style="yellow")
    if idle := [row["policy"] for row in rows if row["matched"] == 0]:
        _draw_text(out, f"No object matches: {', '.join(idle)}.", 0, "dim", hanging=2)


def _ago(time: float, now: float) -> str:
    return f"{format_duration(max(round(now - time), 0))} ago"
