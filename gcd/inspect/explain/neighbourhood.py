"""The part of a large cluster that is usually enough to say why an object stays.

Reading more could only show further users and owners, so a reason to stay that is found here holds
for the whole cluster. Any other verdict needs all of it.
"""

from dataclasses import dataclass
from typing import Any

from gcd.core.facts import World
from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import USED, Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.core.rules import Rules
from gcd.ports.cluster import Cluster, Page

LARGE = 200  # namespaces

_STAYS = (
    *(Reason.NO_POLICY, Reason.OWNER_PRESENT, Reason.STILL_USED, Reason.NO_DEADLINE),
    *(Reason.OPTED_OUT, Reason.PROTECTED, Reason.KEPT_UNTIL_OWNER, Reason.READ_THROUGH_API),
    *(Reason.LIVE_CONTROLLER, Reason.LIVE_OWNER, Reason.COPIED_MARKS, Reason.MALFORMED_EXPIRY),
    *(Reason.MALFORMED_LINK, Reason.INCOMPLETE_LINK),
)
# What is said of these rests on objects that may be anywhere.
_FAR_REACHING = (kinds.CRD, kinds.VOLUME, *kinds.QUEUES)


@dataclass(frozen=True)
class Neighbourhood:
    namespaces: tuple[str, ...]
    whole_kinds: frozenset[str]

    @classmethod
    def of(cls, entry: Entry, rules: Rules) -> "Neighbourhood | None":
        """Its namespace and its owners', and the kinds of those that are in none."""
        ref = entry.ref
        if entry.terminating or ref.kind in _FAR_REACHING:
            return None
        namespaces = {ref.name if ref.kind == kinds.NAMESPACE else ref.namespace}
        namespaces.update(owner.namespace for owner in entry.owners)
        near = {kinds.NAMESPACE, ref.kind, *(each.kind_id for each in entry.traits.references)}
        near.update(() if ref.namespace else rules.users_of(ref.kind).proven)
        served = rules.catalog.kinds
        whole = {name for name in near if name in served and not served[name].namespaced}
        whole.update(owner.kind for owner in entry.owners if not owner.namespace)
        return cls(tuple(sorted(namespaces - {""})), frozenset(whole))

    @property
    def limit(self) -> str:
        """What a reader must know of an answer from here."""
        read = [f"the namespace {name}" for name in self.namespaces] or ["no namespace"]
        return f"this cluster is large, so gcd read {' and '.join(read)}; --all reads all of it"

    def settles(self, entry: Entry, verdict: Verdict, world: World) -> bool:
        """Whether this verdict would still be true with the whole cluster read."""
        index = world.index
        for each in entry.traits.references:
            places = (Ref(each.kind_id, name, each.name) for name in (entry.ref.namespace, ""))
            if not any(map(index.get, places)):
                return False  # its owner may be where no ownerReference can reach
        if verdict.reason in USED:
            users = filter(None, map(index.get, verdict.blockers))
            return all(user.linkage is None or index.is_owned(user) for user in users)
        if verdict.reason is Reason.NOT_DUE:  # disuse is no such reason: a user may be elsewhere
            return not entry.may_fall_unused and not entry.owners
        return verdict.reason in _STAYS


class Nearby:
    """A cluster whose lists across all namespaces have only what is in a neighbourhood."""

    def __init__(self, cluster: Cluster, neighbourhood: Neighbourhood) -> None:
        self._cluster = cluster
        self._near = neighbourhood

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cluster, name)

    async def list_page(self, kind: Kind, namespace: str = "", **options: Any) -> Page:
        narrow = namespace or options.get("name") or options.get("selector")
        if narrow or kind.id in self._near.whole_kinds:
            return await self._cluster.list_page(kind, namespace, **options)
        if not (kind.namespaced and self._near.namespaces):
            return Page([], "")
        # A token is the number of a namespace, and then the server's own.
        number, _, token = options.pop("token", "").partition(":")
        at, last = int(number or 0), len(self._near.namespaces) - 1
        page = await self._cluster.list_page(
            kind, self._near.namespaces[at], token=token, **options
        )
        page.next = f"{at}:{page.next}" if page.next else f"{at + 1}:" if at < last else ""
        return page


async def is_large(cluster: Cluster, namespaces: Kind) -> bool:
    return bool((await cluster.list_page(namespaces, limit=LARGE)).next)
