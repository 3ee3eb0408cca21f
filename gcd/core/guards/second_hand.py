"""The guard against doing at second hand what gcd would refuse to do itself."""

from collections.abc import Container, Sequence

from gcd.core import keys, kinds
from gcd.core.breaker import NEEDS_APPROVAL
from gcd.core.entry import COPIED_MARKS, Entry, Finding, Ties
from gcd.core.facts import Contents, Inquiry, Unknown
from gcd.core.grace import Orphan, wait_of
from gcd.core.guards.use import USE_UNKNOWN, USED, UseCheck
from gcd.core.index import cascade
from gcd.core.objects import Ref
from gcd.core.ownership import SYNCING, Ownership, counts_as_present, opt_out
from gcd.core.restraints import Restraints
from gcd.core.wakeups import CATALOG, CONTROLS, kind_topic, verdict_topic
from gcd.policy.duration import NEVER, format_duration

REACHES_KEPT = "cascade-reaches-kept"
NOT_EMPTY = "namespace-not-empty"
KEPT_CONTENTS = "namespace-has-kept-contents"
UNREADABLE_CONTENTS = "namespace-unreadable"
HAS_INSTANCES = "has-instances"

_UNAPPROVED = "gcd never saw its owner"


class SecondHand:
    def __init__(self, inquiry: Inquiry, ownership: Ownership, use: UseCheck) -> None:
        self._inquiry = inquiry
        self._index = inquiry.index
        self._ownership = ownership
        self._use = use

    def of(self, root: Entry, *, live: bool) -> Finding | None:
        if self._index.unsynced and (finding := self._unsynced()):
            return finding
        if not cascade.may_have_fallout(root, self._index):
            return None
        doomed = {root.ref: root} | cascade.fallout(root, self._index, self._inquiry.catalog)
        sure = {root.ref, *cascade.fallout(root, self._index, self._inquiry.catalog, sure=True)}
        namespaces = [entry for entry in doomed.values() if entry.ref.kind == kinds.NAMESPACE]
        if namespaces and (unknown := self._blind()):
            return _worded_for(root, namespaces[0], _unreadable(unknown))
        for entry in doomed.values():
            if entry.ref.kind == kinds.CRD and (found := self._instances(entry, live)):
                return _worded_for(root, entry, found)
            if entry is not root and (found := self._if_wanted(entry, root, sure, live)):
                return found
        for entry in namespaces:
            if found := self._contents(entry, root, live):
                return _worded_for(root, entry, found)
        return None

    def to_record(self, root: Entry) -> tuple[tuple[Ref, str], ...]:
        """What the journal must have besides `root`, with the UID of each."""
        if not cascade.may_have_fallout(root, self._index):
            return ()
        taken = cascade.fallout(root, self._index, self._inquiry.catalog).values()
        return tuple((e.ref, e.uid) for e in taken if not cascade.is_remade(e, self._index))

    def _unsynced(self) -> Finding | None:
        """Any kind may hold a child or a mention, so each gets some time to be listed."""
        for kind, until in self._index.unsynced.items():
            if self._inquiry.now < until:
                self._inquiry.wake_on(kind_topic(kind))
                self._inquiry.wake_at(min(until, self._inquiry.now + 5))
                return Finding("wait", SYNCING, f"{kind} is still being listed")
        return None

    def _if_wanted(
        self, entry: Entry, root: Entry, doomed: Container[Ref], live: bool
    ) -> Finding | None:
        """Why gcd itself would not delete an object that may go with `root` and the `doomed`."""
        contained = Ref(kinds.NAMESPACE, "", entry.ref.namespace) in doomed
        use = None
        if entry.ref.kind in kinds.QUEUES:
            use = self._use.of(entry.ref, live=live)
        elif entry.traits.freed_with and not entry.traits.references:
            pass  # Kubernetes itself waits until a volume is detached
        # A RoleBinding grants nothing outside its Namespace, and the defaults have common names.
        elif not contained or not (
            entry.ref.kind == kinds.ROLE_BINDING or cascade.is_namespace_default(entry, self._index)
        ):
            use = self._use.by_outsiders(entry.ref, root, doomed, live=live)
        # With no link, `until-owner` has no owner to wait for, and would never be lifted.
        kept = opt_out(entry) if entry.ties or entry.traits.keep != keys.UNTIL_OWNER else None
        why = kept.message if kept else self._why_owned(entry, root, doomed, live)
        if entry.ref.namespace in kinds.SYSTEM_NAMESPACES and not _names(root, entry.ref.namespace):
            why = why or "it is in a system namespace"
        why = why or (self._outside_controller(entry, doomed, live) if contained else "")
        if not why and (use is None or use.reason not in USED):
            return use
        why = why or (use.message if use else "")
        self._inquiry.wake_on(entry.ref, verdict_topic(entry.ref))
        if why == _UNAPPROVED and entry.ties:
            advice = f"to release it: gcd approve {entry.ties.policies[0]}"
            message = f"Kubernetes would then delete {entry.ref}, but {why}; {advice}"
            return Finding("wait", NEEDS_APPROVAL, message, (entry.ref,))
        if root.ref == Ref(kinds.NAMESPACE, "", entry.ref.namespace):
            return Finding("hold", KEPT_CONTENTS, f"it holds {entry.ref}, and {why}", (entry.ref,))
        message = f"Kubernetes would then delete {entry.ref}, but {why}"
        return Finding("wait", REACHES_KEPT, message, (entry.ref,))

    def _why_owned(self, entry: Entry, root: Entry, doomed: Container[Ref], live: bool) -> str:
        inquiry, ties = self._inquiry, entry.ties
        faults = {tie.fault and tie.fault.reason for tie in ties.each} if ties else set()
        if ties is None or faults == {COPIED_MARKS}:
            return ""
        if faults - {None, COPIED_MARKS}:
            return "it is held, as its link can't be followed"
        if any(owner in inquiry.index.orphaning for owner in ties.owners):
            return "its owner was deleted with --cascade=orphan"
        others = [
            owner
            for owner in ties.owners
            if owner not in doomed and Ref(kinds.NAMESPACE, "", owner.namespace) not in doomed
        ]
        for tie in ties.each:
            for owner in (link.owner for link in tie.links if link.owner in others):
                found = inquiry.live(owner) if live else inquiry.index.find(owner)
                if isinstance(found, Unknown):
                    return f"its owner {owner} is unknown: {found.why}"
                if any(counts_as_present(candidate, tie.rule.policy) for candidate in found):
                    inquiry.follow(owner)
                    return f"its owner {owner} is present"
        return self._why_not_due(entry, ties, root) if len(others) == len(ties.owners) else ""

    def _why_not_due(self, entry: Entry, ties: Ties, root: Entry) -> str:
        """It has lost its own owners, so its own holds and wait must be over too."""
        inquiry, world = self._inquiry, self._inquiry.world
        if finding := self._ownership.standing(ties, live=False).finding:
            return finding.message
        if ties.owners[0] != root.cascades[0]:
            verdict = world.board.get(entry.ref)
            if verdict is None:
                return "it has yet to be judged"
            if verdict.outcome == "hold":
                return verdict.message
        # A Pod or a Job that is made again and again would never be through its wait.
        if root.ties is None or cascade.is_remade(entry, self._index):
            return ""
        own, roots = (
            wait_of(e, t, world, inquiry.now) for e, t in ((entry, ties), (root, root.ties))
        )
        length, roots_end = own.length, max(inquiry.now, roots.since + roots.length)
        if length == NEVER and roots.length != NEVER:
            inquiry.wake_on(CONTROLS)
            verdict, orphan = world.board.get(entry.ref), Orphan(entry, ties, own, "")
            if verdict is None or not Restraints(inquiry).approved(verdict, entry, orphan):
                return _UNAPPROVED
            length = own.grace
        if (ends := own.since + length) <= roots_end:
            return ""
        inquiry.wake_at(ends)
        return f"its own wait of {format_duration(length)} is not over"

    def _outside_controller(self, entry: Entry, doomed: Container[Ref], live: bool) -> str:
        for reference in entry.traits.references:
            kind = self._inquiry.catalog.kinds.get(reference.kind_id)
            if reference.controller and (kind is None or not kind.namespaced):
                if Ref(reference.kind_id, "", reference.name) not in doomed:
                    finding = self._ownership.controller(entry, live=live)
                    return finding.message if finding else ""
        return ""

    def _instances(self, crd: Entry, live: bool) -> Finding | None:
        inquiry = self._inquiry
        kind = inquiry.catalog.by_resource.get(crd.ref.name)
        if kind is None:
            inquiry.wake_on(CATALOG)
            message = "it serves no version, so its instances can't be counted"
            return Finding("hold", USE_UNKNOWN, message)
        found: Sequence[Entry] | Unknown = cascade.contents(crd, self._index, inquiry.catalog)
        if not found and live:
            found = inquiry.live(Ref(kind.id, "", ""))
        if isinstance(found, Unknown):
            return Finding("wait", USE_UNKNOWN, f"it may have instances: {found.why}")
        if not found:
            return None
        self._follow(found[0].ref)
        return Finding("wait", HAS_INSTANCES, f"{found[0].ref} is an instance", (found[0].ref,))

    def _contents(self, namespace: Entry, root: Entry, live: bool) -> Finding | None:
        inquiry = self._inquiry
        inside = cascade.contents(namespace, self._index, inquiry.catalog)
        left = sorted(e.ref for e in inside if not cascade.is_namespace_default(e, self._index))
        if left and not _takes_contents(namespace if namespace.ties else root):
            self._follow(left[0])
            more = f" and {len(left) - 1:,} more" if len(left) > 1 else ""
            return Finding("wait", NOT_EMPTY, f"it still holds {left[0]}{more}", (left[0],))
        unknown = self._unproven(namespace.ref.name) if live else None
        return _unreadable(unknown) if unknown else None

    def _blind(self) -> Unknown | None:
        """Why the index may lack some of a Namespace's contents."""
        inquiry = self._inquiry
        inquiry.wake_on(CATALOG)
        if stale := inquiry.catalog.stale_groups:
            return Unknown(f"discovery is failing for {min(stale)}")
        watched = [kind.id for kind in inquiry.rules.contained if kind.id in inquiry.rules.watched]
        return inquiry.unseen(watched, prove=False)

    def _unproven(self, namespace: str) -> Unknown | None:
        """Built-in kinds are proven current, and what can't be watched must be empty."""
        inquiry, rules = self._inquiry, self._inquiry.rules
        fresh = inquiry.fresh_catalog()  # a new kind that it finds is then awaited
        if isinstance(fresh, Unknown):
            return fresh
        none: Sequence[Entry] = ()
        for kind in rules.contained:
            if kind.id not in rules.watched:
                found = inquiry.ask(Contents(kind.id, namespace), none)
                if isinstance(found, Unknown):
                    return found
                if unknown := [e.ref for e in found if not self._is_alias(e)]:
                    inquiry.retry = True
                    return Unknown(f"it holds {unknown[0]}, of a kind that can't be watched")
        built_in = [k.id for k in rules.contained if k.built_in and k.id in rules.watched]
        return inquiry.unseen(built_in, prove=True)

    def _is_alias(self, entry: Entry) -> bool:
        """Whether it is a watched object by another name, as OpenShift's RoleBindings are."""
        ref = entry.ref
        same = (each for each in self._index.inside.get(ref.namespace, ()) if each.name == ref.name)
        return any(self._index.objects[each.kind][each].uid == entry.uid for each in same)

    def _follow(self, blocker: Ref) -> None:
        self._inquiry.follow(blocker)
        self._inquiry.wake_on(verdict_topic(blocker))


def _names(root: Entry, namespace: str) -> bool:
    """Whether every policy over an object names this namespace exactly."""
    ties = root.ties.each if root.ties else ()
    return all(namespace in (tie.rule.entry.namespaces or ()) for tie in ties)


def _takes_contents(entry: Entry) -> bool:
    ties = entry.ties
    return ties is not None and all(tie.rule.entry.contents == "delete" for tie in ties.each)


def _unreadable(unknown: Unknown) -> Finding:
    if unknown.syncing:
        return Finding("wait", SYNCING, unknown.why)
    return Finding("hold", UNREADABLE_CONTENTS, f"its contents are unknown: {unknown.why}")


def _worded_for(root: Entry, holder: Entry, finding: Finding) -> Finding:
    if holder is root or finding.reason == SYNCING:
        return finding
    message = f"Kubernetes would then delete {holder.ref}, but {finding.message}"
    return Finding("wait", REACHES_KEPT, message, finding.blockers)
