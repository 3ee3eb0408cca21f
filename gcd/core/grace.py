"""How long an orphan waits, and since when."""

import msgspec

from gcd.core import kinds
from gcd.core.entry import Entry, Tie, Ties
from gcd.core.facts import World
from gcd.core.marks import Mark, digest
from gcd.core.memos import memo_key
from gcd.core.objects import Ref, parse_time
from gcd.policy.duration import NEVER

# A longer wait is marked on the object.
LONGEST_UNMARKED = 60.0
# A mark from further in the future than this was not written by a sane clock.
CLOCK_SKEW = 60.0


class Wait(msgspec.Struct, frozen=True, gc=False):
    since: float
    seen: bool
    length: float  # NEVER: until a person approves
    grace: float
    alive_at: float  # when an owner was last known to live, or 0
    marked: bool = False
    restart_until: float = 0.0  # a marked object waits `grace` again in each process


class Orphan(msgspec.Struct, gc=False):
    """A dependent whose owners are all absent from the index."""

    entry: Entry
    ties: Ties
    wait: Wait
    text: str

    @property
    def enforced(self) -> bool:
        return self.ties.each[0].rule.enforces


def wait_of(entry: Entry, ties: Ties, world: World, now: float) -> Wait:
    since, alive_at, earliest, defined_at, seen_by = entry.since, 0.0, 0.0, 0.0, []
    for tie in ties.each:
        seen = False
        for link in tie.links:
            node = world.index.node(link.owner)
            state = world.index.kinds.get(link.owner.kind)
            if node is None or state is None:
                continue
            early = tie.rule.policy.when == "terminating" and node.ending_at
            created_at, undefined_at = _definition_times(link.owner.kind, world)
            defined_at, earliest = max(defined_at, created_at), max(earliest, undefined_at)
            since = max(since, early or node.gone_at, state.known_since, undefined_at)
            alive_at = max(alive_at, min(early, node.alive_at) if early else node.alive_at)
            # An owner that went with its CRD says nothing of its dependents.
            if node.born_at >= undefined_at and link.uid in ("", node.alive_uid):
                seen = seen or entry.since < node.alive_at
        seen_by.append(seen)

    earliest, latest = max(alive_at, earliest), now + CLOCK_SKEW
    mark = entry.traits.mark
    marked = (
        mark is not None
        and mark.digest == proof(entry, ties)
        and earliest <= mark.since <= latest
        and (entry.inherited or mark.since >= entry.since)
    )
    if not marked:
        mark = None if all(seen_by) else _noted(entry, ties, world)
    grace = max(tie.rule.policy.grace for tie in ties.each)
    restart_until = 0.0
    if mark is not None and earliest <= mark.since <= latest:
        seen_by = [seen or (mark.seen and mark.since > defined_at) for seen in seen_by]
        if mark.since < since and not world.surveying:
            restart_until = since + grace
        since = min(since, mark.since)
    length = max(_length(entry, tie, seen) for tie, seen in zip(ties.each, seen_by, strict=True))
    return Wait(since, all(seen_by), length, grace, alive_at, marked, restart_until)


def mark_for(entry: Entry, ties: Ties, wait: Wait, *, serving: bool = False) -> Mark:
    return Mark(wait.since, wait.seen, proof(entry, ties), serving=serving)


def _noted(entry: Entry, ties: Ties, world: World) -> Mark | None:
    """What an earlier process noted in the state, as if it were a mark."""
    memos = world.controls.memos
    memo = memos.get(memo_key(ties.owners[0])) if memos and ties.owners else None
    since = memo.seen_since(entry, ties) if memo else None
    return None if since is None else Mark(since, seen=True)


def _definition_times(owner_kind: str, world: World) -> tuple[float, float]:
    """When the kind's CRD was made, and when gcd last saw one of that name go."""
    kind = world.rules.catalog.kinds.get(owner_kind)
    if kind is None or kind.built_in:
        return 0.0, 0.0
    crd = world.index.get(Ref(kinds.CRD, "", kind.resource))
    created_at = parse_time(crd.created) if crd else None
    return created_at or 0.0, world.index.undefined_at.get(kind.resource, 0.0)


def proof(entry: Entry, ties: Ties) -> str:
    """Ties a mark to one UID and its links, so that a copy or a new link voids it."""
    links = sorted(ties.links)
    return digest(
        [entry.uid],
        *((x.owner.kind, x.owner.namespace, x.owner.name, x.owner.selector, x.uid) for x in links),
    )


def _length(entry: Entry, tie: Tie, seen: bool) -> float:
    if seen:
        return tie.rule.policy.grace
    return NEVER if entry.traits.restored else tie.rule.policy.unseen_grace
