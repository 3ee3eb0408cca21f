"""Holds a Terminating object until the controller of one of its finalizers is surely gone."""

from typing import NamedTuple

from gcd.core.facts import Inquiry, World
from gcd.core.guards.use import pods_of
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import CATALOG, Ref
from gcd.core.model.text import printable
from gcd.core.model.verdict import Finding
from gcd.core.rules import controller_key, controller_ref
from gcd.policy.schema import Finalizer


class Release(NamedTuple):
    """A finalizer that has no controller left."""

    finalizer: str
    controller_seen: bool
    controller_left_at: float
    ripe_at: float  # when the longest `after` of the object's finalizers ended


def objection(candidate: Candidate, inquiry: Inquiry) -> Finding | None:
    if not candidate.entry.terminating:
        return None
    found, wait = releasable(candidate.entry, inquiry), candidate.wait
    if isinstance(found, Finding):
        return found
    # A reinstall takes the owner or the controller away for a moment.
    due = max(max(wait.since, found.controller_left_at) + wait.settling, wait.settled_at)
    if inquiry.now >= due:
        return None
    inquiry.wake_at(due)
    message = f"the controller of its finalizer {found.finalizer} may yet return"
    return Finding(Reason.GRACE, message, not_before=due, imminent=True)


def releasable(entry: Entry, inquiry: Inquiry) -> Finding | Release:
    """The finalizer that has no controller left, or why the object waits."""
    listed = [
        finalizer
        for rule in entry.rules
        if rule.enforces == entry.enforced and entry.ref.kind != kinds.NAMESPACE
        for finalizer in rule.policy.finalizers
        if finalizer.name in entry.traits.finalizers
    ]
    findings = []
    for name in entry.traits.finalizers:
        # One name may be listed with several controllers, and each of them must be gone.
        rules = [finalizer for finalizer in listed if finalizer.name == name]
        objections = [found for rule in rules if (found := _still_served(entry, rule, inquiry))]
        if rules and not objections:
            ripe_at = (entry.traits.deleted_at or 0) + max(each.after for each in listed)
            return Release(name, *_sightings(entry, rules, inquiry.world), ripe_at)
        findings += objections
    names = printable(", ".join(entry.traits.finalizers), 300)
    message = f"it is Terminating, and waits for {names}" if names else "it is Terminating"
    return findings[0] if findings else Finding(Reason.TERMINATING, message)


def _still_served(entry: Entry, finalizer: Finalizer, inquiry: Inquiry) -> Finding | None:
    """Why this finalizer's controller may yet remove it."""
    waits = f"it is Terminating, and waits for {finalizer.name}"
    due = (entry.traits.deleted_at or 0) + finalizer.after
    if inquiry.now < due:
        inquiry.wake_at(due)
        return Finding(Reason.TERMINATING, waits, not_before=due)
    kind = inquiry.rules.resolve(finalizer.controller.kind)
    if kind is None:
        inquiry.wake_on(CATALOG)
        why = inquiry.catalog.why_unresolved(finalizer.controller.kind)
        return Finding(Reason.CONTROLLER_UNKNOWN, f"{waits}, but {why}")
    controller = controller_ref(finalizer.controller, kind, entry.ref.namespace)
    inquiry.wake_on(controller)
    found = inquiry.in_index.look_up(controller) or inquiry.on_server.look_up(controller)
    if isinstance(found, Unknown):
        message = f"{waits}, whose controller is unknown: {found.why}"
        return Finding(
            Reason.CONTROLLER_UNKNOWN, message, instead="wait" if found.syncing else None
        )
    if found:
        inquiry.follow(controller)
        message = f"{waits}, whose controller {found[0].ref} is present"
        return Finding(Reason.CONTROLLER_PRESENT, message, (found[0].ref,))
    if isinstance(controller, Ref) and kinds.may_own_pods(kind):
        return pods_of([controller], inquiry)
    return None


def _sightings(entry: Entry, rules: list[Finalizer], world: World) -> tuple[bool, float]:
    """Whether gcd ever saw each of these controllers, and when the last one went."""
    names = [
        controller_key(rule.controller, kind, entry.ref.namespace)
        for rule in rules
        if (kind := world.rules.resolve(rule.controller.kind))
    ]
    seen = world.index.controllers_seen | world.controls.controllers_seen
    return seen.issuperset(names), max(world.index.controllers_left.get(x, 0.0) for x in names)
