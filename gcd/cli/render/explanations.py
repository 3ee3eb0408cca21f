"""Drawing an explanation."""

from collections.abc import Callable, Sequence
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text
from rich.tree import Tree

from gcd.cli.render.balancers import is_balancer
from gcd.cli.render.expiries import relative
from gcd.cli.render.status import draw_concern
from gcd.cli.render.verdicts import MOST_DEPENDENTS, STYLES, time_left
from gcd.core.model.objects import format_time, parse_time
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Linked
from gcd.core.model.text import plural, printable
from gcd.core.model.verdict import Verdict
from gcd.inspect.explain.model import (
    Aftermath,
    Blocker,
    Cover,
    Explanation,
    Fact,
    Fate,
    Relative,
    Step,
)
from gcd.policy.duration import format_duration

_STATES = {"present": "green", "absent": "red", "unknown": "magenta"}


def draw_explanation(
    out: Console, explanation: Explanation, now: float, *, everything: bool
) -> None:
    verdict, limit = explanation.verdict, None if everything else MOST_DEPENDENTS
    title = Text(printable(str(verdict.subject)), "bold")
    if since := parse_time(explanation.terminating_since):
        title.append(f"  Terminating for {format_duration(max(now - since, 0))}", "yellow")
    out.print(title)
    _indented(out, _verdict(verdict, now))
    if verdict.policy and verdict.reason is not Reason.NO_POLICY:
        stage = f", stage {verdict.stage}" if verdict.stage else ""
        mode = "" if explanation.enforced else ", in report mode"
        _indented(out, Text(f"policy {verdict.policy}{stage}{mode}", "dim"))

    covers = explanation.covers
    # One owner policy is all said by the line above and by the owners below.
    if len(covers) > 1 or any(cover.cause != "owner" for cover in covers):
        lines = [line for cover in covers for line in _cover(cover, now, alone=len(covers) == 1)]
        _section(out, "Policies", lines, None)
    _section(out, "Times", [_fact(fact, now) for fact in explanation.facts], None)
    if disk := explanation.disk:
        own = [] if disk is verdict else [_named(disk.subject), _verdict(disk, now)]
        _section(out, "Disk", [*own, *_cloud_facts(disk)], None)
    if is_balancer(verdict):
        _section(out, "Load balancer", _cloud_facts(verdict), None)
    _section(out, "Owners", [_owner(owner) for owner in explanation.owners], limit)
    _section(out, "Dependents", [_dependent(each) for each in explanation.dependents], limit)
    if explanation.blockers:
        out.print()
        out.print(_grown(Tree(Text("Held by", "bold")), explanation.blockers))
    else:
        _section(out, "Used by", [_named(str(use)) for use in explanation.users], limit)

    if explanation.concerns:
        out.print("\nIn the way of its policy", style="bold")
    for concern in explanation.concerns:
        draw_concern(out, concern, now)

    if explanation.aftermath:
        _draw_aftermath(out, explanation.aftermath, limit)
        return
    out.print()
    out.print("Next", style="bold")
    _indented(out, Text(printable(explanation.advice.message, 1500)))
    if explanation.advice.command:  # never wrapped: it must paste as it is
        out.print(f"  {explanation.advice.command}", style="green", soft_wrap=True)


def _draw_aftermath(out: Console, aftermath: Aftermath, limit: int | None) -> None:
    for number, step in enumerate(aftermath.steps[:limit], 1):
        heading = f"{'If it is deleted' if number == 1 else 'Then'}, {_remover(step)}"
        _section(out, f"{number}. {heading}", [_fate(fate) for fate in step.fates], limit)
    if limit and len(aftermath.steps) > limit:
        out.print(f"\nand {len(aftermath.steps) - limit:,} more steps; --all lists everything")
    staying = [_labelled(fate.outcome) + _fate(fate) for fate in aftermath.stays]
    _section(out, "Would stay", staying, limit)
    out.print()
    for policy, why in aftermath.trips.items():
        out.print(f"The breaker of policy {policy} would trip: {why}.", style=STYLES["hold"])
    count = sum(len(step.fates) for step in aftermath.steps)
    waiting = sum(fate.outcome != "keep" for fate in aftermath.stays)
    later = f" for now; {waiting:,} would wait or be held" if waiting else ""
    out.print(f"{plural(count, 'object') if count else 'Nothing'} would follow it{later}.")


