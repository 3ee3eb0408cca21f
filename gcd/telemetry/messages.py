"""A notice as the bodies that a receiver gets: JSON for a webhook, and text for people."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gcd.core.model.objects import Body, format_time
from gcd.telemetry.inert import SLACK_ENTITIES, inert_command, inert_text, plain_command
from gcd.telemetry.items import sentence
from gcd.telemetry.notices import Item, Notice, objects

FORMAT = 1
# One batch becomes at most MOST_PARTS bodies. Its warnings are spelled out if that takes few.
MOST_PARTS = 5
MOST_SPELLED_OUT_PARTS = 2
MOST_NAMED_DELETIONS = 20
# In bytes.
LONGEST_SLACK_TEXT = 4000
LONGEST_WEBHOOK_TEXT = 2000
LONGEST_WEBHOOK_LIST = 240_000
_ROOM_FOR_THE_REST = 60

_VERBS = {
    "warning": "will delete",
    "collected": "deleted",
    "reclaimed": "handed back to their drivers",
}


class Sender(NamedTuple):
    cluster: str
    instance: str


class _Piece(NamedTuple):
    """Text that is not split between two messages."""

    joint: str  # what comes before it
    text: str
    names_an_object: bool = True


def webhook_bodies(notice: Notice, sender: Sender) -> list[Body]:
    """The parts' counts add up to the batch's: the last one has what none of them lists."""
    bodies, unlisted, listed = [], Counter(notice.deleted), 0
    lists = _object_lists(notice.items)
    for entries in lists:
        items = notice.items[listed : listed + len(entries)]
        listed += len(items)
        if entries is lists[-1]:
            part = replace(notice, deleted=dict(+unlisted), items=items)
            part.omitted += len(notice.items) - listed
        else:
            deleted = Counter(item.ref.kind for item in items if notice.deleted)
            unlisted.subtract(deleted)
            part = replace(notice, deleted=dict(deleted), items=items, omitted=0)
        bodies.append(_webhook_body(part, sender, entries))
    return bodies


def slack_bodies(notice: Notice, sender: Sender) -> list[Body]:
    plain = {"mrkdwn": False, "parse": "none", "unfurl_links": False}
    parts = texts(notice, sender, LONGEST_SLACK_TEXT)
    return [{"text": text.translate(SLACK_ENTITIES), **plain} for text in parts]


def texts(notice: Notice, sender: Sender, limit: int) -> list[str]:
    """Messages of at most `limit` bytes, in which nothing can mention or link."""
    heading = inert_text(f"{sender.instance} in {sender.cluster}: ")
    if notice.topic == "cascade" and notice.trace_id:
        notice = replace(notice, text=f"{notice.text} (trace {notice.trace_id})")
    return _texts(notice, heading, limit, MOST_PARTS if notice.topic == "warning" else 1)


def _texts(notice: Notice, heading: str, limit: int, most: int) -> list[str]:
    if not notice.items:
        text = f"{inert_text(notice.text)} {inert_command(notice.command)}".rstrip()
        return [_cut(heading + text, limit)]
    total, warning = len(notice.items) + notice.omitted, notice.topic == "warning"
    if warning or total == 1:
        spelled_out = (_spelled_out(notice.topic, item) for item in notice.items)
        pages, named = _paged(spelled_out, heading, limit, min(most, MOST_SPELLED_OUT_PARTS))
        if named == total:
            return pages
    room = max(limit - _ROOM_FOR_THE_REST, limit // 2)
    pages, named = _paged(_listed(notice), heading, room, most)
    if named < total:
        lister = "gcd plan" if warning else "gcd history"
        pages[-1] = _cut(f"{pages[-1]}\n{total - named:,} more. To list them: {lister}", limit)
    return pages


def _spelled_out(topic: str, item: Item) -> _Piece:
    keep = f"\nTo keep it: {inert_command(item.keep)}" if item.keep else ""
    return _Piece("\n", inert_text(sentence(topic, item)) + keep)


def _listed(notice: Notice) -> Iterator[_Piece]:
    """For each policy and cause, a line that says what happens, and then only names."""
    groups: dict[tuple[str, str], list[Item]] = {}
    for item in notice.items:
        groups.setdefault((item.policy, item.cause), []).append(item)
    for (policy, cause), items in groups.items():
        what = objects(Counter(item.ref.kind for item in items))
        line = inert_text(f"Policy {policy} {_VERBS[notice.topic]} {what} as {cause}")
        if notice.topic == "warning":
            items.sort(key=lambda item: item.delete_after)
            line += _when_and_how_to_keep(items)
        else:
            del items[MOST_NAMED_DELETIONS:]
        yield _Piece("\n", line, names_an_object=False)
        for item in items:
            yield _Piece("\n" if item is items[0] else ", ", inert_text(str(item.ref)))


def _when_and_how_to_keep(items: Sequence[Item]) -> str:
    first, last = format_time(items[0].delete_after), format_time(items[-1].delete_after)
    when = f", after {first}" + (f" (the last after {last})" if last != first else "")
    keep = inert_command(items[0].keep)
    return when + (f"\nTo keep one, such as the first: {keep}" if keep else "")


def _paged(pieces: Iterable[_Piece], heading: str, limit: int, most: int) -> tuple[list[str], int]:
    """Fill at most so many messages. Also return how many objects they name."""
    pages: list[str] = []
    named = 0
    for piece in pieces:
        if pages and len((longer := pages[-1] + piece.joint + piece.text).encode()) <= limit:
            pages[-1] = longer
        elif len(pages) < most:
            pages.append(_cut(heading + "(continued) " * bool(pages) + piece.text, limit))
        else:
            break
        named += piece.names_an_object
    return pages, named


def _cut(text: str, limit: int) -> str:
    encoded = text.encode()
    return text if len(encoded) <= limit else encoded[: limit - 3].decode(errors="ignore") + "…"


def _object_lists(items: Sequence[Item]) -> list[list[Body]]:
    lists: list[list[Body]] = [[]]
    used = 0
    for entry in map(_object, items):
        size = len(json.dumps(entry)) + len(", ")
        if used + size > LONGEST_WEBHOOK_LIST:
            if len(lists) == MOST_PARTS:
                break
            lists.append([])
            used = 0
        lists[-1].append(entry)
        used += size
    return lists


def _object(item: Item) -> Body:
    return {
        "kind": item.ref.kind,
        "namespace": item.ref.namespace,
        "name": item.ref.name,
        "policy": item.policy,
        "cause": item.cause,
        "why": inert_text(item.why),
        "deleteAfter": format_time(item.delete_after) if item.delete_after else None,
        "keep": plain_command(item.keep) or None,
        "traceId": item.trace_id,
    }


def _webhook_body(notice: Notice, sender: Sender, entries: list[Body]) -> Body:
    owner, items = notice.subject, notice.items
    total = len(items) + notice.omitted
    return {
        "version": FORMAT,
        "event": notice.topic,
        "time": format_time(time.time()),
        "cluster": sender.cluster,
        "instance": sender.instance,
        "policies": list(notice.policies),
        "owner": owner
        and dict(zip(("kind", "namespace", "name", "selector"), owner.parts, strict=True)),
        "cascades": total if notice.topic == "collected" else notice.cascades,
        "deleted": notice.deleted,
        "finished": notice.finished,
        "traceId": items[0].trace_id if total == 1 else notice.trace_id,
        "message": _texts(notice, "", LONGEST_WEBHOOK_TEXT, 1)[0],
        "objects": entries,
        "omitted": notice.omitted,
    }
