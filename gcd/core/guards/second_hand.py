"""Blocks a deletion that would do at second hand what gcd would refuse to do itself."""

from collections.abc import Container, Sequence

from gcd.core.approvals import is_approved
from gcd.core.causes.orphan_wait import wait_of
from gcd.core.facts import Inquiry
from gcd.core.guards.controller import controlled
from gcd.core.guards.gitops import remaker
from gcd.core.guards.opt_out import opted_out
from gcd.core.guards.use import UseCheck
from gcd.core.index import cascade
from gcd.core.index.ownership import Ownership, counts_as_present
from gcd.core.index.polled import PolledEntry
from gcd.core.model import keys, kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry, Linkage
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import USED, Reason
from gcd.core.model.refs import CATALOG, CONTROLS, Ref, Selection, kind_topic, verdict_topic
from gcd.core.model.verdict import Finding
from gcd.core.reading.gitops import HELM
from gcd.core.wait import LONGEST_UNMARKED
from gcd.policy.duration import NEVER, format_duration


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    if isinstance(candidate.entry, PolledEntry):
        return None  # nothing in the cluster goes with it
    if unsynced := _unsynced(inquiry) if inquiry.index.unsynced else None:
        return unsynced
    if not cascade.may_have_fallout(candidate.entry, inquiry.index):
        return None
    return inquiry.helper(SecondHand).of(candidate.entry)


def _unsynced(inquiry: Inquiry) -> Finding | None:
    """Any kind may hold a child or a mention, so each gets some time to be listed."""
    for kind, until in inquiry.index.unsynced.items():
        if inquiry.now < until:
            inquiry.wake_on(kind_topic(kind))
            inquiry.wake_at(min(until, inquiry.now + 5))
            return Finding(Reason.SYNCING, f"{kind} is still being listed")
    return None


