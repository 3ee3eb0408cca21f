"""Finding the objects that wait for each other, which only a person can part."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from gcd.core.facts import Inquiry
from gcd.core.model.candidate import Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Operation

# A child that must stay waits for its own users, and a held app or child for a person.
_NO_CYCLE = (Reason.REACHES_KEPT, Reason.STILL_SERVING, Reason.NEEDS_APPROVAL)


def with_cycles_held(inquiry: Inquiry) -> list[tuple[Entry, Ruling]]:
    ruled, board = inquiry.cascade.ruled, inquiry.world.board
    # Only an object that blocks another can be on a cycle.
    starts = dict.fromkeys(ref for _, ruling in ruled for ref in ruling.finding.blockers)
    if not starts or inquiry.cascade.moving:
        return ruled
    findings = {entry.ref: ruling.finding for entry, ruling in ruled}

    def blockers_of(ref: Ref) -> Iterable[Ref]:
        found = findings.get(ref) or board.get(ref)
        return found.blockers if found and found.reason not in _NO_CYCLE else ()

    found = cycles(starts, blockers_of)
    return [(e, _held(ruling, found[e.ref]) if e.ref in found else ruling) for e, ruling in ruled]


def _held(ruling: Ruling, cycle: list[Ref]) -> Ruling:
    if ruling.finding.outcome == "keep":
        return ruling
    message = f"these wait for each other: {', '.join(map(str, cycle[:10]))}"
    held = replace(
        ruling.finding, reason=Reason.WAIT_CYCLE, message=message, instead=None, pending=False
    )
    # A cycle has no wait to mark.
    harmless = ruling.action is not None and ruling.action.operation is Operation.ANNOTATE
    return replace(ruling, finding=held, action=None if harmless else ruling.action)


def cycles(
    starts: Iterable[Ref], blockers_of: Callable[[Ref], Iterable[Ref]]
) -> dict[Ref, list[Ref]]:
    """Each object that is found to wait for itself, with the members of its cycle."""
    found: dict[Ref, list[Ref]] = {}
    finished: set[Ref] = set()
    for start in starts:
        if start in finished:
            continue
        path = {start: iter(blockers_of(start))}
        while path:
            tip = next(reversed(path))
            step = next(path[tip], None)
            if step is None:
                del path[tip]
                finished.add(tip)
            elif step in path:
                members = list(path)[list(path).index(step) :]
                for member in members:
                    found.setdefault(member, sorted(members))
            elif step not in finished:
                path[step] = iter(blockers_of(step))
    return found