def _remover(step: Step) -> str:
    if not step.policy:
        return f"the {step.by} removes"
    mode = "" if step.enforced else ", once it is enforced"
    return f"gcd removes (policy {step.policy}, stage {step.stage}{mode})"


def _indented(out: Console, text: Text) -> None:
    out.print(Padding.indent(text, 2))


def _section(out: Console, heading: str, lines: Sequence[Text], limit: int | None) -> None:
    if not lines:
        return
    out.print()
    out.print(heading, style="bold")
    for line in lines[:limit]:
        _indented(out, line)
    if limit and len(lines) > limit:
        out.print(f"  and {len(lines) - limit:,} more; --all lists everything")


def _grown(tree: Tree, blockers: Sequence[Blocker]) -> Tree:
    for blocker in blockers:
        if blocker.ref:
            name = f"{blocker.ref} ({blocker.via})" if blocker.via else blocker.ref
            line = _outcome(blocker.verdict) + _named(name, blocker.message)
        elif blocker.finalizer:
            line = _named(f"finalizer {blocker.finalizer}", blocker.message)
        else:
            line = _named(blocker.message)
        _grown(tree.add(line), blocker.blockers)
    return tree


def _named(name: Linked | str, *notes: str) -> Text:
    note = "; ".join(filter(None, notes))
    return Text.assemble(printable(str(name)), (f"  {printable(note)}" if note else "", "dim"))


def _labelled(outcome: str) -> Text:
    return Text.assemble((f"{outcome}  ", STYLES[outcome]))


def _outcome(verdict: Verdict | None) -> Text:
    return _labelled(verdict.outcome) if verdict else Text()


def _verdict(verdict: Verdict, now: float) -> Text:
    return _outcome(verdict) + Text(printable(verdict.message) + time_left(verdict, now))


def _cover(cover: Cover, now: float, *, alone: bool) -> list[Text]:
    mode = "" if cover.enforced else "in report mode"
    own = [] if alone else [_labelled(cover.outcome) + Text(printable(cover.message))]
    below = [*own, *(_fact(fact, now) for fact in cover.facts)]
    return [_named(cover.policy, cover.when, mode), *(Text("  ") + line for line in below)]


def _fact(fact: Fact, now: float) -> Text:
    label = Text.assemble((f"{fact.name:<16}", "dim"))
    if fact.time is None:
        return label + Text(printable(fact.note))
    return label + _named(f"{format_time(fact.time)} ({relative(fact.time, now)})", fact.note)


def _tie(other: Relative) -> str:
    return f"linked by policy {other.policy}" if other.policy else other.via


def _owner(owner: Relative) -> Text:
    state = Text.assemble((f"{owner.state:<9}", _STATES[owner.state]))
    return state + _named(owner.ref, _tie(owner), owner.note)


def _dependent(dependent: Relative) -> Text:
    return _outcome(dependent.verdict) + _named(dependent.ref, _tie(dependent), dependent.note)


def _fate(fate: Fate) -> Text:
    return _named(fate.ref, fate.message)


def _cloud_facts(verdict: Verdict) -> list[Text]:
    details = verdict.details or {}
    spellers: dict[str, tuple[str, Callable[[Any], str]]] = {
        "class": ("class", str),
        "lastClaim": ("last claim", str),
        "persistentVolume": ("volume", str),
        "loadBalancer": ("part of", str),
        "madeFor": ("made for", str),
        "dnsName": ("DNS name", str),
        "type": ("type", str),
        "ageSeconds": ("age", format_duration),
        "gib": ("size", "{:,} GiB".format),
        "monthlyCost": ("cost", lambda cost: f"about {cost:,.2f} {details['currency']} a month"),
    }
    return [
        Text.assemble((f"{label:<12}", "dim"), printable(spell(details[key])))
        for key, (label, spell) in spellers.items()
        if details.get(key) not in (None, "")
    ]
