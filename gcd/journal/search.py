"""Finding records in a log of commits."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache

import msgspec

from gcd.core.model.objects import Body, format_time
from gcd.core.model.refs import Owner
from gcd.journal.commits import Outcome, Store, StoredCommit, decode_index
from gcd.ports.journal import JournalError, Record, Search

_decode_body = msgspec.json.Decoder(Body | None).decode


def find(store: Store, search: Search, ids: frozenset[str] | None = None) -> list[Record]:
    """Newest first. Bodies are as stored, so a Secret's is still sealed."""
    if search.limit == 0:
        return []
    since = -math.inf if search.since is None else search.since
    until = math.inf if search.until is None else search.until
    matches = _matcher(search)
    found: list[Record] = []
    unsettled: list[Record] = []  # with another result than asked for, unless an outcome follows
    outcomes: dict[str, Outcome] = {}
    with closing(store.scan(since, until)) as commits:
        for commit in commits:
            if search.limit and len(found) >= search.limit:
                _keep_newest(found, search.limit)
                if commit.newest < found[-1].time:
                    break
            with _decoding(commit):
                index = decode_index(commit.index)
                hits = [
                    (line, record)
                    for line, record in enumerate(index.records)
                    if since <= record.time <= until
                    and (ids is None or record.id in ids)
                    and matches(record)
                ]
                if hits and search.bodies:
                    lines = commit.read_bodies().split(b"\n")
                    for line, record in hits:
                        record.body = _decode_body(lines[line])
            for outcome in reversed(index.outcomes):
                outcomes.setdefault(outcome.id, outcome)
            # An outcome is scanned before its record, so it can go once that has passed.
            for _, record in reversed(hits):
                _settle(record, outcomes)
                if has_result(record, search):
                    found.append(record)
                elif record.result == "pending":
                    unsettled.append(record)
            for record in index.records:
                outcomes.pop(record.id, None)
    for record in (*found, *unsettled):
        _settle(record, outcomes)
    found = [record for record in (*found, *unsettled) if has_result(record, search)]
    _keep_newest(found, search.limit)
    return found


def has_result(record: Record, search: Search) -> bool:
    return not search.results or record.result in search.results


def _settle(record: Record, outcomes: dict[str, Outcome]) -> None:
    if outcome := outcomes.pop(record.id, None):
        record.result, record.detail = outcome.result, outcome.detail


def _keep_newest(records: list[Record], limit: int | None) -> None:
    records.sort(key=lambda record: record.time, reverse=True)
    if limit is not None:
        del records[limit:]


@contextmanager
def _decoding(commit: StoredCommit) -> Iterator[None]:
    try:
        yield
    except (msgspec.MsgspecError, ValueError, TypeError, IndexError, RecursionError):
        raise JournalError(
            f"{commit.name}, of {format_time(commit.newest)}, is damaged; "
            "--since or --until can leave it out"
        ) from None


def _matcher(search: Search) -> Callable[[Record], bool]:
    owner = (search.owner_kind, search.owner_namespace, search.owner_name)
    by_owner = any(owner)

    def matches(record: Record) -> bool:
        return (
            search.policy in ("", record.policy)
            and search.went_with in ("", record.went_with)
            and _is_named(record.subject, search.kind, search.namespace, search.name)
            and (not by_owner or (record.owner is not None and _is_named(record.owner, *owner)))
        )

    return matches


def _is_named(ref: Owner, kind: str, namespace: str, name: str) -> bool:
    own_kind, own_namespace, own_name, selector = ref.parts
    return (
        name in ("", own_name or selector)
        and namespace in ("", own_namespace)
        and (not kind or kind.lower() in _spellings(own_kind))
    )


@lru_cache(maxsize=4096)
def _spellings(kind: str) -> frozenset[str]:
    """With the likely plurals: the journal is read with no cluster to ask."""
    name, dot, group = kind.lower().partition(".")
    words = (name, f"{name}s", f"{name}es", f"{name.removesuffix('y')}ies")
    return frozenset({*words, *(f"{word}{dot}{group}" for word in words)})
