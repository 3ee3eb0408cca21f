"""Reading objects from files, and refusing those that an API server would not understand."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from gcd.core.model import kinds
from gcd.core.model.objects import Body, Object, dig, kind_id, parse_time
from gcd.core.reading.links import is_namespace
from gcd.inspect.manifests.documents import documents
from gcd.inspect.manifests.errors import ManifestError, Place
from gcd.inspect.manifests.files import EXTENSIONS, STANDARD_INPUT, files_at, name_of, text_of

_API_VERSION = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}/[a-z][-a-z0-9]{0,62}|v1")
_NAME = re.compile(r"[-A-Za-z0-9._:@]+")
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]{0,62}")


@dataclass(frozen=True)
class Manifest:
    place: Place
    body: Body  # it and its metadata are its own; anything deeper may be shared through an alias

    @property
    def kind_id(self) -> str:
        return kind_id(self.body["apiVersion"], self.body["kind"])

    @property
    def metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = self.body["metadata"]
        return metadata


def read_manifests(
    paths: Iterable[str], warn: Callable[[str], None], config: Path | None = None
) -> list[Manifest]:
    """Read each file once. In a folder, pass over gcd's own `config`."""
    found: list[Manifest] = []
    has_documents: dict[str, bool] = {}
    skipped = os.path.realpath(config) if config else None
    for path in paths:
        empty = True
        for file in files_at(path):
            real = file if file == STANDARD_INPUT else os.path.realpath(file)
            if real not in has_documents and (real != skipped or file == path):
                has_documents[real] = False
                for place, document, item_lines in documents(text_of(file), name_of(file), warn):
                    has_documents[real] = True
                    found += _objects_in(document, place, item_lines)
            empty = empty and not has_documents.get(real)
        if empty:  # as when the command before the pipe has failed
            files = f" in a file that ends in {' or '.join(EXTENSIONS)}" * os.path.isdir(path)
            raise ManifestError(name_of(path), f"it has no manifest{files}")
    return found


def _objects_in(document: Any, place: Place, item_lines: Sequence[int] = ()) -> Iterator[Manifest]:
    if isinstance(document, list):
        document = {"kind": "List", "items": document}
    if not _is_list(document):
        yield _checked(document, place)
        return
    if not isinstance(items := document["items"] or [], list):
        raise ManifestError(place, "its items are not a list")
    if dig(document, "metadata", "continue"):
        raise ManifestError(place, "it is only one page of a list; `kubectl get` reads them all")
    # The items of a typed list, such as a PodList, come without their type.
    kind = document["kind"].removesuffix("List")
    implied = {"apiVersion": document.get("apiVersion"), "kind": kind} if kind else {}
    for number, item in enumerate(items, 1):
        typed = implied | item if isinstance(item, dict) else item
        line = item_lines[number - 1] if item_lines else place.line
        yield from _objects_in(typed, replace(place, item=number, line=line))


def _is_list(document: Any) -> bool:
    kind = dig(document, "kind")
    return isinstance(kind, str) and kind.endswith("List") and "items" in document


def _checked(document: Any, place: Place) -> Manifest:
    if not isinstance(document, dict):
        raise ManifestError(place, "it is not a Kubernetes object in YAML or JSON")
    if missing := [key for key in ("apiVersion", "kind") if not document.get(key)]:
        cause = f"it has no {' and no '.join(missing)}, so it is not a Kubernetes object"
        # kubectl writes a List's kind after its items.
        raise ManifestError(place, cause + "; was the list cut short?" * ("items" in document))
    for key, form, example in (("apiVersion", _API_VERSION, "apps/v1"), ("kind", _KIND, "Pod")):
        if not (isinstance(document[key], str) and form.fullmatch(document[key])):
            raise ManifestError(place, f"its {key} is not valid; write it like {example}")
    if document["apiVersion"].startswith("kustomize.config.k8s.io/"):
        raise ManifestError(place, "it is a kustomization; give the output of `kustomize build`")
    manifest = Manifest(place, document | {"metadata": _metadata(document.get("metadata"), place)})
    _check_names(manifest)
    return manifest


def _check_names(manifest: Manifest) -> None:
    """Refuse an invalid name or namespace, with which an owner would pass for gone."""
    metadata = manifest.metadata
    # A role may be called anything, and what was dumped has passed its server's checks.
    free = "resourceVersion" in metadata or manifest.kind_id.endswith(f".{kinds.RBAC_GROUP}")
    if not (free or _NAME.fullmatch(metadata.get("name", "generated"))):
        raise ManifestError(manifest.place, "its metadata.name has a character that no name can")
    if not is_namespace(metadata.get("namespace", "default")):
        raise ManifestError(manifest.place, "its metadata.namespace is not a namespace's name")


def _metadata(given: Any, place: Place) -> dict[str, Any]:
    if not (dig(given, "name") or dig(given, "generateName")):
        raise ManifestError(place, "it has no metadata.name")
    # A template leaves an empty value where it has nothing to say.
    metadata = {key: value for key, value in given.items() if value not in (None, "")}
    for field in ("labels", "annotations"):
        if isinstance(pairs := metadata.get(field), dict):
            metadata[field] = {key: "" if v is None else v for key, v in pairs.items()}
            for key in (key for key, v in metadata[field].items() if not isinstance(v, str)):
                cause = f"the {field[:-1]} {key} is not text; put its value in quotes"
                raise ManifestError(place, cause)
    try:
        meta = Object.of({"metadata": metadata}).metadata
    except msgspec.ValidationError as error:  # it names types and places, and no value
        raise ManifestError(place, str(error).replace("`$", "`metadata")) from None
    except UnicodeError:
        raise ManifestError(place, "its metadata has half of a surrogate pair") from None
    for field in ("creationTimestamp", "deletionTimestamp"):
        if field in metadata and parse_time(metadata[field]) is None:
            raise ManifestError(place, f"write metadata.{field} like 2027-02-25T09:30:00Z")
    for owner in meta.owner_references or ():
        if not (_API_VERSION.fullmatch(owner.api_version) and owner.kind and owner.name):
            raise ManifestError(place, "each ownerReference needs an apiVersion, a kind and a name")
    return metadata
