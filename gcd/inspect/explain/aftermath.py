"""What gcd and Kubernetes would remove after one object, each feeding the other."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from gcd.core import breaker
from gcd.core.causes.unused import nominate as nominate_unused
from gcd.core.facts import Inquiry
from gcd.core.index import cascade
from gcd.core.model import keys, kinds
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Linked, Ref
from gcd.core.model.verdict import Finding, Verdict
from gcd.inspect.doctor.cascade import remove
from gcd.inspect.doctor.owners import flaw
from gcd.inspect.explain.clouds import balancer_fates
from gcd.inspect.explain.inspection import USE_FINALIZERS, Inspection, Scanned
from gcd.inspect.explain.model import Aftermath, Fate, Remover, Step
from gcd.inspect.explain.relatives import FLAWS, owner_ref
from gcd.policy.duration import format_duration

_COLLECTOR: Remover = "built-in collector"


class Rehearsal:
    """It spends the survey: afterwards the board shows the cluster without the subject."""

    def __init__(self, inspection: Inspection) -> None:
        self._inspection = inspection
        self._world = world = inspection.world
        self._result = Aftermath()
        # The forecast takes old leaks too. These tell what follows from the subject.
        self._entries = {ref: e for kind in world.index.objects.values() for ref, e in kind.items()}
        self._waited_for = {verdict.subject: verdict.blockers for verdict in world.board}
        inquiry = Inquiry(world, {}, inspection.now)
        for entry in self._entries.values():
            if entry.may_fall_unused and entry.ref not in self._waited_for:
                self._waited_for[entry.ref] = _users(entry, inquiry)
        self._kept_data: list[Fate] = []
        self._tripped = {name for name in world.rules.policies if world.controls.of(name).trip}
        self._gone: dict[Ref, str] = {}
        self._uids: set[str] = set()
        self._lost_owners: set[Linked] = set()
        self._deletions: Counter[str] = Counter()

    async def without(self, subject: Scanned) -> Aftermath:
        survey = self._inspection.survey
        self._take(subject.ref, subject.meta.uid)
        self._cascade({subject.ref: 0.0})
        supposed = 0
        unclaimed: list[list[Verdict]] = []
        while supposed < len(self._gone):
            fresh, supposed = list(self._gone.items())[supposed:], len(self._gone)
            await survey.suppose_deleted(fresh)
            unclaimed = [self._collect(wave) for wave in (*unclaimed, *await survey.forecast())]
        for name in self._world.rules.policies.keys() - self._tripped:
            held = any(v.policy == name and self._follows(v) for v in self._world.board)
            if held and (trip := self._world.controls.of(name).trip):
                self._result.trips[name] = trip.why
        if fates := list(balancer_fates(self._gone.keys() & self._entries.keys(), self._world)):
            self._result.steps.append(Step("load balancer controller", fates))
        stays = {
            fate.ref: fate
            for fate in (*self._left_by_collector(), *self._left_by_gcd(), *self._kept_data)
        }
        self._result.stays = [*await self._stuck(), *(stays[ref] for ref in sorted(stays))]
        return self._result

    def _take(self, ref: Ref, uid: str) -> None:
        self._gone[ref] = uid
        self._uids.add(uid)
        entry = self._entries.get(ref)
        self._lost_owners.update(entry.names if entry else [ref])

    def _cascade(self, deleted: Mapping[Ref, float]) -> None:
        """Kubernetes' part, with a step for each generation and remover.

        `deleted` has for each object how long gcd keeps the data of the claims that it frees.
        """
        inspection, index = self._inspection, self._inspection.index
        steps: dict[tuple[int, Remover], list[Fate]] = defaultdict(list)
        for root in filter(None, map(index.get, deleted)):
            taken = cascade.fallout(root, index, inspection.scan.catalog, sure=True)
            depths = {root.ref: 0}
            by_uid = {each.uid: each.ref for each in (root, *taken.values())}
            for ref, entry in taken.items():
                by, parent = _cause(inspection.objects[ref], entry, depths, by_uid)
                depths[ref] = depths[parent] + 1
                if by == "volume controller" and (
                    kept := self._data_kept(ref, parent, deleted[root.ref])
                ):
                    self._kept_data.append(kept)
                elif ref not in self._gone:
                    fate = _removed(inspection.objects[ref], by, parent, inspection.now)
                    steps[depths[ref], by].append(fate)
                    self._take(ref, entry.uid)
            remove(index, {root.ref: root, **taken})
        for (_, by), fates in sorted(steps.items()):
            self._result.steps.append(Step(by, sorted(fates, key=lambda fate: fate.ref)))

    def _data_kept(self, volume: Ref, claim: Ref, seconds: float) -> Fate | None:
        entry, owners = (
            self._entries.get(volume),
            self._inspection.objects[claim].meta.owner_references,
        )
        if entry is not None and entry.data_hold:
            seconds = entry.data_hold.seconds
        elif any(each.controller and each.kind_id == kinds.POD for each in owners or ()):
            return None  # a Pod's scratch space
        message = f"gcd keeps the data of {claim} for {format_duration(seconds)}"
        return Fate(volume, Reason.DATA_KEPT, message, "wait") if seconds else None

    def _why_spared(self, child: Scanned) -> Fate | None:
        """The words for a child that the cascade has left."""
        for owner in self._inspection.owners.of(child.meta):
            fault, ref = flaw(child.kind, child.meta, owner), owner_ref(child, owner)
            if fault == "namespaced-owner":
                return Fate(child.ref, fault, f"its ownerReference is {FLAWS[fault]}", "keep")
            if owner.reference.uid in self._uids or fault == "cross-namespace-owner":
                continue
            if owner.state == "present":
                return Fate(child.ref, Reason.OWNER_PRESENT, f"owner {ref} is present", "keep")
            if owner.state != "gone":
                return Fate(child.ref, "owner-unknown", f"owner {ref} is unknown", "hold")
        return None

    def _follows(self, verdict: Verdict) -> bool:
        entry = self._entries.get(verdict.subject)
        owners = entry.linkage.owners if entry and entry.linkage else (verdict.owner,)
        return not self._lost_owners.isdisjoint(owners) or self._is_freed(verdict.subject)

    def _is_freed(self, ref: Ref) -> bool:
        return any(each in self._gone for each in self._waited_for.get(ref, ()))

    def _collect(self, wave: list[Verdict]) -> list[Verdict]:
        """gcd's part. Return the rest of the wave, which nothing so far accounts for."""
        groups: dict[tuple[int, str], list[Verdict]] = defaultdict(list)
        rest = []
        for verdict in wave:
            if verdict.subject not in self._gone and self._follows(verdict):
                groups[verdict.stage, verdict.policy].append(verdict)
            elif verdict.subject not in self._gone:
                rest.append(verdict)
        rules = self._world.rules
        for (stage, policy), group in sorted(groups.items()):
            group.sort(key=lambda verdict: verdict.subject)
            enforced = rules.config.enforces(rules.policies[policy])
            fates = [Fate(v.subject, v.reason, self._worded(v), v.outcome) for v in group]
            self._result.steps.append(Step("gcd", fates, policy, stage, enforced))
            for verdict in group:
                self._take(verdict.subject, verdict.uid)
            if enforced:
                self._count(policy, len(group))
        going = (verdict for group in groups.values() for verdict in group)
        self._cascade({v.subject: rules.policies[v.policy].keeps_data_for for v in going})
        return rest

    def _worded(self, verdict: Verdict) -> str:
        """A forecast's own times are of a clock that has been moved on."""
        unused = self._world.rules.policies[verdict.policy].unused
        if unused is None or verdict.reason is not Reason.UNUSED:
            return verdict.message
        return f"once nothing has referred to it for {format_duration(unused.after)}"

    def _count(self, policy: str, coming: int) -> None:
        """The survey's breaker sees one wave at a time, but a real one adds them up."""
        rules, now = self._world.rules, self._inspection.survey.began
        if settings := rules.config.breaker_of(rules.policies[policy]):
            before = breaker.deleted_in_window(self._world.controls.of(policy), settings, now)
            deleted = before + self._deletions[policy]
            if why := breaker.overload(
                settings, deleted=deleted, pending=coming, missing=0, named=0
            ):
                self._result.trips.setdefault(policy, why)
        self._deletions[policy] += coming

    def _left_by_collector(self) -> Iterable[Fate]:
        for uid in self._uids:
            for child in self._inspection.children.get(uid, ()):
                if child.ref not in self._gone and (fate := self._why_spared(child)):
                    yield fate

    def _left_by_gcd(self) -> Iterable[Fate]:
        index, board = self._world.index, self._world.board
        for owner in self._lost_owners:
            node = index.node(owner)
            for ref, entry in node.members.items() if node else ():
                if verdict := board.get(ref):
                    yield Fate(ref, verdict.reason, verdict.message, verdict.outcome)
                elif ref not in self._gone:
                    left = [x.ref for o in entry.owners for x in index.find(o)]
                    message = f"owner {left[0]} is present" if left else "no owner is missing"
                    yield Fate(ref, Reason.OWNER_PRESENT, message, "keep")
        for verdict in board:
            ref = verdict.subject
            if verdict.owner is None and ref not in self._gone and self._is_freed(ref):
                yield Fate(ref, verdict.reason, verdict.message, verdict.outcome)

    async def _stuck(self) -> list[Fate]:
        """Deleted, but held by a finalizer for as long as what survives uses them."""
        objects = self._inspection.objects
        protected = [
            ref
            for ref in self._gone
            if ref in objects and not USE_FINALIZERS.isdisjoint(objects[ref].meta.finalizers or ())
        ]
        return [
            Fate(ref, "stuck-terminating", f"it would hang in Terminating: {use.message}", "wait")
            for ref, use in (await self._inspection.uses(protected)).items()
            # Kubernetes protects a claim for Pods, not for their templates.
            if ref.kind != kinds.CLAIM or any(user.kind == kinds.POD for user in use.blockers)
        ]


