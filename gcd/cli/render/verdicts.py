"""Drawing verdicts: each owner with its dependents, as a tree."""

import re
import textwrap
from collections import Counter
from collections.abc import Container, Sequence
from itertools import groupby
from typing import cast

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from gcd.core.model import kinds
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Linked, Ref
from gcd.core.model.text import printable
from gcd.core.model.verdict import Verdict
from gcd.policy.duration import format_duration

STYLES = {"collect": "bold red", "wait": "yellow", "hold": "bold magenta", "keep": "green"}
MOST_OWNERS = 50
MOST_DEPENDENTS = 20

_GUIDE = 4  # the width of a tree's lines
_OUTCOME = 8
_HELM_RECORDS = re.compile(r"name=([^,]+),owner=helm")
_FIRST = re.compile(r"\S+ in stage (\d+) comes first")


def time_left(verdict: Verdict, now: float) -> str:
    """`now` is the API server's time, as the verdict's own is."""
    left = (verdict.not_before or 0) - now
    return f" ({format_duration(left)} left)" if left >= 1 else ""


def draw_verdicts(
    out: Console,
    verdicts: Sequence[Verdict],
    now: float,
    *,
    everything: bool = False,
    wide: bool = False,
    later: bool = False,
) -> bool:
    """Return whether some were left out. `verdicts` are in order of policy and owner.

    Those for `later` are of a time when their owners have been deleted.
    """
    groups = [list(group) for _, group in groupby(verdicts, lambda v: (v.policy, v.owner))]
    for group in groups if everything else groups[:MOST_OWNERS]:
        title, cause = _heading(group, later)
        shown = group if everything else group[:MOST_DEPENDENTS]
        notes = [_note(verdict, now, cause, wide) for verdict in shown]
        tree = Tree(Text.assemble((title, "bold"), (_policy_of(group[0]), "dim")))
        # What is true of all of them is said once.
        if len(shown) > 1 and len(set(notes)) == 1 and notes[0]:
            tree.label = Text.assemble(cast(Text, tree.label), (f"\n{notes[0]}", "dim"))
            notes = [""] * len(shown)
        for verdict, note in zip(shown, notes, strict=True):
            tree.add(_row(verdict, note, out.width - _GUIDE))
        if rest := group[len(shown) :]:
            tree.add(Text(f"and {len(rest):,} more: {tally(rest)}"))
        out.print(tree)
        out.print()
    if everything:
        return False
    if len(groups) > MOST_OWNERS:
        out.print(f"and {len(groups) - MOST_OWNERS:,} more owners\n")
    return len(groups) > MOST_OWNERS or any(len(group) > MOST_DEPENDENTS for group in groups)


def _heading(group: Sequence[Verdict], later: bool) -> tuple[str, str]:
    """The owner and what became of it; and how a message begins that only says so again."""
    owner = group[0].owner
    if owner is None:
        return "(no owner)", ""
    causes = (v.cause.message for v in group if v.cause and v.cause.reason is Reason.OWNER_GONE)
    cause, name = next(causes, ""), _helm_release(owner)
    if name is None and cause and not later:
        return printable(cause.partition(" ")[2]), cause
    state = " would be gone" if later else f" is {cause.rpartition(' ')[2]}" * bool(cause)
    if name is None:
        return printable(f"{owner}{state}"), cause
    place = f" from the namespace {owner.namespace}" if state else f" in {owner.namespace}"
    return printable(f"Helm release {name}{state}{place * bool(owner.namespace)}"), cause


def _helm_release(owner: Linked) -> str | None:
    """The name of the release whose records these are."""
    found = _HELM_RECORDS.fullmatch(owner.parts[3])
    return found[1] if found and owner.kind in (kinds.SECRET, kinds.CONFIG_MAP) else None


def _policy_of(verdict: Verdict) -> str:
    return f"  policy {verdict.policy}" if verdict.policy else ""


def _note(verdict: Verdict, now: float, cause: str, wide: bool) -> str:
    message = verdict.message
    if wide:
        message = f"{verdict.reason}: {message}"
    elif verdict.reason is Reason.EARLIER_STAGE and (stage := _FIRST.fullmatch(message)):
        message = f"after stage {stage[1]}"
    elif cause and message.startswith(cause):
        message = message.removeprefix(cause).removeprefix(", and").lstrip(";, ")
        message = message.replace("never saw it", "never saw the owner", 1)
    # A refusal's message has the time of the next try, which is no time left.
    left = "" if verdict.reason is Reason.WRITE_FAILED else time_left(verdict, now)
    return f"{printable(message)}{left}".strip()


def _row(verdict: Verdict, note: str, width: int) -> Text:
    row = Text.assemble(
        (f"{verdict.outcome:<{_OUTCOME}}", STYLES[verdict.outcome]),
        (f"stage {verdict.stage}  " if verdict.stage else "", "dim"),
        printable(str(verdict.subject)),
    )
    if note and row.cell_len + 2 + len(note) <= width:
        row.append(f"  {note}", "dim")
    elif note:
        room = max(width - _OUTCOME, 20)
        for line in textwrap.wrap(note, room, break_long_words=False, break_on_hyphens=False):
            row.append(f"\n{'':<{_OUTCOME}}{line}", "dim")
    return row


def tally(verdicts: Sequence[Verdict], early: Container[Ref] = ()) -> str:
    counts: Counter[str] = Counter("early" if v.subject in early else v.outcome for v in verdicts)
    words = {"collect": "to collect", "wait": "waiting", "hold": "held"}
    words |= {"early": "not due yet", "keep": "kept"}
    return ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if key in counts)