class SecondHand:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._index = inquiry.index
        self._use = inquiry.helper(UseCheck)

    def of(self, root: Entry) -> Finding | None:
        doomed = {root.ref: root} | cascade.fallout(root, self._index, self._inquiry.catalog)
        sure = {root.ref, *cascade.fallout(root, self._index, self._inquiry.catalog, sure=True)}
        namespaces = [entry for entry in doomed.values() if entry.ref.kind == kinds.NAMESPACE]
        if namespaces and (unknown := self._blind()):
            return _worded_for(root, namespaces[0], _unreadable(unknown))
        for entry in doomed.values():
            if entry.ref.kind == kinds.CRD and (found := self._instances(entry)):
                return _worded_for(root, entry, found)
            if entry is not root and (found := self._if_wanted(entry, root, sure)):
                return found
        for entry in namespaces:
            if found := self._contents(entry, root):
                return _worded_for(root, entry, found)
        return None

    def _if_wanted(self, entry: Entry, root: Entry, doomed: Container[Ref]) -> Finding | None:
        """Why gcd itself would not delete an object that may go with `root` and the `doomed`."""
        contained = Ref(kinds.NAMESPACE, "", entry.ref.namespace) in doomed
        use = None
        if entry.ref.kind in kinds.QUEUES:
            use = self._use.of(entry.ref)
        elif entry.traits.freed_with and not entry.traits.references:
            pass  # Kubernetes itself waits until a volume is detached
        # A RoleBinding grants nothing outside its Namespace, and the defaults have common names.
        elif not contained or not (
            entry.ref.kind == kinds.ROLE_BINDING or cascade.is_namespace_default(entry, self._index)
        ):
            use = self._use.by_outsiders(entry.ref, root, doomed)
        # With no link, `until-owner` has no owner to wait for, and would never be lifted.
        kept = opted_out(entry) if entry.linkage or entry.traits.keep != keys.UNTIL_OWNER else None
        why = kept.message if kept else self._why_owned(entry, root, doomed)
        if entry.ref.namespace in kinds.SYSTEM_NAMESPACES and not _names(root, entry.ref.namespace):
            why = why or "it is in a system namespace"
        why = why or (self._outside_controller(entry, doomed) if contained else "")
        why = why or _why_held(entry) or self._why_remade(entry, root, doomed)
        why = why or self._why_paused(entry, root)
        if not why and (use is None or use.reason not in USED):
            return use
        why = why or (use.message if use else "")
        self._inquiry.wake_on(entry.ref, verdict_topic(entry.ref))
        return why if isinstance(why, Finding) else _reaching(root, entry, why)

    def _why_paused(self, entry: Entry, root: Entry) -> str:
        """The pause on `entry`'s policies, if deleting `root` would get round it; or nothing."""
        if entry.linkage is None or entry.linkage.policies == root.policies:
            return ""
        self._inquiry.wake_on(CONTROLS)
        controls = self._inquiry.world.controls
        pause = controls.pause_of(entry.enforcers)
        return pause.headline if pause and not controls.pause_of(root.enforcers) else ""

    def _why_remade(self, entry: Entry, root: Entry, doomed: Container[Ref]) -> Finding | str:
        """A controller that would put back a part of what expires. Helm never does so unasked."""
        manager = entry.traits.manager
        if manager is None or manager.tool == HELM or root.term is None:
            return ""
        # A child only copied its marks, and a record that goes too makes nothing again.
        if entry.traits.references or Ref(kinds.NAMESPACE, "", manager.home) in doomed:
            return ""
        if root.goes_despite("gitops") or not (tool := remaker(entry, self._inquiry)):
            return ""
        message = f"{entry.ref} would go with it, and {tool} would make that again"
        return Finding(Reason.MANAGED_BY_GITOPS, message, (entry.ref,))

    def _why_owned(self, entry: Entry, root: Entry, doomed: Container[Ref]) -> Finding | str:
        inquiry, linkage = self._inquiry, entry.linkage
        if linkage is not None and Reason.OWNER_EXCLUDED in linkage.faults:
            return "its owner's namespace is excluded"
        if linkage is not None and linkage.faults - {Reason.COPIED_MARKS}:
            return "it is held, as its link can't be followed"
        if (
            linkage is None
            or not linkage.owners
            or all(reading.fault for reading in linkage.readings)
        ):
            return ""
        if any(owner in inquiry.index.orphaning for owner in linkage.owners):
            return "its owner was deleted with --cascade=orphan"
        others = [
            owner
            for owner in linkage.owners
            if owner not in doomed and Ref(kinds.NAMESPACE, "", owner.namespace) not in doomed
        ]
        for reading in linkage.readings:
            for owner in (link.owner for link in reading.links if link.owner in others):
                found = inquiry.look_up(owner) if inquiry.live else inquiry.index.find(owner)
                if isinstance(found, Unknown):
                    return f"its owner {owner} is unknown: {found.why}"
                if any(counts_as_present(candidate, reading.rule.policy) for candidate in found):
                    inquiry.follow(owner)
                    return f"its owner {owner} is present"
        return self._why_not_due(entry, linkage, root) if len(others) == len(linkage.owners) else ""

    def _why_not_due(self, entry: Entry, linkage: Linkage, root: Entry) -> Finding | str:
        """It has lost its own owners, so its own holds and wait must be over too."""
        inquiry, world = self._inquiry, self._inquiry.world
        finding = inquiry.in_index.helper(Ownership).state(linkage).finding
        if finding.reason is not Reason.OWNER_GONE:
            return finding.message
        if linkage.owners[:1] != root.owners[:1]:
            verdict = world.board.get(entry.ref)
            if verdict is None:
                return "it has yet to be judged"
            if verdict.outcome == "hold":
                return verdict.message
        # A Pod or a Job that is made again and again would never be through its wait.
        if root.linkage is None or cascade.is_remade(entry, self._index):
            return ""
        own = wait_of(entry, linkage, world, inquiry.now)
        length = own.length
        if length == NEVER and not entry.enforced:
            return f"gcd never saw its owner, and policy {entry.policy} only reports"
        if length == NEVER:
            if not is_approved(Candidate(entry, finding, own), inquiry):
                message = (
                    f"Kubernetes would then delete {entry.ref}, but gcd never saw its owner, "
                    f"so policy {entry.policy} needs an approval"
                )
                return Finding(Reason.NEEDS_APPROVAL, message, (entry.ref,), instead="wait")
            length = own.settling
        roots = wait_of(root, root.linkage, world, inquiry.now)
        # An approval ends the root's wait, and says nothing of the child's.
        roots_end = 0.0 if roots.length == NEVER or root.term else roots.since + roots.length
        if (ends := own.since + length) <= max(inquiry.now, roots_end):
            return ""
        inquiry.wake_at(ends)
        why = f"its own wait of {format_duration(length)} is not over"
        return _reaching(root, entry, why, imminent=length <= LONGEST_UNMARKED)

    def _outside_controller(self, entry: Entry, doomed: Container[Ref]) -> str:
        for reference in entry.traits.references:
            kind = self._inquiry.catalog.kinds.get(reference.kind_id)
            if reference.controller and (kind is None or not kind.namespaced):
                if Ref(reference.kind_id, "", reference.name) not in doomed:
                    finding = controlled(entry, self._inquiry)
                    return finding.message if finding else ""
        return ""

    def _instances(self, crd: Entry) -> Finding | None:
        inquiry = self._inquiry
        kind = inquiry.catalog.by_resource.get(crd.ref.name)
        if kind is None:
            inquiry.wake_on(CATALOG)
            message = "it serves no version, so its instances can't be counted"
            return Finding(Reason.USE_UNKNOWN, message, instead="hold")
        found: Sequence[Entry] | Unknown = cascade.contents(crd, self._index, inquiry.catalog)
        if not found and inquiry.live:
            found = inquiry.look_up(Selection(kind.id))
        if isinstance(found, Unknown):
            return Finding(Reason.USE_UNKNOWN, f"it may have instances: {found.why}")
        if not found:
            return None
        self._follow(found[0].ref)
        return Finding(Reason.HAS_INSTANCES, f"{found[0].ref} is an instance", (found[0].ref,))

    def _contents(self, namespace: Entry, root: Entry) -> Finding | None:
        inquiry = self._inquiry
        inside = cascade.contents(namespace, self._index, inquiry.catalog)
        left = sorted(e.ref for e in inside if not cascade.is_namespace_default(e, self._index))
        if left and not _takes_contents(namespace if namespace.linkage else root):
            self._follow(left[0])
            more = f" and {len(left) - 1:,} more" if len(left) > 1 else ""
            return Finding(Reason.NOT_EMPTY, f"it still holds {left[0]}{more}", (left[0],))
        unknown = self._unproven(namespace.ref.name) if inquiry.live else None
        return _unreadable(unknown) if unknown else None

    def _blind(self) -> Unknown | None:
        """Why the index may lack some of a Namespace's contents."""
        inquiry = self._inquiry
        inquiry.wake_on(CATALOG)
        if stale := inquiry.catalog.stale_groups:
            return Unknown(f"discovery is failing for {min(stale)}")
        watched = [kind.id for kind in inquiry.rules.contained if kind.id in inquiry.rules.watched]
        return inquiry.in_index.unseen(watched)

    def _unproven(self, namespace: str) -> Unknown | None:
        """Built-in kinds are proven current, and what can't be watched must be empty."""
        inquiry, rules = self._inquiry, self._inquiry.rules
        fresh = inquiry.fresh_catalog()  # a new kind that it finds is then awaited
        if isinstance(fresh, Unknown):
            return fresh
        for kind in rules.contained:
            if kind.id not in rules.watched:
                found = inquiry.select(Selection(kind.id, namespace))
                if isinstance(found, Unknown):
                    return found
                if unknown := [e.ref for e in found if not self._is_alias(e)]:
                    inquiry.notes.retry = True
                    return Unknown(f"it holds {unknown[0]}, of a kind that can't be watched")
        built_in = [k.id for k in rules.contained if k.built_in and k.id in rules.watched]
        return inquiry.unseen(built_in)

    def _is_alias(self, entry: Entry) -> bool:
        """Whether it is a watched object by another name, as OpenShift's RoleBindings are."""
        ref = entry.ref
        same = (each for each in self._index.inside.get(ref.namespace, ()) if each.name == ref.name)
        return any(self._index.objects[each.kind][each].uid == entry.uid for each in same)

    def _follow(self, blocker: Ref) -> None:
        self._inquiry.follow(blocker)
        self._inquiry.wake_on(verdict_topic(blocker))


