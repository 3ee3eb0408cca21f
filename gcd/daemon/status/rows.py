"""Verdicts as the page's lists and graphs show them."""

from collections.abc import Iterable

from gcd.core.facts import World
from gcd.core.model.objects import Body
from gcd.core.model.verdict import Verdict
from gcd.daemon.status.addresses import address_of
from gcd.daemon.status.filters import label
from gcd.inspect.timeline import Timelines
from gcd.inspect.verdict_items import verdict_item


def rows(verdicts: Iterable[Verdict], world: World) -> list[Body]:
    """As in `plan -o json`, and what the page needs beside that."""
    timelines, rules, found = Timelines(world), world.rules, []
    for verdict in verdicts:
        policy = rules.policies.get(verdict.policy)
        extra = {
            "address": address_of(verdict.subject),
            "ownerLabel": label(verdict.owner),
            "meaning": verdict.reason.meaning,
            "remedy": verdict.reason.remedy,
            "enforced": policy is not None and rules.config.enforces(policy),
        }
        found.append(verdict_item(verdict) | timelines.of(verdict).document() | extra)
    return found
