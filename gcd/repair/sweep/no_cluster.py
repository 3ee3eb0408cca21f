"""What the engine is given in place of a cluster that is gone."""

import asyncio
import time
from collections.abc import AsyncGenerator
from typing import Any, NoReturn

from gcd.core.model import kinds
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import Meta, Object
from gcd.ports.cluster import ClusterError, Event, NotFoundError, Page

_KINDS = (
    Kind("", "v1", kinds.NAMESPACE, "namespaces", namespaced=False),
    Kind("", "v1", kinds.CONFIG_MAP, "configmaps", namespaced=True),
    Kind("", "v1", kinds.VOLUME, "persistentvolumes", namespaced=False),
    Kind("", "v1", kinds.CLAIM, "persistentvolumeclaims", namespaced=True),
    Kind("storage.k8s.io", "v1", "VolumeAttachment", "volumeattachments", namespaced=False),
    Kind("", "v1", kinds.SERVICE, "services", namespaced=True),
    Kind("networking.k8s.io", "v1", "Ingress", "ingresses", namespaced=True),
    Kind(kinds.GATEWAY_GROUP, "v1", "Gateway", "gateways", namespaced=True),
)
_STARTED = time.time() - time.monotonic()


def now() -> float:
    """This machine's time, as there is no API server's. It never steps back."""
    return _STARTED + time.monotonic()


class NoCluster:
    """It serves each kind that can own a disk or a load balancer, and has none of them."""

    def __init__(self, uid: str = "") -> None:
        self._uid = uid  # of its kube-system

    async def discover(self) -> Catalog:
        return Catalog(_KINDS)

    async def get(self, kind: Kind, namespace: str, name: str, **_: Any) -> Object:
        if (kind.id, name) == (kinds.NAMESPACE, "kube-system"):
            return Object(Meta(name, uid=self._uid, resource_version="1"))
        raise NotFoundError(f"{name} went with its cluster", status=404)

    async def list_page(self, kind: Kind, namespace: str = "", **_: Any) -> Page:
        return Page([], "1")

    async def watch(
        self, kind: Kind, namespace: str = "", *, seconds: int, **_: Any
    ) -> AsyncGenerator[list[Event], None]:
        yield []
        await asyncio.sleep(seconds)

    async def _write(self, *_: Any, **__: Any) -> NoReturn:
        raise ClusterError("a cluster that is gone takes no writes", status=405)

    delete = patch = create = _write
