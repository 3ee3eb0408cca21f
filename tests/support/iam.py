"""Holding calls to AWS against the IAM policies in config/, as far as they use IAM's language."""

import json
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

POLICY = Path(__file__).parents[2] / "config/iam-policy.json"
BALANCERS_POLICY = POLICY.with_name("iam-policy-load-balancers.json")
VOLUME = "arn:aws:ec2:eu-west-1:123456789012:volume/"
SNAPSHOT = "arn:aws:ec2:eu-west-1::snapshot/"
OPERATORS = {
    "StringEquals": lambda value, wanted: value == wanted,
    "StringLike": lambda value, wanted: value is not None and fnmatchcase(value, wanted),
    "ForAllValues:StringLike": lambda values, wanted: all(_like(v, wanted) for v in values),
}


def denied(calls, earlier_tags=()):
    """The actions that it would refuse. Resources have `earlier_tags`, and those the calls set."""
    statements = json.loads(POLICY.read_text())["Statement"]
    tags, refused = defaultdict(dict, earlier_tags), []
    for call in calls:
        target = call.get("VolumeId") or call.get("SnapshotId") or call.get("ResourceId.1") or ""
        given = {v: call[k[:-3] + "Value"] for k, v in call.items() if k.endswith(".Key")}
        request = {f"aws:RequestTag/{k}": v for k, v in given.items()} | {"aws:TagKeys": given}
        own = {f"aws:ResourceTag/{k}": v for k, v in tags[target].items()}
        arn = target and (VOLUME if target.startswith("vol-") else SNAPSHOT) + target
        needs = [(call["Action"], arn or "*", request | own)]
        if call["Action"] == "CreateSnapshot":
            needs.append(("CreateSnapshot", SNAPSHOT + "*", request))
            tagging = request | {"ec2:CreateAction": "CreateSnapshot"}
            needs.append(("CreateTags", SNAPSHOT + "*", tagging))
        elif call["Action"] == "CreateTags":
            tags[target] |= given
        refused += [need[0] for need in needs if not any(_allows(s, *need) for s in statements)]
    return refused


def denied_for_balancers(calls):
    """The same for the calls that an `ElbShim` saw, each with the tags that its resource had."""
    statements, refused = json.loads(BALANCERS_POLICY.read_text())["Statement"], []
    for call in calls:
        service = "ec2" if call["service"] == "ec2" else "elasticloadbalancing"
        arn = target_of(call) if "tags" in call else "*"
        if arn != "*" and not arn.startswith("arn:"):
            sort = "security-group" if service == "ec2" else "loadbalancer"
            arn = f"arn:aws:{service}:eu-west-1:123456789012:{sort}/{arn}"
        keys = [v for k, v in call.items() if k.endswith(".Key") or k.startswith("TagKeys.")]
        own = {f"aws:ResourceTag/{k}": v for k, v in call.get("tags", {}).items()}
        need = call["Action"], arn, own | {"aws:TagKeys": keys}, service
        if not any(_allows(statement, *need) for statement in statements):
            refused.append(call["Action"])
    return refused


def target_of(call):
    """The one load balancer, target group or security group that a write is to, or nothing."""
    names = ("LoadBalancerArn", "TargetGroupArn", "GroupId", "LoadBalancerName", "ResourceId.1")
    names += ("ResourceArns.member.1", "LoadBalancerNames.member.1")
    return next((call[name] for name in names if name in call), "")


def _like(value, patterns):
    return any(
        fnmatchcase(value, x) for x in ([patterns] if isinstance(patterns, str) else patterns)
    )


def _allows(statement, action, arn, context, service="ec2"):
    return (
        _like(f"{service}:{action}", statement["Action"])
        and _like(arn, statement["Resource"])
        and all(
            OPERATORS[operator](context.get(key), wanted)
            for operator, tests in statement.get("Condition", {}).items()
            for key, wanted in tests.items()
        )
    )
