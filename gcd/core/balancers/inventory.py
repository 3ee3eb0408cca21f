"""All that is known of one policy's load balancers: the cloud's answers, and gcd's own writes."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from gcd.core.balancers import tags
from gcd.core.balancers.model import BALANCER, Balancer, Part, Tagged
from gcd.core.index.departures import Departures
from gcd.core.index.owners import Index
from gcd.core.index.polled import SETTLING, Polled, PolledEntry
from gcd.core.model import kinds
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.policy.balancers import LoadBalancers

T = TypeVar("T", bound=Tagged)


class Memory(msgspec.Struct, frozen=True):
    """What this process saw of a load balancer. It outranks the tags, which may be refused."""

    uid: str = ""
    since: float = 0.0  # 0 while it is not garbage
    wanted_at: float = 0.0


@dataclass
class _Written:
    """gcd's own recent writes to one resource, which the cloud's reads may not show yet."""

    until: float = 0.0
    tags: dict[str, str] = field(default_factory=dict)
    deleted: bool = False


class BalancerEntry(PolledEntry, gc=False, eq=False, kw_only=True):
    """A load balancer, or a part that one has left."""

    inventory: "BalancerInventory"


class BalancerInventory(Polled):
    kind, when_unknown = BALANCER, Reason.BALANCER_UNKNOWN
    needed_kinds = (kinds.SERVICE, kinds.INGRESS)
    memories: dict[str, Memory]

    def __init__(self, policy: str, settings: LoadBalancers, index: Index) -> None:
        super().__init__(policy, index)
        self.settings = settings
        self.departures = index.departures = index.departures or Departures()
        self.cluster = self.region = ""  # the first is the UID of kube-system
        self.monthly_cost: Callable[[Balancer], float | None] = lambda _: None
        self._balancers: dict[str, list[Balancer]] = {}  # a classic one may have a namesake
        self._left: dict[str, dict[str, Part]] = {}  # by the balancer that they follow, then uid
        self._written: dict[str, _Written] = {}  # by uid

    def ids(self) -> set[str]:
        ours = (x.name for x in self.all() if self.settings.cluster_name in x.clusters)
        return {*ours, *self._left}

    def members(self, subject: Ref, shown: Verdict | None) -> list[Entry]:
        """A load balancer; or once it is gone, its parts, target groups first."""
        if self.unknown:
            refs = [subject] * (shown is not None and shown.policy == self.policy)
        elif self._balancers.get(subject.name):
            refs = [subject]
        else:
            refs = [Ref(part.kind, "", part.name) for part in self.parts_left_by(subject.name)]
        return [BalancerEntry(ref, ref.name, "", inventory=self) for ref in refs]

    def all(self) -> list[Balancer]:
        return [each for named in self._balancers.values() for each in named]

    def named(self, name: str) -> list[Balancer]:
        return [self.as_written(each, name) for each in self._balancers.get(name, ())]

    def parts_left_by(self, name: str) -> list[Part]:
        parts = [x for x in self._left.get(name, {}).values() if not self.is_deleted(x, name)]
        return sorted(parts, key=lambda part: (part.kind != "TargetGroup", part.name))

    def noted_parts(self, name: str) -> list[Part]:
        """Also those that gcd has deleted, until a read shows that."""
        return list(self._left.get(name, {}).values())

    def as_written(self, resource: T, name: str) -> T:
        written = self._recent(resource.uid, name)
        return replace(resource, tags=resource.tags | written.tags) if written else resource

    def is_deleted(self, resource: Tagged, name: str) -> bool:
        written = self._recent(resource.uid, name)
        return written is not None and written.deleted

    def put_all(self, balancers: Iterable[Balancer], parts: Iterable[Part], at: float) -> None:
        """Take in a whole list, which began `at`."""
        self._written = {uid: each for uid, each in self._written.items() if each.until > at}
        # A list that lags must not lose a part that gcd has just noted.
        recent = [x for own in self._left.values() for x in own.values() if x.uid in self._written]
        self._balancers, self._left, self._read_at, self.swept_at = {}, {}, {}, at
        for balancer in balancers:
            self._balancers.setdefault(balancer.name, []).append(balancer)
        self._note([*recent, *parts])

    def put(self, name: str, balancers: list[Balancer], parts: Iterable[Part], at: float) -> None:
        """Take in a read of one name, with those of its noted parts that are still there."""
        self._balancers[name], self._read_at[name] = balancers, at
        self._left.pop(name, None)
        self._note(self.as_written(part, name) for part in parts)

    def wrote(self, resource: Tagged, own: dict[str, str] | None, now: float) -> None:
        """Note tags that have just been written, or with None, a deletion."""
        written = self._written.setdefault(resource.uid, _Written())
        written.until, written.deleted = now + SETTLING, own is None
        written.tags.update(own or {})
        if own and isinstance(resource, Part):
            self._note([replace(resource, tags=resource.tags | own)])

    def forget_all_but(self, names: Collection[str], now: float) -> None:
        self.memories = {name: each for name, each in self.memories.items() if name in names}

    def _note(self, parts: Iterable[Part]) -> None:
        for part in parts:
            if name := tags.followed(part, self.cluster):
                self._left.setdefault(name, {})[part.uid] = part

    def _recent(self, uid: str, name: str) -> _Written | None:
        written = self._written.get(uid)
        return written if written is not None and self.read_at(name) < written.until else None
