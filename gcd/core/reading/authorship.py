"""Telling a link that its tool wrote from one that was copied, by `managedFields`."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from gcd.core.model.objects import Object, dig
from gcd.core.model.reasons import Reason
from gcd.core.model.text import printable
from gcd.core.model.verdict import Finding
from gcd.core.reading.links import source_groups
from gcd.policy.links import Source
from gcd.policy.schema import Policy


def copied_marks(obj: Object, policy: Policy) -> Finding | None:
    """An objection, unless one of the policy's `writtenBy` managers wrote one of its links."""
    globs = policy.written_by
    if globs is None:
        return None
    found = obj.managed_fields
    writes = [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []
    trusted = [
        each.get("fieldsV1")
        for each in writes
        if any(fnmatchcase(str(each.get("manager")).lower(), glob.lower()) for glob in globs)
        if not each.get("subresource")
    ]
    links = [paths for group in source_groups(policy) if (paths := list(_paths(group, obj)))]
    # A link that is read from the body can't be traced to its field, so any write will do.
    for paths in links or [[()]]:
        if all(any(dig(fields, *path) is not None for fields in trusted) for path in paths):
            return None
    authors = sorted({str(each.get("manager")) for each in writes if _wrote(each, links)})
    by = f"{printable(', '.join(authors), 100)} wrote its link" if authors else "no manager shows"
    if any(_wrote({"fieldsV1": fields}, links) for fields in trusted):
        by = "its tool wrote only a part of its link"
    message = f"its marks may be a copy: {by}, and writtenBy has {', '.join(globs)}"
    return Finding(Reason.COPIED_MARKS, message)


def _paths(link: list[Source], obj: Object) -> Iterator[tuple[str, ...]]:
    """Where `fieldsV1` has the labels and annotations of a link, as far as the object has them."""
    meta = obj.metadata
    for source in link:
        if source.label in (meta.labels or ()):
            yield "f:metadata", "f:labels", f"f:{source.label}"
        elif source.annotation in (meta.annotations or ()):
            yield "f:metadata", "f:annotations", f"f:{source.annotation}"


def _wrote(write: Any, links: list[list[tuple[str, ...]]]) -> bool:
    return any(dig(write, "fieldsV1", *path) is not None for paths in links for path in paths)
