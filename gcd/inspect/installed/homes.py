"""Finding where gcd runs, from its Lease, its state or its chart's ConfigMap."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from gcd.core.model import keys
from gcd.core.model.catalog import Kind
from gcd.core.model.home import CONFIG_MAPS, LEASES, Home
from gcd.core.model.objects import Meta
from gcd.ports.cluster import Cluster, ClusterError
from gcd.ports.retry import retrying

USUAL_NAME = "gcd"
CHART_SUFFIX = "-config"
OWN = f"{keys.APP_NAME}=gcd"
MOST_HOMES = 10
CHOOSE_ONE = "choose one with --gcd-namespace and --gcd-name"


async def homes_in(cluster: Cluster, namespace: str, name: str | None) -> list[Home]:
    """The instances that this user can see, in one namespace or, given none, in all."""
    if namespace and await _is_home(cluster, Home(namespace, name or USUAL_NAME)):
        return [Home(namespace, name or USUAL_NAME)]
    if namespace and name:
        return []
    found: set[Home] = set()
    for kind in (LEASES, CONFIG_MAPS):
        with suppress(ClusterError):
            page = await cluster.list_page(kind, namespace, selector=OWN)
            found.update(filter(None, (_home_of(kind, item.metadata) for item in page.items)))
    return sorted(home for home in found if name in (None, home.name))


async def nearest_homes(
    cluster: Cluster, namespaces: Sequence[str], name: str | None
) -> list[Home]:
    """Those of the first of these namespaces that has any. An empty one means all."""
    for namespace in dict.fromkeys(namespaces):
        if homes := await homes_in(cluster, namespace, name):
            return homes
    return []


def too_many(homes: Sequence[Home]) -> str:
    """What to tell a user whose search found more than one."""
    names = ", ".join(map(str, homes[:MOST_HOMES]))
    return f"several instances of gcd are here: {names}; {CHOOSE_ONE}"


async def _is_home(cluster: Cluster, home: Home) -> bool:
    """Whether gcd's objects are there. It asks by name, as a role may allow no list."""

    async def has(kind: Kind, name: str) -> bool:
        try:
            meta = (await cluster.get(kind, home.namespace, name)).metadata
        except ClusterError as error:
            if error.status not in (403, 404):
                raise
            return False
        return name == home.name or (meta.labels or {}).get(keys.APP_NAME) == "gcd"

    signs = (LEASES, home.name), (CONFIG_MAPS, home.name), (CONFIG_MAPS, home.name + CHART_SUFFIX)
    return any(await asyncio.gather(*(retrying(partial(has, *sign)) for sign in signs)))


def _home_of(kind: Kind, meta: Meta) -> Home | None:
    if kind is LEASES or (meta.labels or {}).get("app.kubernetes.io/component") == "state":
        return Home(meta.namespace, meta.name)
    name = meta.name.removesuffix(CHART_SUFFIX)
    return Home(meta.namespace, name) if name != meta.name else None
