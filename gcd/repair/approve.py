"""Making an approval: for what is held now, and for what then loses its owner."""

from collections.abc import Container, Iterable, Sequence

from gcd.core.breaker import approved_as, incarnation
from gcd.core.facts import World
from gcd.core.index import cascade
from gcd.core.model.candidate import Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import APPROVABLE, Reason
from gcd.core.model.refs import Owner, Ref
from gcd.core.model.state import Approval, State
from gcd.core.model.verdict import Finding, Verdict
from gcd.core.results import verdict_on
from gcd.policy.duration import NEVER
from gcd.policy.schema import Config, Policy
from gcd.policy.windows import current_or_next

APPROVAL_LIFETIME = 86400.0
# These keep the state far below a ConfigMap's limit of 1 MiB.
MOST_NAMED_OWNERS = 5000  # in one approval; a policy's approvals name four times as many at most
MOST_APPROVALS = 100


def approve_wave(
    state: State,
    config: Config,
    policy: str,
    wave: Sequence[Verdict],
    now: float,
    *,
    in_part: bool = False,
) -> State:
    """Approve for one policy, and for any others that the wave's later levels are under.

    After an approval `in_part`, the breaker stays tripped and holds the rest.
    """
    if in_part and len(set(map(approved_as, wave))) > MOST_NAMED_OWNERS:
        # An approval that names no owners covers any.
        raise ValueError(f"part of a wave may have {MOST_NAMED_OWNERS:,} owners at most")
    for each in config.policies:
        own = [verdict for verdict in wave if verdict.policy == each.name]
        if own or each.name == policy:
            before = state.of(each.name)
            state = approve(state, each, own, now, _closed_for(config, each, now))
            if in_part:
                state = state.changing(each.name, trip=before.trip, deletions=before.deletions)
    return state


def approve(
    state: State, policy: Policy, wave: Sequence[Verdict], now: float, closed_for: float = 0.0
) -> State:
    """Release exactly this wave. `now` is when it was surveyed, not when the person said yes."""
    owners = frozenset(approved_as(verdict) for verdict in wave)
    waits = [policy.grace, policy.unseen_grace, policy.queues.evict_after or 0, policy.warn]
    waits += policy.volumes.collect.values() if policy.volumes else []
    waits += [policy.load_balancers.after or 0] if policy.load_balancers else []
    expires = now + APPROVAL_LIFETIME + closed_for + sum(wait for wait in waits if wait != NEVER)
    named = owners if len(owners) <= MOST_NAMED_OWNERS else frozenset()
    approvals = [earlier for earlier in state.of(policy.name).approvals if earlier.expires > now]
    following = [verdict for verdict in wave if named and verdict.reason is Reason.FOLLOWS_WAVE]
    followed = frozenset(incarnation(approved_as(v), v.owner_uid) for v in following)
    approvals += [Approval(now, len(wave), expires, named, followed)] if wave else []
    state = state.changing(policy.name, approvals=_newest(approvals))
    if state.of(policy.name).trip and (
        not wave or any(v.reason is not Reason.FOLLOWS_WAVE for v in wave)
    ):
        # A person has now seen what filled the window, so the count starts again.
        return state.changing(policy.name, trip=None, deletions=())
    return state


def _newest(approvals: list[Approval]) -> tuple[Approval, ...]:
    kept = approvals[-MOST_APPROVALS:]
    while sum(len(each.owners) for each in kept) > 4 * MOST_NAMED_OWNERS:
        del kept[0]
    return tuple(kept)


def _closed_for(config: Config, policy: Policy, now: float) -> float:
    """How long a wave must wait for a window, once its grace and its warning are over."""
    windows, due = config.windows_of(policy), now + policy.grace + policy.warn + APPROVAL_LIFETIME
    opens = current_or_next(windows, due).opens if windows else due
    return max(opens - due, 0.0) + APPROVAL_LIFETIME * bool(windows) if opens != NEVER else 0.0


def held_wave(verdicts: Iterable[Verdict], policy: str) -> list[Verdict]:
    """With what looks approved: the daemon may know that its owner outlived that approval."""
    own: list[Verdict] = []
    awaited: set[Ref] = set()  # children whose parents wait for their approval
    for verdict in verdicts:
        if verdict.policy == policy:
            own.append(verdict)
        if verdict.reason is Reason.NEEDS_APPROVAL:
            awaited.update(verdict.blockers)
    wave = [v for v in own if v.reason in APPROVABLE or v.approved or v.subject in awaited]
    # What these control is next, and would otherwise use up the count of a later stage.
    controlled: dict[Ref, list[Verdict]] = {}
    for verdict in own:
        waits = verdict.approved or verdict.subject in awaited
        if verdict.reason is Reason.LIVE_CONTROLLER and not waits:
            controlled.setdefault(verdict.blockers[0], []).append(verdict)
    for verdict in wave:
        wave += controlled.pop(verdict.subject, ())
    return wave


def head_of(verdict: Verdict) -> Owner:
    """What an approval names it by: its owner or, with none, itself."""
    return verdict.owner or verdict.subject


def whole_wave(world: World, policy: str, heads: Container[Owner] | None = None) -> list[Verdict]:
    """What is held, under these `heads` or under all, and each level of dependents below that.

    The later levels may be under other policies, whose breakers they would trip in turn.
    """
    index, catalog = world.index, world.rules.catalog
    held = held_wave(world.board, policy)
    wave = {v.subject: v for v in held if heads is None or head_of(v) in heads}
    going: set[Ref] = set()
    stack = list(filter(None, map(index.get, wave)))
    while stack:
        first = stack.pop()
        taken = [first, *cascade.fallout(first, index, catalog).values()]
        going.update(entry.ref for entry in taken)
        for owner in (ref for entry in taken for ref in entry.names):
            node = index.node(owner)
            for member in node.members.values() if node else ():
                if member.ref not in wave and _follows(member, going, world):
                    finding = Finding(Reason.FOLLOWS_WAVE, f"its owner {owner} goes with this wave")
                    wave[member.ref] = verdict_on(member, Ruling(finding), world)
                    stack.append(member)
    return list(wave.values())


def _follows(member: Entry, going: set[Ref], world: World) -> bool:
    linkage = member.linkage
    if linkage is None or member.traits.keep or not member.enforced:
        return False
    owners = (entry for owner in linkage.owners for entry in world.index.find(owner))
    return not linkage.faults and all(each.ref in going for each in owners)
