"""One owner's blocked dependents, and the chains of objects that they wait for."""

from typing import Any

from gcd.core.facts import World
from gcd.core.model.objects import Body
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Linked, Ref
from gcd.core.model.verdict import Verdict
from gcd.daemon.status.filters import label
from gcd.daemon.status.folding import Folded
from gcd.daemon.status.rows import rows
from gcd.daemon.status.selection import list_of
from gcd.inspect.verdict_items import ref_item

MOST_BLOCKERS = 4  # of each object
MOST_NODES = 24


def cascade_graph(cascade: Folded, world: World) -> Body:
    found = _with_blockers(cascade.drawn, world)
    places = {ref: place for place, ref in enumerate(found)}
    nodes = []
    for ref, known in found.items():
        blockers = known.blockers if known else ()
        waits_for = [places[blocker] for blocker in blockers if blocker in places]
        node: dict[str, Any] = rows([known], world)[0] if known else ref_item(ref)
        undrawn = len(blockers) - len(waits_for)
        nodes.append(
            node | {"alike": cascade.alike[ref], "waitsFor": waits_for, "moreBlockers": undrawn}
        )
    owner = cascade.drawn[0].owner
    shown = sum(1 for v in found.values() if v and v.owner == owner and list_of(v) == "blocked")
    return {
        "owner": ref_item(owner) if owner else None,
        "ownerLabel": label(owner),
        "presence": _presence(owner, cascade.drawn, world),
        "blocked": cascade.size,
        "dependents": len(cascade.drawn),  # the first so many nodes
        "undrawn": max(0, cascade.size - shown - cascade.alike.total()),
        "nodes": nodes,
    }


def _with_blockers(dependents: list[Verdict], world: World) -> dict[Ref, Verdict | None]:
    found: dict[Ref, Verdict | None] = {verdict.subject: verdict for verdict in dependents}
    to_follow = list(dependents)
    for verdict in to_follow:
        for blocker in verdict.blockers[:MOST_BLOCKERS]:
            if blocker not in found and len(found) < MOST_NODES:
                found[blocker] = own = world.board.get(blocker)
                to_follow += [own] if own else []
    return found


def _presence(owner: Linked | None, verdicts: list[Verdict], world: World) -> str:
    node = world.index.node(owner) if owner else None
    if owner is None or node is None:
        return ""
    if node.presence != "absent":
        return node.presence
    # Missing from the index means gone only while its kind is watched.
    watched = world.index.is_ready(owner.kind)
    doubted = any(verdict.reason is Reason.OWNER_UNKNOWN for verdict in verdicts)
    return "gone" if watched and not doubted else "unknown"
