"""Restoring load balancers from their records, against moto behind a shim."""

import asyncio
from types import SimpleNamespace

import msgspec
import pytest

from gcd.cloud.aws import elb_drafts
from gcd.cloud.aws.elb import Elb
from gcd.core.balancers.model import Balancer, Remains
from gcd.policy.balancers import LoadBalancers
from gcd.repair.restore.balancers import restore_balancer
from gcd.sandbox.aws import REGION
from tests.support.elb import CONTROLLER, OIDC, shimmed, stack

WEB = stack("ingress", "shop/web")


@pytest.fixture
def shim(moto, monkeypatch):
    with shimmed(moto, monkeypatch) as running:
        yield running


def cloud():
    return Elb(LoadBalancers.model_validate({"clusterName": "prod"}))


def read(name):
    return asyncio.run(cloud().read_balancers(name))[0]


def delete(balancer, but=()):
    """Give its record's body."""

    async def work():
        elb = cloud()
        for each in (balancer, *(x for x in balancer.details.parts if x.uid not in but)):
            await elb.delete(each)

    asyncio.run(work())
    stored = msgspec.json.encode(Remains("LoadBalancer", "aws", REGION, balancer))
    return msgspec.json.decode(stored)


def restore(body, dry_run=False):
    run, record = SimpleNamespace(dry_run=dry_run), SimpleNamespace(body=body)
    return asyncio.run(restore_balancer(run, record))


def routes(balancer):
    """Each rule's path, and the name of its target group or its fixed status."""
    names = {part.uid: part.name for part in balancer.details.parts}
    (listener,) = balancer.details.settings["Listeners"]
    return {
        rule["Priority"]: (
            [each["PathPatternConfig"]["Values"] for each in rule["Conditions"]],
            [
                names.get(each.get("TargetGroupArn")) or each["FixedResponseConfig"]["StatusCode"]
                for each in rule["Actions"]
            ],
        )
        for rule in listener["Rules"]
    }


