"""Since when a dependent has had no owner, and how long it must wait."""

from gcd.core.facts import Inquiry, World
from gcd.core.index.owners import KindState
from gcd.core.model import kinds
from gcd.core.model.candidate import Wait
from gcd.core.model.entry import Entry, Linkage, Reading
from gcd.core.model.marks import CLOCK_SKEW, Mark, digest
from gcd.core.model.memos import Memo, memo_key
from gcd.policy.duration import NEVER

# By this much, in seconds, gcd's clock may be behind the API server's.
CLOCKS_DIFFER = 2.0


class OrphanWaits:
    """Plain siblings share one wait, which is worked out once."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._world, self._now = inquiry.world, inquiry.now
        self._shared: dict[tuple[int, float, str], Wait | None] = {}

    def of(self, entry: Entry, linkage: Linkage) -> Wait:
        world, now = self._world, self._now
        if entry.traits.mark or entry.traits.restored:
            return wait_of(entry, linkage, world, now)
        key = (id(linkage), entry.since, entry.ref.kind)
        if key not in self._shared:
            wait = wait_of(entry, linkage, world, now, notes=False)
            # A note counts only for what this process has not seen, and then for some siblings.
            self._shared[key] = wait if wait.seen or not _memo(linkage, world) else None
        return self._shared[key] or wait_of(entry, linkage, world, now)


def wait_of(
    entry: Entry, linkage: Linkage, world: World, now: float, *, notes: bool = True
) -> Wait:
    since, alive_at, earliest, defined_at, seen_by = entry.since, 0.0, 0.0, 0.0, []
    outlived = False  # this process knows an owner from before its CRD, whatever a mark says
    for reading in linkage.readings:
        seen = False
        for link in reading.links:
            node = world.index.node(link.owner)
            state = world.index.kinds.get(link.owner.kind)
            if node is None or state is None:
                continue
            early = reading.rule.policy.when == "terminating" and node.ending_at
            created_at, undefined_at = _definition_times(link.owner.kind, world)
            defined_at, earliest = max(defined_at, created_at), max(earliest, undefined_at)
            since = max(since, early or node.gone_at, state.known_since, undefined_at)
            alive_at = max(alive_at, min(early, node.alive_at) if early else node.alive_at)
            # An owner that went with its CRD says nothing of its dependents. gcd may have missed
            # that CRD's end, and then only the age of its successor shows it.
            same_crd = node.born_at >= undefined_at and node.alive_at + CLOCKS_DIFFER >= created_at
            outlived |= bool(node.alive_at) and not same_crd
            if same_crd and link.uid in ("", node.alive_uid):
                seen = seen or entry.since < node.alive_at
        seen_by.append(seen)

    earliest, latest = max(alive_at, earliest), now + CLOCK_SKEW
    mark = entry.traits.mark
    marked = (
        mark is not None
        and mark.digest == proof(entry, linkage)
        and earliest <= mark.since <= latest
        and (entry.inherited or mark.since >= entry.since)
    )
    if not marked:
        mark = None if all(seen_by) or not notes else _noted(entry, linkage, world)
    # A source that only lists sees no owner return, so watching it longer would show nothing.
    followed = world.index.kinds.get(entry.ref.kind, KindState("syncing")).followed
    settling = max(reading.rule.policy.grace for reading in linkage.readings) if followed else 0.0
    settled_at = 0.0
    if mark is not None and earliest <= mark.since <= latest:
        vouches = mark.seen and mark.since > defined_at and not outlived
        seen_by = [seen or vouches for seen in seen_by]
        if mark.since < since and followed:
            settled_at = since + settling
        since = min(since, mark.since)
    length = max(
        _length(entry, reading, seen)
        for reading, seen in zip(linkage.readings, seen_by, strict=True)
    )
    return Wait(since, length, all(seen_by), alive_at, settling, settled_at, marked)


def _memo(linkage: Linkage, world: World) -> Memo | None:
    memos = world.controls.memos
    return memos.get(memo_key(linkage.owners[0])) if memos and linkage.owners else None


def _noted(entry: Entry, linkage: Linkage, world: World) -> Mark | None:
    """What an earlier process noted in the state, as if it were a mark."""
    memo = _memo(linkage, world)
    since = memo.seen_since(entry, linkage) if memo else None
    return None if since is None else Mark(since, seen=True)


def _definition_times(owner_kind: str, world: World) -> tuple[float, float]:
    """When the kind's CRD was made, and when gcd last saw one of that name go."""
    kind = world.rules.catalog.kinds.get(owner_kind)
    if kind is None or kind.built_in:
        return 0.0, 0.0
    crd = world.index.get(kinds.crd_of(kind))
    return crd.created if crd else 0.0, world.index.undefined_at.get(kind.resource, 0.0)


def proof(entry: Entry, linkage: Linkage) -> str:
    """A digest of the UID and the links. A mark has it, so that a copy or a new link voids it."""
    return digest([entry.uid], *sorted(link.parts for link in linkage.links))


def _length(entry: Entry, reading: Reading, seen: bool) -> float:
    if seen:
        return reading.rule.policy.grace
    return NEVER if entry.traits.restored else reading.rule.policy.unseen_grace