def _why_held(entry: Entry) -> str:
    """A TTL that can't be read may be meant to keep it. A controller's child only copied that."""
    faults = (term.fault for term in entry.terms if term.fault and term.fault.outcome == "hold")
    copied = any(reference.controller for reference in entry.traits.references)
    return "" if copied else next((f"it is held: {fault.message}" for fault in faults), "")


def _names(root: Entry, namespace: str) -> bool:
    """Whether every policy over an object names this namespace exactly."""
    return all(namespace in (rule.entry.namespaces or ()) for rule in root.rules)


def _takes_contents(entry: Entry) -> bool:
    return {rule.entry.contents for rule in entry.rules} == {"delete"}


def _unreadable(unknown: Unknown) -> Finding:
    if unknown.syncing:
        return Finding(Reason.SYNCING, unknown.why)
    return Finding(Reason.UNREADABLE_CONTENTS, f"its contents are unknown: {unknown.why}")


def _reaching(root: Entry, entry: Entry, why: str, *, imminent: bool = False) -> Finding:
    reason, message = Reason.REACHES_KEPT, f"Kubernetes would then delete {entry.ref}, but {why}"
    if root.ref == Ref(kinds.NAMESPACE, "", entry.ref.namespace):
        reason, message = Reason.KEPT_CONTENTS, f"it holds {entry.ref}, and {why}"
    return Finding(reason, message, (entry.ref,), imminent=imminent)


def _worded_for(root: Entry, holder: Entry, finding: Finding) -> Finding:
    if holder is root or finding.reason is Reason.SYNCING:
        return finding
    message = f"Kubernetes would then delete {holder.ref}, but {finding.message}"
    return Finding(Reason.REACHES_KEPT, message, finding.blockers)
