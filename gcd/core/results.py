"""What a decision leaves behind: a verdict for each member, and a note for a restart."""

from gcd.core.facts import World
from gcd.core.index.polled import API_VERSION, PolledEntry
from gcd.core.model.candidate import Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.memos import MOST_MEMO_ITEMS, Member, Memo, memo_key, sightings
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Alone, Owner
from gcd.core.model.verdict import Verdict

Ruled = list[tuple[Entry, Ruling]]

_UNDECIDED = (Reason.SYNCING, Reason.OWNER_UNKNOWN, Reason.KIND_FAILING)
# A smaller cascade with nothing to wait for is over before it could be noted.
_LONG_CASCADE = 50


def verdict_on(entry: Entry, ruling: Ruling, world: World) -> Verdict:
    finding, candidate, owners = ruling.finding, ruling.candidate, entry.owners
    kind = world.rules.catalog.kinds.get(entry.ref.kind)
    return Verdict(
        entry.ref,
        entry.uid,
        API_VERSION if isinstance(entry, PolledEntry) else kind.api_version if kind else "",
        ruling.policy or entry.policy,
        owners[0] if owners else None,
        finding.outcome,
        finding.reason,
        finding.message,
        max(ruling.stage, entry.stage),
        finding.not_before,
        (candidate.wait.since or None) if candidate else None,
        finding.blockers,
        finding.uses,
        world.index.last_uid(owners[0]) if owners else "",
        ruling.action,
        finding.pending,
        ruling.approved,
        finding.imminent,
        ruling.details,
        candidate.cause if candidate else None,
    )


def memo_of(owner: Owner, ruled: Ruled, world: World) -> Memo | None:
    """What the next process needs to go on with a cascade's short waits and its stages."""
    if isinstance(owner, Alone) or any(ruling.finding.reason in _UNDECIDED for _, ruling in ruled):
        return None
    ruled = [(entry, ruling) for entry, ruling in ruled if entry.owners]
    orphans = [ruling.candidate for entry, ruling in ruled if ruling.candidate and entry.enforced]
    waiting = any(r.finding.outcome in ("wait", "hold") for _, r in ruled if r.candidate)
    if not waiting and len(orphans) < _LONG_CASCADE:
        # An earlier note must outlast the deletions, or the wait turns into `unseenGrace`.
        return None if orphans else Memo()
    index, last = world.index, max((orphan.entry.stage for orphan in orphans), default=0)
    earlier = {
        Member(*entry.ref.parts[:3], entry.stage)
        for entry in (orphan.entry for orphan in orphans)
        if entry.stage < last and (entry.uid in index.children or index.node(entry.ref))
    }
    known = world.controls.memos.get(memo_key(owner), Memo())
    earlier.update(member for member in known.earlier if member.stage < last)
    seen = sightings(
        (o.entry, o.entry.linkage, o.wait.since, o.wait.seen)
        for o in orphans
        if o.entry.linkage and not o.wait.marked
    )
    return Memo(seen, tuple(sorted(earlier)[: MOST_MEMO_ITEMS // 10]))
