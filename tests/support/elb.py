"""A loopback shim that gives moto the refusals that it lacks, and load balancers to test on."""

import re
import threading
import xml.etree.ElementTree as ET
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qsl

import boto3
import urllib3

from gcd.sandbox.aws import REGION
from tests.support.ec2 import Ec2Shim, Rule
from tests.support.iam import target_of

SERVICES = {"2012-06-01": "elb", "2015-12-01": "elbv2"}
TAG_TEXT = re.compile(r"[\w .:/=+\-@]*")
OWNED = {"kubernetes.io/cluster/prod": "owned"}
CONTROLLER = {"elbv2.k8s.aws/cluster": "prod"}
SECRET = "the-oidc-client-secret"
OIDC = {
    "Type": "authenticate-oidc",
    "Order": 1,
    "AuthenticateOidcConfig": {
        **dict.fromkeys(("Issuer", "AuthorizationEndpoint"), "https://id.example"),
        **dict.fromkeys(("TokenEndpoint", "UserInfoEndpoint"), "https://id.example"),
        "ClientId": "shop",
        "ClientSecret": SECRET,
    },
}


def members(call, name):
    return [value for key, value in call.items() if key.startswith(f"{name}.member.")]


def pairs(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


class ElbShim(Ec2Shim):
    """Each of `calls` also has its `service`, and the `tags` that its resource had."""

    def __init__(self, moto):
        super().__init__(moto.url)
        self.aws = Account(moto)
        self.interfaces = set()  # the security groups that a network interface still uses
        self.health = {}  # the state of a target group's targets, by its ARN
        self._moto_turn = threading.Lock()  # its backends are not thread-safe

    def _answer(self, body, headers):
        call = dict(parse_qsl(body.decode(), keep_blank_values=True))
        call["service"] = SERVICES.get(call["Version"], "ec2")
        self.calls.append(call)
        rules = [r for r in self.rules if r.action == call["Action"] and r.hits != r.times]
        rule = rules[0] if rules else Rule("", None)
        rule.hits += 1
        if rule.before:
            rule.before(call)
        with self._moto_turn:
            if not call["Action"].startswith("Describe"):
                call["tags"] = self._tags_of(call)
            if error := rule.error or self._refusal(call):
                text = f"<Error><Code>{error[1]}</Code><Message>injected</Message></Error>"
                if call["service"] == "ec2":
                    return error[0], f"<Response><Errors>{text}</Errors></Response>".encode()
                return error[0], f"<ErrorResponse>{text}</ErrorResponse>".encode()
            answer = urllib3.request("POST", self._upstream, body=body, headers=headers, timeout=60)
        if rule.after:
            rule.after(call)
        return None if rule.lose_answer else self._corrected(call, answer.status, answer.data)

    def _tags_of(self, call):
        found = target_of(call)
        try:
            return self.aws.tags(found) if found else {}
        except Exception:  # it is gone, or is yet to be made
            return {}

    def _refusal(self, call):
        action, aws = call["Action"], self.aws
        if action == "DescribeTags":
            arns = members(call, "ResourceArns")
            if len(arns + members(call, "LoadBalancerNames")) > 20:
                return 400, "ValidationError"
            known = aws.target_groups() if ":targetgroup/" in "".join(arns) else aws.modern()
            for arn in set(arns) - set(known.values()):
                return (
                    400,
                    "TargetGroupNotFound" if ":targetgroup/" in arn else "LoadBalancerNotFound",
                )
        elif action == "AddTags":
            if not all(TAG_TEXT.fullmatch(x) and len(x) <= 256 for x in members(call, "Tags")):
                return 400, "ValidationError"
        elif (
            action == "DeleteLoadBalancer" and call.get("LoadBalancerArn") in aws.modern().values()
        ):
            if aws.attributes(call["LoadBalancerArn"])["deletion_protection.enabled"] == "true":
                return 400, "OperationNotPermitted"
        elif action == "DeleteSecurityGroup":
            if call["GroupId"] in self.interfaces | aws.groups_in_use(call["GroupId"]):
                return 400, "DependencyViolation"
        elif action in ("CreateListener", "CreateRule"):
            given = " ".join(call)
            if re.search(r"Conditions.member.\d+.Values", given) and "Config.Values" in given:
                return 400, "ValidationError"
            if "AuthenticateOidcConfig" in given and "ClientSecret" not in given:
                return 400, "InvalidLoadBalancerAction"
        return None

    def _corrected(self, call, status, data):
        action = call["Action"]
        if action == "DescribeTargetHealth" and call["TargetGroupArn"] in self.health:
            state = self.health[call["TargetGroupArn"]]
            data = re.sub(rb"<State>\w+</State>", f"<State>{state}</State>".encode(), data)
        elif action == "DescribeTargetGroups" and "PageSize" in call and status == 200:
            data = _page(data, int(call.get("Marker", 0)), int(call["PageSize"]))
        return status, data


def _page(data, start, size):
    """moto gives all target groups at once."""
    root = ET.fromstring(data)
    result = root.find("{*}DescribeTargetGroupsResult")
    groups = result.find("{*}TargetGroups")
    if len(groups) > start + size:
        ET.SubElement(result, "NextMarker").text = str(start + size)
    groups[:] = groups[start : start + size]
    return ET.tostring(root)


@contextmanager
def shimmed(moto, monkeypatch, kind=ElbShim):
    """gcd reaches moto through it. In this process it shares clients, which are slow to make."""
    session, clients, making = boto3.Session(), {}, threading.Lock()

    def client(service, region, config):
        with making:
            if (service, region) not in clients:
                clients[service, region] = session.client(service, region, config=config)
        return clients[service, region]

    shared = SimpleNamespace(region_name=REGION, client=client)
    with kind(moto) as shim:
        monkeypatch.setenv("AWS_ENDPOINT_URL", shim.url)
        monkeypatch.setattr("gcd.cloud.aws.calls.boto3", SimpleNamespace(Session=lambda: shared))
        yield shim


@dataclass
class Made:
    name: str
    id: str  # its ARN, or a classic one's name
    dns_name: str
    target_groups: list = field(default_factory=list)
    security_groups: list = field(default_factory=list)
    listener: str = ""

    @property
    def ids(self):
        return {self.id, *self.target_groups, *self.security_groups}


class Account:
    """What the controllers would make, straight in moto."""

    def __init__(self, moto):
        self.ec2, self.elb, self.elbv2 = map(moto.client, ("ec2", "elb", "elbv2"))
        subnets = self.ec2.describe_subnets()["Subnets"][:2]
        self.vpc, self.subnets = subnets[0]["VpcId"], [each["SubnetId"] for each in subnets]
        self._numbers = count()

    def security_group(self, name, tags):
        tagging = [{"ResourceType": "security-group", "Tags": pairs(tags)}] * bool(tags)
        group = self.ec2.create_security_group(
            GroupName=name, Description="for a test", VpcId=self.vpc, TagSpecifications=tagging
        )["GroupId"]
        self.allow(group, IpRanges=[{"CidrIp": "10.0.0.0/8"}])
        return group

    def allow(self, group, **source):
        rule = {"IpProtocol": "tcp", "FromPort": 80, "ToPort": 80, **source}
        self.ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[rule])
        return rule

    def target_group(self, name, tags, protocol="HTTP", **options):
        options = options or {
            "Protocol": protocol,
            "Port": 80,
            "VpcId": self.vpc,
            "TargetType": "ip",
        }
        made = self.elbv2.create_target_group(Name=name, Tags=pairs(tags), **options)
        return made["TargetGroups"][0]["TargetGroupArn"]

    def register(self, group, target="10.0.0.7"):
        self.elbv2.register_targets(TargetGroupArn=group, Targets=[{"Id": target}])

    def classic(self, service, uid=None, tags=OWNED):
        name = "a" + (uid or f"{next(self._numbers):x}".ljust(32, "e")).replace("-", "")[:31]
        group = self.security_group(f"k8s-elb-{name}", tags)
        made = self.elb.create_load_balancer(
            LoadBalancerName=name,
            Listeners=[{"Protocol": "TCP", "LoadBalancerPort": 80, "InstancePort": 30080}],
            Subnets=self.subnets,
            SecurityGroups=[group],
            Tags=pairs(tags | {"kubernetes.io/service-name": service}),
        )
        return Made(name, name, made["DNSName"], [], [group])

    def balancer(self, name, tags, type="application", target_groups=1, also=(), own_group=True):
        """With a listener, and a rule for each target group after the first."""
        protocol = "HTTP" if type == "application" else "TCP"
        groups = [*([self.security_group(f"k8s-{name}", tags)] if own_group else ()), *also]
        item = self.elbv2.create_load_balancer(
            Name=name, Type=type, Subnets=self.subnets, SecurityGroups=groups, Tags=pairs(tags)
        )["LoadBalancers"][0]
        made = Made(name, item["LoadBalancerArn"], item["DNSName"], [], groups)
        for n in range(target_groups):
            made.target_groups.append(self.target_group(f"{name}-{n}", tags, protocol))
            forward = [{"Type": "forward", "TargetGroupArn": made.target_groups[-1]}]
            if n:
                self.rule(made, n, forward)
            else:
                made.listener = self.elbv2.create_listener(
                    LoadBalancerArn=made.id, Protocol=protocol, Port=80, DefaultActions=forward
                )["Listeners"][0]["ListenerArn"]
        return made

    def rule(self, made, priority, actions):
        path = [{"Field": "path-pattern", "PathPatternConfig": {"Values": [f"/{priority}"]}}]
        self.elbv2.create_rule(
            ListenerArn=made.listener, Priority=priority, Conditions=path, Actions=actions
        )

    def set_attribute(self, arn, key, value):
        self.elbv2.modify_load_balancer_attributes(
            LoadBalancerArn=arn, Attributes=pairs({key: value})
        )

    def attributes(self, arn):
        found = self.elbv2.describe_load_balancer_attributes(LoadBalancerArn=arn)["Attributes"]
        return {each["Key"]: each.get("Value", "") for each in found}

    def tags(self, resource):
        if resource.startswith("sg-"):
            found = self.ec2.describe_security_groups(GroupIds=[resource])["SecurityGroups"]
        elif resource.startswith("arn:"):
            found = self.elbv2.describe_tags(ResourceArns=[resource])["TagDescriptions"]
        else:
            found = self.elb.describe_tags(LoadBalancerNames=[resource])["TagDescriptions"]
        return {tag["Key"]: tag.get("Value", "") for tag in found[0].get("Tags", ())}

    def modern(self):
        """ARNs by name, like `target_groups`."""
        return {x["LoadBalancerName"]: x["LoadBalancerArn"] for x in self._balancers(self.elbv2)}

    def target_groups(self):
        found = self.elbv2.describe_target_groups()["TargetGroups"]
        return {each["TargetGroupName"]: each["TargetGroupArn"] for each in found}

    def tag(self, arn, tags):
        self.elbv2.add_tags(ResourceArns=[arn], Tags=pairs(tags))

    def everything(self):
        """The ids of all that exists."""
        groups = self.ec2.describe_security_groups()["SecurityGroups"]
        return {
            *self.modern().values(),
            *self.target_groups().values(),
            *(each["LoadBalancerName"] for each in self._balancers(self.elb)),
            *(each["GroupId"] for each in groups),
        }

    def groups_in_use(self, but):
        """Those that a load balancer has, or a rule of any group `but` this one names."""
        balancers = [*self._balancers(self.elb), *self._balancers(self.elbv2)]
        return {group for each in balancers for group in each.get("SecurityGroups", ())} | {
            pair["GroupId"]
            for group in self.ec2.describe_security_groups()["SecurityGroups"]
            for rule in (*group["IpPermissions"], *group["IpPermissionsEgress"])
            for pair in rule.get("UserIdGroupPairs", ())
            if group["GroupId"] != but
        }

    def _balancers(self, client):
        key = "LoadBalancers" if client is self.elbv2 else "LoadBalancerDescriptions"
        return client.get_paginator("describe_load_balancers").paginate().build_full_result()[key]


def stack(key, value):
    """aws-load-balancer-controller's tags, for `service` or `ingress`."""
    return CONTROLLER | {f"{key}.k8s.aws/stack": value}


def policy(breaker=None, **settings):
    own = {"region": REGION, "clusterName": "prod", "requestsPerSecond": 200, **settings}
    more = {"breaker": breaker} if breaker else {}
    return {"policies": [{"name": "balancers", "loadBalancers": own, **more}]}
