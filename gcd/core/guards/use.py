"""Blocks whatever a live object still uses."""

from collections.abc import Container, Iterable, Iterator, Sequence

from gcd.core.causes.orphan_wait import wait_of
from gcd.core.facts import Inquiry
from gcd.core.index import cascade
from gcd.core.index.polled import PolledEntry
from gcd.core.index.users import UnreadableError, UserFinder, counts_for
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import HOLD_AND_DRAIN, Entry
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import USED, Reason
from gcd.core.model.refs import Ref, verdict_topic
from gcd.core.model.verdict import Finding
from gcd.core.references.needs import Relation, Target, Usage

MOST_BLOCKERS = 5
# So many objects are followed to learn that a user is garbage too. Beyond that, it counts.
MOST_FELLOWS = 1000


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    entry = candidate.entry
    if isinstance(entry, PolledEntry):
        return None  # see `disk_use` and `balancer_use`
    if entry.traits.queue is None or entry.terminating:
        return inquiry.helper(UseCheck).of(entry.ref, judged_as=entry)
    # What is only reported never goes, so nothing that is enforced may wait for it.
    leaving = [
        ref for ref, enforced in inquiry.cascade.leaving.items() if enforced >= entry.enforced
    ]
    evicting = entry.traits.queue.hold and entry.traits.queue.stop_policy == HOLD_AND_DRAIN
    until_idle = entry.drains_gently and not evicting
    return inquiry.helper(UseCheck).of(entry.ref, until_idle=until_idle, leaving=leaving)


def pods_of(workloads: Sequence[Ref], inquiry: Inquiry) -> Finding | None:
    """Why some of these workloads still have Pods, or may. The server confirms that none has."""
    for view in (inquiry.in_index, inquiry.on_server):
        for ref in workloads:
            if finding := view.helper(UseCheck).pods_of(ref):
                return finding
    return None


