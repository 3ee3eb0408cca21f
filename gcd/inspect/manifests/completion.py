"""Filling in what an API server would add to a manifest, and what must exist for it to."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from gcd.core.model import keys, kinds
from gcd.core.model.catalog import Catalog
from gcd.core.model.objects import Body, format_time, kind_id
from gcd.core.model.refs import Ref
from gcd.inspect.manifests.errors import ManifestError
from gcd.inspect.manifests.reading import Manifest

_NAME_LABEL = "kubernetes.io/metadata.name"


def completed(
    manifests: Iterable[Manifest], catalog: Catalog, namespace: str, now: float
) -> dict[Ref, Manifest]:
    """Change each in place. `namespace` is for those that need one and name none."""
    objects = _identified(manifests, catalog, namespace)
    _give_uids(objects, catalog)
    for ref, manifest in objects.items():
        _set_defaults(ref, manifest.body, now)
    return objects


def implied(objects: Collection[Ref], catalog: Catalog, now: float) -> dict[Ref, Body]:
    """The Namespaces and CRDs that the files leave out. They opt out of every policy."""
    namespaces = {"default", *kinds.SYSTEM_NAMESPACES, *(ref.namespace for ref in objects)} - {""}
    needed = [Ref(kinds.NAMESPACE, "", name) for name in sorted(namespaces)]
    needed += [kinds.crd_of(k) for k in catalog.kinds.values() if not k.built_in]
    bodies = {}
    for ref in (each for each in needed if each not in objects):
        kind = catalog.kinds[ref.kind]
        metadata = {"name": ref.name, "uid": _uid(ref), "annotations": {keys.KEEP: "true"}}
        bodies[ref] = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
        # A CRD that is younger than a mark voids it, so these are as old as can be.
        _set_defaults(ref, bodies[ref], 0 if ref.kind == kinds.CRD else now)
    return bodies


def credit_marks(objects: dict[Ref, Manifest], managers: Sequence[str]) -> set[Ref]:
    """Say that these managers wrote the marks of each object with no managedFields. Return those.

    kubectl leaves that field out, so `writtenBy` would take every mark for a copy.
    """
    bare = {ref for ref, each in objects.items() if "managedFields" not in each.metadata}
    if len(bare) < len(objects):  # the dump has the field, so what came from a server lacks it
        bare = {ref for ref in bare if objects[ref].metadata["uid"] == _uid(ref)}
    for metadata in (objects[ref].metadata for ref in bare if managers):
        marks: dict[str, Any] = {
            f"f:{field}": {f"f:{key}": {} for key in metadata.get(field, ())}
            for field in ("labels", "annotations")
        }
        fields = {"f:metadata": marks}
        metadata["managedFields"] = [{"manager": name, "fieldsV1": fields} for name in managers]
    return bare


def _identified(
    manifests: Iterable[Manifest], catalog: Catalog, namespace: str
) -> dict[Ref, Manifest]:
    objects: dict[Ref, Manifest] = {}
    for number, manifest in enumerate(manifests, 1):
        metadata = manifest.metadata
        if "name" not in metadata:
            metadata["name"] = f"{metadata['generateName']}{number:05}"
        if catalog.kinds[manifest.kind_id].namespaced:
            metadata.setdefault("namespace", namespace)
        else:
            metadata.pop("namespace", None)
        ref = Ref(manifest.kind_id, metadata.get("namespace", ""), metadata["name"])
        if (first := objects.get(ref)) and not _is_same(first, manifest):
            raise ManifestError(manifest.place, f"{ref} is also at {first.place}, and differs")
        objects[ref] = manifest
    return objects


def _is_same(first: Manifest, second: Manifest) -> bool:
    """Whether two manifests are copies of one object.

    Dumps may overlap, and an object's status may have changed between them.
    """
    dumped = "uid" in first.metadata and all(
        first.metadata.get(key) == second.metadata.get(key) for key in ("uid", "annotations")
    )
    return dumped or first.body == second.body


def _give_uids(objects: dict[Ref, Manifest], catalog: Catalog) -> None:
    """Where an owner or a reference to it has no UID, it takes the other's."""
    for owner, reference in _references(objects, catalog):
        if owner in objects and reference.get("uid"):
            objects[owner].metadata.setdefault("uid", reference["uid"])
    holders: dict[tuple[str, str], Ref] = {}
    for ref, manifest in objects.items():
        # Two groups may serve one object, as they do each Event.
        key = catalog.kinds[ref.kind].group, manifest.metadata.setdefault("uid", _uid(ref))
        if (first := holders.setdefault(key, ref)) != ref and ref.kind not in kinds.EVENTS:
            cause = f"{ref} has the uid of {first}, at {objects[first].place}; remove one"
            raise ManifestError(manifest.place, cause)
    for owner, reference in _references(objects, catalog):
        if not reference.get("uid"):
            reference["uid"] = objects[owner].metadata["uid"] if owner in objects else _uid(owner)


def _references(
    objects: dict[Ref, Manifest], catalog: Catalog
) -> Iterator[tuple[Ref, dict[str, Any]]]:
    """Each ownerReference, as a copy that its object alone has, with the owner that it names."""
    for ref, manifest in objects.items():
        if references := [dict(each) for each in manifest.metadata.get("ownerReferences", ())]:
            manifest.metadata["ownerReferences"] = references
        for each in references:
            kind = catalog.kinds.get(name := kind_id(each["apiVersion"], each["kind"]))
            yield Ref(name, ref.namespace if kind and kind.namespaced else "", each["name"]), each


def _set_defaults(ref: Ref, body: Body, now: float) -> None:
    metadata = body["metadata"]
    metadata.setdefault("resourceVersion", "1")
    metadata.setdefault("creationTimestamp", format_time(now))
    if ref.kind == kinds.NAMESPACE:
        metadata["labels"] = metadata.get("labels", {}) | {_NAME_LABEL: ref.name}
    elif ref.kind == kinds.SECRET:
        body["type"] = body.get("type") or "Opaque"


def _uid(ref: Ref) -> str:
    """The same on every run, so that outputs can be compared."""
    return str(uuid5(NAMESPACE_URL, ascii(ref.parts)))
