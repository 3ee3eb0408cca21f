"""Making a deleted load balancer or part again. Each step looks first, so it can be repeated."""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from gcd.cloud.aws import elb_drafts as drafts
from gcd.cloud.aws import elb_shapes as shapes
from gcd.cloud.aws.calls import Aws, AwsError
from gcd.cloud.aws.elb_reads import Reads
from gcd.cloud.aws.elb_shapes import CLASSIC, Item, only
from gcd.cloud.aws.tag_lists import pairs
from gcd.core.balancers.model import TARGET_GROUP, Balancer, Part
from gcd.ports.balancers import Shortfall
from gcd.ports.cloud import CloudError

MOST_ATTRIBUTES = 20  # in one call
_DONE_ALREADY = ("InvalidPermission.Duplicate", "DuplicatePolicyName")


class Remaking:
    """`parts` has each part's ARN or id of today, by its old one."""

    def __init__(self, aws: Aws, parts: Mapping[str, str], shortfall: Shortfall) -> None:
        self._aws, self._reads = aws, Reads(aws)
        self._parts = parts
        self._shortfall = shortfall

    async def namesake(self, like: Balancer | Part) -> Balancer | Part | None:
        reads = self._reads
        found: list[Any]
        if isinstance(like, Balancer):
            service = "elb" if like.type == CLASSIC else "elbv2"
            named = await reads.named(service, like.name)
            found = await reads.tagged(service, [balancer for balancer, _ in named])
        elif like.kind == TARGET_GROUP:
            found = await reads.whole_target_groups(Names=[like.name])
        else:
            name, vpc = like.settings["GroupName"], like.settings["VpcId"]
            found = await reads.security_groups({"group-name": [name], "vpc-id": [vpc]})
            found = [x for x in found if x.settings["GroupName"] == name]  # it may have a wildcard
        return found[0] if found else None

    async def create(self, like: Balancer | Part, tags: Mapping[str, str]) -> Balancer | Part:
        """It has its tags from the start."""
        own = pairs({key: value for key, value in tags.items() if not key.startswith("aws:")})
        if isinstance(like, Balancer):
            return await self._create_balancer(like, own)
        if like.kind == TARGET_GROUP:
            draft = only(like.settings, *shapes.TARGET_GROUP_FIELDS)
            made = await self._call("elbv2", "CreateTargetGroup", Name=like.name, Tags=own, **draft)
            return shapes.target_group_of(made["TargetGroups"][0])
        made = await self._call(
            "ec2",
            "CreateSecurityGroup",
            TagSpecifications=[{"ResourceType": "security-group", "Tags": own}],
            **only(like.settings, "GroupName", "Description", "VpcId"),
        )
        return replace(like, name=made["GroupId"], uid=made["GroupId"])

    async def furnish(self, made: Balancer | Part, like: Balancer | Part) -> None:
        """Give it all that it can't be created with."""
        if isinstance(like, Part):
            if like.kind == TARGET_GROUP:
                await self._attributes("TargetGroup", made.uid, like.settings)
            else:
                await self._permissions(made.uid, like)
            return
        settings = drafts.renamed(_settings(like), self._parts)
        if like.type == CLASSIC:
            await self._furnish_classic(like.name, settings)
            return
        await self._attributes("LoadBalancer", made.uid, settings)
        found = await self._reads.listed("DescribeListeners", "Listeners", LoadBalancerArn=made.uid)
        present = {each["Port"]: each["ListenerArn"] for each in found}
        for old in settings["Listeners"]:
            await self._listener(made.uid, old, present.get(old["Port"], ""))

    async def _create_balancer(self, like: Balancer, tags: list[dict[str, str]]) -> Balancer:
        groups = [self._parts[each] for each in like.security_groups if each in self._parts]
        if like.security_groups and not groups:
            # With none, a network load balancer would be open to everybody.
            raise CloudError("none of its security groups is left, or was its own", "rejected")
        more = only({"Tags": tags, "SecurityGroups": groups}, "Tags", "SecurityGroups")
        settings = _settings(like)
        if like.type == CLASSIC:
            draft = drafts.classic(like, settings)
            made = await self._call("elb", "CreateLoadBalancer", **draft, **more)
            found = await self._reads.named("elb", like.name)
            if not found:
                raise CloudError(f"it is made, as {made['DNSName']}, but not listed yet", "missing")
            return found[0][0]
        try:
            draft = drafts.modern(like, settings, addresses=True)
            made = await self._call("elbv2", "CreateLoadBalancer", **draft, **more)
        except AwsError as error:
            if error.code != "AllocationIdNotFound":
                raise
            self._shortfall.left_out.append("its fixed addresses, as an Elastic IP is gone")
            draft = drafts.modern(like, settings, addresses=False)
            made = await self._call("elbv2", "CreateLoadBalancer", **draft, **more)
        return shapes.modern_of(made["LoadBalancers"][0])

    async def _furnish_classic(self, name: str, settings: Item) -> None:
        async def attempt(action: str, **parameters: Any) -> None:
            await self._attempt("elb", action, LoadBalancerName=name, **parameters)

        if check := settings.get("HealthCheck", {}).get("Target") and settings["HealthCheck"]:
            await attempt("ConfigureHealthCheck", HealthCheck=check)
        await attempt("ModifyLoadBalancerAttributes", LoadBalancerAttributes=settings["Attributes"])
        # AWS gives each HTTPS listener a policy by itself.
        found = await self._call("elb", "DescribeLoadBalancerPolicies", LoadBalancerName=name)
        present = {each["PolicyName"] for each in found["PolicyDescriptions"]}
        for old in settings["Policies"]:
            if old["PolicyName"] not in present:
                await attempt("CreateLoadBalancerPolicy", **drafts.policy(old))
        for old in settings.get("ListenerDescriptions", ()):
            if names := old.get("PolicyNames"):
                port = only(old["Listener"], "LoadBalancerPort")
                await attempt("SetLoadBalancerPoliciesOfListener", PolicyNames=names, **port)
        for old in settings.get("BackendServerDescriptions", ()):
            if old.get("PolicyNames"):
                await attempt("SetLoadBalancerPoliciesForBackendServer", **old)

    async def _listener(self, balancer: str, old: Item, arn: str) -> None:
        rules = [each for each in old.get("Rules", ()) if not each.get("IsDefault")]
        closed = [f"rule {x['Priority']}" for x in rules if drafts.needs_secret(x["Actions"])]
        for what in ["the default action"] * drafts.needs_secret(old["DefaultActions"]) + closed:
            self._shortfall.left_out.append(
                f"{what} of port {old['Port']}, which needs its OIDC client secret and answers 503"
            )
        if not arn:
            draft = drafts.listener(old)
            made = await self._attempt("elbv2", "CreateListener", LoadBalancerArn=balancer, **draft)
            if made is None:
                return
            arn = made["Listeners"][0]["ListenerArn"]
        found = await self._reads.listed("DescribeRules", "Rules", ListenerArn=arn) if rules else []
        for each in rules:
            if all(each["Priority"] != other["Priority"] for other in found):
                await self._attempt("elbv2", "CreateRule", ListenerArn=arn, **drafts.rule(each))
        for each in old.get("AllCertificates", ()):
            if not each.get("IsDefault"):
                own = [only(each, "CertificateArn")]
                await self._attempt(
                    "elbv2", "AddListenerCertificates", ListenerArn=arn, Certificates=own
                )
        await self._attributes("Listener", arn, old)

    async def _attributes(self, noun: str, arn: str, settings: Item) -> None:
        """Only those that differ, since AWS refuses some of its own defaults."""
        which = {f"{noun}Arn": arn}
        now = shapes.attributes_in(await self._call("elbv2", f"Describe{noun}Attributes", **which))
        wanted = settings.get("Attributes", {})
        changed = pairs({k: v for k, v in sorted(wanted.items()) if now.get(k, "") != v})
        for start in range(0, len(changed), MOST_ATTRIBUTES):
            batch = changed[start : start + MOST_ATTRIBUTES]
            await self._attempt("elbv2", f"Modify{noun}Attributes", Attributes=batch, **which)

    async def _permissions(self, group: str, like: Part) -> None:
        old = drafts.renamed(like.settings, {**self._parts, like.uid: group})
        found = await self._reads.security_groups({"group-id": [group]})
        if not found:
            raise CloudError(f"{group} is made, but not listed yet", "missing")
        for field, way in (("IpPermissions", "Ingress"), ("IpPermissionsEgress", "Egress")):
            wanted = list(drafts.single_rules(old.get(field, [])))
            present = list(drafts.single_rules(found[0].settings.get(field, [])))
            # A new group may send to anywhere.
            for rule in (x for x in present if x not in wanted and way == "Egress"):
                await self._rule("RevokeSecurityGroupEgress", group, rule)
            for rule in (x for x in wanted if x not in present):
                named = list(map(itemgetter("GroupId"), rule.get("UserIdGroupPairs", ())))
                if named and not await self._reads.security_groups({"group-id": named}):
                    self._shortfall.left_out.append(f"a rule for {named[0]}, which is gone")
                else:
                    await self._rule(f"AuthorizeSecurityGroup{way}", group, rule)

    async def _rule(self, action: str, group: str, rule: Item) -> None:
        await self._attempt("ec2", action, GroupId=group, IpPermissions=[rule])

    async def _attempt(self, service: str, action: str, **parameters: Any) -> Item | None:
        """A refusal, such as of a certificate that is gone, doesn't stop the rest."""
        try:
            return await self._call(service, action, **parameters)
        except AwsError as error:
            if error.cause not in ("rejected", "busy"):
                raise
            if error.code not in _DONE_ALREADY:
                self._shortfall.refused.append(str(error))
            return None

    async def _call(self, service: str, action: str, **parameters: Any) -> Item:
        return await self._aws.call_patiently(service, action, dict, **parameters)


def _settings(balancer: Balancer) -> Item:
    assert balancer.details is not None
    return balancer.details.settings
