"""The requests that make a load balancer again, from what AWS said of the old one."""

from collections.abc import Iterator, Mapping
from typing import Any

from gcd.cloud.aws.elb_shapes import BALANCER_FIELDS, Item, only
from gcd.core.balancers.model import Balancer

_SOURCES = ("IpRanges", "Ipv6Ranges", "PrefixListIds", "UserIdGroupPairs")
_REFERENCE = "Reference-Security-Policy"
# Leaving an OIDC rule out would let its requests through to later rules, with no sign-in.
CLOSED = {
    "Type": "fixed-response",
    "FixedResponseConfig": {"StatusCode": "503", "ContentType": "text/plain"},
}


def renamed(value: Any, parts: Mapping[str, str]) -> Any:
    """With the new ARN or id of each part."""
    if isinstance(value, dict):
        return {key: renamed(own, parts) for key, own in value.items()}
    if isinstance(value, list):
        return [renamed(own, parts) for own in value]
    return parts.get(value, value) if isinstance(value, str) else value


def classic(like: Balancer, settings: Item) -> Item:
    listeners = [each["Listener"] for each in settings.get("ListenerDescriptions", ())]
    place = only(settings, "Subnets") or only(settings, "AvailabilityZones")
    fields = (
        "Protocol",
        "LoadBalancerPort",
        "InstanceProtocol",
        "InstancePort",
        "SSLCertificateId",
    )
    return {
        "LoadBalancerName": like.name,
        "Listeners": [only(each, *fields) for each in listeners],
        **only(settings, "Scheme"),
        **place,
    }


def policy(old: Item) -> Item:
    """One that refers to a predefined policy also lists all its ciphers, which can't be given."""
    attributes = old.get("PolicyAttributeDescriptions", [])
    reference = [each for each in attributes if each["AttributeName"] == _REFERENCE]
    return only(old, "PolicyName", "PolicyTypeName") | {"PolicyAttributes": reference or attributes}


def modern(like: Balancer, settings: Item, *, addresses: bool) -> Item:
    subnets = []
    for zone in settings["AvailabilityZones"]:
        subnet = only(zone, "SubnetId")
        for address in zone.get("LoadBalancerAddresses", ()):
            if addresses and like.type == "network":
                subnet |= only(address, "AllocationId", "PrivateIPv4Address", "IPv6Address")
        subnets.append(subnet)
    own = only(settings, *BALANCER_FIELDS)
    if own.get("EnablePrefixForIpv6SourceNat") == "off":
        del own["EnablePrefixForIpv6SourceNat"]  # the default, and only some types take the key
    return {"Name": like.name, "Type": like.type, "SubnetMappings": subnets, **own}


def listener(old: Item) -> Item:
    draft = only(old, "Protocol", "Port", "SslPolicy", "AlpnPolicy")
    if certificates := old.get("Certificates"):
        draft["Certificates"] = [only(certificates[0], "CertificateArn")]
    if mutual := old.get("MutualAuthentication"):
        draft["MutualAuthentication"] = _without(mutual, "TrustStoreAssociationStatus")
    return draft | {"DefaultActions": _actions(old["DefaultActions"])}


def rule(old: Item) -> Item:
    # AWS gives a condition in an old and a new form, and takes only one.
    conditions = [
        _without(each, "Values", "RegexValues") if any(k.endswith("Config") for k in each) else each
        for each in old["Conditions"]
    ]
    own = {"Priority": int(old["Priority"]), "Actions": _actions(old["Actions"])}
    return own | {"Conditions": conditions} | only(old, "Transforms")


def needs_secret(actions: list[Item]) -> bool:
    return any(action["Type"] == "authenticate-oidc" for action in actions)


def single_rules(permissions: list[Item]) -> Iterator[Item]:
    """A security group's rules with one source each, so that each can be refused alone."""
    for permission in permissions:
        ports = only(permission, "IpProtocol", "FromPort", "ToPort")
        for field in _SOURCES:
            for source in permission.get(field, ()):
                yield ports | {field: [_without(source, "GroupName", "PeeringStatus")]}


def _actions(old: list[Item]) -> list[Item]:
    if needs_secret(old):
        return [CLOSED]
    return [
        _without(each, "ForwardConfig")
        if each.get("TargetGroupArn") and not _is_sticky(each)
        else each
        for each in old
    ]


def _is_sticky(action: Item) -> bool:
    stickiness = action.get("ForwardConfig", {}).get("TargetGroupStickinessConfig", {})
    return bool(stickiness.get("Enabled"))


def _without(item: Item, *fields: str) -> Item:
    return {key: value for key, value in item.items() if key not in fields}
