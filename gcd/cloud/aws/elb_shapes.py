"""How AWS's load balancers, target groups and security groups translate to gcd's terms.

`settings` are stored in the journal. They keep AWS's own field names.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from gcd.cloud.aws.elb_tags import SERVICE_NAME, meaning
from gcd.cloud.aws.tag_lists import tags_in
from gcd.core.balancers.model import Balancer, Part

Item = dict[str, Any]

CLASSIC = "classic"
# USD for 730 hours in us-east-1, before traffic and public addresses.
MONTHLY_COSTS = {CLASSIC: 18.25, "network": 16.43, "application": 16.43}

_SETTLED = ("active", "active_impaired", "failed")
_OUT_OF_SERVICE = ("unhealthy", "unhealthy.draining", "unused", "draining")
# With no healthy target, AWS sends requests to all. So one that fails only by its status serves.
_ANSWERS = "Target.ResponseCodeMismatch"
_CHECKED_TARGETS = ("instance", "ip")  # of others, such as Lambdas, the state says little
_NAMED_BY_UID = re.compile(r"a([0-9a-f]{31})")
_OWN_GROUP = "k8s-elb-"
BALANCER_FIELDS = (
    *("Scheme", "IpAddressType", "EnablePrefixForIpv6SourceNat"),
    *("CustomerOwnedIpv4Pool", "IpamPools"),
)
TARGET_GROUP_FIELDS = (
    *("Protocol", "ProtocolVersion", "Port", "VpcId", "TargetType", "IpAddressType", "Matcher"),
    *("HealthCheckEnabled", "HealthCheckProtocol", "HealthCheckPort", "HealthCheckPath"),
    *("HealthCheckIntervalSeconds", "HealthCheckTimeoutSeconds", "TargetControlPort"),
    *("HealthyThresholdCount", "UnhealthyThresholdCount"),
)


def only(item: Mapping[str, Any], *fields: str) -> Item:
    return {key: item[key] for key in fields if item.get(key) not in (None, "", [], {})}


def classic_of(item: Item) -> Balancer:
    """With no tags yet. It has no ARN of its own, and its name can be used again."""
    name, created = item["LoadBalancerName"], item["CreatedTime"].timestamp()
    return Balancer(
        name=name,
        uid=f"{name}@{created:.3f}",
        type=CLASSIC,
        dns_name=item.get("DNSName", ""),
        created=created,
        security_groups=tuple(item.get("SecurityGroups", ())),
    )


def modern_of(item: Item) -> Balancer:
    """A network or application load balancer, with no tags yet."""
    return Balancer(
        name=item["LoadBalancerName"],
        uid=item["LoadBalancerArn"],
        type=item["Type"],
        dns_name=item.get("DNSName", ""),
        created=item["CreatedTime"].timestamp(),
        settled=item.get("State", {}).get("Code") in _SETTLED,
        security_groups=tuple(item.get("SecurityGroups", ())),
    )


def with_tags(balancer: Balancer, tags: dict[str, str]) -> Balancer:
    by_uid = _NAMED_BY_UID.fullmatch(balancer.name) if SERVICE_NAME in tags else None
    return replace(balancer, owner_uid=by_uid[1] if by_uid else "", **meaning(tags))


def target_group_of(item: Item) -> Part:
    """With no tags, health or attributes yet."""
    return Part(
        kind="TargetGroup",
        name=item["TargetGroupName"],
        uid=item["TargetGroupArn"],
        balancers=tuple(item.get("LoadBalancerArns", ())),
        settings=only(item, *TARGET_GROUP_FIELDS),
    )


def security_group_of(item: Item) -> Part:
    """It goes by its id, as its name is unique only within a VPC."""
    name = item["GroupName"]
    return Part(
        kind="SecurityGroup",
        name=item["GroupId"],
        uid=item["GroupId"],
        made_for=name.removeprefix(_OWN_GROUP) if name.startswith(_OWN_GROUP) else "",
        settings=only(
            item, "GroupName", "Description", "VpcId", "IpPermissions", "IpPermissionsEgress"
        ),
        **meaning(tags_in(item)),
    )


def may_serve(group: Part, targets: Iterable[Item]) -> bool:
    checked = group.settings.get("TargetType", "instance") in _CHECKED_TARGETS
    return any(
        not checked
        or health.get("State") not in _OUT_OF_SERVICE
        or health.get("Reason") == _ANSWERS
        for health in (target.get("TargetHealth", {}) for target in targets)
    )


def instances_in(targets: Iterable[Item]) -> tuple[str, ...]:
    ids = {each.get("Target", {}).get("Id", "") for each in targets}
    return tuple(sorted(each for each in ids if each.startswith("i-")))


def classic_may_serve(instances: Iterable[Item]) -> bool:
    """The reason `ELB` means that the load balancer is not ready, as while it registers one."""
    return any(x.get("State") != "OutOfService" or x.get("ReasonCode") == "ELB" for x in instances)


def attributes_in(answer: Item) -> dict[str, str]:
    return {each["Key"]: each.get("Value", "") for each in answer["Attributes"]}


def without_secrets(value: Any) -> Any:
    """A listener or a rule, with no OIDC client secret."""
    if isinstance(value, dict):
        return {key: without_secrets(own) for key, own in value.items() if key != "ClientSecret"}
    return list(map(without_secrets, value)) if isinstance(value, list) else value
