"""The labels and annotations that link an object to its owner."""

from typing import Any

from gcd.core.model.keys import OWNER_KIND, OWNER_NAME, OWNER_NAMESPACE, OWNER_UID, SEE_ANNOTATION
from gcd.core.model.objects import Meta, Object
from gcd.core.model.refs import Ref
from gcd.policy.selector import is_label_value

LINK_KEYS = (OWNER_KIND, OWNER_NAME, OWNER_NAMESPACE, OWNER_UID)

# "labels" or "annotations", then a key and its new value; None removes the key.
Changes = dict[str, dict[str, str | None]]


def link_metadata(owner: Ref, uid: str = "") -> tuple[dict[str, str], dict[str, str]]:
    """The labels and the annotations that name an owner."""
    # Dependents are selected by the kind label, so it stays even where its value doesn't fit.
    labels = {OWNER_KIND: SEE_ANNOTATION}
    annotations: dict[str, str] = {}
    for key, value in zip(LINK_KEYS, (owner.kind, owner.name, owner.namespace, uid), strict=True):
        if value:
            (labels if is_label_value(value) else annotations)[key] = value
    return labels, annotations


def link_changes(dependent: Meta, owner: Ref, uid: str = "") -> Changes:
    """What to merge into the metadata to leave this link, and no trace of an earlier one."""
    labels, annotations = link_metadata(owner, uid)
    changes: Changes = {}
    for field, present, wanted in (
        ("labels", dependent.labels or {}, labels),
        ("annotations", dependent.annotations or {}, annotations),
    ):
        differing = {k: wanted.get(k) for k in LINK_KEYS if present.get(k) != wanted.get(k)}
        if differing:
            changes[field] = differing
    return changes


def link_values(dependent: Meta, key: str) -> set[str]:
    """What one key says: two values where its label and its annotation disagree."""
    values = {(carrier or {}).get(key, "") for carrier in (dependent.labels, dependent.annotations)}
    return values - ({"", SEE_ANNOTATION} if key == OWNER_KIND else {""})


def other_link(dependent: Meta, owner: Ref, uid: str) -> str:
    """The dependent's link as text, if any part of it names something but this owner."""
    stated = {key: link_values(dependent, key) for key in LINK_KEYS}
    if stated[OWNER_NAME] and owner.namespace and not stated[OWNER_NAMESPACE]:
        stated[OWNER_NAMESPACE] = {dependent.namespace} - {""}
    expected = (owner.kind, owner.name, owner.namespace, uid)
    if all(stated[key] <= {value} for key, value in zip(LINK_KEYS, expected, strict=True)):
        return ""
    kind, name, namespace, pinned = ("|".join(sorted(stated[key])) for key in LINK_KEYS)
    path = "/".join(filter(None, (kind or "?", namespace, name or "?")))
    return f"{path} with UID {pinned}" if pinned else path


def conditional_patch(
    dependent: Meta, changes: Changes, *, drop_references: bool = False
) -> dict[str, Any]:
    """A merge patch that applies only to the very version that was read."""
    metadata: dict[str, Any] = {
        "uid": dependent.uid,
        "resourceVersion": dependent.resource_version,
        **changes,
    }
    if drop_references:
        metadata["ownerReferences"] = None
    return {"metadata": metadata}


def diff_lines(dependent: Meta, changes: Changes) -> list[str]:
    lines = []
    for field, changed in changes.items():
        present = getattr(dependent, field) or {}
        for key, value in changed.items():
            if key in present:
                lines.append(f"- {field[:-1]} {key}: {present[key]}")
            if value is not None:
                lines.append(f"+ {field[:-1]} {key}: {value}")
    return lines


def with_changes(dependent: Object, changes: Changes) -> Object:
    """A whole object, as it is once the changes are made."""
    body = dependent.body or {}
    metadata = dict(body["metadata"])
    for field, changed in changes.items():
        merged = (metadata.get(field) or {}) | changed
        metadata[field] = {key: value for key, value in merged.items() if value is not None}
    return Object.of(body | {"metadata": metadata})
