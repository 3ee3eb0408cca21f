"""A cluster that lives in memory, and can only be read."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any, NoReturn

from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.objects import Body, Object
from gcd.core.model.refs import Ref
from gcd.policy.selector import parse_selector
from gcd.ports.cluster import ClusterError, Event, NotFoundError, Page


class FileCluster:
    """Every answer has whole objects, and every list is one page."""

    def __init__(self, catalog: Catalog, bodies: Mapping[Ref, Body]) -> None:
        self._catalog = catalog
        self._objects = {ref: Object.of(body) for ref, body in bodies.items()}
        self._lists: dict[tuple[str, str], list[Object]] = defaultdict(list)
        for ref in sorted(self._objects):
            for scope in {"", ref.namespace}:
                self._lists[ref.kind, scope].append(self._objects[ref])

    async def discover(self) -> Catalog:
        return self._catalog

    async def get(self, kind: Kind, namespace: str, name: str, **_: Any) -> Object:
        ref = Ref(kind.id, namespace, name)
        if ref not in self._objects:
            raise NotFoundError(f"{ref} is not in the files", status=404)
        return self._objects[ref]

    async def list_page(
        self, kind: Kind, namespace: str = "", *, selector: str = "", name: str = "", **_: Any
    ) -> Page:
        found: Iterable[Object] = self._lists.get((kind.id, namespace), ())
        try:
            requirements = parse_selector(selector)
        except ValueError as error:  # it comes from a manifest, which no server has checked
            raise ClusterError(str(error), status=400) from None
        for requirement in requirements:
            found = [each for each in found if requirement.matches(each.metadata.labels or {})]
        return Page([each for each in found if name in ("", each.metadata.name)], "1")

    async def watch(
        self, kind: Kind, namespace: str = "", *, seconds: int, **_: Any
    ) -> AsyncGenerator[list[Event], None]:
        yield []
        await asyncio.sleep(seconds)

    async def _write(self, *_: Any, **__: Any) -> NoReturn:
        raise ClusterError("files take no writes", status=405)

    delete = patch = create = _write
