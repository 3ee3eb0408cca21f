"""Verdicts as `plan -o json` and the status page give them."""

from collections.abc import Iterable
from typing import Any

from gcd.core.model.objects import format_time
from gcd.core.model.refs import Owner
from gcd.core.model.verdict import Verdict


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
