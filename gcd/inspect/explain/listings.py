"""Letting the doctor's scan use what a survey has just listed, so that nothing is read twice."""

from typing import Any

from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import Meta
from gcd.inspect.doctor.reader import slim
from gcd.ports.cluster import Cluster, Page


class Listings:
    """A cluster that keeps the metadata of each kind that is listed through it, whole."""

    def __init__(self, cluster: Cluster, catalog: Catalog) -> None:
        self.whole: dict[str, list[Meta]] = {}
        self._cluster = cluster
        self._catalog = catalog
        self._begun: dict[tuple[str, str], list[Meta]] = {}  # by kind, and the token to come

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cluster, name)

    async def discover(self) -> Catalog:
        return self._catalog

    async def list_page(self, kind: Kind, namespace: str = "", **options: Any) -> Page:
        token = options.get("token", "")
        page = await self._cluster.list_page(kind, namespace, **options)
        narrow = namespace or options.get("name") or options.get("selector")
        listed = self._begun.pop((kind.id, token), None) if token else []
        if listed is not None and not narrow:
            listed += map(slim, page.items)
            if page.next:
                self._begun[kind.id, page.next] = listed
            else:
                self.whole[kind.id] = listed
        return page
