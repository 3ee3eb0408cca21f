"""Decoding answers. One of the wrong shape is an error, and is never read as empty."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar

import msgspec

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Meta, Object
from gcd.kube.errors import Status, failure, refusal
from gcd.kube.nesting import flatten
from gcd.ports.cluster import ClusterError, Event, Page, UnwatchableError

MAX_EVENT_BYTES = 64 * 2**20

_T = TypeVar("_T")
_UNDECODABLE = (ValueError, msgspec.DecodeError, RecursionError)
_EventType = Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]


class _Item(msgspec.Struct, gc=False):
    """Not Object itself, whose `body` would be filled from any field of that name."""

    metadata: Meta


class _ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next: str = msgspec.field(default="", name="continue")


class _List(msgspec.Struct, rename="camel", kw_only=True):
    api_version: str
    kind: str
    metadata: _ListMeta


class _MetadataList(_List):
    items: list[_Item] | None  # the server writes null for none


class _FullList(_List):
    items: list[Body] | None


class _MetadataEvent(msgspec.Struct, gc=False):
    type: _EventType
    object: _Item


class _FullEvent(msgspec.Struct, gc=False):
    type: _EventType
    object: Body


class _ErrorEvent(msgspec.Struct):
    type: Literal["ERROR"]
    object: Status


class _DeletedMeta(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    deletion_timestamp: str | None = None
    deletion_grace_period_seconds: int | None = None
    finalizers: list[str] | None = None


class _Deleted(msgspec.Struct, gc=False):
    kind: str
    metadata: _DeletedMeta | None = None
    status: Any = None
    code: Any = None


_item = msgspec.json.Decoder(_Item)
_body = msgspec.json.Decoder(Body)
_metadata_list = msgspec.json.Decoder(_MetadataList)
_full_list = msgspec.json.Decoder(_FullList)
_metadata_event = msgspec.json.Decoder(_MetadataEvent)
_full_event = msgspec.json.Decoder(_FullEvent)
_deleted = msgspec.json.Decoder(_Deleted)


def unexpected(what: str, cause: object) -> ClusterError:
    """Its status is a bad gateway's: that is the usual culprit, and worth another try."""
    return failure(f"the server's answer is not {what}: {cause}", status=502)


def decode(decoder: msgspec.json.Decoder[_T], data: bytes, what: str) -> _T:
    try:
        return _at_any_depth(decoder.decode, data, 0)[0]
    except _UNDECODABLE as error:
        raise unexpected(what, _cause(error, data)) from None


def decode_object(data: bytes, kind: Kind, name: str, *, full: bool) -> Object:
    """`name` is empty where the server chooses it."""
    what = f"the {kind.name} that was asked for"
    try:
        if full:
            body, flattened = _at_any_depth(_body.decode, data, 0)
            found = _whole(body, kind)
        else:
            item, flattened = _at_any_depth(_item.decode, data, 0)
            found = Object(item.metadata)
    except _UNDECODABLE as error:
        raise unexpected(what, _cause(error, data)) from None
    if name and found.metadata.name != name:
        raise unexpected(what, "it has another name, or none")
    if found.body is not None and found.body["kind"] != kind.name:
        raise unexpected(what, "it is of another kind")
    found.size, found.too_deep = len(data), bool(flattened)
    return found


def decode_page(data: bytes, kind: Kind, *, full: bool) -> Page:
    what = f"a list of {kind.resource}"
    listed: _FullList | _MetadataList
    try:
        if full:
            listed, flattened = _at_any_depth(_full_list.decode, data, 2)
            items = [_whole(body, kind) for body in listed.items or ()]
        else:
            listed, flattened = _at_any_depth(_metadata_list.decode, data, 2)
            items = [Object(item.metadata) for item in listed.items or ()]
        if flattened:
            _flag_too_deep(items, flattened)
    except _UNDECODABLE as error:
        raise unexpected(what, _cause(error, data)) from None
    if not _lists(listed, kind, full):
        raise unexpected(what, f"it is a {listed.kind[:100]}")
    # Computed kinds, such as PodMetrics, have no versions and can't be watched.
    if not listed.metadata.resource_version and "watch" in kind.verbs:
        problem = unexpected(what, "it has no resourceVersion, so the kind can't be watched")
        raise UnwatchableError(str(problem), status=problem.status, broken_kind=True)
    size = len(data) // (len(items) or 1)
    for item in items:
        if not item.metadata.name:
            raise unexpected(what, "an item has no name")
        item.size = size
    return Page(items, listed.metadata.resource_version, listed.metadata.next)


