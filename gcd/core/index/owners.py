"""Every watched object, filed under its owners. The index nominates; only the server confirms."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from gcd.core.index.departures import Departures
from gcd.core.index.graph import Graph
from gcd.core.index.groups import Groups
from gcd.core.index.timetable import Timetable
from gcd.core.index.wakeups import Wakeups
from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.entry import ANY_UID, PLAIN, Entry, Link, Traits
from gcd.core.model.refs import Alone, Linked, Owner, Ref, Selection, kind_topic
from gcd.core.references.needs import Key, Relation, Target, children_of

K = TypeVar("K")
V = TypeVar("V")
Presence = Literal["present", "terminating", "absent"]
Status = Literal["syncing", "ready", "failing"]

# How long an owner's --cascade=orphan is remembered while no dependent names it.
ORPHANING_MEMORY = 3600.0
# A missing owner with one kept dependent stays in the index, however many others come and go.
MOST_DEPARTED = 10_000


@dataclass(frozen=True)
class KindState:
    status: Status
    known_since: float = 0.0  # absence counts from here at the earliest
    error: str = ""
    forbidden: bool = False
    followed: bool = True  # by a watch; otherwise it was listed once


class Node(msgspec.Struct, gc=False, eq=False):
    """An owner that some dependents name, and what gcd saw of its end."""

    members: dict[Ref, Entry]
    presence: Presence
    uid: str
    born_at: float = 0.0  # when gcd first saw the owner's latest UID
    alive_at: float = 0.0  # it was last known to be there at this time, before it went
    alive_uid: str = ""
    gone_at: float = 0.0
    ending_at: float = 0.0  # when it turned Terminating
    arrivals: int = 0
    # Members that went after it, with their stages: their Pods and descendants may linger.
    departed: dict[Linked, int] | None = None


_NO_NODES: Mapping[Linked, Node] = {}


class Index:
    def __init__(self) -> None:
        self.kinds: dict[str, KindState] = {}
        self.objects: dict[str, dict[Ref, Entry]] = defaultdict(dict)
        self.nodes: dict[str, dict[Linked, Node]] = {}
        self.alone: dict[Ref, None] = {}
        # Kinds whose watch is not current, each with the time until which deletions wait for it.
        self.unsynced: dict[str, float] = {}
        self.ready: set[str] = set()  # kinds that have synced, and had no gap since
        self.children: Groups[str, Ref] = Groups()  # by the UID in their ownerReferences
        self.undefined_at: dict[str, float] = {}  # when each CRD was last seen to be removed
        self.revision = 0  # grows with each change that could stop a deletion
        self.orphaning: dict[Linked, float] = {}
        self.controllers_seen: set[str] = set()
        self.controllers_left: dict[str, float] = {}
        self.named_owners: dict[str, dict[Owner, int]] = defaultdict(dict)  # by policy
        self.linked: dict[str, int] = defaultdict(int)  # objects with a link, by policy
        self.by_uid: dict[str, Ref] | None = None  # kept only if a policy follows references
        self.departures: Departures | None = None  # kept only under a loadBalancers policy
        self.amendments: dict[str, Callable[[Entry], Traits]] = {}  # from side notes, by UID
        self.wakeups = Wakeups()
        self.timetable = Timetable()
        self.graph = Graph(self._lost_a_user)
        self._inside: dict[str, dict[Ref, None]] | None = None
        self._now = 0.0  # of the change that is being made
        self._emptied: dict[Linked, None] = {}  # nodes that only lead to deeper descendants
        self._matching: dict[Selection, dict[Ref, Entry]] = {}

    @property
    def inside(self) -> dict[str, dict[Ref, None]]:
        """The objects of each namespace. Most configs never ask, so it is made on first use."""
        if self._inside is None:
            self._inside = {}
            for ref in (ref for kind in self.objects.values() for ref in kind if ref.namespace):
                self._inside.setdefault(ref.namespace, {})[ref] = None
        return self._inside

    def get(self, ref: Ref) -> Entry | None:
        objects = self.objects.get(ref.kind)
        return objects.get(ref) if objects else None

    def node(self, owner: Owner) -> Node | None:
        if not isinstance(owner, (Ref, Selection)):
            return None
        return self.nodes.get(owner.kind, _NO_NODES).get(owner)

    def find(self, owner: Linked) -> Sequence[Entry]:
        if isinstance(owner, Selection):
            return list(self._matching.get(owner, {}).values())
        entry = self.get(owner)
        return (entry,) if entry else ()

    def last_uid(self, owner: Linked) -> str:
        node = self.node(owner)
        return (node.uid or node.alive_uid) if node else ""

    def has_synced(self, kind: str) -> bool:
        state = self.kinds.get(kind)
        return state is not None and state.status == "ready"

    def is_ready(self, kind: str) -> bool:
        return kind in self.ready

    def is_stored(self, kind: Kind) -> bool:
        """Whether the API server itself keeps this kind, and no aggregated server."""
        return kind.built_in or self.get(kinds.crd_of(kind)) is not None

    def is_owned(self, entry: Entry) -> bool:
        """Whether some owner is plainly there: not terminating, and not replaced."""
        links = entry.linkage.links if entry.linkage else ()
        return self._is_alive(links[0]) if len(links) == 1 else any(map(self._is_alive, links))

    def is_quiet(self, owner: Owner) -> bool:
        """Whether there is nothing to decide for an owner's dependents."""
        node = self.node(owner)
        if node is None:
            return True
        checked, awake = None, self.timetable.awake
        for entry in node.members.values():
            if entry.terms and entry.ref in awake:
                return False
            if entry.traits.needs_care or (
                entry.linkage is not checked and not self.is_owned(entry)
            ):
                return False
            checked = entry.linkage
        return True

    def descendants(self, owner: Linked) -> Iterator[Entry]:
        """Linked dependents of a departed object, and those of its departed dependents."""
        visited, stack = {owner}, [owner]
        while stack:
            if (node := self.node(stack.pop())) and node.presence == "absent":
                yield from node.members.values()
                stack += [ref for ref in node.departed or () if ref not in visited]
                visited.update(node.departed or ())

    def set_kind(self, kind: str, state: KindState | None) -> None:
        if self.kinds.get(kind) == state:
            return
        if state is None:
            del self.kinds[kind]
        else:
            self.kinds[kind] = state
        self.revision += 1
        self._note_readiness(kind)
        self.wakeups.announce(kind_topic(kind))
        for owner, node in self.nodes.get(kind, {}).items():
            if node.presence != "present":
                self._wake_members(owner, node)

    def set_unsynced(self, kind: str, until: float | None) -> None:
        if until is not None:
            self.revision += kind not in self.unsynced
            self.unsynced[kind] = until
        elif self.unsynced.pop(kind, None) is not None:
            self.wakeups.announce(kind_topic(kind))
        self._note_readiness(kind)

    def put(self, entry: Entry, now: float, alive_at: float | None = None) -> None:
        """`alive_at` is when what this replaces was last known to be true, if before now."""
        if self.amendments and entry.uid in self.amendments:
            entry.traits = self.amendments[entry.uid](entry)
        ref = entry.ref
        objects = self.objects[ref.kind]
        old = objects.get(ref)
        objects[ref] = entry
        if old is not None:
            self._carry_over(old, entry)
            if self._swap_if_only_newer(old, entry):
                return
        elif self._inside is not None and ref.namespace:
            self._inside.setdefault(ref.namespace, {})[ref] = None
        self.revision += 1
        self._now = now
        if entry.needs or (old is not None and old.needs):
            entry.needs = self.graph.refile(ref, old.needs if old else (), entry.needs)
        if self.timetable.may_fall_unused:
            self._announce_new_needs(old, entry)
        traits, cascades = entry.traits, entry.owners
        if _is_timed(entry) or (old is not None and _is_timed(old)):
            self._refile_times(old, entry, now)
        if ref.kind == kinds.CRD and (entry.terminating or (old and old.uid != entry.uid)):
            self.undefined_at[ref.name] = now
        if self.by_uid is not None:
            if old is not None:
                self.by_uid.pop(old.uid, None)
            self.by_uid[entry.uid] = ref
        if traits is not PLAIN or (old is not None and old.traits is not PLAIN):
            self._file_traits(old, entry, now)
        if self.orphaning and not entry.terminating:
            for owner in entry.names:
                self.orphaning.pop(owner, None)

        if (alone := not cascades and self._is_alone(entry)) or ref in self.alone:
            self._file_alone(ref, alone)
        for owner in cascades:
            self._join(owner, entry)
        self._count_names(entry, 1)
        if old is not None:
            self._count_names(old, -1)
            for owner in old.owners:
                if owner not in cascades:
                    self._leave(owner, old, departed=False)
        if cascades:
            same = old is None or (not old.traits.needs_care and old.linkage is entry.linkage)
            if not same or traits.needs_care or not self.is_owned(entry):
                for owner in cascades:
                    self.wakeups.wake(owner, grew=old is None or old.since != entry.since)
        self._changed(old, entry, now, alive_at)

    def remove(self, ref: Ref, now: float, alive_at: float | None = None) -> None:
        old = self.objects[ref.kind].pop(ref, None)
        if old is None:
            return
        if self.by_uid is not None:
            self.by_uid.pop(old.uid, None)
        self._now = now
        if self.departures is not None:
            self.departures.note(ref, now)
        if old.traits is not PLAIN:
            self._file_traits(old, None, now)
        if old.needs:
            self.graph.refile(ref, old.needs, ())
        if _is_timed(old):
            self._refile_times(old, None, now)
        if ref.kind == kinds.SERVICE_ACCOUNT:
            self._lost_a_user(Target.of(ref, Relation.BOUND))  # its bindings now dangle
        if ref.kind == kinds.CRD:
            self.undefined_at[ref.name] = now
        if self._inside is not None:
            _discard(self._inside, ref.namespace, ref)
        if old.uid in self.children:
            self.revision += self._shares_a_child(old)  # which its other owner may now take along
        self._changed(old, None, now, alive_at)
        self._count_names(old, -1)
        if ref in self.alone:
            self._file_alone(ref, False)
        for owner in old.owners:
            self._leave(owner, old, departed=True)

    def saw_alive(self, owner: Linked, uid: str, now: float) -> None:
        """The server has an owner that the index lacks, so every wait for it starts again."""
        if self.departures is not None:
            self.departures.note(owner, now)
        if node := self.node(owner):
            node.born_at = node.alive_at = node.gone_at = now
            node.alive_uid, node.ending_at = uid, 0.0
            self.revision += 1

    def ring(self, now: float) -> None:
        """Wake the objects whose time has come, and end the opt-outs that have run out."""
        for entry in filter(None, map(self.get, self.timetable.take_due(now))):
            traits, slept = entry.traits, entry.ref not in self.timetable.awake
            if 0 < traits.keep_until <= now:
                traits = replace(traits, keep=traits.keep_after, keep_until=0.0, keep_after="")
                self.put(replace(entry, traits=traits), now)
                continue
            self.timetable.file(entry, now)
            if slept and entry.ref in self.timetable.awake:
                self._wake_for_time(entry)

    def tidy(self, now: float) -> None:
        self.timetable.tidy(now, self.get, self.wakeups.waiting)
        emptied, self._emptied = self._emptied, {}
        for owner in emptied:
            self._prune(owner)
        for owner, since in list(self.orphaning.items()):
            node = self.node(owner)
            if now - since > ORPHANING_MEMORY and (node is None or node.presence == "present"):
                del self.orphaning[owner]

    def _shares_a_child(self, parent: Entry) -> bool:
        children = (self.objects[ref.kind].get(ref) for ref in self.children[parent.uid])
        return any(child is None or len(child.traits.references) > 1 for child in children)

    def _is_alone(self, entry: Entry) -> bool:
        if entry.terms and not entry.owners and entry.ref in self.timetable.awake:
            return True
        return entry.is_alone

    def _refile_times(self, old: Entry | None, new: Entry | None, now: float) -> None:
        self.revision += 1  # a newer member of some group may have gone
        for group in self.timetable.refile(old, new, now):
            self.wakeups.announce(group)
        if new is not None and new.ref in self.timetable.awake:
            self._wake_for_time(new)
        elif old is not None and old.owners:
            self.wakeups.wake(old.owners[0])

    def _wake_for_time(self, entry: Entry) -> None:
        if not entry.owners:
            self.alone[entry.ref] = None
        self.wakeups.wake(entry.owners[0] if entry.owners else Alone(entry.ref), grew=True)

    def _lost_a_user(self, key: Key) -> None:
        if self.timetable.may_fall_unused:
            self.timetable.lost_at[key] = self._now
        if self.departures is not None:
            self.departures.note(key, self._now)
        self.wakeups.announce(key)

    def _announce_new_needs(self, old: Entry | None, new: Entry) -> None:
        """Any use ends a disuse, so its stamp must come off at once."""
        for bundle in new.needs:
            if old is None or bundle not in old.needs:
                for need in bundle:
                    self.wakeups.announce(need.key)

    def _note_readiness(self, kind: str) -> None:
        ready = self.has_synced(kind) and kind not in self.unsynced
        (self.ready.add if ready else self.ready.discard)(kind)

    def _is_alive(self, link: Link) -> bool:
        node = self.nodes.get(link.owner.kind, _NO_NODES).get(link.owner)
        return node is not None and node.presence == "present" and link.uid in ("", node.uid)

    def _is_owned_by(self, entry: Entry, owner: Linked) -> bool:
        links = entry.linkage.links if entry.linkage else ()
        return any(link.owner == owner and self._is_alive(link) for link in links)

    def _swap_if_only_newer(self, old: Entry, new: Entry) -> bool:
        """Most events change nothing that gcd reads, of an object that nothing waits for."""
        linkage = new.linkage
        if linkage is not old.linkage or old.uid != new.uid or old.needs != new.needs:
            return False
        if new.terms != old.terms or (new.terms and new.ref in self.timetable.awake):
            return False
        new.needs = old.needs
        if linkage is None:
            return old.traits == new.traits and not new.traits.needs_care and not new.terminating
        if len(linkage.links) != 1:
            return False
        if not (old.traits is new.traits is PLAIN) or new.ref in self.wakeups.waiting:
            return False
        link = linkage.links[0]
        node = self.nodes[link.owner.kind][link.owner]
        if node.presence != "present" or link.uid or self.orphaning:
            return False
        node.members[new.ref] = new
        return True

    def _carry_over(self, old: Entry, new: Entry) -> None:
        if old.linkage is not new.linkage and old.linkage == new.linkage:
            new.linkage = old.linkage  # so that siblings go on sharing one copy
        same_links = old.linkage is new.linkage or (
            old.linkage is not None
            and new.linkage is not None
            and old.linkage.links == new.linkage.links
        )
        same_links &= old.terms is new.terms or old.may_fall_unused == new.may_fall_unused
        if old.uid == new.uid and same_links:
            new.since, new.inherited = old.since, old.inherited
        elif old.uid != new.uid or old.version != new.version:
            new.inherited = False
        elif new.may_fall_unused and not old.may_fall_unused:
            new.inherited = False  # a reload brings its policy back, so uses went unnoted

    def _file_traits(self, old: Entry | None, new: Entry | None, now: float) -> None:
        if old is not None:
            self.controllers_left.update(dict.fromkeys(old.traits.controllers, now))
            for owner in old.traits.matches:
                _discard(self._matching, owner, old.ref)
            for reference in old.traits.references:
                self.children.discard(reference.uid, old.ref)
                if self.timetable.may_fall_unused:
                    self._lost_a_user(children_of(reference.uid))
        if new is not None:
            for owner in new.traits.matches:
                self._matching.setdefault(owner, {})[new.ref] = new
            for reference in new.traits.references:
                if reference.uid != ANY_UID:
                    self.children.add(reference.uid, new.ref)
                if self.timetable.may_fall_unused:
                    self.wakeups.announce(children_of(reference.uid))
            if new.traits.controllers:
                self.controllers_seen.update(new.traits.controllers)
            if new.traits.finalizers and new.orphaning:
                self.orphaning.update(dict.fromkeys(new.names, now))

    def _file_alone(self, ref: Ref, alone: bool) -> None:
        if alone:
            self.alone[ref] = None
        else:
            del self.alone[ref]
        self.wakeups.wake(Alone(ref))

    def _count_names(self, entry: Entry, change: int) -> None:
        if (linkage := entry.linkage) is None:
            return
        for policy in linkage.policies:
            self.linked[policy] += change
            if linkage.owners:
                named, owner = self.named_owners[policy], linkage.owners[0]
                named[owner] = count = named.get(owner, 0) + change
                if not count:
                    del named[owner]

    def _join(self, owner: Linked, entry: Entry) -> None:
        node = self.nodes.get(owner.kind, _NO_NODES).get(owner)
        if node is None:
            node = self.nodes.setdefault(owner.kind, {})[owner] = Node({}, *self._presence(owner))
        if entry.ref not in node.members:
            node.arrivals += 1
        node.members[entry.ref] = entry

    def _leave(self, owner: Linked, entry: Entry, *, departed: bool) -> None:
        node = self.nodes[owner.kind][owner]
        del node.members[entry.ref]
        if departed and entry.linkage is not None and not self._is_owned_by(entry, owner):
            node.departed = node.departed or {}
            for ref in entry.names:
                node.departed[ref] = entry.linkage.stage
            if len(node.departed) > 2 * MOST_DEPARTED:
                node.departed = dict(list(node.departed.items())[-MOST_DEPARTED:])
        self.wakeups.wake(owner)
        self._prune(owner)

    def _prune(self, owner: Linked) -> None:
        node = self.node(owner)
        if node is None or node.members:
            return
        if any(self.descendants(owner)):
            self._emptied[owner] = None
            return
        del self.nodes[owner.kind][owner]
        if not self.nodes[owner.kind]:
            del self.nodes[owner.kind]

    def _presence(self, owner: Linked) -> tuple[Presence, str, float]:
        found = self.find(owner)
        if not found:
            return "absent", "", 0.0
        if isinstance(owner, Ref):
            ending, uid, born_at = found[0].terminating, found[0].uid, found[0].since
        else:
            ending, uid = all(entry.terminating for entry in found), ""
            born_at = min(entry.since for entry in found)
        return "terminating" if ending else "present", uid, born_at

    def _changed(
        self, old: Entry | None, new: Entry | None, now: float, alive_at: float | None
    ) -> None:
        entry = new or old
        assert entry is not None
        if entry.ref.kind not in self.nodes and not self.wakeups.waiting:
            return
        for owner in entry.names + (old.traits.matches if old and new else ()):
            self.wakeups.announce(owner)
            if node := self.node(owner):
                self._refresh(owner, node, now, now if alive_at is None else alive_at)

    def _refresh(self, owner: Linked, node: Node, now: float, alive_at: float) -> None:
        presence, uid, born_at = self._presence(owner)
        if (presence, uid) == (node.presence, node.uid):
            if owner in self.orphaning:
                self._wake_members(owner, node)
            return
        if node.presence != "absent":
            node.alive_at, node.alive_uid = alive_at, node.uid
            if presence == "absent" or uid != node.uid:
                node.gone_at = now
        if presence == "present":
            node.ending_at, node.born_at = 0.0, born_at
        elif presence == "terminating":
            node.ending_at = now
        node.presence, node.uid = presence, uid
        self._wake_members(owner, node)
        self._prune(owner)

    def _wake_members(self, owner: Linked, node: Node) -> None:
        self.wakeups.wake(owner, grew=True)
        checked = None
        for entry in node.members.values():
            if entry.linkage is not checked and entry.linkage is not None and entry.linkage.owners:
                checked = entry.linkage
                self.wakeups.wake(checked.owners[0], grew=True)


def _is_timed(entry: Entry) -> bool:
    return bool(entry.terms or entry.traits.keep_until)


def _discard(groups: dict[K, dict[Ref, V]], key: K, member: Ref) -> None:
    group = groups.get(key)
    if group is not None:
        group.pop(member, None)
        if not group:
            del groups[key]
