"""Which team hears of an object: the one that its Namespace names in `gcd/notify`."""

import re
from collections import OrderedDict

import structlog

from gcd.core.facts import World
from gcd.core.model import keys, kinds
from gcd.core.model.refs import Owner, Ref
from gcd.core.model.verdict import Verdict
from gcd.telemetry.items import balancer_namespace
from gcd.telemetry.notices import EVERYONE

# What outlasts a Namespace, such as its claims' disks, is still its team's.
MOST_REMEMBERED = 10_000
MOST_COMPLAINTS = 1000

_NAME = re.compile(r"[-\w]+", re.ASCII)


class Routes:
    def __init__(self, world: World) -> None:
        self._world = world
        self._remembered: OrderedDict[str, str] = OrderedDict()  # the annotation, by namespace
        self._unknown: set[str] = set()

    def team_of(self, verdict: Verdict) -> str:
        """Ask before the write: a Namespace may be gone by the time that its DELETE returns."""
        if not self._world.rules.config.notify:
            return EVERYONE
        owner = verdict.owner
        home = _home(verdict.subject) or self._claimed_from(verdict) or balancer_namespace(verdict)
        return self._team_in(home or (_home(owner) if owner else ""))

    def may_hear_of(self, owner: Owner, team: str) -> bool:
        """Whether an owner is this team's, or is cluster-scoped and so no other team's."""
        home = _home(owner)
        return self._team_in(home) == team if home else isinstance(owner, Ref)

    def note(self, owner: Owner) -> None:
        """Remember an owner's team, as its Namespace may be about to go."""
        if self._world.rules.config.notify:
            self._annotation(_home(owner))

    def _claimed_from(self, verdict: Verdict) -> str:
        """The namespace of a disk's or a volume's last claim."""
        if claim := (verdict.details or {}).get("lastClaim"):
            return str(claim).rpartition("/")[0]
        volume = self._world.index.get(verdict.subject)
        return volume.traits.binding.claim.namespace if volume and volume.traits.binding else ""

    def _team_in(self, namespace: str) -> str:
        name = self._annotation(namespace)
        if not name or any(each.name == name for each in self._world.rules.config.notify):
            return name
        if name not in self._unknown and len(self._unknown) < MOST_COMPLAINTS:
            self._unknown.add(name)
            structlog.get_logger().warning(
                "unknown receiver",
                namespace=namespace,
                receiver=name if _NAME.fullmatch(name) else "(not a name)",  # a URL is a secret
                fix=f"{keys.NOTIFY} must be the name of an entry under notify in gcd's config",
            )
        return EVERYONE

    def _annotation(self, namespace: str) -> str:
        entry = self._world.index.get(Ref(kinds.NAMESPACE, "", namespace))
        if entry is None:
            return self._remembered.get(namespace, "")
        self._remembered.pop(namespace, None)
        if entry.traits.receiver:
            self._remembered[namespace] = entry.traits.receiver
            if len(self._remembered) > MOST_REMEMBERED:
                self._remembered.popitem(last=False)
        return entry.traits.receiver


def _home(owner: Owner) -> str:
    kind, namespace, name, _ = owner.parts
    return name if kind == kinds.NAMESPACE else namespace
