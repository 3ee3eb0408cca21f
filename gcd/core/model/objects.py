"""What gcd reads of a Kubernetes object."""

from datetime import UTC, datetime
from typing import Any

import msgspec

Body = dict[str, Any]

NO_JSON = msgspec.Raw()
LATEST = 253_402_300_799  # the last second of the year 9999


class OwnerReference(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None
    block_owner_deletion: bool | None = None

    @property
    def kind_id(self) -> str:
        return kind_id(self.api_version, self.kind)


class Meta(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    finalizers: tuple[str, ...] | None = None
    owner_references: tuple[OwnerReference, ...] | None = None
    # Left undecoded, as it is large and seldom read. It pins the whole answer in memory.
    managed_fields: msgspec.Raw = NO_JSON


class Object(msgspec.Struct, gc=False):
    """Metadata, and the whole body where it was asked for."""

    metadata: Meta
    body: Body | None = None
    size: int = 0  # about how many bytes it took; in a list, the page's average
    too_deep: bool = False  # its body was nested too deeply to decode, and is flattened

    @classmethod
    def of(cls, body: Body) -> "Object":
        metadata = body.get("metadata") or {}
        if isinstance(metadata, dict) and "managedFields" in metadata:
            metadata = metadata | {"managedFields": NO_JSON}
        return cls(msgspec.convert(metadata, Meta), body)

    @property
    def managed_fields(self) -> Any:
        if self.body is not None:
            return dig(self.body, "metadata", "managedFields")
        return msgspec.json.decode(self.metadata.managed_fields or b"null")


def kind_id(api_version: str, kind: str) -> str:
    group, slash, _ = api_version.partition("/")
    return f"{kind}.{group}" if slash and group else kind


def is_newer(version: str, other: str) -> bool:
    """Compare two resourceVersions of one kind, as numbers."""
    return (len(version), version) > (len(other), other)


def dig(document: Any, *path: str) -> Any:
    """The value at a path of keys, or None."""
    for key in path:
        if not isinstance(document, dict):
            return None
        document = document.get(key)
    return document


def has_condition(body: Body | None, condition: str, status: str = "True") -> bool:
    conditions = dig(body, "status", "conditions")
    return isinstance(conditions, list) and any(
        dig(item, "type") == condition and dig(item, "status") == status for item in conditions
    )


def parse_time(text: str | None) -> float | None:
    """Seconds since the epoch, or None for anything but an RFC 3339 time."""
    try:
        moment = datetime.fromisoformat(text or "")
        return moment.timestamp() if moment.tzinfo else None
    except (ValueError, OverflowError):
        return None


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(min(max(seconds, 0), LATEST), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
