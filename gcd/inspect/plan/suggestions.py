"""What the opt-in presets would find, counted from a survey that then forgets them."""

import json
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from gcd.core.facts import Inquiry, World
from gcd.core.guards import second_hand, use
from gcd.core.guards.order import objection
from gcd.core.model.candidate import Candidate
from gcd.core.model.reasons import UNSURE, Reason
from gcd.core.model.verdict import Finding, Verdict
from gcd.engine.survey import Survey
from gcd.policy.loader import preset_config
from gcd.policy.preset_files import preset_summary

# Nobody marked what these take, so gcd uses them only when a config asks for them.
OPT_IN = (
    *("finished-jobs", "finished-pods", "hashed-config"),
    *("statefulset-claims", "dangling-bindings", "cert-manager"),
)


@dataclass
class Suggestion:
    preset: str
    namespace: str = ""  # the only one that was counted
    kinds: Counter[str] = field(default_factory=Counter)  # of the objects that it finds
    unjudged: int = 0  # objects whose users or owners can't be read
    needs_key: bool = False  # it would hold Secrets until the journal can keep their data

    @property
    def config(self) -> str:
        """The entry under `policies` that turns it on."""
        scope = f"\n  namespaces: {json.dumps([self.namespace])}" if self.namespace else ""
        return f"- preset: {self.preset}{scope}"

    def document(self) -> dict[str, Any]:
        return {
            "preset": self.preset,
            "description": preset_summary(self.preset),
            "count": self.kinds.total(),
            "kinds": dict(sorted(self.kinds.items())),
            "unjudged": self.unjudged,
            "needsKey": self.needs_key,
            "config": self.config,
        }


async def take_suggestions(survey: Survey, namespace: str = "") -> list[Suggestion]:
    """Count for the survey's opt-in presets, and then judge their objects without them."""
    world, now = survey.world, survey.engine.runtime.now()
    suggestions = [Suggestion(name, namespace) for name in OPT_IN]
    by_policy = {
        p.name: each for each in suggestions for p in preset_config([each.preset]).policies
    }
    inquiry = Inquiry(world, {}, now)
    for verdict in world.board:
        suggestion = by_policy.get(verdict.policy)
        if suggestion is None or namespace not in ("", verdict.subject.namespace):
            continue
        reason = _obstacle(verdict, inquiry)
        suggestion.unjudged += reason in UNSURE
        suggestion.needs_key |= reason is Reason.NOT_RESTORABLE
        if reason in (None, Reason.NOT_RESTORABLE):
            suggestion.kinds[verdict.subject.kind.partition(".")[0]] += 1
    _forget(world, by_policy, now)
    survey.engine.feeds.report()
    survey.engine.scheduler.take_wakeups()
    await survey.engine.until_judged()
    return [each for each in suggestions if each.kinds or each.unjudged]


def _obstacle(verdict: Verdict, inquiry: Inquiry) -> Reason | None:
    """Why an object would not go. Disuse counts from now, so its length is no obstacle."""
    entry, policy = inquiry.index.get(verdict.subject), inquiry.rules.policies[verdict.policy]
    waits = (Reason.GRACE, Reason.NOT_DUE) if policy.unused else (Reason.GRACE,)
    if entry is None or verdict.reason not in waits:
        return None if verdict.outcome == "collect" else verdict.reason
    # These two guards are asked only once the wait is over.
    view = next((entry.under(t) for t in entry.terms if t.policy.name == policy.name), entry)
    candidate = Candidate(view, Finding(verdict.reason, verdict.message))
    found = objection([use.objection, second_hand.objection], candidate, inquiry)
    return found.reason if found else None


def _forget(world: World, policies: Container[str], now: float) -> None:
    """Take policies out of the index in place, as a reload would list the cluster again."""
    config, index = world.rules.config, world.index
    left = [policy for policy in config.policies if policy.name not in policies]
    world.rules = world.rules.succeeded_by(config.model_copy(update={"policies": left}))
    for entry in [each for objects in index.objects.values() for each in objects.values()]:
        terms = tuple(term for term in entry.terms if term.policy.name not in policies)
        if entry.data_hold:
            index.put(replace(entry, linkage=world.rules.data_keeper(entry.data_hold)), now)
        elif terms != entry.terms:
            index.put(replace(entry, terms=terms), now)
