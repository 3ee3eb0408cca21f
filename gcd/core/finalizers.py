"""The guarded release of a finalizer whose controller is gone."""

from typing import NamedTuple

from gcd.core import kinds
from gcd.core.entry import Entry, Finding, Ties
from gcd.core.facts import Inquiry, Unknown
from gcd.core.guards.use import UseCheck
from gcd.core.rules import controller_key, controller_ref
from gcd.core.text import printable
from gcd.core.verdict import Outcome
from gcd.core.wakeups import CATALOG
from gcd.policy.schema import Finalizer

TERMINATING = "terminating"


class Release(NamedTuple):
    finalizer: str
    controller_seen: bool
    controller_left_at: float


class FinalizerCheck:
    def __init__(self, inquiry: Inquiry, use: UseCheck) -> None:
        self._inquiry = inquiry
        self._use = use

    def release(self, entry: Entry, ties: Ties) -> Finding | Release:
        """Why a Terminating object waits, or the finalizer that has no controller left."""
        enforced = ties.each[0].rule.enforces
        listed = [
            finalizer
            for tie in ties.each
            if tie.rule.enforces == enforced and entry.ref.kind != kinds.NAMESPACE
            for finalizer in tie.rule.policy.finalizers
        ]
        findings = []
        for name in entry.traits.finalizers:
            # One name may be listed with several controllers, and each of them must be gone.
            rules = [finalizer for finalizer in listed if finalizer.name == name]
            objections = [found for rule in rules if (found := self._objection(entry, rule))]
            if rules and not objections:
                return self._release(entry, name, rules)
            findings += objections
        names = printable(", ".join(entry.traits.finalizers), 300)
        message = f"it is Terminating, and waits for {names}" if names else "it is Terminating"
        return findings[0] if findings else Finding("wait", TERMINATING, message)

    def _objection(self, entry: Entry, finalizer: Finalizer) -> Finding | None:
        inquiry = self._inquiry
        waits = f"it is Terminating, and waits for {finalizer.name}"
        due = (entry.traits.deleted_at or 0) + finalizer.after
        if inquiry.now < due:
            inquiry.wake_at(due)
            return Finding("wait", TERMINATING, waits, not_before=due)
        kind = inquiry.rules.resolve(finalizer.controller.kind)
        if kind is None:
            inquiry.wake_on(CATALOG)
            why = inquiry.catalog.why_unresolved(finalizer.controller.kind)
            return Finding("hold", "controller-unknown", f"{waits}, but {why}")
        controller = controller_ref(finalizer.controller, kind, entry.ref.namespace)
        inquiry.wake_on(controller)
        found = inquiry.indexed(controller) or inquiry.live(controller)
        if isinstance(found, Unknown):
            outcome: Outcome = "wait" if found.syncing else "hold"
            message = f"{waits}, whose controller is unknown: {found.why}"
            return Finding(outcome, "controller-unknown", message)
        if found:
            inquiry.follow(controller)
            message = f"{waits}, whose controller {found[0].ref} is present"
            return Finding("wait", "controller-present", message, (found[0].ref,))
        if controller.name and kinds.may_own_pods(kind):
            return self._use.pods_of(controller, live=False) or self._use.pods_of(
                controller, live=True
            )
        return None

    def _release(self, entry: Entry, name: str, rules: list[Finalizer]) -> Release:
        world = self._inquiry.world
        keys = [
            controller_key(rule.controller, kind, entry.ref.namespace)
            for rule in rules
            if (kind := world.rules.resolve(rule.controller.kind))
        ]
        seen = world.index.controllers_seen | world.controls.controllers_seen
        left_at = max(world.index.controllers_left.get(key, 0.0) for key in keys)
        return Release(name, seen.issuperset(keys), left_at)