class UseCheck:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._index = inquiry.index
        self._finder = inquiry.helper(UserFinder)
        self._unknown: dict[str, Unknown | None] = {}
        self._fellows: dict[Ref, set[Ref]] = {}

    def of(
        self,
        ref: Ref,
        *,
        until_idle: bool = False,
        leaving: Container[Ref] = (),
        judged_as: Entry | None = None,
    ) -> Finding | None:
        """`until_idle` counts a queue's pending Workloads; `leaving` LocalQueues go first."""
        try:
            uses = self._finder.of(ref)
            if uses and (entry := judged_as or self._index.get(ref)):
                uses = [each for each in uses if counts_for(entry, each)]
                uses = [each for each in uses if not self._ends_with(entry, each)]
                uses = [each for each in uses if not self._is_own_webhook(entry, each.user)]
        except UnreadableError as error:
            return _unknown("it may be in use", Unknown(str(error)))
        uses = uses or self._of_queue(ref, until_idle, leaving)
        return self._found(ref, uses) or self._unseen(ref.kind)

    def by_outsiders(self, ref: Ref, root: Entry, doomed: Container[Ref]) -> Finding | None:
        """The users of an object that would outlive `root`'s cascade."""
        try:
            uses = [
                each
                for each in self._finder.of(ref)
                if each.user == ref
                or not (each.user in doomed or self._is_fellow(each.user, root, doomed))
            ]
        except UnreadableError as error:
            return _unknown("it may be in use", Unknown(str(error)))
        return self._found(ref, uses) or self._unseen(ref.kind)

    def pods_of(self, ref: Ref) -> Finding | None:
        if pods := self._finder.by(Target.of(ref, Relation.RUNS_FOR)):
            names = self._named([each.user for each in pods])
            return Finding(Reason.IN_USE, f"{ref} still has {_listed(names, len(pods))}", names)
        unknown = self._inquiry.unseen([kinds.POD])
        return _unknown(f"{ref} may still have Pods", unknown) if unknown else None

    def _found(self, ref: Ref, uses: Sequence[Usage]) -> Finding | None:
        if not uses:
            return None
        # A selector's match has no watch of its own.
        self._inquiry.notes.retry |= self._inquiry.live
        firm = [each for each in uses if not each.mention]
        by_user = {each.user: each for each in reversed(firm or uses)}
        if own := by_user.get(ref):
            return Finding(Reason.IN_USE, f"it is used without being named ({own.field})")
        names = self._named(by_user)
        shown = tuple(by_user[name] for name in names)
        words, reason = ("in use by", Reason.IN_USE) if firm else ("mentioned by", Reason.MENTIONED)
        message = f"it is {words} {_listed(shown, len(by_user))}"
        more = len(by_user) - len(shown)
        return Finding(reason, message, names, uses=shown, more_users=more)

    def _named(self, users: Iterable[Ref]) -> tuple[Ref, ...]:
        names = tuple(sorted(set(users))[:MOST_BLOCKERS])
        self._inquiry.wake_on(*map(verdict_topic, names))
        return names

    def _unseen(self, kind: str) -> Finding | None:
        """Why the index may lack a user of this kind's objects."""
        if kind not in self._unknown:
            inquiry, users = self._inquiry, self._inquiry.rules.users_of(kind)
            unknown = inquiry.in_index.unseen(users.watched)
            if inquiry.live:
                unknown = (
                    unknown or inquiry.unseen(users.proven) or inquiry.newly_served(users.unserved)
                )
            self._unknown[kind] = unknown
        unknown = self._unknown[kind]
        return _unknown("it may be in use", unknown) if unknown else None

    def _of_queue(self, ref: Ref, until_idle: bool, leaving: Container[Ref]) -> list[Usage]:
        if ref.kind not in kinds.QUEUES:
            return []
        finder = self._finder
        feeders = finder.by(Target.of(ref, Relation.FEEDS))
        for queue in [ref, *(each.user for each in feeders)] if until_idle else ():
            if uses := finder.by(Target.of(queue, Relation.UNFINISHED)):
                return uses
        return [each for each in feeders if each.user in leaving]

    def _ends_with(self, used: Entry, usage: Usage) -> bool:
        """Whether a weak user can't go before the object, but is sure to go with or after it.

        Otherwise an account and its token, or two objects with one annotation, would wait for
        each other for ever.
        """
        user = self._index.get(usage.user) if usage.weak else None
        if user is None or user.traits.keep:
            return False
        if usage.mention and user.linkage and user.linkage.owners == (used.ref,):
            free = not (user.traits.references or user.linkage.faults)
            return free and user.enforced and not self._finder.of(user.ref)
        doomed: Container[Ref] = ()
        if used.uid in self._index.children:
            doomed = cascade.fallout(used, self._index, self._inquiry.catalog, sure=True)
        kind = self._inquiry.catalog.kinds.get(user.ref.kind)
        inert = kind is not None and kinds.runs_nothing(kind)
        return user.ref in doomed or (inert and self._is_fellow(user.ref, used, doomed))

    def _is_own_webhook(self, service: Entry, ref: Ref) -> bool:
        """Whether a webhook is garbage of its Service's cascade, and stays only for that Service.

        The `webhooks` preset makes a Service an owner too, so each would wait for the other.
        """
        user = self._index.get(ref) if ref.kind in kinds.WEBHOOKS else None
        if user is None or user.linkage is None or service.linkage is None or user.traits.keep:
            return False
        if user.traits.references or user.linkage.faults:
            return False
        others = set(user.linkage.owners) - {service.ref}
        return service.ref in user.linkage.owners and set() < others <= set(service.linkage.owners)

    def _is_fellow(self, start: Ref, root: Entry, doomed: Container[Ref]) -> bool:
        """Whether an object is garbage of `root`'s own cascade, and only such garbage needs it."""
        known = self._fellows.setdefault(root.ref, {root.ref})
        visited, stack = {start}, [start] * (start not in known)
        while stack:
            entry = self._index.get(stack.pop())
            if entry is None or entry.traits.keep or entry.ref.kind in _NEVER_FELLOWS:
                return False
            owners = list(cascade.parents(entry, self._index))
            due = self._is_due_with(entry, root) if entry.linkage else bool(owners)
            if not (due or self._has_expired_with(entry, root)):
                return False
            if len(owners) < len(entry.traits.references) or self._unseen(entry.ref.kind):
                return False
            users = [each.user for each in self._finder.of(entry.ref)]
            if entry.ref in users or len(visited) > MOST_FELLOWS:
                return False
            relatives = (*owners, *cascade.children(entry, self._index), *self._ahead(entry, root))
            for ref in (*users, *(each.ref for each in relatives)):
                if ref not in visited and ref not in doomed and ref not in known:
                    visited.add(ref)
                    stack.append(ref)
        known |= visited
        return True

    def _ahead(self, entry: Entry, root: Entry) -> Iterator[Entry]:
        """The members that must go before an object that `root` doesn't wait for."""
        if entry.stage <= root.stage:
            return
        node = self._index.node(root.owners[0]) if root.owners else None
        for member in node.members.values() if node else ():
            if member.stage < entry.stage:
                kind = self._inquiry.catalog.kinds.get(member.ref.kind)
                needs_operator = member.traits.finalizers and not (kind and kind.built_in)
                stays = member.traits.keep or member.traits.references
                if needs_operator or not (stays or self._index.is_owned(member)):
                    yield member

    def _has_expired_with(self, entry: Entry, root: Entry) -> bool:
        """Whether it has expired under `root`'s policy, and only its users still keep it."""
        term, inquiry = root.term, self._inquiry
        if term is None or term.policy.expire is None or term.policy.expire.keep_newest:
            return False
        inquiry.wake_on(entry.ref, verdict_topic(entry.ref))
        own, verdict = (
            [x for x in entry.terms if x.policy is term.policy],
            inquiry.world.board.get(entry.ref),
        )
        if not own or any(x.fault or x.deadline(entry.created) > inquiry.now for x in own):
            return False
        if verdict is None or (verdict.uid, verdict.policy) != (entry.uid, term.policy.name):
            return False
        return verdict.reason in (*USED, Reason.WAIT_CYCLE, Reason.EXPIRED, Reason.OUTSIDE_WINDOW)

    def _is_due_with(self, entry: Entry, root: Entry) -> bool:
        linkage, world, now = entry.linkage, self._inquiry.world, self._inquiry.now
        if linkage is None or root.linkage is None or linkage.links != root.linkage.links:
            return False
        if not linkage.links or linkage.faults or linkage.policies != root.linkage.policies:
            return False
        own, roots = wait_of(entry, linkage, world, now), wait_of(root, root.linkage, world, now)
        self._inquiry.wake_on(entry.ref, verdict_topic(entry.ref))
        return own.since + own.length <= max(now, roots.since + roots.length)


_NEVER_FELLOWS = (kinds.NAMESPACE, kinds.CRD, *kinds.QUEUES)


def _listed(shown: Sequence[object], count: int) -> str:
    more = count - len(shown)
    return ", ".join(map(str, shown)) + (f" and {more:,} more" if more > 0 else "")


def _unknown(doubt: str, unknown: Unknown) -> Finding:
    if unknown.syncing:
        return Finding(Reason.SYNCING, unknown.why)
    return Finding(Reason.USE_UNKNOWN, f"{doubt}: {unknown.why}")
