"""Verdicts as `plan -o json` and the status page give them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from msgspec import structs

from gcd.core.facts import World
from gcd.core.model import kinds
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Owner, Ref
from gcd.core.model.verdict import Verdict
from gcd.inspect.timeline import OWNERLESS, Timeline, Timelines, is_early
from gcd.policy.schema import Config
from gcd.telemetry.items import balancer_namespace


def ref_item(ref: Owner) -> dict[str, str]:
    kind_id, namespace, name, selector = ref.parts
    kind, _, group = kind_id.partition(".")
    item = {"kind": kind, "group": group, "namespace": namespace, "name": name}
    return item | {"selector": selector} if selector else item


def verdict_item(verdict: Verdict) -> dict[str, Any]:
    subject, fields = verdict.subject, {use.user: {"field": use.field} for use in verdict.uses}
    return {
        "policy": verdict.policy,
        "apiVersion": verdict.api_version,
        "kind": subject.kind.partition(".")[0],
        "namespace": subject.namespace,
        "name": subject.name,
        "uid": verdict.uid,
        "owner": ref_item(verdict.owner) if verdict.owner else None,
        "verdict": verdict.outcome,
        "reason": verdict.reason.value,
        "message": verdict.message,
        "notBefore": format_time(verdict.not_before) if verdict.not_before else None,
        "stage": verdict.stage,
        "blockers": [ref_item(each) | fields.get(each, {}) for each in verdict.blockers],
        **(verdict.details or {}),
    }


def in_order(verdicts: Iterable[Verdict]) -> list[Verdict]:
    return sorted(
        verdicts, key=lambda v: (v.policy, v.owner.parts if v.owner else (), v.stage, v.subject)
    )


def is_news(verdict: Verdict) -> bool:
    """Whether to list it. What only bears another config's stamps or data hold is left out."""
    return verdict.reason is not Reason.NO_POLICY or verdict.subject.kind in kinds.QUEUES


def _aged_as(verdict: Verdict, today: dict[str, Any] | None) -> Verdict:
    if not (verdict.details and today and "ageSeconds" in today):
        return verdict
    return structs.replace(verdict, details=verdict.details | {"ageSeconds": today["ageSeconds"]})


@dataclass
class Listing:
    """Some of a survey's verdicts, with what it takes to show them once the survey is over."""

    verdicts: list[Verdict]
    timelines: dict[Ref, Timeline]
    config: Config
    now: float  # by the API server's clock

    @classmethod
    def of(cls, verdicts: Iterable[Verdict], world: World, now: float) -> Self:
        listing, timelines = cls([], {}, world.rules.config, now), Timelines(world)
        for verdict in in_order(filter(is_news, verdicts)):
            timeline = timelines.of(verdict)
            if verdict.outcome == "collect" and timeline.cause in OWNERLESS:
                timeline = replace(timeline, goes_at=now)
            listing.verdicts.append(verdict)
            listing.timelines[verdict.subject] = timeline
        return listing

    def revise(self, forecast: Iterable[Verdict], world: World) -> None:
        """Take a forecast's verdicts. Its clock has run on, so the times stay those of today."""
        earlier, timelines = {v.subject: v.policy for v in self.verdicts}, Timelines(world)
        details = {v.subject: v.details for v in self.verdicts}
        latest = {v.subject: v for v in forecast if is_news(v)}.values()
        self.verdicts = in_order(_aged_as(v, details.get(v.subject)) for v in latest)
        for verdict in self.verdicts:
            if earlier.get(verdict.subject) != verdict.policy:
                self.timelines[verdict.subject] = Timeline(timelines.cause(verdict))
            elif verdict.outcome != "collect" and not verdict.not_before:
                timeline = self.timelines[verdict.subject]
                self.timelines[verdict.subject] = replace(timeline, goes_at=None)

    def items(self) -> list[dict[str, Any]]:
        return [verdict_item(v) | self.timelines[v.subject].document() for v in self.verdicts]

    def early(self) -> set[Ref]:
        """The objects that are merely not due yet."""
        return {
            v.subject for v in self.verdicts if is_early(v, self.timelines[v.subject], self.now)
        }

    def namespaces_of(self, verdict: Verdict) -> set[str]:
        """The one that an object is, or is in, and those of its owner and of its data's claim."""
        subject, claim = verdict.subject, self.timelines[verdict.subject].claim
        own = subject.name if subject.kind == kinds.NAMESPACE else subject.namespace
        related = (each.namespace for each in (verdict.owner, claim) if each)
        return {own, balancer_namespace(verdict), *related}
