"""The guard that keeps whatever a live object still uses."""

from collections.abc import Container, Iterable, Iterator, Sequence

from gcd.core import kinds
from gcd.core.entry import Entry, Finding
from gcd.core.facts import Inquiry, Unknown
from gcd.core.grace import wait_of
from gcd.core.index import cascade
from gcd.core.index.users import UnreadableError, UserFinder
from gcd.core.objects import Ref
from gcd.core.ownership import SYNCING
from gcd.core.references.needs import Relation, Target, Usage
from gcd.core.wakeups import verdict_topic

IN_USE = "in-use"
MENTIONED = "mentioned"
USE_UNKNOWN = "use-unknown"
USED = (IN_USE, MENTIONED)
MOST_BLOCKERS = 5
# So many objects are followed to learn that a user is garbage too. Beyond that, it counts.
MOST_FELLOWS = 1000


class UseCheck:
    """Without `live` it asks only the index, so that a blocked object costs no requests."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._index = inquiry.index
        self._finders = {live: UserFinder(inquiry, live=live) for live in (False, True)}
        self._unknown: dict[tuple[str, bool], Unknown | None] = {}
        self._fellows: dict[tuple[Ref, bool], set[Ref]] = {}

    def of(
        self, ref: Ref, *, live: bool, until_idle: bool = False, leaving: Container[Ref] = ()
    ) -> Finding | None:
        """`until_idle` counts a queue's pending Workloads; `leaving` LocalQueues go first."""
        try:
            uses = self._finders[live].of(ref)
            if uses and (entry := self._index.get(ref)):
                uses = [each for each in uses if not self._ends_with(entry, each, live)]
                uses = [each for each in uses if not self._is_own_webhook(entry, each.user)]
        except UnreadableError as error:
            return _unknown("it may be in use", Unknown(str(error)))
        uses = uses or self._of_queue(ref, until_idle, leaving)
        return self._found(ref, uses, live) or self._unseen(ref.kind, live)

    def by_outsiders(
        self, ref: Ref, root: Entry, doomed: Container[Ref], *, live: bool
    ) -> Finding | None:
        """The users of an object that would outlive `root`'s cascade."""
        try:
            uses = [
                each
                for each in self._finders[live].of(ref)
                if each.user == ref
                or not (each.user in doomed or self._is_fellow(each.user, root, doomed, live))
            ]
        except UnreadableError as error:
            return _unknown("it may be in use", Unknown(str(error)))
        return self._found(ref, uses, live) or self._unseen(ref.kind, live)

    def pods_of(self, ref: Ref, *, live: bool) -> Finding | None:
        if pods := self._finders[live].by(Target.of(ref, Relation.RUNS_FOR)):
            names = self._named([each.user for each in pods])
            return Finding("wait", IN_USE, f"{ref} still has {_listed(names, len(pods))}", names)
        unknown = self._inquiry.unseen([kinds.POD], prove=live)
        return _unknown(f"{ref} may still have Pods", unknown) if unknown else None

    def _found(self, ref: Ref, uses: Sequence[Usage], live: bool) -> Finding | None:
        if not uses:
            return None
        self._inquiry.retry |= live  # a selector's match has no watch of its own
        firm = [each for each in uses if not each.mention]
        by_user = {each.user: each for each in reversed(firm or uses)}
        if own := by_user.get(ref):
            return Finding("wait", IN_USE, f"it is used without being named ({own.field})")
        names = self._named(by_user)
        shown = tuple(by_user[name] for name in names)
        words, reason = ("in use by", IN_USE) if firm else ("mentioned by", MENTIONED)
        message = f"it is {words} {_listed(shown, len(by_user))}"
        more = len(by_user) - len(shown)
        return Finding("wait", reason, message, names, uses=shown, more_users=more)

    def _named(self, users: Iterable[Ref]) -> tuple[Ref, ...]:
        names = tuple(sorted(set(users))[:MOST_BLOCKERS])
        self._inquiry.wake_on(*map(verdict_topic, names))
        return names

    def _unseen(self, kind: str, live: bool) -> Finding | None:
        """Why the index may lack a user of this kind's objects."""
        if (kind, live) not in self._unknown:
            inquiry, users = self._inquiry, self._inquiry.rules.users_of(kind)
            self._unknown[kind, live] = (
                inquiry.unseen(users.watched, prove=False)
                or (inquiry.unseen(users.proven, prove=True) if live else None)
                or (inquiry.newly_served(users.unserved) if live else None)
            )
        unknown = self._unknown[kind, live]
        return _unknown("it may be in use", unknown) if unknown else None

    def _of_queue(self, ref: Ref, until_idle: bool, leaving: Container[Ref]) -> list[Usage]:
        if ref.kind not in kinds.QUEUES:
            return []
        finder = self._finders[False]
        feeders = finder.by(Target.of(ref, Relation.FEEDS))
        for queue in [ref, *(each.user for each in feeders)] if until_idle else ():
            if uses := finder.by(Target.of(queue, Relation.UNFINISHED)):
                return uses
        return [each for each in feeders if each.user in leaving]

    def _ends_with(self, used: Entry, usage: Usage, live: bool) -> bool:
        """Whether a weak user can't go before the object, but is sure to go with or after it.

        Otherwise an account and its token, or two objects with one annotation, would wait for
        each other for ever.
        """
        user = self._index.get(usage.user) if usage.weak else None
        if user is None or user.traits.keep:
            return False
        if usage.mention and user.ties and user.ties.owners == (used.ref,):
            free = not (user.traits.references or any(tie.fault for tie in user.ties.each))
            return free and user.ties.each[0].rule.enforces and not self._finders[live].of(user.ref)
        doomed: Container[Ref] = ()
        if used.uid in self._index.children:
            doomed = cascade.fallout(used, self._index, self._inquiry.catalog, sure=True)
        kind = self._inquiry.catalog.kinds.get(user.ref.kind)
        inert = kind is not None and kinds.runs_nothing(kind)
        return user.ref in doomed or (inert and self._is_fellow(user.ref, used, doomed, live))

    def _is_own_webhook(self, service: Entry, ref: Ref) -> bool:
        """Whether a webhook is garbage of its Service's cascade, and stays only for that Service.

        The `webhooks` preset makes a Service an owner too, so each would wait for the other.
        """
        user = self._index.get(ref) if ref.kind in kinds.WEBHOOKS else None
        if user is None or user.ties is None or service.ties is None or user.traits.keep:
            return False
        if user.traits.references or any(tie.fault for tie in user.ties.each):
            return False
        others = set(user.ties.owners) - {service.ref}
        return service.ref in user.ties.owners and set() < others <= set(service.ties.owners)

    def _is_fellow(self, start: Ref, root: Entry, doomed: Container[Ref], live: bool) -> bool:
        """Whether an object is garbage of `root`'s own cascade, and only such garbage needs it."""
        known = self._fellows.setdefault((root.ref, live), {root.ref})
        visited, stack = {start}, [start] * (start not in known)
        while stack:
            entry = self._index.get(stack.pop())
            if entry is None or entry.traits.keep or entry.ref.kind in _NEVER_FELLOWS:
                return False
            owners = list(cascade.parents(entry, self._index))
            if not (self._is_due_with(entry, root) if entry.ties else owners):
                return False
            if len(owners) < len(entry.traits.references) or self._unseen(entry.ref.kind, live):
                return False
            users = [each.user for each in self._finders[live].of(entry.ref)]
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
        if entry.ties is None or root.ties is None or entry.ties.stage <= root.ties.stage:
            return
        node = self._index.node(root.cascades[0])
        for member in node.members.values() if node else ():
            if member.ties is not None and member.ties.stage < entry.ties.stage:
                kind = self._inquiry.catalog.kinds.get(member.ref.kind)
                needs_operator = member.traits.finalizers and not (kind and kind.built_in)
                stays = member.traits.keep or member.traits.references
                if needs_operator or not (stays or self._index.is_owned(member)):
                    yield member

    def _is_due_with(self, entry: Entry, root: Entry) -> bool:
        ties, world, now = entry.ties, self._inquiry.world, self._inquiry.now
        if ties is None or root.ties is None or ties.links != root.ties.links:
            return False
        if any(tie.fault for tie in ties.each) or ties.policies != root.ties.policies:
            return False
        own, roots = wait_of(entry, ties, world, now), wait_of(root, root.ties, world, now)
        self._inquiry.wake_on(entry.ref, verdict_topic(entry.ref))
        return own.since + own.length <= max(now, roots.since + roots.length)


_NEVER_FELLOWS = (kinds.NAMESPACE, kinds.CRD, *kinds.QUEUES)


def _listed(shown: Sequence[object], count: int) -> str:
    more = count - len(shown)
    return ", ".join(map(str, shown)) + (f" and {more:,} more" if more > 0 else "")


def _unknown(doubt: str, unknown: Unknown) -> Finding:
    if unknown.syncing:
        return Finding("wait", SYNCING, unknown.why)
    return Finding("wait", USE_UNKNOWN, f"{doubt}: {unknown.why}")
