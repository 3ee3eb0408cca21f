"""What each ownerReference points at, and whether it can work."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gcd.core.model.catalog import Kind
from gcd.core.model.kinds import ADMISSION_CHECK, CLUSTER_QUEUE, FLAVOR, LOCAL_QUEUE, TOPOLOGY
from gcd.core.model.objects import Meta, OwnerReference
from gcd.core.model.refs import Ref
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.doctor.scan import Scan
from gcd.ports.cluster import ClusterError

# Queues, and the kinds that Kueue's finalizer holds for as long as a queue uses them.
QUEUE_KINDS = frozenset({CLUSTER_QUEUE, LOCAL_QUEUE, FLAVOR, ADMISSION_CHECK, TOPOLOGY})
_MOST_NAMES_TO_SELECT = 10
_PLAIN = re.compile(r"[a-z0-9][-a-z0-9.:]{0,252}")

State = Literal["present", "gone", "unserved", "unknown"]
Flaw = Literal["namespaced-owner", "cross-namespace-owner", "queue-cascade"]


@dataclass(frozen=True, slots=True)
class Owner:
    reference: OwnerReference
    state: State
    kind: Kind | None = None
    meta: Meta | None = None  # set when it is present

    @property
    def ref(self) -> Ref:
        namespace = self.meta.namespace if self.meta else ""
        return Ref(self.reference.kind_id, namespace, self.reference.name)


def flaw(kind: Kind, dependent: Meta, owner: Owner) -> Flaw | None:
    """Why a reference is impossible or dangerous."""
    if owner.kind and owner.kind.namespaced:
        if not kind.namespaced:
            return "namespaced-owner"
        if owner.meta and owner.meta.namespace != dependent.namespace:
            return "cross-namespace-owner"
    # A LocalQueue that goes after its ClusterQueue has nothing left to strand.
    follows_its_queue = (kind.id, owner.reference.kind_id) == (LOCAL_QUEUE, CLUSTER_QUEUE)
    if kind.id in QUEUE_KINDS and not follows_its_queue and owner.state != "unserved":
        return "queue-cascade"
    return None


class Owners:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._by_uid = {meta.uid: (kind.id, meta) for kind, meta in scan}
        self._searched: set[str] = set()
        # Kinds in which an owner was looked for, but that could not be read.
        self.unread: dict[str, ClusterError] = {}

    @classmethod
    async def find(cls, reader: Reader, scan: Scan) -> "Owners":
        """Look again for each owner that the scan lacks.

        The scan lists kinds at different moments, so it can miss a new owner. A UID exists
        before anything can refer to it, so a list that starts now and lacks it is proof.
        """
        owners = cls(scan)
        missing: dict[str, set[str]] = defaultdict(set)
        for _, meta in scan:
            for reference in meta.owner_references or ():
                if reference.uid not in owners._by_uid and reference.kind_id in scan.catalog.kinds:
                    missing[reference.kind_id].add(reference.name)
        await asyncio.gather(*(owners._search(reader, *each) for each in missing.items()))
        return owners

    def of(self, dependent: Meta) -> list[Owner]:
        return [self._resolve(reference) for reference in dependent.owner_references or ()]

    def dependents(self) -> Iterator[tuple[Kind, Meta, list[Owner]]]:
        for kind, meta in self._scan:
            if meta.owner_references:
                yield kind, meta, self.of(meta)

    def with_uid(self, uid: str) -> Ref | None:
        if found := self._by_uid.get(uid):
            return Ref(found[0], found[1].namespace, found[1].name)
        return None

    def _resolve(self, reference: OwnerReference) -> Owner:
        catalog = self._scan.catalog
        kind = catalog.kinds.get(reference.kind_id)
        if kind is None:
            stale = reference.kind_id.partition(".")[2] in catalog.stale_groups
            return Owner(reference, "unknown" if stale else "unserved")
        if found := self._by_uid.get(reference.uid):
            if (found[0], found[1].name) == (kind.id, reference.name):
                return Owner(reference, "present", kind, found[1])
            return Owner(reference, "unknown", kind)  # the UID lives, under another name
        return Owner(reference, "gone" if kind.id in self._searched else "unknown", kind)

    async def _search(self, reader: Reader, kind_id: str, names: set[str]) -> None:
        if failure := self._scan.failures.get(kind_id):
            self.unread[kind_id] = failure
            return
        kind = self._scan.catalog.kinds[kind_id]
        selectable = len(names) <= _MOST_NAMES_TO_SELECT and all(map(_PLAIN.fullmatch, names))
        try:
            # In every namespace: an owner in the wrong one is not gone.
            for name in names if selectable else [""]:
                for meta in await reader.metadata(kind, name=name):
                    self._by_uid[meta.uid] = (kind_id, meta)
        except ClusterError as error:
            self.unread[kind_id] = error
        else:
            self._searched.add(kind_id)