def _users(entry: Entry, inquiry: Inquiry) -> tuple[Ref, ...]:
    """What keeps an object from counting as unused. One user tells whose end would free it."""
    found = (nominate_unused(entry.under(term), inquiry) for term in entry.terms)
    return tuple(ref for each in found if isinstance(each, Finding) for ref in each.blockers)


def _cause(
    follower: Scanned, entry: Entry, depths: Mapping[Ref, int], by_uid: Mapping[str, Ref]
) -> tuple[Remover, Ref]:
    """Who removes a member of a cascade, and after which earlier one."""
    ref = entry.ref
    causes: list[tuple[Remover, Ref | None]] = [
        ("namespace controller", Ref(kinds.NAMESPACE, "", ref.namespace)),
        ("API server", kinds.crd_of(follower.kind)),
        ("volume controller", by_uid.get(entry.traits.freed_with)),
    ]
    if ref.kind == kinds.ENDPOINTS:
        causes.append(("endpoints controller", Ref(kinds.SERVICE, ref.namespace, ref.name)))
    owners = [by_uid[each.uid] for each in entry.traits.references if each.uid in by_uid]
    causes.append((_COLLECTOR, max(owners, key=lambda owner: depths.get(owner, -1), default=None)))
    return next((by, parent) for by, parent in causes if parent and parent in depths)


def _removed(follower: Scanned, by: Remover, parent: Ref, now: float) -> Fate:
    meta, inside = follower.meta, by != _COLLECTOR
    message = f"goes with {parent}" if inside else f"owner {parent} is gone"
    if key := keys.opt_out_at(now, meta.labels or {}, meta.annotations or {}):
        message += f"; Kubernetes ignores its opt-out ({key})"
    if meta.finalizers:
        message += f"; it waits for {', '.join(meta.finalizers)}"
    return Fate(follower.ref, "contained" if inside else "owner-gone", message, "collect")
