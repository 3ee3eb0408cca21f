"""What gcd needs of a cloud's load balancers."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from gcd.core.balancers.model import Balancer, Part
from gcd.policy.balancers import LoadBalancers


@dataclass
class Shortfall:
    """What a restore could not bring back, in words for a person."""

    left_out: list[str] = field(default_factory=list)  # another try would change nothing
    refused: list[str] = field(default_factory=list)


class Balancers(Protocol):
    """Each coroutine is one bounded attempt that raises only CloudError; callers pace and retry.

    A list gives one page and the next one's token, which is empty at the end. It is whole, with
    every tag, or it raises.
    """

    region: str

    def monthly_cost(self, balancer: Balancer) -> float | None: ...

    async def list_balancers(self, token: str) -> tuple[list[Balancer], str]:
        """Of every type and cluster, with no details."""

    async def list_parts(self, tag: str, token: str) -> tuple[list[Part], str]:
        """Those that have a tag with this key."""

    async def read_balancers(self, name: str) -> list[Balancer]:
        """Those of this name, with their details."""

    async def read_part(self, part: Part) -> Part | None:
        """None if it is surely gone."""

    async def tag(self, resource: Balancer | Part, tags: Mapping[str, str]) -> None:
        """An empty value takes the tag off."""

    async def delete(self, resource: Balancer | Part) -> None:
        """It is `busy` while something uses it, and `rejected` if a namesake has its place."""

    # Only a restore calls these three. `parts` has each part's uid of today, by its old one.

    async def namesake(self, like: Balancer | Part) -> Balancer | Part | None:
        """Whatever now has the name that this one would be made with."""

    async def create(
        self,
        like: Balancer | Part,
        tags: Mapping[str, str],
        parts: Mapping[str, str],
        shortfall: Shortfall,
    ) -> Balancer | Part:
        """It has its tags from the start."""

    async def furnish(
        self,
        made: Balancer | Part,
        like: Balancer | Part,
        parts: Mapping[str, str],
        shortfall: Shortfall,
    ) -> None:
        """Give it the listeners, rules and attributes that it still lacks."""


@dataclass(frozen=True)
class BalancerProvider:
    open: Callable[[LoadBalancers], Awaitable[Balancers]]
