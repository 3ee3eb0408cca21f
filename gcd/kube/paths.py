"""URL paths and queries, in which text from the cluster stays text."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote

from gcd.core.model.catalog import Kind
from gcd.core.model.text import printable
from gcd.ports.cluster import ClusterError

Query = Mapping[str, str | int]

_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


def collection_path(kind: Kind, namespace: str = "") -> str:
    """All namespaces if none is given. As in kubectl, a cluster-scoped kind ignores it."""
    root, plural = _root_and_plural(kind.group, kind.version, kind.plural)
    if namespace and kind.namespaced:
        return f"{root}/namespaces/{_segment(namespace, 'namespace')}/{plural}"
    return f"{root}/{plural}"


def object_path(kind: Kind, namespace: str, name: str) -> str:
    if kind.namespaced and not namespace:
        raise ClusterError(printable(f"{kind.name} {name!r} needs a namespace", 300), status=400)
    return f"{collection_path(kind, namespace)}/{_segment(name, 'name')}"


def group_path(group: str, version: str) -> str:
    root = f"/apis/{_segment(group, 'group')}" if group else "/api"
    return f"{root}/{_segment(version, 'version')}"


def name_selector(name: str) -> str:
    _segment(name, "name")
    return "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)


def with_query(path: str, query: Query | None) -> str:
    """Parameters whose value is the empty string are left out."""
    pairs = "&".join(
        f"{_encode(key)}={_encode(str(value))}"
        for key, value in (query or {}).items()
        if value != ""
    )
    return f"{path}{'&' if '?' in path else '?'}{pairs}" if pairs else path


@lru_cache(maxsize=4096)
def _root_and_plural(group: str, version: str, plural: str) -> tuple[str, str]:
    return group_path(group, version), _segment(plural, "resource")


def _segment(text: str, role: str) -> str:
    if _PLAIN_NAME.fullmatch(text):
        return text
    if text in ("", ".", "..") or "/" in text or "%" in text:
        raise ClusterError(printable(f"{text[:253]!r} is not a valid {role}"), status=400)
    return _encode(text)


@lru_cache(maxsize=256)
def _encode(text: str) -> str:
    try:
        return quote(text, safe="")
    except UnicodeEncodeError:
        raise ClusterError(f"{text[:100]!a} is not valid Unicode", status=400) from None