def test_it_comes_back_whole_although_each_step_is_cut_short(shim):
    aws = shim.aws
    backend = aws.security_group(
        "k8s-traffic", CONTROLLER | {"elbv2.k8s.aws/resource": "backend-sg"}
    )
    made = aws.balancer("web", WEB, target_groups=3, also=[backend])
    aws.rule(
        made, 9, [OIDC, {"Type": "forward", "TargetGroupArn": made.target_groups[0], "Order": 2}]
    )
    aws.set_attribute(made.id, "idle_timeout.timeout_seconds", "77")
    aws.tag(made.id, {"team": "shop", "gcd/orphaned-since": "2020-01-01T00:00:00Z"})
    slow = [{"Key": "deregistration_delay.timeout_seconds", "Value": "11"}]
    aws.elbv2.modify_target_group_attributes(TargetGroupArn=made.target_groups[0], Attributes=slow)
    everywhere = [{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]
    aws.ec2.revoke_security_group_egress(GroupId=made.security_groups[0], IpPermissions=everywhere)
    survivor, old = made.target_groups[2], read("web")
    body = delete(old, but=[survivor])

    before, shim.calls[:] = aws.everything(), []
    assert restore(body, dry_run=True).result == "would-restore" and not shim.writes()
    steps = ("TargetGroup", "SecurityGroup", "LoadBalancer", "Listener", "Rule")
    for step in steps:
        shim.on(f"Create{step}", times=1, lose_answer=True)
    for _ in steps:
        cut = restore(body)
        assert cut.result == "failed" and "restore it again" in cut.message
    done, new = restore(body), read("web")
    assert done.result == "restored", done.message
    for words in (f"DNS name is new: {old.dns_name}", "rule 9 of port 80", f"group {backend}"):
        assert words in done.message

    assert len(aws.everything() - before) == 4
    mark = new.tags.pop("gcd/restored-from")
    assert mark and new.tags == WEB | {"team": "shop", "gcd/keep": "true"}
    assert routes(new) == {
        "default": ([], ["web-0"]),
        "1": ([["/1"]], ["web-1"]),
        "2": ([["/2"]], ["web-2"]),
        "9": ([["/9"]], ["503"]),
    }
    assert new.details.settings["Attributes"] == old.details.settings["Attributes"]

    def settings(balancer):
        own = [part.settings for part in balancer.details.parts if balancer.owns(part)]
        return sorted(own, key=str)

    assert settings(new) == settings(old)
    assert [part.tags["gcd/keep"] for part in new.details.parts] == ["true"] * 4
    shim.calls.clear()
    assert restore(body).result == "present" and not shim.writes()


def test_a_classic_one_comes_back_with_its_check_and_policies(shim):
    elb, name = shim.aws.elb, shim.aws.classic("shop/db").name
    check = {"Target": "TCP:30080", "Interval": 10, "Timeout": 5}
    check |= {"UnhealthyThreshold": 6, "HealthyThreshold": 2}
    elb.configure_health_check(LoadBalancerName=name, HealthCheck=check)
    elb.create_load_balancer_policy(
        LoadBalancerName=name,
        PolicyName="proxy",
        PolicyTypeName="ProxyProtocolPolicyType",
        PolicyAttributes=[{"AttributeName": "ProxyProtocol", "AttributeValue": "true"}],
    )
    elb.set_load_balancer_policies_for_backend_server(
        LoadBalancerName=name, InstancePort=30080, PolicyNames=["proxy"]
    )
    draining = {"ConnectionDraining": {"Enabled": True, "Timeout": 45}}
    elb.modify_load_balancer_attributes(LoadBalancerName=name, LoadBalancerAttributes=draining)
    old = read(name)
    body = delete(old)
    shim.on("ConfigureHealthCheck", times=1, error=(400, "ValidationError"))
    partly = restore(body)
    assert partly.result == "failed" and "partly back" in partly.message
    assert restore(body).result == "restored"
    new = read(name)
    assert new.details.settings == old.details.settings
    assert new.tags["gcd/keep"] and new.owns(new.details.parts[0])


def test_nobody_elses_is_changed_and_none_is_opened_to_everybody(shim):
    aws = shim.aws
    shared = aws.security_group("a-persons", {})
    aws.balancer("web", WEB, "network", target_groups=0, own_group=False, also=[shared])
    old = read("web")
    body = msgspec.to_builtins(Remains("LoadBalancer", "aws", REGION, old))
    assert restore(body).message == "it was never deleted"
    delete(old)
    shim.calls.clear()
    assert "none of its security groups is left" in restore(body).message
    aws.balancer("web", WEB, "network", target_groups=0)
    assert "has taken the name of web" in restore(body).message
    assert not shim.writes()
    for odd in ({}, body | {"region": "a/b"}, body | {"balancer": None}, body | {"provider": "x"}):
        assert restore(odd).message.startswith("its record")


def test_drafts_leave_out_what_aws_gives_but_does_not_take():
    hosts = {"Field": "host-header", "HostHeaderConfig": {"Values": ["a"]}}
    forward = {"Type": "forward", "TargetGroupArn": "a"}
    both = forward | {"ForwardConfig": {"TargetGroups": [{"TargetGroupArn": "a", "Weight": 1}]}}
    old = {"RuleArn": "r", "Priority": "3", "Conditions": [hosts | {"Values": ["a"]}]}
    assert elb_drafts.rule(old | {"Actions": [both]}) == {
        "Priority": 3,
        "Conditions": [hosts],
        "Actions": [forward],
    }
    address = {"IpAddress": "192.0.2.1", "AllocationId": "eipalloc-1"}
    zones = [{"ZoneName": "a", "SubnetId": "s", "LoadBalancerAddresses": [address]}]
    like = Balancer(name="a", uid="a", type="network", dns_name="", created=0)
    draft = elb_drafts.modern(like, {"AvailabilityZones": zones}, addresses=True)
    assert draft["SubnetMappings"] == [{"SubnetId": "s", "AllocationId": "eipalloc-1"}]
    for nat in ("on", "off"):
        kept = {"IpamPools": {"Ipv4IpamPoolId": "ipam-pool-1"}, "AvailabilityZones": zones}
        draft = elb_drafts.modern(
            like, kept | {"EnablePrefixForIpv6SourceNat": nat}, addresses=True
        )
        assert draft["IpamPools"] == kept["IpamPools"]
        assert draft.get("EnablePrefixForIpv6SourceNat") == {"on": "on", "off": None}[nat]