def is_gone(data: bytes, kind: Kind, name: str) -> bool:
    """Read the answer to a DELETE: a Status, or the object, which may be gone all the same."""
    what = f"the outcome of deleting a {kind.name}"
    answer = decode(_deleted, data, what)
    meta = answer.metadata
    if meta is None or meta.name != name:
        if answer.kind == "Status" and answer.status == "Success":
            return bool(answer.code != 202)
        raise unexpected(what, "it is neither a success nor the object")
    if not meta.deletion_timestamp:
        return True
    # A Pod that needs no grace is stamped and removed in one call. A Namespace has finalizers
    # outside its metadata.
    at_once = meta.deletion_grace_period_seconds == 0 and not meta.finalizers
    return at_once and kind.id != "Namespace"


class EventDecoder:
    """Turns the chunks of one watch into batches of events."""

    def __init__(self, kind: Kind, path: str, *, full: bool) -> None:
        self._kind = kind
        self._path = path
        self._full = full
        self._what = f"a watch of {kind.resource}"
        self._partial_line = bytearray()

    def feed(self, chunk: bytes) -> Iterator[list[Event]]:
        """Yield the events that this chunk completes, up to any that must raise."""
        end = chunk.rfind(b"\n") + 1
        if not end:
            self._partial_line += chunk
            if len(self._partial_line) > MAX_EVENT_BYTES:
                raise unexpected(self._what, f"an event is over {MAX_EVENT_BYTES >> 20} MiB")
            return
        lines = chunk
        if self._partial_line or end < len(chunk):
            lines = b"".join((self._partial_line, memoryview(chunk)[:end]))
            self._partial_line = bytearray(chunk[end:])
        try:
            events, error = self._events(lines), None
        except _UNDECODABLE:
            events, error = self._events_before_failure(lines)
        if events:
            yield events
        if error:
            raise error

    def _events(self, lines: bytes) -> list[Event]:
        if self._full:
            kind = self._kind
            events = [
                Event(e.type, _whole(e.object, kind)) for e in _full_event.decode_lines(lines)
            ]
        else:
            decoded = _metadata_event.decode_lines(lines)
            events = [Event(e.type, Object(e.object.metadata)) for e in decoded]
        for event in events:
            meta = event.object.metadata
            if not meta.resource_version or not (meta.name or event.type == "BOOKMARK"):
                raise msgspec.ValidationError("an object has no name or no resourceVersion")
        return events

    def _events_before_failure(self, lines: bytes) -> tuple[list[Event], ClusterError | None]:
        events: list[Event] = []
        for line in lines.split(b"\n"):
            try:
                decoded, flattened = _at_any_depth(self._events, line, 1)
            except _UNDECODABLE as error:
                return events, self._failure(line, error)
            for event in decoded:
                event.object.too_deep = bool(flattened)
            events += decoded
        return events, None

    def _failure(self, line: bytes, error: Exception) -> ClusterError:
        try:
            status = msgspec.json.decode(line, type=_ErrorEvent).object
        except _UNDECODABLE:
            return unexpected(self._what, _cause(error, line))
        return refusal("GET", self._path, status.code or 500, status)


def _at_any_depth(
    read: Callable[[bytes], _T], data: bytes, wrappers: int
) -> tuple[_T, list[bytes]]:
    """What `read` makes of the data, and the objects that had to be flattened for it."""
    try:
        return read(data), []
    except RecursionError:
        shallow, flattened = flatten(data, wrappers)
        return read(shallow), flattened


def _flag_too_deep(items: list[Object], flattened: list[bytes]) -> None:
    metas = (_item.decode(each).metadata for each in flattened)
    names = {(meta.namespace, meta.name) for meta in metas}
    for item in items:
        item.too_deep = (item.metadata.namespace, item.metadata.name) in names


def _whole(body: Body, kind: Kind) -> Object:
    # Items in a list of a built-in kind come without these.
    if not body.get("kind"):
        body["kind"] = kind.name
    if not body.get("apiVersion"):
        body["apiVersion"] = kind.api_version
    return Object.of(body)


def _lists(listed: _List, kind: Kind, full: bool) -> bool:
    if listed.kind == "PartialObjectMetadataList":
        return not full
    # A CRD may call its list anything.
    custom = not kind.built_in and listed.api_version == kind.api_version
    return custom or listed.kind == f"{kind.name}List"


def _cause(error: Exception, data: bytes) -> str:
    if isinstance(error, msgspec.ValidationError):
        return str(error)  # it names types and places, not an object's values
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return "it is a web page" if data[:100].lstrip().startswith(b"<") else "it is not whole JSON"
