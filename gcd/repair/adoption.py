"""`gcd.adopt`: gcd's link, for an operator to put on an object before it creates it."""

import warnings
from collections.abc import Mapping, MutableMapping
from typing import Any, TypeVar

from gcd.core.model.objects import Meta, kind_id
from gcd.core.model.refs import Ref
from gcd.repair.link_rules import LinkedElsewhereError, cautions, changes_for

Child = TypeVar("Child")


def adopt(child: Child, owner: object, *, uid: bool = False, overwrite: bool = False) -> Child:
    """Label `child` so that gcd deletes it once `owner` is gone, and return it.

    Each is a dict or a kubernetes_asyncio model, and `owner` is as the API server returned it.
    `child` is changed in place, and nothing is sent. `uid` and `overwrite` are `gcd link`'s flags.
    Raises ValueError if the link would be wrong, and TypeError for what is no Kubernetes object.
    """
    own, parent = _meta_of(child, "child"), _meta_of(owner, "owner")
    owner_ref = _owner_ref(owner, parent)
    subject = Ref(_kind_of(child), own.namespace, own.name)
    if subject == owner_ref or own.uid == parent.uid:
        raise ValueError(f"{owner_ref} can't be its own owner")
    try:
        changes = changes_for(own, owner_ref, parent.uid, pin=uid, overwrite=overwrite)
    except LinkedElsewhereError as error:
        raise ValueError(f"the child {error}; overwrite=True replaces that") from None
    for caution in cautions("the child", owner_ref, parent):
        warnings.warn(caution, stacklevel=2)

    metadata = _get(child, "metadata")
    for field, changed in changes.items():
        # A new dict, as the old one may also be a selector, or another object's labels.
        merged = {**(_get(metadata, field) or {}), **changed}
        _set(metadata, field, {key: value for key, value in merged.items() if value is not None})
    return child


def _owner_ref(owner: object, meta: Meta) -> Ref:
    kind = _kind_of(owner)
    if not kind:
        raise ValueError(
            "the owner has no kind or no apiVersion; the items of a list lack them, so set both"
        )
    if not meta.name or not meta.uid:
        raise ValueError(
            f"the owner has no metadata.{'uid' if meta.name else 'name'}; "
            "pass it as the API server returned it, as gcd collects the children of a missing owner"
        )
    return Ref(kind, meta.namespace, meta.name)


def _kind_of(found: object) -> str:
    version, kind = _get(found, "apiVersion", "api_version"), _get(found, "kind")
    return kind_id(version, kind) if version and kind else ""


def _meta_of(found: object, role: str) -> Meta:
    if not isinstance(found, Mapping) and not hasattr(found, "metadata"):
        raise TypeError(f"the {role} is a {type(found).__name__}, not a dict or a Kubernetes model")
    metadata = _get(found, "metadata")
    if metadata is None:
        raise ValueError(f"the {role} has no metadata")
    deleted = _get(metadata, "deletionTimestamp", "deletion_timestamp")
    return Meta(
        name=_get(metadata, "name") or "",
        namespace=_get(metadata, "namespace") or "",
        uid=_get(metadata, "uid") or "",
        deletion_timestamp=str(deleted) if deleted else None,
        labels=_get(metadata, "labels"),
        annotations=_get(metadata, "annotations"),
    )


def _get(holder: object, *spellings: str) -> Any:
    """A field of a dict or a client's model, under the first of its spellings that is set."""
    values = (
        holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
        for name in spellings
    )
    return next((value for value in values if value is not None), None)


def _set(holder: object, name: str, value: object) -> None:
    if isinstance(holder, MutableMapping):
        holder[name] = value
    else:
        setattr(holder, name, value)
