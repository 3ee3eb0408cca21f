"""An API server with the kinds that point at disks."""

from functools import cache

from gcd.core.model.catalog import Catalog, Kind
from tests.simulator.disks.bodies import ATTACHMENT, CLAIM, VOLUME, body_of
from tests.simulator.server import BALLAST, BALLAST_NAMESPACE, Server, kind_named

_CATALOG = Catalog(
    [
        *map(kind_named, ("ConfigMap", "Namespace", CLAIM)),
        Kind("", "v1", VOLUME, "persistentvolumes", namespaced=False),
        Kind("storage.k8s.io", "v1", ATTACHMENT, "volumeattachments", namespaced=False),
    ]
)


@cache
def _ballast(kind):
    """Bound, and of another driver."""
    fields = {"spec": {}, "status": {"phase": "Bound"}}
    namespace = BALLAST_NAMESPACE if kind == CLAIM else ""
    return [
        body_of(kind, f"b{number}", fields, namespace, uid=f"{kind}-{number}", resourceVersion="1")
        for number in range(BALLAST)
    ]


class StorageServer(Server):
    def __init__(self, store, large):
        super().__init__(store)
        self.large = large
        self._plain = Server(store)

    def discover(self):
        return _CATALOG

    def list_page(self, kind, selects, limit, token, at=None):
        if kind not in self.large:
            return super().list_page(kind, selects, limit, token, at)
        version, _, start = token.partition(":")
        self._plain.compacted = self.compacted
        found, version, _ = self._plain.list_page(kind, selects, 0, token and f"{version}:0", at)
        found += _ballast(kind)
        start = int(start or 0)
        end = start + (limit or len(found))
        return found[start:end], version, f"{version}:{end}" if end < len(found) else ""
