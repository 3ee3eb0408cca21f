"""Where an instance of gcd keeps its own objects: its state ConfigMap and its Lease."""

from typing import NamedTuple

from gcd.core.model import kinds
from gcd.core.model.catalog import Kind

CONFIG_MAPS = Kind("", "v1", kinds.CONFIG_MAP, "configmaps", namespaced=True)
LEASES = Kind("coordination.k8s.io", "v1", "Lease", "leases", namespaced=True)


class Home(NamedTuple):
    namespace: str
    name: str  # of both objects

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
