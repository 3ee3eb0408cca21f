"""Verdicts as `plan -o json` and the status page give them."""

from collections.abc import Iterable
from typing import Any

from gcd.core.objects import Ref, format_time
from gcd.core.verdict import Verdict


def ref_item(ref: Ref) -> dict[str, str]:
    kind, _, group = ref.kind.partition(".")
    item = {"kind": kind, "group": group, "namespace": ref.namespace, "name": ref.name}
    return item | {"selector": ref.selector} if ref.selector else item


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
        "reason": verdict.reason,
        "message": verdict.message,
        "notBefore": format_time(verdict.not_before) if verdict.not_before else None,
        "stage": verdict.stage,
        "blockers": [ref_item(each) | fields.get(each, {}) for each in verdict.blockers],
        **(verdict.details or {}),
    }


def in_order(verdicts: Iterable[Verdict]) -> list[Verdict]:
    nobody = Ref("", "", "")
    return sorted(verdicts, key=lambda v: (v.policy, v.owner or nobody, v.stage, v.subject))
