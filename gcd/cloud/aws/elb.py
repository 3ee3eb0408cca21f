"""Elastic Load Balancing: classic, network and application load balancers, through boto3."""

from collections.abc import Mapping
from typing import Any

from gcd.cloud.aws.calls import Aws
from gcd.cloud.aws.elb_reads import MOST_TAGGED, Reads, together, unless_missing
from gcd.cloud.aws.elb_restore import Remaking
from gcd.cloud.aws.elb_shapes import CLASSIC, MONTHLY_COSTS
from gcd.cloud.aws.tag_lists import pairs
from gcd.core.balancers.model import SECURITY_GROUP, Balancer, Part
from gcd.policy.balancers import LoadBalancers
from gcd.ports.balancers import Shortfall
from gcd.ports.cloud import CloudError

_SERVICES = ("elb", "elbv2")


class Elb:
    """A list's token is the service that comes next, a colon, and that service's own token."""

    def __init__(self, settings: LoadBalancers) -> None:
        """Blocks."""
        self._aws = Aws(settings.region, "loadBalancers.region")
        self._reads = Reads(self._aws)
        self.region = self._aws.region

    def monthly_cost(self, balancer: Balancer) -> float | None:
        return MONTHLY_COSTS.get(balancer.type)

    async def list_balancers(self, token: str) -> tuple[list[Balancer], str]:
        service, _, marker = (token or "elb:").partition(":")
        found, marker = await self._reads.describe(service, **_page(marker))
        balancers = await self._reads.tagged(service, [balancer for balancer, _ in found])
        return balancers, f"{service}:{marker}" if marker else "elbv2:" * (service == "elb")

    async def list_parts(self, tag: str, token: str) -> tuple[list[Part], str]:
        reads = self._reads
        service, _, marker = (token or "elbv2:").partition(":")
        if service == "ec2":
            groups, marker = await reads.security_groups_page({"tag-key": [tag]}, marker)
            return [x for x in groups if tag in x.tags], marker and f"ec2:{marker}"
        groups, marker = await reads.target_groups(**_page(marker))
        wanted = [group for group in await reads.with_tags(groups) if tag in group.tags]
        whole = await together(unless_missing(reads.with_details(group)) for group in wanted)
        return list(filter(None, whole)), f"elbv2:{marker}" if marker else "ec2:"

    async def read_balancers(self, name: str) -> list[Balancer]:
        found = await together(self._reads.whole(service, name) for service in _SERVICES)
        return [balancer for own in found for balancer in own]

    async def read_part(self, part: Part) -> Part | None:
        if part.kind == SECURITY_GROUP:
            found: list[Part] | None = await self._reads.security_groups({"group-id": [part.uid]})
        else:
            found = await unless_missing(
                self._reads.whole_target_groups(TargetGroupArns=[part.uid])
            )
        return found[0] if found else None

    async def tag(self, resource: Balancer | Part, tags: Mapping[str, str]) -> None:
        given = pairs({key: value for key, value in tags.items() if value})
        gone = [key for key, value in tags.items() if not value]
        keys = [{"Key": key} for key in gone]
        which: dict[str, Any]
        removal: dict[str, Any]
        service, add, remove = "elbv2", "AddTags", "RemoveTags"
        if isinstance(resource, Part) and resource.kind == SECURITY_GROUP:
            service, add, remove = "ec2", "CreateTags", "DeleteTags"
            which, removal = {"Resources": [resource.uid]}, {"Tags": keys}
        elif isinstance(resource, Balancer) and resource.type == CLASSIC:
            await self._require_same(resource)
            service, which, removal = "elb", {"LoadBalancerNames": [resource.name]}, {"Tags": keys}
        else:
            which, removal = {"ResourceArns": [resource.uid]}, {"TagKeys": gone}
        # Removals first: a crash in between must not leave an old warning beside a new wait.
        if gone:
            await self._aws.call(service, remove, bool, **which, **removal)
        if given:
            await self._aws.call(service, add, bool, **which, Tags=given)

    async def delete(self, resource: Balancer | Part) -> None:
        call = self._aws.call
        if isinstance(resource, Part) and resource.kind == SECURITY_GROUP:
            await self._delete_security_group(resource.uid)
        elif isinstance(resource, Part):
            await call("elbv2", "DeleteTargetGroup", bool, TargetGroupArn=resource.uid)
        elif resource.type == CLASSIC:
            await self._require_same(resource)
            await call("elb", "DeleteLoadBalancer", bool, LoadBalancerName=resource.name)
        else:
            await call("elbv2", "DeleteLoadBalancer", bool, LoadBalancerArn=resource.uid)

    async def namesake(self, like: Balancer | Part) -> Balancer | Part | None:
        return await Remaking(self._aws, {}, Shortfall()).namesake(like)

    async def create(
        self,
        like: Balancer | Part,
        tags: Mapping[str, str],
        parts: Mapping[str, str],
        shortfall: Shortfall,
    ) -> Balancer | Part:
        return await Remaking(self._aws, parts, shortfall).create(like, tags)

    async def furnish(
        self,
        made: Balancer | Part,
        like: Balancer | Part,
        parts: Mapping[str, str],
        shortfall: Shortfall,
    ) -> None:
        await Remaking(self._aws, parts, shortfall).furnish(made, like)

    async def _require_same(self, classic: Balancer) -> None:
        """A classic one is addressed by its name, which another may have taken."""
        found = await self._reads.named("elb", classic.name)
        if not found:
            raise CloudError(f"load balancer {classic.name} is gone", "missing")
        if found[0][0].uid != classic.uid:
            raise CloudError(f"another load balancer is now named {classic.name}", "rejected")

    async def _delete_security_group(self, group: str) -> None:
        try:
            await self._aws.call("ec2", "DeleteSecurityGroup", bool, GroupId=group)
        except CloudError as error:
            if error.cause == "busy" and (others := await self._groups_that_name(group)):
                raise CloudError(
                    f"{group} can't be deleted while a rule in {', '.join(others)} names it. "
                    "gcd changes no shared group: revoke that rule yourself",
                    "rejected",
                ) from None
            raise

    async def _groups_that_name(self, group: str) -> list[str]:
        filters = ("ip-permission.group-id", "egress.ip-permission.group-id")
        try:
            found = await together(self._reads.security_groups({x: [group]}) for x in filters)
        except CloudError:
            return []  # the refusal that this was to explain matters more
        return sorted({other.uid for own in found for other in own} - {group})


def _page(marker: str) -> dict[str, Any]:
    """So few that one more call gets their tags, and the caller's pace means something."""
    return {"PageSize": MOST_TAGGED, **({"Marker": marker} if marker else {})}
