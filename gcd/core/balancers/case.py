"""One load balancer as a decision sees it, or the parts that it has left."""

import math
from typing import Any, cast

import msgspec

from gcd.core.balancers import tags
from gcd.core.balancers.inventory import BalancerEntry, Memory
from gcd.core.balancers.model import BALANCER, Balancer, Part, Remains, Tagged
from gcd.core.facts import Inquiry
from gcd.core.model.entry import Entry
from gcd.core.model.marks import CLOCK_SKEW
from gcd.core.model.objects import Body
from gcd.core.model.stamps import read_stamps
from gcd.core.references.balancers import by_group


class Case:
    """`resource` is what the entry stands for. Exactly one of `balancer` and `part` is set."""

    def __init__(self, entry: BalancerEntry, inquiry: Inquiry, resource: Tagged) -> None:
        self.inventory = inventory = entry.inventory
        self.settings, self.now = inventory.settings, inquiry.now
        self.name = inquiry.cascade.owner.parts[2]
        self.resource = resource
        self.balancer = resource if isinstance(resource, Balancer) else None
        self.part = resource if isinstance(resource, Part) else None
        memory = inventory.memories.get(self.name, Memory())
        self.memory = memory if memory.uid == resource.uid else Memory(resource.uid)
        stack = resource.stack
        self.owner_left_at = (
            inventory.departures.of(stack.ref or by_group(stack.name)) if stack else 0.0
        )
        if self.owner_left_at > max(self.memory.since, self.memory.wanted_at):
            self.memory = Memory(resource.uid, wanted_at=self.owner_left_at)
        instance = inquiry.rules.config.instance.name
        self.warning = read_stamps(resource.tags, instance, resource.uid).warning

    @property
    def since(self) -> float:
        """When this stretch of being garbage began."""
        if self.memory.since:
            return self.memory.since
        tagged = tags.waiting_since(self.resource, self.inventory.cluster) or 0.0
        return (
            tagged
            if self.memory.wanted_at < tagged <= self.now + CLOCK_SKEW
            else math.ceil(self.now)
        )

    @property
    def parts(self) -> list[Part]:
        """All that the load balancer uses; or the one part."""
        if self.part is not None:
            return [self.part]
        details = self.balancer.details if self.balancer else None
        return [self.inventory.as_written(x, self.name) for x in (details.parts if details else ())]

    def details(self) -> dict[str, Any]:
        """For `plan -o json` and the status page."""
        balancer, stack = self.balancer, self.resource.stack
        if balancer is None:
            return {"loadBalancer": self.name}
        return {
            "type": balancer.type,
            "dnsName": balancer.dns_name,
            "madeFor": str(stack) if stack else None,
            "ageSeconds": max(0, int(self.now - balancer.created)),
            "monthlyCost": self.inventory.monthly_cost(balancer),
            "currency": "USD",
        }

    def remains(self) -> Body:
        """What the journal keeps of it."""
        kind = self.part.kind if self.part else BALANCER
        place = self.settings.provider, self.inventory.region
        remains = msgspec.to_builtins(Remains(kind, *place, self.balancer, self.part))
        return cast(Body, remains) | {"metadata": {"name": self.resource.name}}


def balancer_case(entry: Entry, inquiry: Inquiry) -> Case | None:
    """The case of an entry that is a load balancer or a part, and is still there."""
    if not isinstance(entry, BalancerEntry):
        return None
    inventory, name = entry.inventory, inquiry.cascade.owner.parts[2]
    found: list[Tagged] = [*inventory.named(name)]
    if entry.ref.kind != BALANCER:
        left = [] if found else inventory.parts_left_by(name)
        found = [x for x in left if (x.kind, x.name) == (entry.ref.kind, entry.ref.name)]
    found.sort(key=lambda each: inventory.settings.cluster_name not in each.clusters)
    return Case(entry, inquiry, found[0]) if found else None
