"""Reading load balancers and their parts. Calls that don't depend on each other go together."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, TypeVar

from msgspec.structs import replace

from gcd.cloud.aws import elb_shapes as shapes
from gcd.cloud.aws.calls import CONNECTIONS, Aws, AwsError
from gcd.cloud.aws.elb_shapes import CLASSIC, Item, only
from gcd.cloud.aws.elb_tags import meaning
from gcd.cloud.aws.tag_lists import tags_in
from gcd.core.balancers.model import Balancer, Details, Part
from gcd.ports.cloud import CloudError

T = TypeVar("T")
Described = tuple[Balancer, Item]

MOST_TAGGED = 20  # resources in one DescribeTags
# What only a restore needs is kept this long, so that a slow read is quicker the next time.
SETTINGS_LIFETIME = 60.0


async def together(calls: Iterable[Awaitable[T]]) -> list[T]:
    """All the answers; or, once every call has ended, the first error."""
    answers = await asyncio.gather(*calls, return_exceptions=True)
    for error in (each for each in answers if isinstance(each, BaseException)):
        raise error
    return [each for each in answers if not isinstance(each, BaseException)]


async def unless_missing(call: Awaitable[T]) -> T | None:
    try:
        return await call
    except CloudError as error:
        if error.cause != "missing":
            raise
        return None


class Reads:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._slots = asyncio.Semaphore(CONNECTIONS)
        self._settings: dict[tuple[str, ...], tuple[float, Any]] = {}

    async def describe(self, service: str, **which: Any) -> tuple[list[Described], str]:
        """One page of load balancers, with no tags. Gateway load balancers are left out."""

        def read(answer: Item) -> tuple[list[Described], str]:
            if service == "elb":
                found = [(shapes.classic_of(x), x) for x in answer["LoadBalancerDescriptions"]]
            else:
                items = [x for x in answer["LoadBalancers"] if x["Type"] in shapes.MONTHLY_COSTS]
                found = [(shapes.modern_of(x), x) for x in items]
            return found, answer.get("NextMarker") or ""

        return await self._aws.call(service, "DescribeLoadBalancers", read, **which)

    async def named(self, service: str, name: str) -> list[Described]:
        which = {"LoadBalancerNames" if service == "elb" else "Names": [name]}
        page = await unless_missing(self.describe(service, **which))
        # AWS ignores the case of a name.
        return [each for each in page[0] if each[0].name == name] if page else []

    async def tagged(self, service: str, balancers: Sequence[Balancer]) -> list[Balancer]:
        """With their tags. Those that have gone meanwhile are left out."""
        by_id = {x.name if service == "elb" else x.uid: x for x in balancers}
        tags = await self._tags(service, list(by_id))
        return [shapes.with_tags(x, tags[key]) for key, x in by_id.items() if key in tags]

    async def whole(self, service: str, name: str) -> list[Balancer]:
        """One that is going has no details."""
        for balancer, item in await self.named(service, name):
            read = self._classic if balancer.type == CLASSIC else self._modern
            both: list[Any] = [
                self.tagged(service, [balancer]),
                unless_missing(read(balancer, item)),
            ]
            tagged, details = await together(both)
            return [replace(each, details=details) for each in tagged]
        return []

    async def target_groups(self, **which: Any) -> tuple[list[Part], str]:
        """One page, with no tags, health or attributes."""

        def read(answer: Item) -> tuple[list[Part], str]:
            groups = list(map(shapes.target_group_of, answer["TargetGroups"]))
            return groups, answer.get("NextMarker") or ""

        return await self._ask("elbv2", "DescribeTargetGroups", read, **which)

    async def with_tags(self, groups: Sequence[Part]) -> list[Part]:
        tags = await self._tags("elbv2", [group.uid for group in groups])
        return [replace(x, **meaning(tags[x.uid])) for x in groups if x.uid in tags]

    async def with_details(self, group: Part) -> Part:
        which = {"TargetGroupArn": group.uid}
        targets, attributes = await together(
            [
                self._ask(
                    "elbv2", "DescribeTargetHealth", itemgetter("TargetHealthDescriptions"), **which
                ),
                self._setting(
                    "elbv2", "DescribeTargetGroupAttributes", shapes.attributes_in, **which
                ),
            ]
        )
        settings = group.settings | {"Attributes": attributes}
        healthy, instances = shapes.may_serve(group, targets), shapes.instances_in(targets)
        return replace(group, healthy=healthy, instances=instances, settings=settings)

    async def whole_target_groups(self, **which: Any) -> list[Part]:
        try:
            groups, marker = await self.target_groups(**which)
        except AwsError as error:
            if error.code != "TargetGroupNotFound":
                raise
            return []
        while marker:
            more, marker = await self.target_groups(**which, Marker=marker)
            groups += more
        tagged, detailed = await together(
            [self.with_tags(groups), together(map(self.with_details, groups))]
        )
        if len(tagged) < len(groups):
            raise CloudError("a target group went while it was being read", "missing")
        return [replace(x, **meaning(own.tags)) for x, own in zip(detailed, tagged, strict=True)]

    async def security_groups_page(
        self, filters: dict[str, list[str]], token: str
    ) -> tuple[list[Part], str]:
        """Filters, since one unknown id among GroupIds fails the whole call."""
        assert all(filters.values()), "an empty filter would select everything"

        def read(answer: Item) -> tuple[list[Part], str]:
            groups = list(map(shapes.security_group_of, answer["SecurityGroups"]))
            return groups, answer.get("NextToken") or ""

        page: Item = {"Filters": [{"Name": k, "Values": v} for k, v in filters.items()]}
        page |= {"NextToken": token} if token else {}
        return await self._ask("ec2", "DescribeSecurityGroups", read, MaxResults=1000, **page)

    async def security_groups(self, filters: dict[str, list[str]]) -> list[Part]:
        if not all(filters.values()):
            return []
        groups, token = await self.security_groups_page(filters, "")
        while token:
            more, token = await self.security_groups_page(filters, token)
            groups += more
        return groups

    async def listed(self, action: str, field: str, **which: str) -> list[Item]:
        """Every page of listeners, rules or certificates."""

        def read(answer: Item) -> tuple[list[Item], str]:
            return shapes.without_secrets(answer[field]), answer.get("NextMarker") or ""

        items, marker = await self._ask("elbv2", action, read, **which)
        while marker:
            more, marker = await self._ask("elbv2", action, read, **which, Marker=marker)
            items += more
        return items

    async def _classic(self, balancer: Balancer, item: Item) -> Details:
        def ask(action: str, field: str) -> Awaitable[Any]:
            return self._ask("elb", action, itemgetter(field), LoadBalancerName=balancer.name)

        instances, attributes, policies, groups = await together(
            [
                ask("DescribeInstanceHealth", "InstanceStates"),
                ask("DescribeLoadBalancerAttributes", "LoadBalancerAttributes"),
                ask("DescribeLoadBalancerPolicies", "PolicyDescriptions"),
                self.security_groups({"group-id": list(balancer.security_groups)}),
            ]
        )
        settings = only(item, "Scheme", "Subnets", "AvailabilityZones", "HealthCheck")
        settings |= only(item, "ListenerDescriptions", "BackendServerDescriptions")
        settings |= {"Attributes": attributes, "Policies": policies}
        return Details(
            protected=False,
            healthy=shapes.classic_may_serve(instances),
            parts=tuple(groups),
            settings=settings,
            instances=tuple(each["InstanceId"] for each in item.get("Instances", ())),
        )

    async def _modern(self, balancer: Balancer, item: Item) -> Details:
        which = {"LoadBalancerArn": balancer.uid}
        calls: list[Awaitable[Any]] = [
            self._ask("elbv2", "DescribeLoadBalancerAttributes", shapes.attributes_in, **which),
            self.whole_target_groups(**which),
            self.security_groups({"group-id": list(balancer.security_groups)}),
            self._listeners(balancer),
        ]
        attributes, target_groups, groups, listeners = await together(calls)
        settings = only(item, *shapes.BALANCER_FIELDS, "AvailabilityZones")
        return Details(
            protected=attributes.get("deletion_protection.enabled", "false").lower() != "false",
            healthy=any(group.healthy for group in target_groups),
            parts=(*target_groups, *groups),
            settings=settings | {"Attributes": attributes, "Listeners": listeners},
            instances=tuple(sorted({x for group in target_groups for x in group.instances})),
        )

    async def _listeners(self, balancer: Balancer) -> list[Item]:
        async def whole(listener: Item) -> Item:
            arn = listener.get("ListenerArn", "")

            def listed(action: str, field: str) -> Awaitable[Any]:
                return self._kept(
                    (action, arn), lambda: self.listed(action, field, ListenerArn=arn)
                )

            calls: dict[str, Awaitable[Any]] = {
                "Attributes": self._setting(
                    "elbv2", "DescribeListenerAttributes", shapes.attributes_in, ListenerArn=arn
                )
            }
            if balancer.type == "application":
                calls["Rules"] = listed("DescribeRules", "Rules")
            if listener.get("Certificates"):
                calls["AllCertificates"] = listed("DescribeListenerCertificates", "Certificates")
            return listener | dict(zip(calls, await together(calls.values()), strict=True))

        found = await self.listed("DescribeListeners", "Listeners", LoadBalancerArn=balancer.uid)
        return await together(map(whole, found))

    async def _tags(self, service: str, ids: Sequence[str]) -> dict[str, dict[str, str]]:
        """By a classic one's name, or by ARN. Those that have gone are left out."""
        classic = service == "elb"
        field, key = (
            ("LoadBalancerNames", "LoadBalancerName")
            if classic
            else ("ResourceArns", "ResourceArn")
        )

        async def batch(own: Sequence[str]) -> dict[str, dict[str, str]]:
            def read(answer: Item) -> dict[str, dict[str, str]]:
                found = {each[key]: tags_in(each) for each in answer["TagDescriptions"]}
                return {each: found[each] for each in own}  # one that is left out is an error

            tags = await unless_missing(self._ask(service, "DescribeTags", read, **{field: own}))
            if tags is None and len(own) > 1:  # one that has gone fails them all
                return _merged(await together(batch([each]) for each in own))
            return tags or {}

        starts = range(0, len(ids), MOST_TAGGED)
        return _merged(await together(batch(ids[n : n + MOST_TAGGED]) for n in starts))

    async def _setting(
        self, service: str, action: str, read: Callable[[Item], Any], **which: str
    ) -> Any:
        key = action, *which.values()
        return await self._kept(key, lambda: self._ask(service, action, read, **which))

    async def _kept(self, key: tuple[str, ...], fetch: Callable[[], Awaitable[Any]]) -> Any:
        now = time.monotonic()
        self._settings = {k: kept for k, kept in self._settings.items() if kept[0] > now}
        if key in self._settings:
            return self._settings[key][1]
        value = await fetch()
        self._settings[key] = now + SETTINGS_LIFETIME, value
        return value

    async def _ask(self, service: str, action: str, read: Callable[[Any], T], **which: Any) -> T:
        async with self._slots:
            return await self._aws.call_patiently(service, action, read, **which)


def _merged(batches: Iterable[dict[str, T]]) -> dict[str, T]:
    return {key: value for batch in batches for key, value in batch.items()}
