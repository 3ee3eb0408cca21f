"""Which kinds the server serves, by aggregated discovery or, before 1.27, group by group."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import msgspec

from gcd.core.model.catalog import Catalog, Kind
from gcd.kube.decoding import decode, unexpected
from gcd.kube.paths import group_path
from gcd.kube.transport import JSON, Transport
from gcd.ports.cluster import ClusterError

GROUP_TIMEOUT = 5.0

_ACCEPT = ",".join(
    [f"{JSON};g=apidiscovery.k8s.io;v={v};as=APIGroupDiscoveryList" for v in ("v2", "v2beta1")]
    + [JSON]
)
_WHAT = "a discovery document"


class _Named(msgspec.Struct):
    name: str = ""
    kind: str = ""
    version: str = ""


class _Resource(msgspec.Struct, rename="camel"):
    resource: str
    response_kind: _Named | None = None  # none where only its subresources are served
    scope: str = ""
    singular_resource: str = ""
    short_names: list[str] | None = None
    verbs: list[str] | None = None


class _Version(msgspec.Struct):
    version: str
    resources: list[_Resource] | None = None
    freshness: str = "Current"


class _Group(msgspec.Struct):
    metadata: _Named | None = None
    versions: list[_Version] | None = None


class _Aggregated(msgspec.Struct, tag_field="kind", tag="APIGroupDiscoveryList"):
    items: list[_Group] | None


class _LegacyGroup(msgspec.Struct, rename="camel"):
    name: str
    versions: list[_Named] | None = None
    preferred_version: _Named | None = None


class _LegacyGroups(msgspec.Struct, tag_field="kind", tag="APIGroupList"):
    groups: list[_LegacyGroup] | None


class _LegacyCore(msgspec.Struct, tag_field="kind", tag="APIVersions"):
    versions: list[str]


class _LegacyResource(msgspec.Struct, rename="camel"):
    name: str
    kind: str
    namespaced: bool
    singular_name: str = ""
    short_names: list[str] | None = None
    verbs: list[str] | None = None


class _LegacyResources(msgspec.Struct):
    resources: list[_LegacyResource] | None


_root: msgspec.json.Decoder[_Aggregated | _LegacyGroups | _LegacyCore] = msgspec.json.Decoder(
    _Aggregated | _LegacyGroups | _LegacyCore
)
_resources = msgspec.json.Decoder(_LegacyResources)


@dataclass(frozen=True)
class _Served:
    """One version of one group."""

    group: str
    kinds: list[Kind]
    stale: bool


async def discover(transport: Transport) -> Catalog:
    core = await _read_root(transport, "/api")
    if not core:
        raise unexpected(_WHAT, "it lacks the core group")
    # Every server has `apps`, and a kind that isn't listed counts as having no users.
    if not (groups := await _read_root(transport, "/apis")):
        raise unexpected(_WHAT, "it lists no groups")
    served = core + groups
    kinds = _at_preferred_versions(chain.from_iterable(version.kinds for version in served))
    return Catalog(kinds, {version.group for version in served if version.stale})


async def _read_root(transport: Transport, path: str) -> list[_Served]:
    """Each group's versions come most preferred first."""
    root = decode(_root, await transport.call("GET", path, accept=_ACCEPT), _WHAT)
    if isinstance(root, _Aggregated):
        return [
            _served((group.metadata or _Named()).name, version)
            for group in root.items or ()
            for version in group.versions or ()
        ]
    if isinstance(root, _LegacyCore):
        versions = [("", version) for version in root.versions]
    else:
        versions = [
            (group.name, version.version)
            for group in root.groups or ()
            for version in sorted(group.versions or (), key=lambda v: v != group.preferred_version)
        ]
    return await asyncio.gather(*(_read_legacy(transport, *pair) for pair in versions))


async def _read_legacy(transport: Transport, group: str, version: str) -> _Served:
    try:
        answer = await transport.call("GET", group_path(group, version), timeout=GROUP_TIMEOUT)
        listed = decode(_resources, answer, _WHAT)
    except ClusterError:
        return _Served(group, [], stale=True)
    resources = [
        _Resource(
            resource=resource.name,
            response_kind=_Named(kind=resource.kind),
            scope="Namespaced" if resource.namespaced else "Cluster",
            singular_resource=resource.singular_name,
            short_names=resource.short_names,
            verbs=resource.verbs,
        )
        for resource in listed.resources or ()
        if "/" not in resource.name
    ]
    return _served(group, _Version(version, resources))


def _served(group: str, version: _Version) -> _Served:
    kinds = [
        Kind(
            group,
            version.version,
            resource.response_kind.kind,
            resource.resource,
            namespaced=resource.scope == "Namespaced",
            verbs=frozenset(resource.verbs or ()),
            aliases=tuple(
                filter(None, (resource.singular_resource, *(resource.short_names or ())))
            ),
            versions=(version.version,),
        )
        for resource in version.resources or ()
        if resource.response_kind and resource.response_kind.kind
    ]
    return _Served(group, kinds, stale=version.freshness == "Stale")


def _at_preferred_versions(kinds: Iterable[Kind]) -> Iterable[Kind]:
    chosen: dict[str, Kind] = {}
    for kind in kinds:
        first = chosen.setdefault(kind.id, kind)
        if kind.plural != first.plural:
            # Two resources may share a kind, as OpenShift's templates do. One stores the objects.
            if len(kind.verbs) > len(first.verbs):
                chosen[kind.id] = kind
        elif kind.version not in first.versions:
            chosen[kind.id] = replace(first, versions=(*first.versions, kind.version))
    return chosen.values()
