"""What a cluster's own objects tell of its disks: their size, their type, and whose they are."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from gcd.core.model import keys, kinds
from gcd.core.model.catalog import Catalog
from gcd.core.model.objects import Body, Object, dig
from gcd.core.model.refs import Ref
from gcd.core.references.rows import text
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.report.model import Money
from gcd.ports.cluster import ClusterError
from gcd.telemetry.retained import gibibytes

# Given a volume's StorageClass and its GiB.
Estimator = Callable[[Body, float], Money | None]


@dataclass(frozen=True)
class Volume:
    ref: Ref
    uid: str
    spec: Body
    claim: Ref | None
    claim_uid: str
    phase: str
    kept: bool  # by an opt-out, or for the time of `keepData`
    gib: float
    monthly_cost: Money | None


class Volumes:
    def __init__(self) -> None:
        self.errors: list[str] = []
        self.by_name: dict[str, Volume] = {}
        self.by_claim_uid: dict[str, Volume] = {}
        self.bound_in: dict[str, list[Volume]] = defaultdict(list)  # by their claims' namespace

    async def read(self, reader: Reader, catalog: Catalog, estimate: Estimator, now: float) -> None:
        volumes = await self._list(reader, catalog, kinds.VOLUME)
        listed = await self._list(reader, catalog, kinds.STORAGE_CLASS) if volumes else []
        classes = {each.metadata.name: each.body for each in listed}
        for each in volumes:
            volume = self.by_name[each.metadata.name] = _volume(each, classes, estimate, now)
            if volume.claim and volume.phase == "Bound":
                self.by_claim_uid[volume.claim_uid] = volume
                self.bound_in[volume.claim.namespace].append(volume)

    async def _list(self, reader: Reader, catalog: Catalog, kind: str) -> list[Object]:
        try:
            return await reader.bodies(catalog.kinds[kind]) if kind in catalog.kinds else []
        except ClusterError as error:
            self.errors.append(f"could not list {kind}, so volumes have no price: {error}")
            return []


def _volume(
    volume: Object, classes: dict[str, Body | None], estimate: Estimator, now: float
) -> Volume:
    meta, spec = volume.metadata, dig(volume.body, "spec") or {}
    labels, annotations = meta.labels or {}, meta.annotations or {}
    gib = gibibytes(text(spec, "capacity", "storage")) or 0.0
    namespace, name, uid = (text(spec, "claimRef", key) for key in ("namespace", "name", "uid"))
    storage_class = classes.get(text(spec, "storageClassName"))
    # An attributes class overrides the type and the speed that the StorageClass gives.
    known = gib and not spec.get("volumeAttributesClassName")
    return Volume(
        Ref(kinds.VOLUME, "", meta.name),
        meta.uid,
        spec,
        Ref(kinds.CLAIM, namespace, name) if uid else None,
        uid,
        text(volume.body, "status", "phase"),
        bool(keys.opt_out_at(now, labels, annotations)) or keys.DATA_HOLD in annotations,
        gib,
        estimate(storage_class, gib) if known and storage_class else None,
    )
